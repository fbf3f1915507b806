"""The log of consolidation runs, and of the revisions that each made."""

import json

from observer.records import codec
from observer.records.problems import NotFoundError
from observer.records.review import Run
from observer.store.sql import Row, Sql


async def start(tx: Sql, now: float) -> int:
    """Only one run is ever under way, so any other that seems to be was killed."""
    await tx.run("UPDATE runs SET outcome = 'interrupted' WHERE outcome = 'running'")
    return await tx.number("INSERT INTO runs (started_at, outcome) VALUES (?, 'running') RETURNING id", (now,))


async def update(tx: Sql, run: Run) -> None:
    await tx.run(
        "UPDATE runs SET ended_at = ?, outcome = ?, counts = ?, undone_at = ? WHERE id = ?",
        (run.ended_at, run.outcome.value, json.dumps(run.counts), run.undone_at, run.id),
    )


async def get(sql: Sql, run_id: int) -> Run:
    if row := await sql.one("SELECT * FROM runs WHERE id = ?", (run_id,)):
        return _run(row)
    raise NotFoundError(f"There is no run {run_id}. `observer consolidate --runs` lists them.")


async def newest(sql: Sql, limit: int, offset: int = 0) -> list[Run]:
    return [_run(row) for row in await sql.all("SELECT * FROM runs ORDER BY id DESC LIMIT ? OFFSET ?", (limit, offset))]


async def last_undoable(sql: Sql) -> int:
    """0 if there is none."""
    return await sql.number("SELECT max(run_id) FROM run_edits JOIN runs r ON r.id = run_id WHERE undone_at IS NULL")


async def log_edit(tx: Sql, run_id: int, observation_id: int, before: str, after: str) -> None:
    await tx.run("INSERT INTO run_edits VALUES (NULL, ?, ?, ?, ?)", (run_id, observation_id, before, after))


async def edits(sql: Sql, run_id: int) -> list[tuple[int, str, str]]:
    """The observation's id, and its revisions before and after; the last edit first."""
    return await sql.tuples(
        "SELECT observation_id, before, after FROM run_edits WHERE run_id = ? ORDER BY id DESC", (run_id,)
    )


async def closures(sql: Sql, run_id: int) -> list[tuple[int, str, int]]:
    """Each observation that the run closed, how, and the one that took its place."""
    return await sql.tuples(
        """SELECT DISTINCT e.observation_id, json_extract(r.state, '$.closure.ending'), o.id
           FROM run_edits e JOIN revisions r ON r.uid = e.after
           JOIN observations o ON o.uid = json_extract(r.state, '$.closure.successor')
           WHERE e.run_id = ? ORDER BY o.id, e.id""",
        (run_id,),
    )


async def edited_projects(sql: Sql, run_id: int) -> list[int]:
    return await sql.column(
        "SELECT DISTINCT project_id FROM run_edits JOIN observations o ON o.id = observation_id WHERE run_id = ?",
        (run_id,),
    )


async def built_upon(sql: Sql, run_id: int) -> int:
    """The last later run, not undone, that edited one of the same observations, or 0."""
    query = """SELECT max(r.id) FROM run_edits a JOIN run_edits b USING (observation_id) JOIN runs r ON r.id = b.run_id
               WHERE a.run_id = ?1 AND r.id > ?1 AND r.undone_at IS NULL"""
    return await sql.number(query, (run_id,))


async def undone_observations(sql: Sql) -> set[int]:
    """Those whose edits the user took back, and which later runs therefore leave alone."""
    query = "SELECT observation_id FROM run_edits e JOIN runs r ON r.id = e.run_id WHERE undone_at NOTNULL"
    return set(await sql.column(query))


def _run(row: Row) -> Run:
    return codec.from_plain(Run, dict(row, counts=json.loads(row["counts"])))
