"""OpenCode's live SQLite store, a page of message parts at a time.

The connection is read-only, and SQLite itself refuses it every table but those of sessions and messages: the same
file holds accounts and credentials. OpenCode 2 keeps whole messages in tables of its own. Rows are read in the order of
their creation, so a poll costs only what is new.
"""

import os
import sqlite3
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path

from observer.agents.values import integer, mapping, mend, parse
from observer.records.codec import Json
from observer.records.problems import ObserverError

_TABLES = ("session", "message", "part", "session_v2", "session_message", "sqlite_master")
_MODELS = (("message", "providerID", "modelID"), ("session_message", "model.providerID", "model.id"))
_BUSY_SECONDS = 2
_MAX_DEPTH = 20  # of subagents within subagents
# By table: a row's number, id, time and session, then the part and its message as JSON.
_ROWS = {
    "part": """SELECT r.rowid, r.id, r.time_created, r.session_id, CAST(r.data AS TEXT), CAST(message.data AS TEXT)
               FROM part r JOIN message ON message.id = r.message_id""",
    "session_message": """SELECT r.rowid, r.id, r.time_created, r.session_id, CAST(r.data AS TEXT),
                          '{"role": "' || r.type || '"}' FROM session_message r""",
}
_NOT_COPIED = "NOT EXISTS (SELECT 1 FROM message WHERE session_id = r.session_id AND time_created >= r.time_created)"
_CURSORS = {"part": "cursor", "session_message": "cursor 2"}
_PROMPTS = {
    "part": """SELECT time_created FROM message WHERE session_id = ? AND CAST(data AS TEXT) LIKE '%"user"%'""",
    "session_message": "SELECT time_created FROM session_message WHERE session_id = ? AND type = 'user'",
}


@dataclass(slots=True)
class Page:
    cursors: dict[str, str]  # by mark: the row number, time and id of the last row read in a table
    records: list[Json] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    size: int = 0
    more: bool = False


def is_database(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"


def read_page(path: Path, marks: dict[str, str], waiting: list[str], limit: int) -> Page:
    """The parts in `waiting` as they are now, then about `limit` bytes of the rows after the cursors in `marks`."""
    try:
        with closing(_connect(path)) as db:
            present = {name for (name,) in db.execute("SELECT name FROM sqlite_master")}
            page = Page({mark: marks.get(mark, "") for mark in _CURSORS.values()})
            for table in [table for table in _ROWS if table in present] or ["part"]:
                _read(db, page, table, present, waiting, limit)
            return page
    except sqlite3.Error as error:
        if str(error).startswith(("no such table", "no such column")):
            remedy = "If OpenCode wrote it, run `observer upgrade`."
            raise ObserverError(f"{path}: not an OpenCode database that observer knows ({error}). {remedy}") from error
        raise ObserverError(f"{path}: cannot be read ({error}). Check that OpenCode can open it.") from error


def last_models(path: Path, session: str) -> list[str]:
    """Those that answered lately, as provider/model and the latest first. With no `session`, in any."""
    found = []
    for table, *keys in _MODELS:
        name = " || '/' || ".join(f"json_extract(CAST(data AS TEXT), '$.{key}')" for key in keys)
        query = f"""SELECT time_created, {name} FROM {table} WHERE {"session_id =" if session else "'' ="} ?
                    AND json_valid(CAST(data AS TEXT)) ORDER BY rowid DESC LIMIT 500"""
        # A version has one table or both, and the tailer reports a store that cannot be read.
        with suppress(sqlite3.Error), closing(_connect(path)) as db:
            found += [row for row in db.execute(query, (session,)) if row[1]]
    return list(dict.fromkeys(name for _, name in sorted(found, reverse=True)))


def _connect(path: Path) -> sqlite3.Connection:
    # SQLite cannot share a write-ahead log in a folder that it may not write to; with no log there is none to share.
    frozen = not os.access(path.parent, os.W_OK) and not Path(f"{path}-wal").exists()
    address = f"{path.absolute().as_uri()}?mode=ro&immutable={frozen:d}"
    db = sqlite3.connect(address, uri=True, timeout=_BUSY_SECONDS, isolation_level=None)
    db.text_factory = lambda data: data.decode(errors="replace")
    db.set_authorizer(_authorise)
    db.execute("BEGIN")
    return db


def _authorise(operation: int, table: str | None, *_: str | None) -> int:
    return sqlite3.SQLITE_DENY if operation == sqlite3.SQLITE_READ and table not in _TABLES else sqlite3.SQLITE_OK


def _read(db: sqlite3.Connection, page: Page, table: str, present: set[str], waiting: list[str], limit: int) -> None:
    sessions = "session_v2" if table == "session_message" and "session_v2" in present else "session"

    def add(part_id: str, created: int, session: str, part: str | None, message: str | None) -> None:
        (parts, fault), (messages, message_fault) = parse(part or "{}"), parse(message or "{}")
        if fault or message_fault or not (parts and messages):
            page.skipped.append(f"part {part_id}: {fault or message_fault or 'empty'}")
            return
        part_fields = mapping(parts[0]) | {"id": part_id, "created": created}
        record = {"session": _session(db, sessions, session), "message": messages[0], table: part_fields}
        if mapping(messages[0]).get("role") == "user":
            begun = integer(mapping(mapping(messages[0]).get("time")).get("created"))
            earlier = f"{_PROMPTS[table]} AND time_created < ? ORDER BY time_created DESC LIMIT 1"
            record["prompt_before"] = next(db.execute(earlier, (session, begun or created)), (0,))[0]
        page.records.append(record)

    # A session that OpenCode 2 took over is in both sets of tables.
    rows = _ROWS[table] + (f" WHERE {_NOT_COPIED} AND" if table != "part" and "message" in present else " WHERE")
    marks = ", ".join("?" * len(waiting))
    for _, *row in db.execute(f"{rows} r.id IN ({marks}) ORDER BY r.rowid", waiting).fetchall():
        add(*row)
    start = _row_number(db, table, page.cursors[_CURSORS[table]])
    for number, *row in db.execute(f"{rows} r.rowid > ? ORDER BY r.rowid", (start,)):
        if page.size >= limit:
            page.more = True
            break
        add(*row)
        page.cursors[_CURSORS[table]] = f"{number} {row[1]} {row[0]}"
        page.size += len(row[3] or "")


def _row_number(db: sqlite3.Connection, table: str, cursor: str) -> int:
    """Deleting rows and VACUUM both change row numbers, so the cursor is checked by its id, and else by its time."""
    if not cursor:
        return 0
    number, created, part_id = cursor.split(" ", 2)
    if db.execute(f"SELECT 1 FROM {table} WHERE rowid = ? AND id = ?", (number, part_id)).fetchone():
        return int(number)
    (first,) = db.execute(f"SELECT min(rowid) FROM {table} WHERE time_created >= ?", (created,)).fetchone()
    (last,) = db.execute(f"SELECT max(rowid) FROM {table}").fetchone()
    return int(last or 0) if first is None else int(first) - 1


def _session(db: sqlite3.Connection, table: str, session: str) -> Json:
    """As in an export, except that `parentID` names the outermost session."""
    query = f"SELECT parent_id, directory FROM {table} WHERE id = ?"
    parent, directory = db.execute(query, (session,)).fetchone() or (None, "")
    for _ in range(_MAX_DEPTH):
        above = parent and db.execute(query, (parent,)).fetchone()
        if not above or not above[0]:
            break
        parent = above[0]
    return mapping(mend({"id": session, "parentID": parent, "directory": directory}))
