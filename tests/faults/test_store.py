"""The database is locked, damaged or deleted, before the daemon starts and while it runs."""

import contextlib
import os
import random
import shutil
import sqlite3

import pytest

from observer.cli.install import launchers
from observer.memory import client
from tests.support.faults import (
    IMPATIENT,
    assert_hooks_are_harmless,
    assert_recall_works,
    cursor_prompts,
    cursor_says,
    learned,
    lessons,
    notice,
    work,
)
from tests.support.installed import eventually, observer

PAGE = 4096


@contextlib.contextmanager
def locked(machine):
    with contextlib.closing(sqlite3.connect(machine.home.database, timeout=60)) as other_program:
        other_program.execute("BEGIN EXCLUSIVE")
        yield


def overwrite(path, first_page, pages):
    with path.open("r+b") as file:
        file.seek(first_page * PAGE)
        file.write(random.Random(1).randbytes(pages * PAGE))


@pytest.fixture
def known(machine, repo):
    """A running daemon has learned from this story."""
    assert machine.start(IMPATIENT)
    return learned(machine, work(machine, repo, 1))


def test_under_a_lock_recall_goes_on_and_capture_waits(machine, repo, known):
    with locked(machine):
        waiting = work(machine, repo, 2)
        for number in range(3):
            cursor_says(machine, repo, f"Step {number}")
        assert "locked by another program. Close that program" in eventually(machine.problems)
        assert "locked by another program" in notice(machine, repo)
        assert_recall_works(machine, repo, 1)
        assert "locked by another program" in machine.tool(repo, "remember", text="Prices are whole cents")
        assert lessons(machine, waiting) == []
    learned(machine, waiting)
    eventually(lambda: cursor_prompts(machine) == 3 and not machine.problems())


def test_a_kill_under_a_lock_loses_no_event_of_a_hook(machine, repo, known):
    with locked(machine):
        for number in range(3):
            cursor_says(machine, repo, f"Step {number}")
        machine.process.kill()
        machine.process.wait()
    assert machine.start(IMPATIENT), machine.last_words
    eventually(lambda: cursor_prompts(machine) == 3 and not any(machine.home.spool.iterdir()))


def test_a_daemon_starts_under_a_lock_and_a_stop_loses_no_event_of_a_hook(machine, repo, known):
    machine.stop()
    with locked(machine):
        waiting = work(machine, repo, 2)
        assert machine.start(IMPATIENT), machine.last_words
        assert_recall_works(machine, repo, 1)
        cursor_says(machine, repo, "Deploy with PGPASSWORD=made-up-4711 psql")
        machine.stop()
        assert machine.process.returncode == 0
        assert [b"made-up-4711" in path.read_bytes() for path in machine.home.spool.iterdir()] == [False]
        assert machine.start(IMPATIENT), machine.last_words
    learned(machine, waiting)
    eventually(lambda: cursor_prompts(machine) == 1 and not any(machine.home.spool.iterdir()))


@pytest.mark.parametrize(
    "damage",
    [lambda path: overwrite(path, 0, 1), lambda path: os.truncate(path, path.stat().st_size // 2)],
    ids=["header", "cut-short"],
)
def test_damage_before_the_start_is_named_and_restore_catches_up(machine, repo, known, damage):
    launchers.write(machine.home)
    observer("backup")
    later = learned(machine, work(machine, repo, 2))
    machine.stop()
    damage(machine.home.database)
    damaged = machine.home.database.read_bytes()

    for command in (["start"], ["search", "--project", repo]):
        (line,) = observer(*command, code=1).stderr.splitlines()
        assert "is damaged" in line and "observer restore" in line
    assert "observer restore" in observer("status", "--json").stdout
    machine.home.stopped.touch()
    assert_hooks_are_harmless(machine, repo)
    assert machine.home.database.read_bytes() == damaged

    observer("restore")
    assert machine.start()
    learned(machine, known)
    learned(machine, later)


def test_damage_under_a_running_daemon_is_named_and_restore_catches_up(machine, repo, known):
    observer("backup")
    later = learned(machine, work(machine, repo, 2))
    with contextlib.closing(sqlite3.connect(machine.home.database, timeout=60)) as other_program:
        eventually(lambda: other_program.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone() == (0, 0, 0))
    overwrite(machine.home.database, 1, machine.home.database.stat().st_size // PAGE - 1)

    meanwhile = work(machine, repo, 3)
    assert "observer restore" in eventually(machine.problems)
    assert "observer restore" in notice(machine, repo)
    assert "observer restore" in machine.tool(repo, "search", query="cent")

    observer("restore")
    for story in (known, later, meanwhile):
        learned(machine, story)
    assert machine.problems() == ""


@pytest.mark.parametrize("rubbish", ["CAST(x'7bff00fe' AS TEXT)", '\'{"title": "cut\''], ids=["bytes", "json"])
def test_damage_that_sqlite_does_not_notice_is_named_and_never_backed_up(machine, repo, known, rubbish):
    machine.stop()
    with contextlib.closing(sqlite3.connect(machine.home.database)) as database, database:
        database.execute(f"UPDATE revisions SET state = {rubbish}")
    for command in (["search", "--project", repo], ["backup"]):
        (line,) = observer(*command, code=1).stderr.splitlines()
        assert "is damaged" in line and "observer restore" in line


def test_a_database_deleted_under_the_daemon_is_not_written_to_any_more(machine, repo, known):
    observer("backup")
    machine.home.database.unlink()
    meanwhile = work(machine, repo, 2)
    assert machine.process.wait(60) == 0
    assert machine.start()
    assert "database was lost" in notice(machine, repo)
    machine.stop()
    observer("restore")
    assert machine.start()
    learned(machine, known)
    learned(machine, meanwhile)


def test_a_deleted_data_folder_stays_deleted_and_backfill_learns_it_all_again(machine, repo, known):
    machine.settle(1)
    machine.home.path.rename(machine.folder / "trash")
    shutil.rmtree(machine.folder / "trash")
    meanwhile = work(machine, repo, 2)
    assert machine.process.wait(60) == 0
    assert machine.last_words == ""
    assert not machine.home.path.exists() and not client.is_running(machine.home)

    assert machine.start()
    observer("backfill")
    learned(machine, known)
    learned(machine, meanwhile)
