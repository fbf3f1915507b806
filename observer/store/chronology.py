"""Questions about time: what lies beside an observation, and which stretch the store covers."""

from dataclasses import dataclass

from observer.records.filters import Filters, Scope
from observer.records.observations import Observation
from observer.store import observations, sessions
from observer.store.sql import Sql


@dataclass(frozen=True, slots=True)
class Span:
    sessions: int
    first: float | None
    last: float | None


async def beside(
    sql: Sql, scope: Scope, filters: Filters, anchor: Observation, limit: int, *, later: bool
) -> list[Observation]:
    """Nearest to the anchor first."""
    condition, parameters = observations.matching(scope, filters)
    clauses = f"WHERE {condition} AND (o.valid_from, o.id) {'>' if later else '<'} (?, ?)"
    return await observations.page(
        sql, clauses, [*parameters, anchor.valid_from, anchor.id, limit, 0], oldest_first=later
    )


async def span(sql: Sql, scope: Scope, filters: Filters) -> Span:
    condition, parameters = sessions.matching(scope, filters)
    (row,) = await sql.all(
        f"SELECT count(*), min(s.started_at), max(s.last_at) FROM sessions s WHERE {condition}", parameters
    )
    return Span(*row)
