"""The clock jumps under a running daemon: a wrong date is corrected, or a laptop wakes up."""

import time

import pytest

from observer.distill.llm.gate import Gate
from observer.records.times import DAY
from observer.store import meta
from observer.store.config import save_settings
from observer.store.files import write_atomically
from observer.upkeep import backups
from scripts.faults import workload
from tests.support.faults import IMPATIENT, assert_recall_works, learned, lessons, work
from tests.support.installed import eventually
from tests.support.model_server import ModelServer

SHIFTED = """
import pathlib, time
real = time.time
time.time = lambda: real() + float(pathlib.Path("~/offset").expanduser().read_text())
"""


def jump(machine, offset):
    """Sets the daemon's clock that far from the true one, and returns its new time."""
    write_atomically(machine.folder / "offset", str(offset))
    return time.time() + offset


@pytest.mark.parametrize("offset", [-400 * DAY, 400 * DAY], ids=["back", "forward"])
def test_capture_the_model_and_recall_go_on_there_and_back(machine, repo, offset):
    with ModelServer(workload.reply) as model:
        save_settings(machine.home, "model", model.settings())
        jump(machine, 0)
        assert machine.start(SHIFTED + IMPATIENT)
        for number, shift in enumerate([0, offset, 0], 1):
            now = jump(machine, shift)
            story = work(machine, repo, number, now)
            machine.settle(number)
            assert learned(machine, story) and machine.count("observations WHERE source = 'model'") == number
            assert machine.job("consolidate")["outcome"] == "finished"
        assert len([request for request in model.requests if "lessons" in request.schema["properties"]]) == 3
        assert machine.problems() == ""  # before the sessions below, whose hooks end turns that no transcript shows
        for number in (1, 2, 3):
            assert_recall_works(machine, repo, number)


@pytest.mark.parametrize("offset", [-DAY, DAY], ids=["back", "forward"])
def test_a_turn_that_is_open_during_a_jump_still_gives_its_lessons(machine, repo, offset):
    now = jump(machine, 0)
    assert machine.start(SHIFTED + IMPATIENT)
    story = workload.session(repo, 1, now)
    story.records, rest = story.records[:15], story.records[15:]
    story.save(machine.claude)
    eventually(lambda: machine.get("status")["queue"]["turns"])
    jump(machine, offset)
    machine.settle(1)
    story.records += rest
    story.save(machine.claude)
    eventually(lambda: "bugfix" in lessons(machine, story))
    learned(machine, story)


async def test_a_pause_noted_under_a_wrong_date_does_not_last_until_that_date(db, home):
    async with db.write() as tx:
        await meta.put(tx, "model_paused_until:anthropic", time.time() + 400 * DAY)
    with ModelServer() as model:
        gate = Gate(db, home, model.config())
        try:
            assert await gate.ask("", "Hello", {"type": "object"}, project_id=None, purpose="observe") == model.default
        finally:
            await gate.close()


async def test_a_backup_named_under_a_wrong_date_does_not_pass_for_the_newest(db, home):
    early = await backups.backup(home)
    early.rename(early.with_name(f"2999{early.name[4:]}"))
    newest = await backups.backup(home)
    assert len(backups.available(home)) == 2 and backups.available(home)[0] == newest
