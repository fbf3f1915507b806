"""Lessons that the first rules wrote, few of which were useful. They are kept and found, but not told unasked.

One leaves the list when today's rules confirm it, or by the triggers in its migration: when a model or an agent
rewords it, or a person pins, edits or accepts it.
"""

from collections.abc import Iterable, Sequence

from observer.records.observations import Observation
from observer.records.sessions import Session
from observer.store import observations
from observer.store.sql import EACH, Sql

# The note on each revision by today's rules. It travels with an observation's history, in every format.
BY_RULES = "distilled"


async def sort_in(tx: Sql, uids: Iterable[str]) -> None:
    """For observations from another store, whose history shows whether anyone has vouched for them."""
    vouched = "SELECT 1 FROM revisions r WHERE r.observation_id = o.id AND (r.source = 'user' OR r.note = ?)"
    await tx.run(
        f"""INSERT OR IGNORE INTO unconfirmed SELECT o.id FROM observations o
            WHERE o.uid IN {EACH} AND o.source = 'rules' AND NOT o.pinned AND NOT EXISTS ({vouched})""",
        (uids, BY_RULES),
    )


async def of_session(sql: Sql, session: Session) -> list[Observation]:
    clauses = """WHERE o.session = ? AND +o.project_id = ? AND o.ending IS NULL AND o.id IN unconfirmed ORDER BY o.id"""
    return await observations.select(sql, clauses, [session.id, session.project_id])


async def among(sql: Sql, ids: Iterable[int]) -> set[int]:
    return set(await sql.column(f"SELECT * FROM unconfirmed WHERE observation_id IN {EACH}", (ids,)))


async def others(sql: Sql, found: Sequence[Observation]) -> list[Observation]:
    """Those that are not on the list."""
    ids = await among(sql, (o.id for o in found))
    return [o for o in found if o.id not in ids]


async def confirm(tx: Sql, observation_id: int) -> None:
    await tx.run("DELETE FROM unconfirmed WHERE observation_id = ?", (observation_id,))
