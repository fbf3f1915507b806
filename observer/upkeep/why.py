"""Blame for reasons: the observations behind a file or a line, and what was tried and dropped on a branch."""

import asyncio
import re
from contextlib import suppress
from dataclasses import dataclass

from observer.capture.scope import locate
from observer.recall.staleness import citations, lines
from observer.recall.staleness.worktree import OutOfTime, Worktree
from observer.records.codec import Json
from observer.records.filters import Filters, Scope
from observer.records.observations import Attempt, Observation, ObservationType
from observer.records.problems import UsageError
from observer.store import lineage, observations
from observer.store.sql import Sql
from observer.upkeep import notes
from observer.upkeep.forgetting.quotes import plain

SECONDS = 10  # a person is waiting, not a hook
MAX_OBSERVATIONS = 200
MAX_NAMES = 10
NEARBY = 2  # lines

_FIRST = (ObservationType.DECISION, ObservationType.BUGFIX, ObservationType.DEAD_END)
_MARKUP = re.compile(r"(`[^`]+`)|([\\`*_\[\]<>@#])")


@dataclass(frozen=True, slots=True)
class BranchReport:
    branch: str
    markdown: str  # empty if nothing was dropped
    observations: list[Observation]

    def to_json(self) -> Json:
        return {
            "branch": self.branch,
            "markdown": self.markdown,
            "observations": [o.to_json() for o in self.observations],
        }


async def behind(sql: Sql, scope: Scope, path: str, line: int | None) -> list[Observation]:
    """Reasons before plain changes, and newest first. For a line that nothing cites, those of the whole file."""
    if line is not None and line < 1:
        raise UsageError("Lines are counted from 1. Give FILE or FILE:LINE.")
    path = notes.repo_path(path, scope.worktree)
    own = Scope(project_id=scope.project_id)
    names = [path, *await asyncio.to_thread(_earlier_names, scope.worktree, path)]
    found: dict[int, Observation] = {}
    for name in names[:MAX_NAMES]:
        found |= {o.id: o for o in await observations.by_time(sql, own, Filters(file=name), MAX_OBSERVATIONS)}
    known = list(found.values())
    if line is not None and scope.worktree:
        text = await asyncio.to_thread(Worktree(scope.worktree, SECONDS).text, path) or ""
        if cited := [observation for observation in known if _cites(observation, names, text, line)]:
            known = cited + [
                observation for observation in known if observation not in cited and _is_about_all_of_it(observation)
            ]
    for fix in [
        observation
        for observation in known
        if observation.session and observation.project_id and observation.signatures
    ]:
        # What failed before a fix was often tried in other files.
        known += [
            other
            for other in await observations.of_session(sql, fix.project_id or 0, fix.session)
            if other.type is ObservationType.DEAD_END and not (other.closure or other.held) and other not in known
            if not set(other.signatures).isdisjoint(fix.signatures)
        ]
    known.sort(key=lambda o: (_FIRST.index(o.type) if o.type in _FIRST else len(_FIRST), -o.valid_from))
    return await asyncio.to_thread(citations.check, known, scope.worktree, SECONDS)


async def on_branch(sql: Sql, scope: Scope) -> BranchReport:
    branch = locate(scope.worktree).branch if scope.worktree else ""
    if not branch:
        raise UsageError("No branch is checked out here. Switch to the branch of the pull request.")
    learned = await lineage.of_branch(sql, scope.project_id, branch) if scope.project_id else []
    observations = [
        observation for observation in learned if observation.tried or observation.type is ObservationType.DEAD_END
    ]
    attempts: dict[str, Attempt] = {}
    for attempt in (attempt for observation in observations for attempt in observation.tried):
        attempts.setdefault(plain(attempt.what), attempt)
    for observation in observations:
        # A dead end is usually listed again under the fix that followed it.
        told = plain(observation.text)
        if not observation.tried and not any(
            what in told or _ends_alike(a, observation) for what, a in attempts.items()
        ):
            attempts[told] = Attempt(observation.title, observation.why)
    items = [
        f"- **{_inline(attempt.what.rstrip('. '))}**{': ' if attempt.outcome else ''}{_inline(attempt.outcome)}\n"
        for attempt in attempts.values()
    ]
    return BranchReport(branch, "".join(["## Tried and dropped\n\n", *items]) if items else "", observations)


def _ends_alike(attempt: Attempt, dead_end: Observation) -> bool:
    return bool(attempt.outcome) and plain(attempt.outcome) == plain(dead_end.why)


def _earlier_names(worktree: str, path: str) -> list[str]:
    with suppress(OutOfTime):
        return Worktree(worktree, SECONDS).earlier_names(path) if worktree else []
    return []


def _cites(observation: Observation, names: list[str], text: str, line: int) -> bool:
    for citation in observation.citations:
        if citation.path not in names:
            continue
        places = list(lines.find(citation.lines or citation.dependency, text))
        if not places and citation.line:  # the lines have changed, so where they were is the best guess
            places = [(citation.line, citation.line + citation.lines.count("\n"))]
        if any(first - NEARBY <= line <= last + NEARBY for first, last in places):
            return True
    return False


def _is_about_all_of_it(observation: Observation) -> bool:
    is_placed = any(citation.lines or citation.dependency for citation in observation.citations)
    return not is_placed and (observation.type is ObservationType.DECISION or not observation.evidence)


def _inline(text: str) -> str:
    """One line that stays text on a pull request's page: no markup, links or mentions. Code spans are kept."""
    return _MARKUP.sub(lambda match: match[1] or f"\\{match[2]}", " ".join(text.split()))
