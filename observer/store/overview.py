"""What the viewer reads. Totals come from running tallies and lists from indexes, so nothing counts the store."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from typing import Any, NamedTuple

from observer.records.filters import Filters, Scope
from observer.records.observations import Ending, Observation
from observer.store import observations
from observer.store.sql import EACH, Sql

# With this many observations, walking back through time finds a page of them sooner than listing them all.
BUSY_PATH = 500

# These indexes are in order of time only within a project, so for all projects each one is named.
_BY_PROJECT = ("observations_pinned", "observations_by_type", "observations_by_agent")
_EVERY_PROJECT = f"o.project_id IN (SELECT {observations.GLOBAL} UNION SELECT id FROM projects)"


class Tally(NamedTuple):
    type: str
    agent: str
    observations: int


class Delivery(NamedTuple):
    """One time that an observation was put before an agent."""

    at: float
    agent: str
    occasion: str
    form: str
    reason: str
    fetched_at: float | None
    session_row: int | None


@dataclass(frozen=True, slots=True)
class TroubledFile:
    project: str
    path: str
    dead_ends: int
    newest: tuple[Observation, ...]


async def version(sql: Sql) -> str:
    """Differs after any commit. The first number is the connection's own, so the second tells restarts apart."""
    row = await sql.one("SELECT data_version, (SELECT max(seq) FROM changes) FROM pragma_data_version")
    return ".".join(map(str, row or ()))


async def tallies(sql: Sql, scope: Scope) -> list[Tally]:
    """How many observations are recalled by default."""
    condition, parameters = observations.in_scope(scope)
    query = f"SELECT type, agent, sum(count) FROM tallies o WHERE {condition} GROUP BY 1, 2"
    return await sql.records(Tally, query, parameters)


async def total(sql: Sql, scope: Scope) -> int:
    return sum(tally.observations for tally in await tallies(sql, scope))


async def newest(
    sql: Sql,
    scope: Scope,
    filters: Filters,
    limit: int,
    offset: int = 0,
    *,
    endings: Sequence[Ending] = (),
    pinned: bool = False,
) -> list[Observation]:
    """Names the index that leads to the rarest rows, or SQLite would walk back through time looking for them."""
    direct, rest = await _direct_conditions(sql, filters)
    if endings:
        index = "observations_closed"
        direct[f"o.ending IS NOT NULL AND o.ending IN {EACH}"] = [endings]
    elif pinned:
        index = "observations_pinned"
        direct["o.pinned"] = []
    elif rest.file or rest.session:
        index = ""  # their few rows are found first, and then read by id
    elif filters.types or filters.agent:
        index = "observations_by_type" if filters.types else "observations_by_agent"
    else:
        index = "observations_by_time" if scope.all_projects else "observations_by_project"
    if scope.all_projects and index in _BY_PROJECT:
        direct[_EVERY_PROJECT] = []
    usual, parameters = observations.matching(scope, rest)
    condition, parameters = " AND ".join([usual, *direct]), [*parameters, *chain(*direct.values())]
    through = f"INDEXED BY {index}" if index else "NOT INDEXED"
    return await observations.page(sql, f"{through} WHERE {condition}", [*parameters, limit, offset])


async def _direct_conditions(sql: Sql, filters: Filters) -> tuple[dict[str, list[Any]], Filters]:
    """Those that can be tested while walking an index, with their parameters; and the filters that are left.

    A list in order of time goes by each observation's own date and agent, not those of the duplicates that it took in.
    """
    direct: dict[str, list[Any]] = {}
    if filters.agent:
        direct["o.agent = ?"] = [filters.agent]
    if filters.since is not None:
        direct["o.valid_from >= ?"] = [filters.since]
    if filters.until is not None:
        direct["o.valid_from < ?"] = [filters.until]
    rest = replace(filters, agent="", since=None, until=None)
    if filters.file:
        named, paths = observations.about(filters.file)
        about = f"SELECT 1 FROM observation_files WHERE {named}"
        if await sql.value(f"{about} LIMIT 1 OFFSET {BUSY_PATH}", paths):
            direct[f"EXISTS ({about} AND observation_id = o.id)"] = paths
            rest = replace(rest, file="")
    return direct, rest


