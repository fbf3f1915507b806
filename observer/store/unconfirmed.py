"""Lessons that the first rules wrote, few of which were useful. They are kept and found, but not told unasked.

One leaves the list when today's rules confirm it, or by the triggers in its migration: when a model or an agent
rewords it, or a person pins, edits or accepts it.
"""

from collections.abc import Iterable

from observer.records.observations import Observation
from observer.records.sessions import Session
from observer.store import observations
from observer.store.sql import EACH, Sql, listed


async def of_session(sql: Sql, session: Session) -> list[Observation]:
    clauses = """WHERE o.session = ? AND +o.project_id = ? AND o.ending IS NULL AND o.id IN unconfirmed ORDER BY o.id"""
    return await observations.select(sql, clauses, [session.id, session.project_id])


async def among(sql: Sql, ids: Iterable[int]) -> set[int]:
    return set(await sql.column(f"SELECT * FROM unconfirmed WHERE observation_id IN {EACH}", (listed(ids),)))


async def confirm(tx: Sql, observation_id: int) -> None:
    await tx.run("DELETE FROM unconfirmed WHERE observation_id = ?", (observation_id,))
