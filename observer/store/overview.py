"""What the viewer reads. Totals come from running tallies and lists from indexes, so nothing counts the store."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from typing import Any, NamedTuple

from observer.records.filters import Filters, Scope
from observer.records.observations import Ending, Observation
from observer.store import observations
from observer.store.sql import EACH, Sql, listed

RECENT_INJECTIONS = 100  # how far back `told_lately` looks
# With this many observations, walking back through time finds a page of them sooner than listing them all.
BUSY_PATH = 500

# These indexes are in order of time only within a project, so for all projects each one is named.
_BY_PROJECT = ("observations_pinned", "observations_by_type", "observations_by_agent")
_EVERY_PROJECT = f"o.project_id IN (SELECT {observations.GLOBAL} UNION SELECT id FROM projects)"
_DELIVERIES = """
    SELECT e.observation_id, i.at, i.agent, i.occasion, e.form, e.reason, e.fetched_at,
           (SELECT row FROM sessions WHERE id = i.session AND agent = i.agent AND project_id = i.project_id)
    FROM injected_observations e JOIN injections i ON i.id = e.injection_id"""


class Tally(NamedTuple):
    type: str
    agent: str
    observations: int


class Delivery(NamedTuple):
    """One time that an observation was put before an agent."""

    observation_id: int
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
    """Differs once anything was captured, learned, corrected, injected or put up for review."""
    row = await sql.one(
        """SELECT (SELECT max(seq) FROM changes), (SELECT max(id) FROM events),
                  (SELECT max(id) FROM injections), (SELECT max(id) FROM review)"""
    )
    return ".".join(str(number or 0) for number in row or ())


async def tallies(sql: Sql, scope: Scope) -> list[Tally]:
    """How many observations are recalled by default."""
    condition, parameters = observations.in_scope(scope)
    rows = await sql.all(f"SELECT type, agent, sum(count) FROM tallies o WHERE {condition} GROUP BY 1, 2", parameters)
    return [Tally(*row) for row in rows]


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
        direct[f"o.ending IS NOT NULL AND o.ending IN {EACH}"] = [listed(endings)]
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
    order = "ORDER BY o.valid_from DESC, o.id DESC"
    page = (
        f"SELECT o.id FROM observations o {f'INDEXED BY {index}' if index else 'NOT INDEXED'} WHERE {condition} {order}"
    )
    return await observations.select(
        sql, f"WHERE o.id IN ({page} LIMIT ? OFFSET ?) {order}", [*parameters, limit, offset]
    )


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
    if path := filters.file.rstrip("/"):
        about = f"SELECT 1 FROM observation_files WHERE (path IN {EACH} OR (path >= ? AND path < ?))"
        paths = [listed(observations.with_folders(path)), *observations.starting_with(f"{path}/")]
        if await sql.value(f"{about} LIMIT 1 OFFSET {BUSY_PATH}", paths):
            direct[f"EXISTS ({about} AND observation_id = o.id)"] = paths
            rest = replace(rest, file="")
    return direct, rest


async def troubled_files(sql: Sql, scope: Scope, limit: int, offset: int = 0, *, examples: int) -> list[TroubledFile]:
    """The files with the most open dead ends, each with its newest few."""
    condition, parameters = ("1", []) if scope.all_projects else ("t.project_id = ?", [scope.project_id])
    rows = await sql.all(
        f"""SELECT (SELECT path FROM projects WHERE id = t.project_id), t.path, t.count,
                   (SELECT group_concat(observation_id) FROM (
                        SELECT observation_id FROM dead_end_files WHERE project_id = t.project_id AND path = t.path
                        ORDER BY valid_from DESC LIMIT ?))
            FROM dead_end_tallies t WHERE {condition} ORDER BY t.count DESC, t.project_id, t.path LIMIT ? OFFSET ?""",
        [examples, *parameters, limit, offset],
    )
    ids = [[int(number) for number in row[3].split(",")] if row[3] else [] for row in rows]
    found = {o.id: o for o in await observations.get(sql, scope, (number for each in ids for number in each))}
    return [
        TroubledFile(row[0] or "", row[1], row[2], tuple(found[number] for number in each if number in found))
        for row, each in zip(rows, ids, strict=True)
    ]


async def deliveries(sql: Sql, observation_id: int, limit: int) -> list[Delivery]:
    """Newest first."""
    rows = await sql.all(
        f"{_DELIVERIES} WHERE e.observation_id = ? AND e.form != 'covered' ORDER BY e.injection_id DESC LIMIT ?",
        (observation_id, limit),
    )
    return [Delivery(*row) for row in rows]


async def told_lately(sql: Sql, scope: Scope, limit: int) -> list[Delivery]:
    """The last observations that agents were given whole in the middle of their work, newest first."""
    recent, parameters = (
        ("ORDER BY id DESC", [])
        if scope.all_projects
        else ("WHERE project_id = ? ORDER BY at DESC", [scope.project_id])
    )
    rows = await sql.all(
        f"""{_DELIVERIES} WHERE i.id IN (SELECT id FROM injections {recent} LIMIT {RECENT_INJECTIONS})
            AND e.form = 'whole' AND i.occasion != 'briefing' ORDER BY i.at DESC, e.position LIMIT ?""",
        [*parameters, limit],
    )
    return [Delivery(*row) for row in rows]


async def edited_in_runs(sql: Sql, run_ids: Sequence[int], most: int) -> dict[int, list[int]]:
    """For each run of consolidation, the first observations that it changed."""
    statement = "SELECT DISTINCT observation_id FROM run_edits WHERE run_id = ? LIMIT ?"
    return {run_id: await sql.column(statement, (run_id, most)) for run_id in run_ids}


async def last_sessions(sql: Sql, agents: Iterable[str]) -> dict[str, float | None]:
    """When each agent was last at work, however that became known: by a transcript, a hook, an import or a sync."""
    rows = await sql.all(
        "SELECT value, (SELECT max(last_at) FROM sessions WHERE agent = value) FROM json_each(?)", (listed(agents),)
    )
    return {agent: at for agent, at in rows}


async def activity(sql: Sql, bounds: Sequence[float]) -> list[tuple[int, int]]:
    """Between each bound and the next: the observations learned, and the sessions that were last active."""
    rows = await sql.all(
        """WITH span (start, stop) AS (
               SELECT json_extract(value, '$[0]'), json_extract(value, '$[1]') FROM json_each(?))
           SELECT (SELECT count(*) FROM observations WHERE valid_from >= start AND valid_from < stop)
                - (SELECT count(*) FROM observations INDEXED BY observations_closed
                   WHERE ending = 'withdrawn' AND valid_from >= start AND valid_from < stop),
                  (SELECT count(*) FROM sessions WHERE last_at >= start AND last_at < stop)
           FROM span""",
        (listed(pairwise(bounds)),),
    )
    return [(observations, sessions) for observations, sessions in rows]
