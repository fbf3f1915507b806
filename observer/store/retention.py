"""Which events have been kept long enough. Their age counts from when they were read, whatever their own date.

The date can jump, so the store keeps an age of its own, which grows at each consolidation by the time that can be
believed to have passed.
"""

import time
from typing import NamedTuple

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


async def advance(tx: Sql, now: float, days: float) -> Mark | None:
    """Ages the store. Returns the latest mark that is at least that many days old."""
    uptime = time.monotonic()
    age, last_at, last_uptime, stored = await meta.get(tx, _KEY) or (0, now, uptime, [])
    gap = max(now - last_at, 0)
    age += gap if gap <= LONGEST_BELIEVED_GAP else min(gap, max(uptime - last_uptime, 0))
    marks = [Mark(*mark) for mark in stored]
    newest = await tx.number("SELECT max(id) FROM episodes")
    if not marks or newest > marks[-1].episode_id:
        marks.append(Mark(age, newest, now))
    expired = next((mark for mark in reversed(marks) if age - mark.age >= days * DAY), None)
    await meta.put(tx, _KEY, [age, now, uptime, marks[marks.index(expired) :] if expired else marks])
    return expired


async def last_event_id(sql: Sql) -> int:
    return await sql.number("SELECT max(id) FROM events")


async def prune(tx: Sql, expired: Mark, first_id: int, last_id: int) -> int:
    """Empties the expired events in this range that no observation cites and no distiller needs. Returns how many."""
    query = """UPDATE events SET body = NULL WHERE id IN (
                   SELECT e.id FROM events e JOIN episodes p ON p.id = e.episode_id
                   WHERE e.id BETWEEN ? AND ? AND +p.id <= ? AND e.body NOTNULL AND p.state NOT IN ('queued', 'parked')
                   AND NOT EXISTS (SELECT 1 FROM evidence WHERE event_uid = e.uid)) RETURNING id"""
    return len(await tx.column(query, (first_id, last_id, expired.episode_id)))
