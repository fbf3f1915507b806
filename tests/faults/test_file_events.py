"""File events are lost, or cannot be had at all."""

import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from scripts.faults import workload
from tests.support.faults import NEVER_RESCANNING, learned, work
from tests.support.installed import eventually

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="inotify is Linux's")


def limited(name, most):
    """A wrapper that lowers an inotify limit in a user namespace of the daemon's own, and nowhere else."""
    wrapper = ("unshare", "-Ur", "sh", "-c", f'echo {most} > /proc/sys/user/{name} && exec "$@"', "sh")
    if subprocess.run([*wrapper, "true"], capture_output=True).returncode:
        pytest.skip("user namespaces are not allowed here; the test with a refused call stands in")
    return wrapper


@pytest.mark.parametrize("finder", ["rescan", "hook"])
def test_a_write_that_gave_no_event_is_found(machine, repo, finder):
    first, second = (workload.session(repo, number, time.time()) for number in (1, 2))
    soon = "from observer.daemon import loops; loops.RESCAN_SECONDS = loops.RESCAN_SHARE = 1"
    assert machine.start(soon if finder == "rescan" else NEVER_RESCANNING)
    path = first.save(machine.claude)
    # The kernel tells no watched folder of a write through a link elsewhere, as with a network file system.
    (link := machine.folder / "link").hardlink_to(path)
    learned(machine, first)
    machine.settle(1)
    with link.open("a") as file:
        file.write(second.transcript)
    if finder == "hook":
        machine.hook("Stop", second, transcript_path=str(path))
    learned(machine, second)


def test_an_overflow_of_the_kernels_queue_starts_a_rescan(machine, repo):
    assert machine.start(NEVER_RESCANNING)
    learned(machine, work(machine, repo, 1))
    machine.process.send_signal(signal.SIGSTOP)
    capacity = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())
    with (machine.claude / "projects/a").open("wb", 0) as one, (machine.claude / "projects/b").open("wb", 0) as other:
        for _ in range(capacity):  # in turn, because the kernel merges equal events
            one.write(b".")
            other.write(b".")
    unheard = work(machine, repo / "new-folder", 2)
    machine.process.send_signal(signal.SIGCONT)
    learned(machine, unheard)
    learned(machine, work(machine, repo / "new-folder", 3))


@pytest.mark.parametrize("limit", ["max_inotify_watches", "max_inotify_instances"])
def test_without_inotify_capture_goes_on_and_the_limit_is_named(machine, repo, limit):
    assert machine.start(NEVER_RESCANNING, limited(limit, 0)), machine.last_words
    learned(machine, work(machine, repo, 1))
    assert "Raise fs.inotify.max_user_watches" in eventually(machine.problems)


def test_watches_that_run_out_later_are_noticed_too(machine, repo):
    assert machine.start(NEVER_RESCANNING, limited("max_inotify_watches", 2)), machine.last_words
    learned(machine, work(machine, repo, 1))
    assert machine.problems() == ""
    learned(machine, work(machine, repo / "one-folder-too-many", 2))
    learned(machine, work(machine, repo / "one-folder-too-many", 3))
    assert "Raise fs.inotify.max_user_watches" in eventually(machine.problems)


def test_a_refused_watch_is_tried_again(machine, repo):
    (machine.folder / "refuse").touch()
    prelude = """
import errno, os
from watchdog.observers import Observer
def schedule(*arguments, schedule=Observer.schedule, **options):
    if os.path.exists(os.path.expanduser("~/refuse")):
        raise OSError(errno.ENOSPC, "inotify watch limit reached")
    return schedule(*arguments, **options)
Observer.schedule = schedule
from observer.daemon import watcher
watcher.RETRY_SECONDS = 1
"""
    assert machine.start(NEVER_RESCANNING + prelude), machine.last_words
    learned(machine, work(machine, repo, 1))
    assert "inotify watch limit reached" in machine.problems()
    (machine.folder / "refuse").unlink()
    eventually(lambda: not machine.problems())
    learned(machine, work(machine, repo, 2))
