import asyncio
import os
import signal

import psutil
import pytest

from observer.store.child import Child

MODULE = """
import os
from observer.store.serving import serve
serve(os.getpid)
"""


@pytest.fixture
def child(tmp_path, monkeypatch):
    (tmp_path / "tells_its_pid.py").write_text(MODULE)
    monkeypatch.syspath_prepend(tmp_path)  # and no variable says where it is
    return Child("tells_its_pid")


def test_it_ends_with_its_event_loop_and_starts_again_in_the_next(child):
    for _ in range(2):
        assert not psutil.pid_exists(asyncio.run(child.ask("getpid", seconds=60)))
    asyncio.run(child.stop())


async def test_it_prefers_the_same_copy_of_a_module_as_its_parent(child, tmp_path):
    (installed := tmp_path / "installed").mkdir()
    (installed / "tells_its_pid.py").write_text("raise SystemExit")
    child.environ = {"PYTHONPATH": str(installed)}

    assert psutil.pid_exists(await child.ask("getpid", seconds=60))
    await child.stop()


async def test_the_number_of_one_that_died_while_idle_is_left_to_its_next_owner(child, monkeypatch):
    dead = await child.ask("getpid", seconds=60)
    os.kill(dead, signal.SIGKILL)
    while child.is_running:
        await asyncio.sleep(0.01)
    await asyncio.sleep(0.1)

    signalled = []
    with monkeypatch.context() as patch:
        patch.setattr(os, "killpg", lambda group, _: signalled.append(group))
        assert await child.ask("getpid", seconds=60) != dead
    await child.stop()
    assert signalled == []
