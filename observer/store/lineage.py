"""How observations relate: which were merged into which, which replaced which, and what work each came from."""

from collections.abc import Iterable

from observer.records.filters import Scope
from observer.records.observations import Observation
from observer.store import observations
from observer.store.observations import IS_LESSON, in_scope
from observer.store.sql import EACH, Sql


async def predecessors(sql: Sql, uids: Iterable[str]) -> list[Observation]:
    """Those that were merged into these observations or superseded by them, oldest first."""
    return await observations.select(sql, f"WHERE o.successor IN {EACH} ORDER BY o.valid_from, o.id", [uids])


async def recurring(sql: Sql, project_id: int, sessions: int) -> list[Observation]:
    """The open observations that at least this many sessions taught."""
    return await observations.select(
        sql,
        """WHERE o.ending IS NULL AND o.project_id = ?1 AND o.uid IN (
               SELECT successor FROM observations WHERE successor NOTNULL AND ending = 'merged' AND +project_id = ?1)
           AND (SELECT count(DISTINCT session) FROM observations
                WHERE session != '' AND (id = o.id OR successor = o.uid AND ending = 'merged')) >= ?2""",
        [project_id, sessions],
    )


async def open_ids(sql: Sql, project_id: int) -> list[int]:
    """Of exactly this project (0: the global ones), oldest first."""
    return await sql.column(
        f"""SELECT id FROM observations o WHERE project_id = ? AND ending IS NULL AND NOT held AND {IS_LESSON}
            ORDER BY valid_from, id""",
        (project_id,),
    )


async def once_true(sql: Sql, project_id: int | None, types: Iterable[str], limit: int) -> list[Observation]:
    """The newest of these types, and of notes that state a fact, that are open or were superseded in this project."""
    return await observations.select(
        sql,
        f"""WHERE o.id IN (SELECT id FROM observations WHERE project_id = ? AND NOT held
                AND (type IN {EACH} OR type = 'discovery' AND source IN ('user', 'agent'))
                AND coalesce(ending, 'superseded') = 'superseded' ORDER BY valid_from DESC LIMIT ?)""",
        [project_id or observations.GLOBAL, types, limit],
    )


async def ended(sql: Sql, project_id: int | None, limit: int) -> list[Observation]:
    """The latest of exactly this project to be superseded or invalidated."""
    return await observations.select(
        sql,
        """WHERE o.id IN (SELECT id FROM observations WHERE ending IS NOT NULL AND ending IN ('superseded', 'invalid')
               AND +project_id = ? ORDER BY valid_to DESC LIMIT ?)""",
        [project_id, limit],
    )


async def code_in(
    sql: Sql, project_id: int | None, path: str, limit: int
) -> tuple[list[tuple[int, str]], list[tuple[int, str]]]:
    """What the newest open dead ends dropped in a file, and what its newest fixes wrote, each with the id."""

    async def of(kind: str, items: str, field: str) -> list[tuple[int, str]]:
        rows = await sql.all(
            """SELECT o.id, json_extract(item.value, ?5) FROM (
                   SELECT o.id, o.revision FROM observation_files f CROSS JOIN observations o ON o.id = f.observation_id
                   WHERE f.path = ?2 AND +o.project_id = ?1 AND +o.type = ?3 AND o.ending IS NULL AND NOT o.held
                     AND o.origin != 'git' ORDER BY f.observation_id DESC LIMIT ?6
               ) o JOIN revisions r ON r.uid = o.revision, json_each(r.state, ?4) item
               WHERE json_extract(item.value, '$.path') = ?2""",
            (project_id, path, kind, f"$.{items}", f"$.{field}", limit),
        )
        return [(number, text) for number, text in rows if text]

    return await of("dead-end", "undone", "added"), await of("bugfix", "citations", "lines")


async def vouched_for(sql: Sql, project_id: int | None, limit: int) -> list[Observation]:
    """The newest open ones of exactly this project that the user wrote or pinned."""
    return await observations.select(
        sql,
        """WHERE o.id IN (SELECT id FROM observations WHERE project_id = ?1 AND pinned
                          UNION SELECT id FROM observations WHERE project_id = ?1 AND source = 'user' AND origin = '')
           AND o.ending IS NULL AND NOT o.held ORDER BY o.valid_from DESC LIMIT ?2""",
        [project_id, limit],
    )


async def preferences(sql: Sql, limit: int) -> list[Observation]:
    """The newest open ones that were learned here, of every project and of none."""
    return await observations.select(
        sql,
        """WHERE o.project_id IN (SELECT 0 UNION SELECT id FROM projects) AND o.type = 'preference'
           AND o.ending IS NULL AND NOT o.held AND o.origin = '' ORDER BY o.valid_from DESC LIMIT ?""",
        [limit],
    )


async def held(sql: Sql, scope: Scope) -> list[int]:
    condition, parameters = in_scope(scope)
    return await sql.column(
        f"""SELECT id FROM observations o INDEXED BY observations_held
            WHERE held AND ending IS NULL AND {condition} ORDER BY id""",
        parameters,
    )


async def of_branch(sql: Sql, project_id: int, branch: str) -> list[Observation]:
    """What was learned on the branch and still holds, oldest first. A merged observation counts on each of its
    branches."""
    return await observations.select(
        sql,
        """WHERE o.project_id = ?1 AND o.ending IS NULL AND NOT o.held AND (o.branch = ?2 OR EXISTS (
               SELECT 1 FROM observations WHERE successor = o.uid AND ending = 'merged' AND branch = ?2))
           ORDER BY o.valid_from, o.id""",
        [project_id, branch],
    )


async def consented(sql: Sql, ids: Iterable[int]) -> set[int]:
    """Those that a model may see: notes, and observations of episodes that it has had. Never imports or unasked
    history."""
    return set(
        await sql.column(
            f"""SELECT o.id FROM observations o LEFT JOIN episodes e ON e.id = o.episode_id
                WHERE o.id IN {EACH} AND o.origin = '' AND (o.source != 'rules' OR e.state IN ('stored', 'empty'))""",
            (ids,),
        )
    )
