"""What `observer install` leaves to the daemon."""

import os
import time

import pytest

from observer.memory.facade import Memory
from observer.memory.history import History
from observer.memory.jobs import Jobs
from observer.records.times import DAY
from observer.store.config import save_settings
from observer.store.lock import Lock
from tests.support.repos import commit
from tests.support.stories import Story, invoice_rounding


@pytest.fixture
async def memory(home, repo, user_home):
    save_settings(home, "search", {"embedding_model": "none"})
    save_settings(home, "model", {"provider": "agent"})
    for days in (2, 30, 1, 3):
        at = time.time() - days * DAY
        os.utime(invoice_rounding(Story(repo, session=f"day-{days}", at=at)).save(user_home / ".claude"), (at, at))
    commit(repo, {"a.py": "1"}, "Drop the cache\n\nIt served stale prices, because nothing cleared it after a deploy.")
    lock = Lock(home)
    assert lock.take("command")
    async with Memory(home, lock=lock) as memory:
        yield memory
    lock.release()


async def read(memory, steps):
    """As a daemon that has just started."""
    history = History()
    for _ in range(steps):
        await history.step(Jobs(memory.worker, lambda *_: None, None))
    return await memory.worker.report()


async def test_the_newest_comes_first_and_a_restart_loses_nothing(memory, repo):
    await memory.run_job("order-history", since=time.time() - 7 * DAY, folder=str(repo))
    assert (await read(memory, 2))["queue"]["history"] == 2
    assert [session.id for session in await memory.sessions(project=repo)] == ["day-1"]

    assert (await read(memory, 5))["pending"] == 0
    assert {session.id for session in await memory.sessions(project=repo)} == {"day-1", "day-2", "day-3"}
    assert "Drop the cache" in [hit.observation.title for hit in await memory.search("stale prices", project=repo)]


@pytest.mark.parametrize("provider", [None, "anthropic", "agent"])
async def test_only_the_provider_that_was_agreed_to_gets_it(memory, repo, provider):
    await memory.run_job("order-history", since=time.time() - 7 * DAY, folder=str(repo), provider=provider)
    assert bool((await read(memory, 2))["queue"]["model"]) == (provider == "agent")
