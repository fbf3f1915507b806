import json
import sys
from pathlib import Path

import pytest

from observer.memory import client
from observer.store.home import Home
from tests.support import CHECKOUT
from tests.support.harness.drive import Lab
from tests.support.installed import eventually


class ObservedLab(Lab):
    """A lab whose user has observer. The clients' environment says nothing of where its data is."""

    def __init__(self, clients, scratch):
        super().__init__(clients, scratch)
        self.data = Home(self.home / ".local" / "share" / "observer")

    def observer(self, *arguments, code=0, **variables):
        models = {"HF_HOME": str(CHECKOUT / ".cache" / "huggingface"), "HF_HUB_OFFLINE": "1"}
        result = self.run([Path(sys.executable).with_name("observer"), *arguments], **models, **variables)
        assert result.returncode == code, result.stdout + result.stderr
        return result.stdout

    def finish(self, name, turn):
        result = self.play(name, turn)
        assert result.ok, f"{result.steps_left} steps left\n{result.stdout[-2000:]}\n{result.stderr[-2000:]}"
        return result

    def wait_for_lesson(self, *criteria):
        eventually(lambda: json.loads(self.observer("search", "--json", *criteria)))
        eventually(lambda: json.loads(self.observer("status", "--json"))["pending"] == 0)


@pytest.fixture
def lab_with(tmp_path_factory):
    labs = []

    def make(*clients, install=True):
        labs.append(lab := ObservedLab(clients, tmp_path_factory.mktemp("lab")).__enter__())
        if install:
            lab.observer("install", "--yes")
        return lab

    yield make
    for lab in labs:
        client.stop_daemon(lab.data)
        lab.__exit__()
