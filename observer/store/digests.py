"""Which observations each project learned in each week, and the model's paragraph about them."""

import json
from collections.abc import Iterable
from typing import NamedTuple

from observer.records.filters import Scope
from observer.store.observations import IS_LESSON
from observer.store.sql import EACH, Sql


class Week(NamedTuple):
    project_id: int
    monday: str
    observations: list[int]
    summary: str | None = None


async def outdated(sql: Sql, project_id: int) -> list[Week]:
    """The project's weeks whose digest is missing or lists other observations, as they should be."""
    weeks: dict[str, list[int]] = {}
    for monday, number in await sql.all(
        f"""SELECT date(valid_from, 'unixepoch', 'localtime', 'weekday 0', '-6 days'), id FROM observations o
           WHERE project_id = ? AND ending IS NULL AND NOT held AND {IS_LESSON} ORDER BY valid_from, id""",
        (project_id,),
    ):
        weeks.setdefault(monday, []).append(number)
    stored = {week.monday: week.observations for week in await _select(sql, "project_id = ?", project_id)}
    return [
        Week(project_id, monday, weeks.get(monday, []))
        for monday in sorted(filter(None, weeks.keys() | stored.keys()))
        if weeks.get(monday) != stored.get(monday)
    ]


async def put(tx: Sql, week: Week) -> None:
    await tx.run("DELETE FROM digests WHERE project_id = ? AND week = ?", week[:2])
    if week.observations:
        await tx.run("INSERT INTO digests VALUES (?, ?, ?, ?)", (*week[:2], week.observations, week.summary))


async def newest(sql: Sql, scope: Scope, limit: int) -> list[Week]:
    condition = "? OR project_id = ? ORDER BY week DESC, project_id LIMIT ?"
    return await _select(sql, condition, scope.all_projects, scope.project_id, limit)


async def unsummarised(sql: Sql, monday: str) -> list[Week]:
    return await _select(sql, "week = ? AND summary IS NULL", monday)


async def unsay(tx: Sql, observation_ids: Iterable[int]) -> None:
    """Drops the paragraphs that were written about these observations."""
    await tx.run(
        f"UPDATE digests SET summary = NULL WHERE EXISTS (SELECT 1 FROM json_each(lessons) l WHERE l.value IN {EACH})",
        (observation_ids,),
    )


async def _select(sql: Sql, condition: str, *parameters: object) -> list[Week]:
    rows = await sql.all(f"SELECT project_id, week, lessons, summary FROM digests WHERE {condition}", parameters)
    return [Week(project_id, monday, json.loads(ids), summary) for project_id, monday, ids, summary in rows]
