"""OpenCode's live SQLite store, a page of message parts at a time.

The connection is read-only, and SQLite itself refuses it every table but `session`, `message` and `part`: the same
file holds accounts and credentials. Parts are read in the order of their creation, so a poll costs only what is new.
"""

import os
import sqlite3
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from observer.agents.values import mapping, mend, parse
from observer.records.codec import Json
from observer.records.problems import ObserverError

_TABLES = ("session", "message", "part")
_BUSY_SECONDS = 2
_MAX_DEPTH = 20  # of subagents within subagents
_PARTS = """
    SELECT part.rowid, part.id, part.time_created, part.session_id, CAST(part.data AS TEXT), CAST(message.data AS TEXT)
    FROM part JOIN message ON message.id = part.message_id
"""


@dataclass(slots=True)
class Page:
    cursor: str  # the row number, time and id of the last part read
    records: list[Json] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    size: int = 0
    more: bool = False


def is_database(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"


def read_page(path: Path, cursor: str, waiting: list[str], limit: int) -> Page:
    """The parts in `waiting` as they are now, then about `limit` bytes of the parts after the cursor."""
    try:
        with closing(_connect(path)) as connection:
            return _read(connection, path, Page(cursor), waiting, limit)
    except sqlite3.Error as error:
        if str(error).startswith(("no such table", "no such column")):
            remedy = "If OpenCode wrote it, run `observer upgrade`."
            raise ObserverError(f"{path}: not an OpenCode database that observer knows ({error}). {remedy}") from error
        raise ObserverError(f"{path}: cannot be read ({error}). Check that OpenCode can open it.") from error


def _connect(path: Path) -> sqlite3.Connection:
    # SQLite cannot share a write-ahead log in a folder that it may not write to; with no log there is none to share.
    frozen = not os.access(path.parent, os.W_OK) and not Path(f"{path}-wal").exists()
    address = f"{path.absolute().as_uri()}?mode=ro&immutable={frozen:d}"
    connection = sqlite3.connect(address, uri=True, timeout=_BUSY_SECONDS, isolation_level=None)
    connection.text_factory = lambda data: data.decode(errors="replace")
    connection.set_authorizer(_authorise)
    connection.execute("BEGIN")
    return connection


def _authorise(operation: int, table: str | None, *_: str | None) -> int:
    return sqlite3.SQLITE_DENY if operation == sqlite3.SQLITE_READ and table not in _TABLES else sqlite3.SQLITE_OK


def _read(connection: sqlite3.Connection, path: Path, page: Page, waiting: list[str], limit: int) -> Page:
    sessions: dict[str, Json] = {}

    def add(part_id: str, created: int, session: str, part: str | None, message: str | None) -> None:
        (parts, fault), (messages, message_fault) = parse(part or "{}"), parse(message or "{}")
        if fault or message_fault or not (parts and messages):
            page.skipped.append(f"{path}, part {part_id}: {fault or message_fault or 'empty'}")
            return
        if session not in sessions:
            sessions[session] = _session(connection, session)
        part_fields = mapping(parts[0]) | {"id": part_id, "created": created}
        page.records.append({"session": sessions[session], "message": messages[0], "part": part_fields})

    marks = ", ".join("?" * len(waiting))
    for _, *row in connection.execute(f"{_PARTS} WHERE part.id IN ({marks}) ORDER BY part.rowid", waiting).fetchall():
        add(*row)
    start = _row_number(connection, page.cursor)
    for number, *row in connection.execute(f"{_PARTS} WHERE part.rowid > ? ORDER BY part.rowid", (start,)):
        if page.size >= limit:
            page.more = True
            break
        add(*row)
        page.cursor, page.size = f"{number} {row[1]} {row[0]}", page.size + len(row[3] or "")
    return page


def _row_number(connection: sqlite3.Connection, cursor: str) -> int:
    """Deleting rows and VACUUM both change row numbers, so the cursor is checked by its id, and else by its time."""
    if not cursor:
        return 0
    number, created, part_id = cursor.split(" ", 2)
    if connection.execute("SELECT 1 FROM part WHERE rowid = ? AND id = ?", (number, part_id)).fetchone():
        return int(number)
    (first,) = connection.execute("SELECT min(rowid) FROM part WHERE time_created >= ?", (created,)).fetchone()
    (last,) = connection.execute("SELECT max(rowid) FROM part").fetchone()
    return int(last or 0) if first is None else int(first) - 1


def _session(connection: sqlite3.Connection, session: str) -> Json:
    """As in an export, except that `parentID` names the outermost session."""
    query = "SELECT parent_id, directory FROM session WHERE id = ?"
    parent, directory = connection.execute(query, (session,)).fetchone() or (None, "")
    for _ in range(_MAX_DEPTH):
        above = parent and connection.execute(query, (parent,)).fetchone()
        if not above or not above[0]:
            break
        parent = above[0]
    return mapping(mend({"id": session, "parentID": parent, "directory": directory}))
