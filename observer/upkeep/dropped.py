"""What was tried and dropped on a branch, for its pull request."""

import re

from observer.capture.scope import locate
from observer.records.codec import Json
from observer.records.filters import Scope
from observer.records.observations import Attempt, Observation, ObservationType
from observer.records.problems import UsageError
from observer.store import lineage
from observer.store.sql import Sql
from observer.upkeep.forgetting.quotes import plain

_MARKUP = re.compile(r"(`[^`]+`)|([\\`*_\[\]<>@#])")


async def on_branch(sql: Sql, scope: Scope) -> Json:
    """Its `markdown` is empty if nothing was dropped."""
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
    markdown = "".join(["## Tried and dropped\n\n", *items]) if items else ""
    return {"branch": branch, "markdown": markdown, "observations": [o.to_json() for o in observations]}


def _ends_alike(attempt: Attempt, dead_end: Observation) -> bool:
    return bool(attempt.outcome) and plain(attempt.outcome) == plain(dead_end.why)


def _inline(text: str) -> str:
    """One line that stays text on a pull request's page: no markup, links or mentions. Code spans are kept."""
    return _MARKUP.sub(lambda match: match[1] or f"\\{match[2]}", " ".join(text.split()))
