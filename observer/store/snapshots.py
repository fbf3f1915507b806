"""Whole database files: copying one that is in use, and telling whether one is sound."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

from observer.store.database import BUSY_SECONDS
from observer.store.sql import explained


def copy(source: Path, target: Path) -> None:
    """A consistent, compact copy in one file, private to its owner. Writers are not held up. `target` must be new."""
    os.close(os.open(target, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
    with explained(source), closing(_connect(source)) as connection:
        connection.execute("VACUUM INTO ?", (str(target),))
    with target.open("rb") as file:
        os.fsync(file.fileno())


def is_sound(path: Path) -> bool:
    """Whether it is one of observer's databases, and undamaged."""
    try:
        with closing(_connect(path)) as connection:
            is_ours = connection.execute("SELECT 1 FROM migrations WHERE name = '0001_core'").fetchone()
            is_whole = is_ours and connection.execute("PRAGMA integrity_check(1)").fetchone() == ("ok",)
            # SQLite's own check does not look inside texts.
            garbled = "SELECT 1 FROM revisions WHERE NOT json_valid(state)"
            return bool(is_whole) and not connection.execute(garbled).fetchone()
    except (sqlite3.DatabaseError, UnicodeDecodeError):
        return False


def use_wal(path: Path) -> None:
    with explained(path), closing(_connect(path)) as connection:
        connection.execute("PRAGMA journal_mode = WAL")


def carry_pauses(source: Path, target: Path) -> None:
    """So that a restored store does not go on to capture what happened during a later pause."""
    try:
        with closing(_connect(source)) as connection:
            pauses = connection.execute("SELECT started_at, ended_at FROM pauses ORDER BY rowid").fetchall()
    except sqlite3.DatabaseError:
        return
    with explained(target), closing(_connect(target)) as connection, connection:
        starts = [(start,) for start, _ in pauses]
        connection.executemany("DELETE FROM pauses WHERE started_at = ?", starts)
        connection.executemany("INSERT INTO pauses VALUES (?, ?)", pauses)


def _connect(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.absolute().as_uri()}?mode=rw", uri=True, timeout=BUSY_SECONDS)
