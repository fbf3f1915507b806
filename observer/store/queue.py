"""The episodes that wait for the model. The backlog lives here, not in memory."""

from collections.abc import Iterable
from typing import NamedTuple

from observer.records.sessions import Episode
from observer.store import episodes
from observer.store.sql import EACH, Sql


class Waiting(NamedTuple):
    """One thread's queued episodes."""

    thread_id: int
    calls: int
    live: bool
    last_closed_at: float
    not_before: float  # 0 unless they have been tried
    turn_is_open: bool
    agent: str


async def waiting(sql: Sql) -> list[Waiting]:
    """Live threads first, then the oldest. Those that were tried in vain go last, so that they block no others."""
    return await sql.records(
        Waiting,
        """SELECT t.id, sum(e.calls), max(e.live), max(e.closed_at), max(e.not_before), t.closes_at NOTNULL, s.agent
           FROM episodes e JOIN threads t ON t.id = e.thread_id JOIN sessions s ON s.row = t.session_row
           WHERE e.state = 'queued' GROUP BY t.id ORDER BY max(e.not_before), max(e.live) DESC, min(e.id)""",
    )


async def next_run(sql: Sql, thread_id: int, limit: int) -> list[Episode]:
    """The thread's first queued episode and those queued directly after it."""
    clauses = """WHERE e.thread_id = ?1
                 AND e.id >= (SELECT min(id) FROM episodes WHERE thread_id = ?1 AND +state = 'queued')
                 ORDER BY e.id LIMIT ?2"""
    found = await episodes.select(sql, clauses, [thread_id, limit])
    return found[: next((n for n, episode in enumerate(found) if episode.state != "queued"), len(found))]


async def before(sql: Sql, episode_id: int) -> int | None:
    """The previous episode of its thread, if the model has been shown that: the others lack the user's consent."""
    row = await sql.one(
        """SELECT id, state FROM episodes WHERE thread_id = (SELECT thread_id FROM episodes WHERE id = ?1) AND id < ?1
           ORDER BY id DESC LIMIT 1""",
        (episode_id,),
    )
    return row["id"] if row and row["state"] != "unasked" else None


async def by_id(sql: Sql, episode_ids: Iterable[int]) -> list[Episode]:
    """Thread by thread, in order."""
    return await episodes.select(sql, f"WHERE e.id IN {EACH} ORDER BY t.id, e.id", [episode_ids])


async def postpone(tx: Sql, episode_ids: Iterable[int], until: float, error: str, *, attempts: int) -> None:
    await tx.run(
        f"UPDATE episodes SET not_before = ?, error = ?, attempts = ? WHERE state = 'queued' AND id IN {EACH}",
        (until, error, attempts, episode_ids),
    )


async def park(tx: Sql, episode_ids: Iterable[int], error: str) -> None:
    await tx.run(
        f"UPDATE episodes SET state = 'parked', not_before = 0, error = ? WHERE state = 'queued' AND id IN {EACH}",
        (error, episode_ids),
    )


async def replay(tx: Sql) -> int:
    """Queues the parked episodes again. Returns how many there were."""
    query = "UPDATE episodes SET state = 'queued', attempts = 0, error = '' WHERE state = 'parked' RETURNING id"
    return len(await tx.column(query))
