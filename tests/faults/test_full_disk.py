"""The disk with the data folder has no byte left."""

import errno
import os
import resource
import subprocess
import sys
from pathlib import Path

import pytest

from observer.cli.install import launchers
from observer.store.config import save_settings
from scripts.faults.machine import Machine
from tests.support import CHECKOUT
from tests.support.faults import (
    IMPATIENT,
    assert_hooks_are_harmless,
    assert_recall_works,
    cursor_prompts,
    cursor_says,
    learned,
    notice,
    work,
)
from tests.support.installed import eventually, observer

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's namespaces or prlimit")


def fill(disk):
    with (disk / "ballast").open("ab", buffering=0) as ballast, pytest.raises(OSError) as refusal:
        while True:
            ballast.write(bytes(4096))
    assert refusal.value.errno == errno.ENOSPC


def assert_names_the_disk(*command):
    (line,) = observer(*command, code=1).stderr.splitlines()
    assert "space" in line, line


def on_a_small_disk(disk, repo):
    """Runs in a process of its own, in whose mount namespace `disk` is a small tmpfs."""
    with Machine(Path.home(), disk / "observer") as machine:
        os.environ["OBSERVER_HOME"] = str(machine.home.path)
        fill(disk)
        assert_names_the_disk("start")  # the very first
        (disk / "ballast").unlink()

        save_settings(machine.home, "search", {"embedding_model": "none"})
        launchers.write(machine.home)
        assert machine.start(IMPATIENT), machine.last_words
        learned(machine, work(machine, repo, 1))
        machine.settle(1)
        fill(disk)
        waiting = [work(machine, repo, 2)]
        cursor_says(machine, repo, "Carry on")
        assert "the disk is full. Free some space" in eventually(machine.problems)
        assert "the disk is full" in notice(machine, repo)
        assert_recall_works(machine, repo, 1)
        assert_hooks_are_harmless(machine, repo)
        assert "the disk is full" in machine.tool(repo, "remember", text="Prices are whole cents")
        assert_names_the_disk("backup")
        (disk / "ballast").unlink()
        learned(machine, waiting[0])
        eventually(lambda: cursor_prompts(machine) == 1 and not machine.problems())

        machine.stop()
        fill(disk)
        waiting.append(work(machine, repo, 3))
        assert_names_the_disk("start")
        assert_hooks_are_harmless(machine, repo)
        (disk / "ballast").unlink()
        assert machine.start(), machine.last_words
        for story in waiting:
            learned(machine, story)
        assert machine.rows("PRAGMA integrity_check") == [("ok",)]


def test_a_full_disk_is_named_at_start_and_at_work_and_loses_nothing(tmp_path, repo):
    mounted = ["unshare", "-Urm", "sh", "-c", 'mount -t tmpfs -o size=8m tmpfs "$0" && exec "$@"', tmp_path]
    if subprocess.run([*mounted, "true"], capture_output=True).returncode:
        pytest.skip("user namespaces are not allowed here; the test with a file size limit stands in")
    code = "import sys, pathlib, tests.faults.test_full_disk as t; t.on_a_small_disk(*map(pathlib.Path, sys.argv[1:]))"
    subprocess.run([*mounted, sys.executable, "-c", code, tmp_path, repo], cwd=CHECKOUT, check=True)


def test_files_that_may_not_grow_are_named_and_lose_nothing(machine, repo):
    assert machine.start(IMPATIENT)
    learned(machine, work(machine, repo, 1))
    machine.settle(1)
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.prlimit(machine.process.pid, resource.RLIMIT_FSIZE, (1, usual[1]))
    waiting = work(machine, repo, 2)
    assert "free space" in eventually(machine.problems)
    assert_recall_works(machine, repo, 1)
    resource.prlimit(machine.process.pid, resource.RLIMIT_FSIZE, usual)
    learned(machine, waiting)
    eventually(lambda: not machine.problems())
