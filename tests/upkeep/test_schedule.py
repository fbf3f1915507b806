import signal
import subprocess
import sys
import time

import pytest

from observer import Memory
from observer.daemon import schedule
from observer.records.problems import ObserverError
from observer.records.times import from_iso, to_iso
from observer.store.config import save_settings
from scripts.faults.machine import Machine
from tests.support.installed import eventually
from tests.support.upkept import found, ingest, rounding_fixed

KILLED_MID_RUN = """
import asyncio, os, signal, sqlite3
from observer import Memory

async def main():
    async with Memory() as memory:
        db = sqlite3.connect(memory.home.database)
        def die_after_the_first_merge():
            if db.execute("SELECT count(*) FROM run_edits").fetchone()[0]:
                os.kill(os.getpid(), signal.SIGKILL)
        await memory.upkeep.consolidate(should_yield=die_after_the_first_merge)

asyncio.run(main())
"""


def at(moment):
    return from_iso(f"2026-03-{moment}:00Z")


async def live(memory, *moments, active=lambda now: 0):
    """Runs the scheduler as the clock shows these times. Returns each run's outcome, by the time that it began."""
    seen, known = {}, len(await memory.upkeep.runs())
    for now in map(at, moments):
        await schedule.step(memory, lambda now=now: active(now), lambda now=now: now)
        if len(runs := await memory.upkeep.runs()) > known:
            seen[to_iso(now)[8:16]], known = runs[0].outcome, len(runs)
    return seen


async def test_when_idle_it_runs_once_at_each_due_time(memory):
    moments = ("01T12:00", "02T02:59", "02T03:00", "02T03:01", "02T23:00", "03T03:00")
    assert await live(memory, *moments) == {"02T03:00": "finished", "03T03:00": "finished"}


async def test_when_busy_it_waits_until_agents_have_been_idle(memory):
    moments = ("01T12:00", "02T03:00", "02T04:00", "02T04:14", "02T04:15", "02T04:16")
    assert await live(memory, *moments, active=lambda now: min(now, at("02T04:00"))) == {"02T04:15": "finished"}


async def test_times_missed_asleep_or_stopped_are_caught_up_once(memory):
    assert await live(memory, "01T12:00", "05T09:00", "05T09:01") == {"05T09:00": "finished"}
    assert await live(memory, "05T09:30") == {}
    assert await live(memory, "09T09:00", "09T09:01") == {"09T09:00": "finished"}


async def test_a_clock_that_was_set_back_does_not_stop_it(memory):
    assert await live(memory, "20T12:00", "01T12:00", "02T03:00") == {"02T03:00": "finished"}


async def test_it_yields_when_work_resumes_and_goes_on_later(memory, repo):
    await ingest(memory, rounding_fixed(repo, 2), rounding_fixed(repo, 3))
    quiet = iter([0] * 4)
    moments = ("01T12:00", "02T03:00", "02T03:01", "02T03:20")
    runs = await live(memory, *moments, active=lambda _: next(quiet, at("02T03:00")))
    assert runs == {"02T03:00": "yielded", "02T03:20": "finished"}
    assert len(await found(memory, repo)) == 3


async def test_a_run_that_was_killed_is_finished_after_the_restart(keywords_only, repo):
    async with Memory() as memory:
        await ingest(memory, *(rounding_fixed(repo, day) for day in (2, 3, 4)))
        await live(memory, "01T12:00")
        assert subprocess.run([sys.executable, "-c", KILLED_MID_RUN]).returncode == -signal.SIGKILL
        assert len(await found(memory, repo)) == 7

        assert await live(memory, "02T03:05") == {"02T03:05": "finished"}
        assert [run.outcome for run in await memory.upkeep.runs()] == ["finished", "interrupted"]
        assert len(await found(memory, repo)) == 3
        await memory.upkeep.undo()
        await memory.upkeep.undo()
        assert len(await found(memory, repo)) == 9


async def test_a_failed_run_is_tried_again(memory, repo, home):
    await memory.remember("Something to back up", project=repo)
    home.backups.write_text("in the way")
    with pytest.raises(ObserverError, match="backups"):
        await live(memory, "01T12:00", "02T03:00")
    home.backups.unlink()
    assert await live(memory, "02T04:00") == {"02T04:00": "finished"}
    assert [run.outcome for run in await memory.upkeep.runs()] == ["finished", "interrupted"]


async def test_an_empty_schedule_never_runs(memory, home):
    await memory.reconfigure(save_settings(home, "upkeep", {"schedule": ""}))
    assert await live(memory, "01T12:00", "09T03:00") == {}


def test_a_wrong_schedule_is_shown_until_it_is_corrected(keywords_only, user_home):
    with Machine(user_home) as machine:
        assert machine.start()
        eventually(lambda: machine.count("meta WHERE key = 'schedule_last_run'"))
        save_settings(machine.home, "upkeep", {"schedule": "nightly"})
        eventually(lambda: "not a cron expression" in machine.problems())
        save_settings(machine.home, "upkeep", {"schedule": "@daily"})
        eventually(lambda: not machine.problems())


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("0 3 * * 0", "08T03:00"),
        ("0 3 * * 7", "08T03:00"),
        ("0 3 * * SUN", "08T03:00"),
        ("0 3 * * 0-2", "03T03:00"),
        ("0 3 * * sat-sun", "07T03:00"),
        ("0 3 * * */3", "04T03:00"),
        ("0 3 20 * 5", "06T03:00"),
        ("*/20 * * * *", "02T12:20"),
        ("@daily", "03T00:00"),
    ],
)
def test_expressions_mean_what_they_do_to_cron(expression, expected):
    monday_noon = at("02T12:00")
    assert schedule.next_time(expression, monday_noon) == at(expected)


@pytest.mark.parametrize("expression", ["0 3 * *", "61 3 * * *", "0 3 * * 9", "0 3 * * someday", "0 3 * * 1/0"])
def test_other_expressions_are_refused(expression):
    with pytest.raises(ObserverError, match="not a cron expression"):
        schedule.next_time(expression, 0)


@pytest.mark.parametrize(
    ("zone", "expected"), [("JST-9", "02T18:00"), ("UTC0", "03T03:00"), ("EST5EDT,M3.2.0,M11.1.0", "03T08:00")]
)
def test_a_posix_time_zone_is_followed(monkeypatch, zone, expected):
    try:
        with monkeypatch.context() as patch:
            patch.setenv("TZ", zone)
            time.tzset()
            assert schedule.next_time("0 3 * * *", at("02T12:00")) == at(expected)
    finally:
        time.tzset()
