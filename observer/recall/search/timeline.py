"""What was learned just before and after an observation, in its project and never outside the caller's scope."""

from observer.records.filters import Filters, Scope
from observer.records.observations import Observation
from observer.store import observations
from observer.store.sql import Sql


async def timeline(sql: Sql, scope: Scope, anchor: Observation, before: int, after: int) -> list[Observation]:
    """Oldest first, the anchor included. Closed observations are part of the story, and are marked as closed."""
    if not scope.admits(anchor.project_id):
        return []
    around = scope if anchor.project_id is None else Scope(project_id=anchor.project_id)
    earlier = await observations.beside(sql, around, Filters(history=True), anchor, before, later=False)
    later = await observations.beside(sql, around, Filters(history=True), anchor, after, later=True)
    return [*reversed(earlier), anchor, *later]
