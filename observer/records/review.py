"""What upkeep shows to the user: questions in the review inbox, consolidation runs and weekly digests."""

from dataclasses import dataclass, field
from enum import StrEnum

from observer.records.codec import Json
from observer.records.observations import Observation
from observer.records.times import to_iso


class ReviewKind(StrEnum):
    CONTRADICTION = "contradiction"  # a later observation may have replaced an earlier one
    CONFLICT = "conflict"  # two machines revised one observation, and this revision lost
    CLOSED = "closed"  # an agent closed what the user wrote
    HELD = "held"
    REWORDED = "reworded"  # a distiller has new words for an observation that was accepted
    GLOBAL = "global"  # it may hold in every project
    RECURRING = "recurring"  # learned so often that it belongs in the repository
    STALE = "stale"


@dataclass(frozen=True, slots=True, kw_only=True)
class ReviewItem:
    id: int
    kind: ReviewKind
    observations: tuple[Observation, ...]  # newest first
    question: str
    accepting: str  # what accepting does
    rejecting: str
    draft: str = ""  # the text that accepting would write or bring back
    target: str = ""  # the file that accepting would write, repo-relative
    filed_at: float

    def to_json(self) -> Json:
        return {
            "id": self.id,
            "kind": self.kind.value,
            "question": self.question,
            "accepting": self.accepting,
            "rejecting": self.rejecting,
            "draft": self.draft or None,
            "target": self.target or None,
            "filed_at": to_iso(self.filed_at),
            "observations": [observation.to_json() for observation in self.observations],
        }


class RunOutcome(StrEnum):
    RUNNING = "running"
    FINISHED = "finished"
    YIELDED = "yielded"  # agents went back to work; the next run does the rest
    INTERRUPTED = "interrupted"  # it failed or was killed; the next run does the rest
    DRY_RUN = "dry-run"


@dataclass(frozen=True, slots=True, kw_only=True)
class Run:
    id: int  # 0 for a dry run
    started_at: float
    ended_at: float | None = None
    outcome: RunOutcome
    counts: dict[str, int] = field(default_factory=dict)
    undone_at: float | None = None
    actions: tuple[str, ...] = ()  # a line for each thing done, naming observations by id; not stored

    def to_json(self) -> Json:
        return {
            "id": self.id or None,
            "started_at": to_iso(self.started_at),
            "ended_at": to_iso(self.ended_at),
            "outcome": self.outcome.value,
            "counts": self.counts,
            "undone_at": to_iso(self.undone_at),
            "actions": list(self.actions),
        }


@dataclass(frozen=True, slots=True, kw_only=True)
class Digest:
    project: str
    week: str  # the date of its Monday
    summary: str  # empty without a model
    observations: tuple[Observation, ...]

    def to_json(self) -> Json:
        return {
            "project": self.project,
            "week": self.week,
            "summary": self.summary or None,
            "observations": [observation.to_json() for observation in self.observations],
        }
