"""Questions about observations. Each is filed once, so one that was answered is not asked again."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from observer.records.filters import Scope
from observer.records.observations import Observation
from observer.records.review import ReviewKind
from observer.records.sessions import Session
from observer.store import observations
from observer.store.observations import GLOBAL, in_scope
from observer.store.sql import EACH, Sql

State = Literal["unlikely", "open", "accepted", "rejected"]

_FROM = "FROM review r JOIN observations o ON o.id = r.subject LEFT JOIN observations n ON n.id = r.other"
_SELECT = f"SELECT r.*, nullif(o.project_id, {GLOBAL}) AS project_id {_FROM}"
# A question lapses when its observations are closed, held or approved by other means.
_STANDS = """CASE r.kind
    WHEN 'contradiction' THEN o.ending IS NULL AND NOT n.held AND coalesce(n.ending, 'superseded') = 'superseded'
    WHEN 'conflict' THEN 1
    WHEN 'reworded' THEN o.ending IS NULL AND o.source NOT IN ('user', 'agent')
    WHEN 'closed' THEN o.ending IS NOT NULL
    WHEN 'held' THEN o.ending IS NULL AND o.held
    ELSE o.ending IS NULL END"""
# A preference that several projects have is one question.
_ASKED = """CASE r.kind
    WHEN 'global' THEN (SELECT lower(json_extract(state, '$.title')) FROM revisions WHERE uid = o.revision)
    ELSE r.id END"""


@dataclass(frozen=True, slots=True)
class Question:
    id: int
    kind: ReviewKind
    subject: int
    other: int | None
    revision: str
    state: State
    filed_at: float
    project_id: int | None

    @property
    def pair(self) -> tuple[int, int]:
        """The subject's id, and that of the later observation that may contradict it, or 0."""
        return self.subject, self.other or 0


async def file(
    tx: Sql, kind: ReviewKind, subject: int, other: int | None = None, *, revision: str = "", state: State = "open"
) -> bool:
    """False if it was filed before."""
    key = (subject, kind.value, other or 0, revision)
    known = await tx.one(
        "SELECT id, state, judged FROM review WHERE (subject, kind, coalesce(other, 0), revision) = (?, ?, ?, ?)", key
    )
    if known is None:
        await tx.run(
            "INSERT INTO review VALUES (NULL, ?, ?, ?, ?, ?, 0, ?)",
            (kind.value, subject, other, revision, state, time.time()),
        )
    elif known["state"] == "unlikely" and not known["judged"]:
        await tx.run("UPDATE review SET state = ? WHERE id = ?", (state, known["id"]))
    return known is None


async def file_rewording(tx: Sql, observation_id: int, proposal: str) -> None:
    """The proposed revision takes the place of any that still waits."""
    await tx.run("DELETE FROM review WHERE subject = ? AND kind = 'reworded' AND state = 'open'", (observation_id,))
    await file(tx, ReviewKind.REWORDED, observation_id, revision=proposal)


async def drop_proposals(tx: Sql, since: float, until: float) -> None:
    """The unanswered ones that consolidation filed in that time."""
    condition = "kind = 'recurring' AND state = 'open' AND filed_at BETWEEN ? AND ?"
    await tx.run(f"DELETE FROM review WHERE {condition}", (since, until))


async def settle(tx: Sql, question_id: int, state: State) -> None:
    await tx.run("UPDATE review SET state = ?, judged = 1 WHERE id = ?", (state, question_id))


async def dismiss_pair(tx: Sql, earlier: int, later: int) -> None:
    """Both observations stay, whether or not the question was ever filed."""
    await file(tx, ReviewKind.CONTRADICTION, earlier, later)
    await tx.run(
        "UPDATE review SET state = 'rejected', judged = 1 WHERE subject = ? AND kind = 'contradiction' AND other = ?",
        (earlier, later),
    )


async def is_undecided(sql: Sql, question_id: int) -> bool:
    return bool(await sql.value("SELECT state IN ('open', 'unlikely') FROM review WHERE id = ?", (question_id,)))


async def standing(sql: Sql, scope: Scope, question_id: int | None = None) -> list[Question]:
    """What waits for the user, oldest first; or only that question, if it does."""
    condition, parameters = in_scope(scope)
    query = f"{_SELECT} WHERE r.state = 'open' AND {condition} AND {_STANDS} AND r.id = coalesce(?, r.id) ORDER BY r.id"
    return await sql.records(Question, query, [*parameters, question_id])


async def waiting(sql: Sql, scope: Scope) -> int:
    """How many questions and held observations wait. Stale observations are left out, since that takes a working
    tree."""
    condition, parameters = in_scope(scope)
    return await sql.number(
        f"""SELECT (SELECT count(DISTINCT {_ASKED}) {_FROM}
                    WHERE r.state = 'open' AND r.kind NOT IN ('held', 'stale') AND {condition} AND {_STANDS})
                 + (SELECT count(*) FROM observations o WHERE o.held AND o.ending IS NULL AND {condition})""",
        parameters * 2,
    )


async def unjudged(sql: Sql, states: Iterable[State]) -> list[Question]:
    """Pairs that the model has not seen, likely ones first, then in the order in which things changed."""
    query = f"""{_SELECT} WHERE r.state IN {EACH} AND NOT r.judged AND r.kind = 'contradiction'
                AND (o.ending IS NULL OR o.ending = 'superseded' AND o.valid_to > n.valid_from)
                AND coalesce(n.ending, 'superseded') = 'superseded' AND NOT (o.held OR n.held)
                ORDER BY r.state, n.valid_from, r.id"""
    return await sql.records(Question, query, [states])


async def rivals(sql: Sql, ids: Iterable[int]) -> list[tuple[int, int]]:
    """The undecided pairs (earlier id, later id) that these observations are in. Both observations of a pair are
    open."""
    wanted = list(ids)
    return await sql.tuples(
        f"""SELECT r.subject, r.other {_FROM} WHERE (r.subject IN {EACH} OR r.other IN {EACH})
            AND r.kind = 'contradiction' AND +r.state = 'open' AND o.ending IS NULL AND n.ending IS NULL
            AND NOT (o.held OR n.held) ORDER BY n.valid_from""",
        (wanted, wanted),
    )


async def untold(sql: Sql, sessions: Sequence[Session]) -> dict[int, list[Observation]]:
    """By session row, the observations that its summary must not tell.

    They are held, rejected or invalid, or were merged into one that is invalid.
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