async def troubled_files(
    sql: Sql, scope: Scope, limit: int, offset: int = 0, *, examples: int, containing: str = ""
) -> list[TroubledFile]:
    """The files that most open dead ends name. Each is counted as a filter by that file would list it."""
    condition, parameters = ("1", []) if scope.all_projects else ("t.project_id = ?", [scope.project_id])
    files = []
    for project_id, project, path, count in await sql.all(
        f"""SELECT t.project_id, (SELECT path FROM projects WHERE id = t.project_id), t.path, t.count
            FROM dead_end_tallies t WHERE {condition} AND instr(lower(t.path), lower(?))
            ORDER BY t.count DESC, t.project_id, t.path LIMIT ? OFFSET ?""",
        [*parameters, containing, limit, offset],
    ):
        named, paths = observations.about(path)
        paths = await sql.column(
            f"SELECT path FROM dead_end_tallies WHERE project_id = {project_id} AND {named}", paths
        )
        rows = f"FROM dead_end_files WHERE project_id = {project_id} AND path IN ({', '.join('?' * len(paths))})"
        if len(paths) > 1:  # with folders, one dead end can have several rows
            count = await sql.value(f"SELECT count(DISTINCT observation_id) {rows}", paths)
        ids = await sql.column(
            f"SELECT DISTINCT observation_id {rows} ORDER BY valid_from DESC LIMIT {examples}", paths
        )
        files.append(TroubledFile(project or "", path, count, tuple(await observations.get(sql, scope, ids))))
    return sorted(files, key=lambda file: -file.dead_ends)  # folders may have raised some counts


async def deliveries(sql: Sql, observation_id: int, limit: int) -> list[Delivery]:
    """Newest first."""
    rows = await sql.all(
        """SELECT i.at, i.agent, i.occasion, e.form, e.reason, e.fetched_at,
                  (SELECT row FROM sessions WHERE id = i.session AND agent = i.agent AND project_id = i.project_id)
           FROM injected_observations e JOIN injections i ON i.id = e.injection_id
           WHERE e.observation_id = ? AND e.form != 'covered' ORDER BY e.injection_id DESC LIMIT ?""",
        (observation_id, limit),
    )
    return [Delivery(*row) for row in rows]


async def open_prompts(sql: Sql) -> dict[int, str]:
    """What began each turn under way, by session row. Such a turn may yet be kept out, so no record or index has it."""
    rows = await sql.all(
        """SELECT t.session_row, json_extract(e.body, '$.text'), min(e.id)
           FROM threads t CROSS JOIN events e ON e.thread_id = t.id
           WHERE t.closes_at NOTNULL AND e.episode_id IS NULL AND e.kind = 'prompt' AND e.body NOTNULL GROUP BY 1"""
    )
    return {row: text for row, text, _ in rows if text}


async def last_sessions(sql: Sql, agents: Iterable[str]) -> dict[str, float | None]:
    """When each agent was last at work, however that became known: by a transcript, a hook, an import or a sync."""
    return await sql.pairs(
        "SELECT value, (SELECT max(last_at) FROM sessions WHERE agent = value) FROM json_each(?)", (agents,)
    )


async def activity(sql: Sql, bounds: Sequence[float]) -> list[tuple[int, int]]:
    """Between each bound and the next: the observations learned, and the sessions that were last active."""
    return await sql.tuples(
        """WITH span (start, stop) AS (
               SELECT json_extract(value, '$[0]'), json_extract(value, '$[1]') FROM json_each(?))
           SELECT (SELECT count(*) FROM observations WHERE valid_from >= start AND valid_from < stop)
                - (SELECT count(*) FROM observations INDEXED BY observations_closed
                   WHERE ending = 'withdrawn' AND valid_from >= start AND valid_from < stop),
                  (SELECT count(*) FROM sessions WHERE last_at >= start AND last_at < stop)
           FROM span""",
        (pairwise(bounds),),
    )
