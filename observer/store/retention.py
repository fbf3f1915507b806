"""Which events have been kept long enough. Their age counts from when they were read, whatever their own date.

The date can jump, so the store keeps an age of its own, which grows at each consolidation by the time that can be
believed to have passed.
"""

import time
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from observer.records.times import DAY
from observer.store import meta
from observer.store.sql import Sql

LONGEST_BELIEVED_GAP = 4 * DAY  # a long weekend with the machine off

_KEY = "retention"


class Mark(NamedTuple):
    """All up to this episode had been read when the store was this old."""

    age: float
    episode_id: int
    at: float


@dataclass(frozen=True, slots=True)
class Clock:
    age: float
    at: float
    uptime: float
    marks: list[Mark]

    @classmethod
    async def read(cls, sql: Sql, now: float) -> Self:
        uptime = time.monotonic()
        age, at, last_uptime, stored = await meta.get(sql, _KEY) or (0, now, uptime, [])
        gap = max(now - at, 0)
        age += gap if gap <= LONGEST_BELIEVED_GAP else min(gap, max(uptime - last_uptime, 0))
        marks = [Mark(*mark) for mark in stored]
        newest = await sql.number("SELECT max(id) FROM episodes")
        if not marks or newest > marks[-1].episode_id:
            marks.append(Mark(age, newest, now))
        return cls(age, now, uptime, marks)

    def expired(self, days: float) -> Mark | None:
        return next((mark for mark in reversed(self.marks) if self.age - mark.age >= days * DAY), None)

    def since(self, first: Mark | None) -> Self:
        return replace(self, marks=self.marks[self.marks.index(first) :]) if first else self

    async def save(self, tx: Sql) -> None:
        await meta.put(tx, _KEY, [self.age, self.at, self.uptime, self.marks])


async def last_event_id(sql: Sql) -> int:
    return await sql.number("SELECT max(id) FROM events")


async def prune(tx: Sql, expired: Mark, first_id: int, last_id: int) -> int:
    """Empties the expired events in this range that no observation cites and no distiller needs. Returns how many."""
    query = """UPDATE events SET body = NULL WHERE id IN (
                   SELECT e.id FROM events e JOIN episodes p ON p.id = e.episode_id
                   WHERE e.id BETWEEN ? AND ? AND +p.id <= ? AND e.body NOTNULL AND p.state NOT IN ('queued', 'parked')
                   AND NOT EXISTS (SELECT 1 FROM evidence WHERE event_uid = e.uid)) RETURNING id"""
    return len(await tx.column(query, (first_id, last_id, expired.episode_id)))
