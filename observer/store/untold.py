"""Finds the lessons of a session that its summary must not tell."""

from collections.abc import Sequence

from observer.records.observations import Observation
from observer.records.sessions import Session
from observer.store import observations
from observer.store.sql import EACH, Sql, listed


async def of_sessions(sql: Sql, sessions: Sequence[Session]) -> dict[int, list[Observation]]:
    """By session row: those that are held, rejected or invalid, or were merged into one that is invalid."""
    rows = {(session.project_id, session.id): session.row for session in sessions}
    found: dict[int, list[Observation]] = {}
    clauses = f"""WHERE o.session IN {EACH} AND (o.held OR o.ending = 'invalid' OR o.ending = 'merged'
                  AND (SELECT ending FROM observations WHERE uid = o.successor) = 'invalid')"""
    for lesson in await observations.select(sql, clauses, [listed({session.id for session in sessions})]):
        if row := rows.get((lesson.project_id or 0, lesson.session)):
            found.setdefault(row, []).append(lesson)
    return found
