"""Finds the observations of a session that its summary must not tell."""

from collections.abc import Sequence
from dataclasses import replace

from observer.records.observations import Observation
from observer.records.sessions import Session
from observer.store import observations
from observer.store.sql import EACH, Sql


async def of_sessions(sql: Sql, sessions: Sequence[Session]) -> dict[int, list[Observation]]:
    """By session row: those that are held, rejected or invalid, or were merged into one that is invalid.

    New words for an observation count as a held observation until they are accepted.
    """
    rows = {(session.project_id, session.id): session.row for session in sessions}
    names = {session.id for session in sessions}
    clauses = f"""WHERE o.session IN {EACH} AND (o.held OR o.ending = 'invalid' OR o.ending = 'merged'
                  AND (SELECT ending FROM observations WHERE uid = o.successor) = 'invalid')"""
    barred = await observations.select(sql, clauses, [names])
    for project_id, uid in await sql.all(
        f"""SELECT o.project_id, r.revision FROM observations o CROSS JOIN review r ON r.subject = o.id
            WHERE o.session IN {EACH} AND r.kind = 'reworded' AND r.state != 'accepted'""",
        (names,),
    ):
        if proposal := await observations.revision(sql, uid):
            barred.append(replace(proposal.state, project_id=project_id))
    found: dict[int, list[Observation]] = {}
    for observation in barred:
        if row := rows.get((observation.project_id or 0, observation.session)):
            found.setdefault(row, []).append(observation)
    return found
