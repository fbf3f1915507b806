"""The end dates that observations were given. A later revision may have moved or dropped one."""

from observer.records.observations import Observation
from observer.store import observations
from observer.store.sql import EACH, Sql


async def any_due(sql: Sql, now: float) -> bool:
    return bool(await sql.value("SELECT 1 FROM endings WHERE at <= ?", (now,)))


async def take_due(tx: Sql, now: float) -> list[Observation]:
    ids = await tx.column("DELETE FROM endings WHERE at <= ? RETURNING observation_id", (now,))
    return await observations.select(tx, f"WHERE o.id IN {EACH}", [ids])
