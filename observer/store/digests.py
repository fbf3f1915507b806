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
    summary: str | None


async def refresh(tx: Sql, project_id: int) -> int:
    """Lists each week anew whose digest is missing or has other observations. Returns how many there were."""
    weeks: dict[str, list[int]] = {}
    for monday, number in await tx.all(
        f"""SELECT date(valid_from, 'unixepoch', 'localtime', 'weekday 0', '-6 days'), id FROM observations o
           WHERE project_id = ? AND ending IS NULL AND NOT held AND {IS_LESSON} ORDER BY valid_from, id""",
        (project_id,),
    ):
        weeks.setdefault(monday, []).append(number)
    stored = {week.monday: week.observations for week in await _select(tx, "project_id = ?", project_id)}
    outdated = [monday for monday in {*weeks, *stored} if monday and weeks.get(monday) != stored.get(monday)]
    await tx.run(f"DELETE FROM digests WHERE project_id = ? AND week IN {EACH}", (project_id, outdated))
    for monday in weeks.keys() & outdated:
        await tx.run("INSERT INTO digests VALUES (?, ?, ?, NULL)", (project_id, monday, weeks[monday]))
    return len(outdated)


async def newest(sql: Sql, scope: Scope, limit: int) -> list[Week]:
    condition = "? OR project_id = ? ORDER BY week DESC, project_id LIMIT ?"
    return await _select(sql, condition, scope.all_projects, scope.project_id, limit)


async def unsummarised(sql: Sql, monday: str) -> list[Week]:
    return await _select(sql, "week = ? AND summary IS NULL", monday)


async def say(tx: Sql, week: Week, summary: str) -> None:
    await tx.run("UPDATE digests SET summary = ? WHERE project_id = ? AND week = ?", (summary, *week[:2]))


async def unsay(tx: Sql, observation_ids: Iterable[int]) -> None:
    """Drops the paragraphs that were written about these observations."""
    await tx.run(
        f"UPDATE digests SET summary = NULL WHERE EXISTS (SELECT 1 FROM json_each(lessons) l WHERE l.value IN {EACH})",
        (observation_ids,),
    )


async def _select(sql: Sql, condition: str, *parameters: object) -> list[Week]:
    rows = await sql.all(f"SELECT project_id, week, lessons, summary FROM digests WHERE {condition}", parameters)
    return [Week(project_id, monday, json.loads(ids), summary) for project_id, monday, ids, summary in rows]
