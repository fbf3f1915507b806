"""What a search returns, and how that is held against the working tree."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from observer.records.codec import Json
from observer.records.filters import Scope
from observer.records.observations import Observation

Order = Literal["relevance", "date_desc", "date_asc"]

# Why an observation was not checked.
NO_TIME = "time ran out"
NO_TREE = "its working tree is not at hand"

# Takes observations and a working tree, and returns them with `stale` or `unchecked` set. It may block.
Check = Callable[[list[Observation], str], list[Observation]]


@dataclass(frozen=True, slots=True)
class Hit:
    observation: Observation
    score: float = 0.0  # comparable within one answer only
    weak: bool = False  # it is only the nearest, and may be about something else
    reason: str = ""  # why it matched, for people
    similarity: float = 0.0  # cosine of the embeddings; of a neighbour without them, the share of terms in common

    def to_json(self) -> Json:
        return self.observation.to_json() | {"weak": self.weak}


async def mark_stale(check: Check | None, scope: Scope, found: Sequence[Observation]) -> list[Observation]:
    """The caller's working tree says nothing about another project's code, so only its own observations are checked."""
    own = [o for o in found if o.project_id is not None and o.project_id == scope.project_id]
    checked = await asyncio.to_thread(check, own, scope.worktree) if check and scope.worktree and own else []
    by_id = {o.id: o for o in checked}
    return [by_id.get(o.id) or (replace(o, unchecked=NO_TREE) if o.citations and not o.closure else o) for o in found]
