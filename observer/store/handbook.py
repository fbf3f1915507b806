"""What the handbook is made from: the runs of checks, and the observations that recur."""

from collections.abc import Iterable
from typing import NamedTuple

from observer.records.check_runs import CheckRun, Purpose
from observer.records.observations import Observation
from observer.store import observations
from observer.store.sql import EACH, Sql

MAX_SCANNED = 1000  # of a project's newest discoveries, since a hook is waiting

_RECENT = "SELECT row FROM sessions WHERE project_id = ?1 ORDER BY last_at DESC LIMIT ?2"


class Command(NamedTuple):
    """A command's runs in recent sessions."""

    purpose: Purpose
    folder: str
    text: str
    sessions: int  # in which it passed
    at: float  # of its last run, which the rest is about
    passed: bool
    error: str
    agent: str


async def add_runs(tx: Sql, project_id: int, runs: Iterable[CheckRun]) -> None:
    await tx.many(
        """INSERT OR IGNORE INTO check_runs SELECT id, thread_id, ?3, ?4, ?5, ?6, ?7, ?8 FROM events
           WHERE project_id = ?1 AND uid = ?2""",
        [(project_id, *run) for run in runs],
    )


async def commands(sql: Sql, project_id: int, sessions: int) -> list[Command]:
    """Of that many of the newest sessions. A pass does not count if a held or invalid observation rests on it."""
    # With one max(), SQLite takes the bare columns from that row.
    return await sql.records(
        Command,
        f"""SELECT c.purpose, c.folder, c.command, count(DISTINCT iif(c.passed, s.id, NULL)), max(c.at), c.passed,
                   c.error, s.agent
            FROM sessions s CROSS JOIN threads t ON t.session_row = s.row CROSS JOIN check_runs c ON c.thread_id = t.id
            WHERE s.row IN ({_RECENT}) AND NOT (c.passed AND c.event_id IN (
                SELECT e.id FROM observations o CROSS JOIN evidence v ON v.observation_id = o.id
                CROSS JOIN events e ON e.uid = v.event_uid AND e.project_id = ?1
                WHERE o.session IN (SELECT id FROM sessions WHERE row IN ({_RECENT}))
                  AND (o.held OR o.ending = 'invalid')))
            GROUP BY c.folder, c.command""",
        (project_id, sessions),
    )


async def runs_among(sql: Sql, project_id: int, uids: Iterable[str]) -> list[CheckRun]:
    query = f"""SELECT e.uid, c.purpose, c.folder, c.command, c.at, c.passed, c.error FROM events e
                CROSS JOIN check_runs c ON c.event_id = e.id WHERE e.uid IN {EACH} AND +e.project_id = ?"""
    return await sql.records(CheckRun, query, (uids, project_id))


async def discoveries(sql: Sql, project_id: int, limit: int) -> list[Observation]:
    """The open ones that are about an error, or that several sessions made. Newest first."""
    return await observations.select(
        sql,
        """WHERE o.id IN (
                SELECT o.id FROM (
                    SELECT * FROM observations INDEXED BY observations_by_type
                    WHERE project_id = ?1 AND type = 'discovery' AND ending IS NULL ORDER BY valid_from DESC LIMIT ?3
                ) o WHERE NOT (o.held OR o.pinned) AND o.id NOT IN unconfirmed AND (
                    EXISTS (SELECT 1 FROM observations m WHERE m.successor = o.uid AND +m.ending = 'merged')
                    OR EXISTS (SELECT 1 FROM signatures WHERE observation_id = o.id))
                ORDER BY o.valid_from DESC LIMIT ?2)
            ORDER BY o.valid_from DESC""",
        [project_id, limit, MAX_SCANNED],
    )


async def began(sql: Sql, project_id: int, sessions: int) -> float:
    """When the oldest of that many of the newest sessions began; 0 if the project has had fewer."""
    query = "SELECT started_at FROM sessions WHERE project_id = ? ORDER BY last_at DESC LIMIT 1 OFFSET ?"
    return await sql.value(query, (project_id, sessions - 1)) or 0


async def last_merged(sql: Sql, uids: Iterable[str]) -> dict[str, float]:
    """When each of these was last learned again."""
    return await sql.pairs(
        f"SELECT successor, max(valid_from) FROM observations WHERE successor IN {EACH} GROUP BY successor", (uids,)
    )


async def last_corrected(sql: Sql, project_id: int, signatures: Iterable[str]) -> dict[str, float]:
    """When a user or an agent last closed a discovery about each of these errors."""
    return await sql.pairs(
        f"""SELECT k.signature, max(o.valid_to) FROM signatures k CROSS JOIN observations o ON o.id = k.observation_id
            JOIN revisions r ON r.uid = o.revision
            WHERE k.signature IN {EACH} AND +o.project_id = ? AND +o.type = 'discovery'
              AND o.ending IN ('invalid', 'superseded') AND r.source IN ('user', 'agent') GROUP BY k.signature""",
        (signatures, project_id),
    )
