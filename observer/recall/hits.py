"""What a search returns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from observer.records.observations import Observation

Order = Literal["relevance", "date_desc", "date_asc"]

# Takes observations and a working tree, and returns them with `stale` set. It may block.
Check = Callable[[list[Observation], str], list[Observation]]


@dataclass(frozen=True, slots=True)
class Hit:
    observation: Observation
    score: float = 0.0  # comparable within one answer only
    weak: bool = False  # it is only the nearest, and may be about something else
    reason: str = ""  # why it matched, for people
    similarity: float = 0.0  # cosine of the embeddings; of a neighbour without them, the share of terms in common
