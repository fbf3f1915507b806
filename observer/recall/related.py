"""Joins commits to the sessions and lessons that made them, and finds an observation's closest neighbours.

Nothing of this is stored: it goes by what was written, so it holds in whatever order things were read, and after a
rebase or a squash.
"""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from observer.capture import history
from observer.distill.rules import prose
from observer.recall.staleness.lines import weight
from observer.records.filters import Filters, Scope
from observer.records.observations import GIT, Observation
from observer.records.terms import terms
from observer.records.times import DAY
from observer.store import events, keywords, observations
from observer.store.sql import Sql

COMMITTED_WITHIN = 14 * DAY
SAME_TURN = 600  # seconds by which a lesson may follow its commit
TELLING_WEIGHT = 25  # a lighter line is written again and again
MOST_LINES = 4
MOST_FILES = 8
MOST_NAMES = 20
MOST_TRACED = 3
COMMON = 12  # a symbol or an error that more observations have links none of them
SAME_WORK = 2  # a symbol counts for 1 at most
SAME_ERROR = 1.5
LEAST = 0.3


class Related(NamedTuple):
    observation: Observation
    others: list[Observation]


async def with_session(sql: Sql, scope: Scope, commit: Observation, line: str = "") -> Observation:
    """The commit, with the session whose edit wrote that line or its longest ones, and that edit as evidence."""
    if commit.origin != GIT or commit.project_id != scope.project_id or not (scope.project_id and scope.worktree):
        return commit
    span = commit.valid_from - COMMITTED_WITHIN, commit.valid_from + 1
    edit = await events.last_to_write(sql, scope.project_id, [line], *span) if weight(line) >= TELLING_WEIGHT else None
    if edit is None:
        hunks = await asyncio.to_thread(history.hunks, scope.worktree, commit.commit, commit.files)
        new = {each.strip() for h in hunks for each in h.added} - {each.strip() for h in hunks for each in h.removed}
        longest = sorted((each for each in new if TELLING_WEIGHT <= weight(each) < 200), key=lambda e: (len(e), e))
        edit = await events.last_to_write(sql, scope.project_id, longest[-MOST_LINES:], *span)
    return replace(commit, agent=edit.agent, session=edit.session, evidence=(edit.uid,)) if edit else commit


async def retelling(sql: Sql, one: Observation) -> list[Observation]:
    """The commit that a lesson was made of, or the lessons made of a commit, if they have the same words.

    Also the copies of a commit that linked clones have brought.
    """
    copies = await observations.of_commit(sql, Scope(project_id=one.project_id), one.commit) if one.commit else []
    pairs = {other: (other, one) if one.origin == GIT else (one, other) for other in await _near(sql, one)}
    same = [o for o, (lesson, commit) in pairs.items() if lesson.retells(commit) and lesson.why[:60] in commit.text]
    return same + [copy for copy in copies if copy.origin == one.origin == GIT]


async def same_work(sql: Sql, scope: Scope, one: Observation) -> list[Observation]:
    """The lessons behind a commit, or the commits that came of a lesson. Give a commit `with_session`."""
    others, at = await _near(sql, one), one.valid_from
    if one.origin == GIT:
        return [
            o for o in others if o.retells(one) or (one.session and o.session == one.session and o.valid_from <= at)
        ]
    later = [o for o in others if one.session and 0 <= o.valid_from - at < COMMITTED_WITHIN][:MOST_TRACED]
    return [o for o in others if one.retells(o)] or [
        o for o in later if (await with_session(sql, scope, o)).session == one.session
    ]


async def _near(sql: Sql, one: Observation) -> list[Observation]:
    """For a commit the lessons, and for a lesson the commits, of its hash or files. The nearest in time first."""
    is_commit, at, own = one.origin == GIT, one.valid_from, Scope(project_id=one.project_id)
    before = Filters(since=at - COMMITTED_WITHIN, until=at + SAME_TURN, commits=False)
    window = before if is_commit else Filters(since=at - SAME_TURN)
    found = await observations.of_commit(sql, own, one.commit) if one.commit else []
    for file in one.files[:MOST_FILES]:
        found += await observations.by_time(sql, own, replace(window, file=file), 10, oldest_first=not is_commit)
    near = {other.id: other for other in found if (other.origin == GIT) != is_commit and not other.closure}
    return sorted(near.values(), key=lambda other: abs(other.valid_from - at))


async def closest(sql: Sql, scope: Scope, one: Observation, limit: int = 3) -> Related:
    """Open ones that share its commit, an error or a rare symbol, the closest first."""
    one, own = await with_session(sql, scope, one), Scope(project_id=one.project_id)
    scores: defaultdict[int, float] = defaultdict(float)
    for other in await same_work(sql, scope, one):
        scores[other.id] += SAME_WORK
    if len(explaining := await keywords.explaining(sql, own, one.signatures, COMMON + 1)) <= COMMON:
        for number in explaining:
            scores[number] += SAME_ERROR
    for holders in await mentioning(sql, own, [n for n in prose.names(one.text) if "." not in n][:MOST_NAMES]):
        for number in holders if len(holders) <= COMMON else ():
            scores[number] += 1 / max(len(holders) - 1, 1)
    best = sorted((n for n in scores if n != one.id and scores[n] >= LEAST), key=lambda n: (-scores[n], n))
    return Related(one, await observations.get(sql, own, best[:limit]))


async def mentioning(sql: Sql, scope: Scope, names: Sequence[str]) -> list[list[int]]:
    """For each name that has any terms, the ids of some open observations with all of them."""
    within = await keywords.field(sql, "observation", scope, Filters())
    return await keywords.postings(sql, within, filter(None, map(terms, names)), COMMON + 1)
