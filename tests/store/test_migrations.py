import shutil
import sqlite3
from contextlib import closing

import pytest

from observer.store import database, migrate
from observer.store.database import Database
from observer.store.home import Home
from observer.store.lock import Lock
from observer.store.sql import StoreError
from tests.support.installed import observer

STEPS = sorted(migrate.STEPS.glob("*.sql"))


def schema(home):
    with closing(sqlite3.connect(home.database)) as connection:
        return sorted(connection.execute("SELECT name, sql FROM sqlite_schema"))


async def opened(home):
    async with Database(home):
        return schema(home)


@pytest.fixture
def older(tmp_path, monkeypatch):
    """Runs with only the first steps, as an earlier release did, and perhaps a broken one after them."""

    async def open_with(home, count, then=None):
        folder = tmp_path / f"steps-{count}"
        folder.mkdir(exist_ok=True)
        for step in STEPS[:count]:
            shutil.copy(step, folder)
        if then:
            (folder / STEPS[count].name).write_text(STEPS[count].read_text() + then)
        with monkeypatch.context() as patch:
            patch.setattr(migrate, "STEPS", folder)
            await opened(home)

    return open_with


@pytest.mark.parametrize("count", range(1, len(STEPS)))
async def test_a_step_that_is_cut_short_leaves_nothing_and_is_run_again(home, tmp_path, older, count):
    await older(home, count)
    before = schema(home)
    with pytest.raises(sqlite3.OperationalError):
        await older(home, count, then="\nSELECT no_such_function();")
    assert schema(home) == before
    assert await opened(home) == await opened(Home.at(tmp_path / "fresh"))


async def test_a_stored_failure_of_consolidation_does_not_stand_for_ever(home, older):
    await older(home, 9)
    with closing(sqlite3.connect(home.database, isolation_level=None)) as db:
        db.execute("INSERT INTO problems VALUES ('upkeep:run', '', '', 0), ('rules', '', '', 0)")
        await opened(home)
        assert db.execute("SELECT key FROM problems").fetchall() == [("rules",)]


async def test_a_newer_database_is_refused_and_left_alone(home):
    async with Database(home) as db, db.write() as tx:
        await tx.run("INSERT INTO migrations VALUES ('9999_future')")
    before = home.database.read_bytes()
    for command in ("search", "start"):
        assert "newer observer" in observer(command, code=1).stderr
    assert home.database.read_bytes() == before


async def test_only_the_holder_of_the_lock_migrates(home, older, monkeypatch):
    await older(home, 1)
    monkeypatch.setattr(database, "MIGRATION_WAIT_SECONDS", 0.1)
    lock = Lock(home)
    assert lock.take("daemon")
    with pytest.raises(StoreError, match="observer upgrade"):
        await opened(home)
    lock.release()
