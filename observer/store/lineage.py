"""How observations relate: which were merged into which, which replaced which, and what work each came from."""

from collections.abc import Iterable

from observer.records.filters import Scope
from observer.records.observations import Observation
from observer.store import observations
from observer.store.observations import in_scope
from observer.store.sql import EACH, Sql, listed


async def predecessors(sql: Sql, uids: Iterable[str]) -> list[Observation]:
    """Those that were merged into these observations or superseded by them, oldest first."""
    return await observations.select(sql, f"WHERE o.successor IN {EACH} ORDER BY o.valid_from, o.id", [listed(uids)])


async def merged_sessions(sql: Sql, ids: Iterable[int]) -> list[tuple[int, str, str]]:
    """(id, agent, session) for every other session that taught one of these observations."""
    rows = await sql.all(
        f"""SELECT DISTINCT o.id, m.agent, m.session FROM observations o JOIN observations m ON m.successor = o.uid
            WHERE o.id IN {EACH} AND m.ending = 'merged' AND m.project_id = o.project_id
            AND m.session NOT IN ('', o.session) ORDER BY m.valid_from""",
        (listed(ids),),
    )
    return [(number, agent, session) for number, agent, session in rows]


async def recurring(sql: Sql, project_id: int, sessions: int) -> list[Observation]:
    """The open lessons that at least this many sessions taught."""
    return await observations.select(
        sql,
        """WHERE o.ending IS NULL AND o.project_id = ?1 AND o.uid IN (
               SELECT successor FROM observations WHERE successor NOTNULL AND ending = 'merged' AND +project_id = ?1)
           AND (SELECT count(DISTINCT session) FROM observations
                WHERE session != '' AND (id = o.id OR successor = o.uid AND ending = 'merged')) >= ?2""",
        [project_id, sessions],
    )


async def open_page(sql: Sql, project_id: int | None, after_id: int, limit: int) -> list[Observation]:
    """The open observations of exactly this project (None: the global ones), by id."""
    return await observations.select(
        sql,
        "WHERE o.id > ? AND +o.project_id = ? AND o.ending IS NULL AND NOT o.held ORDER BY o.id LIMIT ?",
        [after_id, project_id or observations.GLOBAL, limit],
    )


async def held(sql: Sql, scope: Scope) -> list[int]:
    condition, parameters = in_scope(scope)
    return await sql.column(
        f"SELECT id FROM observations o WHERE held AND ending IS NULL AND {condition} ORDER BY id", parameters
    )


async def of_branch(sql: Sql, project_id: int, branch: str) -> list[Observation]:
    """What was learned on the branch and still holds, oldest first. A merged lesson counts on each of its branches."""
    return await observations.select(
        sql,
        """WHERE o.project_id = ?1 AND o.ending IS NULL AND NOT o.held AND (o.branch = ?2 OR EXISTS (
               SELECT 1 FROM observations WHERE successor = o.uid AND ending = 'merged' AND branch = ?2))
           ORDER BY o.valid_from, o.id""",
        [project_id, branch],
    )


async def changed_projects(sql: Sql, seq: int) -> list[int]:
    """The projects (0: global) whose observations changed after this place in the change log."""
    return await sql.column("SELECT DISTINCT project_id FROM changes WHERE seq > ? AND kind != 'session'", (seq,))


async def consented(sql: Sql, ids: Iterable[int]) -> set[int]:
    """Those that a model may see: notes, and lessons of episodes that it has had. Never imports or unasked history."""
    return set(
        await sql.column(
            f"""SELECT o.id FROM observations o LEFT JOIN episodes e ON e.id = o.episode_id
                WHERE o.id IN {EACH} AND o.origin = '' AND (o.source != 'rules' OR e.state IN ('stored', 'empty'))""",
            (listed(ids),),
        )
    )
