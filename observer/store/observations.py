"""Reads observations. Every query takes a scope, and applies it before anything else."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from observer.records.filters import EVERYWHERE, Filters, Scope
from observer.records.observations import GIT, Draft, Observation, Revision, Signer, Source
from observer.store.sql import EACH, Row, Sql, parsed

GLOBAL = 0  # the project_id column of a global observation
# Commits are found when asked for. They take no part in what is told unasked, nor in upkeep.
IS_LESSON = f"(o.origin != '{GIT}' OR o.pinned)"

_SELECT = f"""
    SELECT o.id, nullif(o.project_id, {GLOBAL}) AS project_id, o.revision, o.uses, r.state, p.path AS project,
           (SELECT id FROM observations WHERE uid = o.successor) AS superseded_by,
           (SELECT json_group_array(DISTINCT session) FROM observations
            WHERE successor = o.uid AND ending = 'merged' AND +project_id = o.project_id
              AND +session NOT IN ('', o.session)) AS other_sessions
    FROM observations o JOIN revisions r ON r.uid = o.revision LEFT JOIN projects p ON p.id = o.project_id"""

_WITH_HASH = """
    SELECT observation_id FROM revisions INDEXED BY revisions_by_commit
    WHERE CASE WHEN json_valid(state) THEN substr(json_extract(state, '$.commit'), 1, 7) END = ?"""

_KEEPERS = """
    SELECT k.id FROM observations m INDEXED BY observations_by_successor JOIN observations k ON k.uid = m.successor
    WHERE m.successor NOTNULL AND m.ending = 'merged' AND k.project_id = m.project_id"""


def in_scope(scope: Scope) -> tuple[str, list[Any]]:
    """A condition on `observations o`, and its parameters."""
    return ("1", []) if scope.all_projects else (f"o.project_id IN (?, {GLOBAL})", [scope.project_id or GLOBAL])


def matching(scope: Scope, filters: Filters, *, whole: bool = False) -> tuple[str, list[Any]]:
    """A condition on `observations o`, and its parameters. `whole` is for listing every match, not the first few."""
    condition, parameters = in_scope(scope)
    conditions = [condition, "NOT o.held"]

    def require(text: str, *values: Any) -> None:
        conditions.append(text)
        parameters.extend(values)

    if filters.as_of is not None:
        ended_later = "o.ending IN ('superseded', 'invalid') AND o.valid_to > ?"
        require(f"o.valid_from <= ? AND (o.ending IS NULL OR {ended_later})", filters.as_of, filters.as_of)
    else:
        require("o.ending IS NOT 'withdrawn'" if filters.history else "o.ending IS NULL")
    if not filters.commits:
        require(IS_LESSON)
    if filters.types:
        require(f"o.type IN ({', '.join('?' * len(filters.types))})", *(kind.value for kind in filters.types))
    taught: dict[str, Sequence[Any]] = {}
    if filters.agent:
        taught["{0}.agent = ?"] = [filters.agent]
    if filters.session:
        taught["{0}.session >= ? AND {0}.session < ?"] = starting_with(filters.session)
    if filters.since is not None:
        taught["{0}.valid_from >= ?"] = [filters.since]
    if filters.until is not None:
        taught["{0}.valid_from < ?"] = [filters.until]
    if taught:
        # An observation that absorbed duplicates is also found through the sessions that taught those.
        when, values = " AND ".join(taught), [value for each in taught.values() for value in each]
        keepers = f"{_KEEPERS} AND {when.format('m')}"
        if filters.session:  # the same condition, in the form that starts from the few rows of a session
            require(
                f"o.id IN (SELECT id FROM observations a WHERE {when.format('a')} UNION {keepers})", *values, *values
            )
        elif whole:  # and in the form that reads only the matching rows, which the plus makes SQLite start from
            here, bounds = in_scope(scope)
            conditions[0] = f"+{here}"
            own = f"SELECT id FROM observations o WHERE {here} AND {when.format('o')}"
            require(f"o.id IN ({own} UNION ALL {keepers})", *bounds, *values, *values)
        else:
            require(f"({when.format('o')} OR o.id IN ({keepers}))", *values, *values)
    if filters.file:
        named, paths = about(filters.file)
        require(f"o.id IN (SELECT observation_id FROM observation_files WHERE {named})", *paths)
    return " AND ".join(conditions), parameters


def about(file: str) -> tuple[str, list[Any]]:
    """A condition on `path`: that file, what is beneath it and the folders above. `*/NAME` is NAME in any folder."""
    path = file.rstrip("/")
    if path.startswith("*/"):
        return "instr('/' || path || '/', ?)", [f"{path[1:]}/"]
    return f"(path IN {EACH} OR (path >= ? AND path < ?))", [with_folders(path), *starting_with(f"{path}/")]


def starting_with(prefix: str) -> tuple[str, str]:
    """The bounds of all texts with this prefix, as a range that an index can serve."""
    return prefix, prefix + "\U0010ffff"


def with_folders(path: str) -> list[str]:
    """A path and the folders above it, since an observation about a folder holds for everything beneath."""
    return [path, *(path[: end + 1] for end, character in enumerate(path) if character == "/")]


async def select(sql: Sql, clauses: str, parameters: Sequence[Any] = ()) -> list[Observation]:
    """For the store's own modules: `clauses` follow `FROM observations o`, from WHERE on."""
    return [_observation(row) for row in await sql.all(f"{_SELECT} {clauses}", parameters)]


