"""The ordered log of what changed, and the tombstones of what must not come back."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from observer.store.sql import EACH, Sql, listed

ChangeKind = Literal["observation", "session", "forgotten"]
TombstoneKind = Literal["observation", "event", "session", "project"]


@dataclass(frozen=True, slots=True)
class Change:
    seq: int
    kind: ChangeKind
    subject: int
    project_id: int  # 0 if global
    key: str
    at: float


async def log(tx: Sql, kind: ChangeKind, subject: int, project_id: int | None, key: str) -> None:
    await tx.run("INSERT INTO changes VALUES (NULL, ?, ?, ?, ?, ?)", (kind, subject, project_id or 0, key, time.time()))


async def after(sql: Sql, seq: int, limit: int = 500) -> list[Change]:
    return [
        Change(*row) for row in await sql.all("SELECT * FROM changes WHERE seq > ? ORDER BY seq LIMIT ?", (seq, limit))
    ]


async def latest(sql: Sql) -> int:
    return await sql.number("SELECT max(seq) FROM changes")


async def add_tombstones(tx: Sql, kind: TombstoneKind, keys: Iterable[str], at: float) -> None:
    await tx.many(
        "INSERT INTO tombstones VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET at = max(at, excluded.at)",
        [(kind, key, at) for key in keys],
    )


async def forgotten(sql: Sql, kind: TombstoneKind, keys: Iterable[str]) -> dict[str, float]:
    """Those of the keys that were forgotten, and when."""
    return await sql.pairs(f"SELECT key, at FROM tombstones WHERE kind = ? AND key IN {EACH}", (kind, listed(keys)))
