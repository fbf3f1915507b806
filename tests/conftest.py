"""Every test gets a temporary home, an environment without real keys, and no way out of this machine."""

import os
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from observer.store.home import Home
from tests.support import CHECKOUT
from tests.support.daemons import Daemon
from tests.support.offline import sitecustomize as offline
from tests.support.repos import make_repo

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=50, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def user_home(tmp_path_factory):
    """The user's home folder. Child processes inherit the scrubbed environment and the network guard."""
    folder = tmp_path_factory.mktemp("home").resolve()
    (folder / ".gitconfig").write_text("[user]\nname = Dev\nemail = dev@example.com\n[init]\ndefaultBranch = main\n")
    outside = dict(os.environ)
    os.environ.clear()
    os.environ.update(
        HOME=str(folder),
        OBSERVER_HOME=str(folder / "observer"),
        PATH=os.pathsep.join([str(Path(sys.executable).parent), "/usr/bin", "/bin", "/usr/sbin", "/sbin"]),
        LANG="C.UTF-8",
        TZ="UTC",
        HF_HOME=str(CHECKOUT / ".cache" / "huggingface"),
        HF_HUB_OFFLINE="1",
        PYTHONPATH=str(Path(offline.__file__).parent),
        PYTEST_CURRENT_TEST=outside.get("PYTEST_CURRENT_TEST", ""),
    )
    yield folder
    os.environ.clear()
    os.environ.update(outside)


@pytest.fixture
def home(user_home):
    """observer's data folder."""
    return Home.locate()


@pytest.fixture
async def db(home):
    """An empty, migrated store."""
    from observer.store.database import Database

    async with Database(home) as database:
        yield database


@pytest.fixture
def daemon(home):
    """Not yet started: call `start()`. Whichever daemon has the data folder at the end is stopped."""
    handle = Daemon(home)
    yield handle
    handle.stop()


@pytest.fixture
def repo(user_home):
    return make_repo(user_home / "work" / "shop")