async def page(sql: Sql, clauses: str, parameters: Sequence[Any], *, oldest_first: bool = False) -> list[Observation]:
    """As `select`, in order of time, reading no record outside the page. The last parameters are limit and offset."""
    order = "ORDER BY o.valid_from, o.id" if oldest_first else "ORDER BY o.valid_from DESC, o.id DESC"
    ids = f"SELECT o.id FROM observations o {clauses} {order} LIMIT ? OFFSET ?"
    return await select(sql, f"WHERE o.id IN ({ids}) {order}", parameters)


async def get(sql: Sql, scope: Scope, ids: Iterable[int]) -> list[Observation]:
    """In the order asked for, closed ones included. An id outside the scope is simply absent."""
    wanted = list(dict.fromkeys(ids))
    found = {o.id: o for o in await select(sql, f"WHERE o.id IN {EACH}", [wanted]) if scope.admits(o.project_id)}
    return [found[number] for number in wanted if number in found]


async def by_uid(sql: Sql, uid: str) -> Observation | None:
    return next(iter(await select(sql, "WHERE o.uid = ?", [uid])), None)


async def by_time(
    sql: Sql, scope: Scope, filters: Filters, limit: int, offset: int = 0, *, oldest_first: bool = False
) -> list[Observation]:
    condition, parameters = matching(scope, filters)
    # Left to itself, SQLite takes another index that begins with the project, and sorts all of that.
    if filters.file:
        index = "NOT INDEXED"  # it then starts from the file's own
    elif scope.all_projects or filters.session or filters.types:
        index = ""
    else:
        index = "INDEXED BY observations_by_project"
    return await page(sql, f"{index} WHERE {condition}", [*parameters, limit, offset], oldest_first=oldest_first)


async def timeline(sql: Sql, scope: Scope, anchor: Observation, before: int, after: int) -> list[Observation]:
    """The anchor amid its neighbours in its own project, oldest first. Closed ones are part of the story."""
    if not scope.admits(anchor.project_id):
        return []
    around = scope if anchor.project_id is None else Scope(project_id=anchor.project_id)
    condition, parameters = matching(around, Filters(history=True))
    beside, parameters = f"WHERE {condition} AND (o.valid_from, o.id)", [*parameters, anchor.valid_from, anchor.id]
    earlier = await page(sql, f"{beside} < (?, ?)", [*parameters, before, 0], oldest_first=False)
    later = await page(sql, f"{beside} > (?, ?)", [*parameters, after, 0], oldest_first=True)
    return [*reversed(earlier), anchor, *later]


