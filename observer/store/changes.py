"""The ordered log of what changed."""

import time
from typing import Literal, NamedTuple

from observer.store.sql import Sql

ChangeKind = Literal["observation", "session", "forgotten"]


class Change(NamedTuple):
    seq: int
    kind: ChangeKind
    subject: int
    key: str


async def log(tx: Sql, kind: ChangeKind, subject: int, project_id: int | None, key: str) -> None:
    await tx.run("INSERT INTO changes VALUES (NULL, ?, ?, ?, ?, ?)", (kind, subject, project_id or 0, key, time.time()))


async def after(sql: Sql, seq: int, limit: int = 500) -> list[Change]:
    query = "SELECT seq, kind, subject, key FROM changes WHERE seq > ? ORDER BY seq LIMIT ?"
    return await sql.records(Change, query, (seq, limit))


async def latest(sql: Sql) -> int:
    return await sql.number("SELECT max(seq) FROM changes")


async def changed_projects(sql: Sql, seq: int) -> list[int]:
    """The projects (0: global) in which anything but consolidation made a change after this place in the log."""
    return await sql.column(
        "SELECT DISTINCT project_id FROM changes WHERE seq > ? AND key NOT IN (SELECT after FROM run_edits)", (seq,)
    )