async def of_episodes(sql: Sql, episode_ids: Iterable[int]) -> list[Observation]:
    """What the distillers made of these episodes, closed or not."""
    return await select(sql, f"WHERE o.episode_id IN {EACH} ORDER BY o.id", [episode_ids])


async def of_session(sql: Sql, project_id: int, session: str) -> list[Observation]:
    """Closed and held ones included."""
    return await select(sql, "WHERE o.session = ? AND +o.project_id = ? ORDER BY o.id", [session, project_id])


async def of_commit(sql: Sql, scope: Scope, start: str) -> list[Observation]:
    """The commit whose hash starts so, and then the lessons that were distilled from it. Closed ones included."""
    condition, parameters = matching(scope, Filters(history=True))
    commit = "json_extract(r.state, '$.commit')"
    # The plus keeps SQLite from starting with the whole project.
    clauses = f"""WHERE o.id IN ({_WITH_HASH}) AND +{condition}
                  AND (o.origin = '{GIT}' OR o.source IN ('rules', 'model'))
                  AND ({commit} LIKE ? || '%' OR ? LIKE {commit} || '%') ORDER BY o.origin != '{GIT}', o.id"""
    return await select(sql, clauses, [start[:7], *parameters, start, start])


async def noted_by_agent(sql: Sql, project_id: int, session: str, like: Draft) -> Observation | None:
    """The first that the session's agent wrote of the same type and about one of the same errors."""
    # The pluses keep SQLite to the few with such a signature: a long session has thousands of observations.
    clauses = f"""WHERE o.id IN (SELECT observation_id FROM signatures WHERE signature IN {EACH})
                  AND o.source = 'agent' AND +o.type = ? AND +o.session = ? AND +o.project_id = ?
                  ORDER BY o.id LIMIT 1"""
    return next(iter(await select(sql, clauses, [like.signatures, like.type.value, session, project_id])), None)


async def count(sql: Sql, scope: Scope, filters: Filters) -> int:
    condition, parameters = matching(scope, filters)
    return await sql.number(f"SELECT count(*) FROM observations o WHERE {condition}", parameters)


async def any_due_to_end(sql: Sql, now: float) -> bool:
    return bool(await sql.value("SELECT 1 FROM endings WHERE at <= ?", (now,)))


async def take_due_to_end(tx: Sql, now: float) -> list[Observation]:
    """Those that were given an end date which has come. A later revision may have moved or dropped it."""
    ids = await tx.column("DELETE FROM endings WHERE at <= ? RETURNING observation_id", (now,))
    return await get(tx, EVERYWHERE, ids)


async def history(sql: Sql, observation_id: int) -> list[Revision]:
    """Oldest first."""
    rows = await sql.all("SELECT * FROM revisions WHERE observation_id = ? ORDER BY id", (observation_id,))
    return [_revision(row) for row in rows]


async def revision(sql: Sql, uid: str) -> Revision | None:
    row = await sql.one("SELECT * FROM revisions WHERE uid = ?", (uid,))
    return _revision(row) if row else None


def _observation(row: Row) -> Observation:
    local = dict(row, other_sessions=json.loads(row["other_sessions"]))
    return parsed(Observation, local.pop("state"), **local)


def _revision(row: Row) -> Revision:
    signer = Signer(source=Source(row["source"]), author=row["author"], machine=row["machine"])
    state = parsed(Observation, row["state"])
    return Revision(uid=row["uid"], parent=row["parent"], at=row["at"], signer=signer, note=row["note"], state=state)


async def record_use(tx: Sql, ids: Iterable[int]) -> None:
    """Use raises rank. It is local to this store, so it makes no revision."""
    await tx.run(f"UPDATE observations SET uses = uses + 1 WHERE id IN {EACH}", (ids,))
