"""Projects, and the sessions and episodes that happen in them."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from enum import StrEnum
from typing import Self

from observer.records.codec import Json


@dataclass(frozen=True, slots=True, kw_only=True)
class Project:
    id: int
    uid: str
    path: str  # the real path of its main worktree
    remote: str = ""  # normalised; only ever used to suggest a link


@dataclass(frozen=True, slots=True, kw_only=True)
class Recap:
    """A model's account of a session, from which another agent could carry on."""

    goal: str = ""
    constraints: tuple[str, ...] = ()  # the user's
    done: tuple[str, ...] = ()
    left_open: tuple[str, ...] = ()
    next_step: str = ""
    until: float = 0.0  # event time: it knows nothing later

    def reworded(self, change: Callable[[str], str]) -> Self:
        return replace(
            self,
            goal=change(self.goal),
            constraints=_reworded(self.constraints, change),
            done=_reworded(self.done, change),
            left_open=_reworded(self.left_open, change),
            next_step=change(self.next_step),
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class Summary:
    """A session in the user's and the agent's own words, and in a model's if one has read it."""

    title: str = ""
    asked: tuple[str, ...] = ()
    done: tuple[str, ...] = ()
    learned: tuple[str, ...] = ()
    left_open: tuple[str, ...] = ()
    recap: Recap | None = None

    def reworded(self, change: Callable[[str], str]) -> Self:
        """With `change` applied to every text. An item that becomes empty is dropped."""
        return replace(
            self,
            title=change(self.title),
            asked=_reworded(self.asked, change),
            done=_reworded(self.done, change),
            learned=_reworded(self.learned, change),
            left_open=_reworded(self.left_open, change),
            recap=self.recap and self.recap.reworded(change),
        )


def _reworded(items: tuple[str, ...], change: Callable[[str], str]) -> tuple[str, ...]:
    return tuple(filter(None, map(change, items)))


@dataclass(frozen=True, slots=True, kw_only=True)
class Session:
    """One conversation's part in one project: a session that changes repository has a record in each."""

    id: str  # the agent's own
    agent: str
    project_id: int
    machine: str = ""
    branch: str = ""
    cwd: str = ""  # where it began
    started_at: float
    last_at: float
    resume: str = ""
    prompts: int = 0
    tool_calls: int = 0
    failed_calls: int = 0
    summary: Summary = Summary()

    # Filled in when it is read, and local to this store.
    row: int = 0
    project: str = ""
    passage: str = ""  # of a search hit: the words that matched
    place: int | None = None  # and where they stand among the session's events, if those are kept here

    @property
    def title(self) -> str:
        return (self.summary.recap and self.summary.recap.goal) or self.summary.title

    @property
    def standing(self) -> Recap:
        """Where the work stands. Once the session has gone on, a model's word on what is open no longer counts."""
        summary = self.summary
        recap = summary.recap or Recap()
        if summary.recap and recap.until >= self.last_at:
            return recap
        return replace(recap, done=recap.done + summary.done, left_open=summary.left_open, next_step="")

    def to_json(self) -> Json:
        from observer.records import public  # it imports this module, and msgspec

        summary, standing = self.summary, asdict(self.standing)
        return public.of(public.Session, self, asked=summary.asked, learned=summary.learned, **standing)


@dataclass(frozen=True, slots=True, kw_only=True)
class Passage:
    """A prompt or an answer, verbatim, so that a session is found even where no observation was made."""

    id: int
    session_row: int
    project_id: int
    at: float
    text: str


class ModelState(StrEnum):
    """Where an episode stands with the model. Rules have always seen it already."""

    UNASKED = "unasked"  # history, or captured with no model chosen: it is sent only with the user's consent
    QUEUED = "queued"
    STORED = "stored"
    EMPTY = "empty"  # the model found nothing to keep, or there was nothing to ask about
    PARKED = "parked"  # its replies were unusable several times; kept for replay


@dataclass(frozen=True, slots=True, kw_only=True)
class Episode:
    id: int
    session_row: int
    project_id: int
    subagent: str
    started_at: float
    ended_at: float
    closed_at: float  # by the clock, not event time
    calls: int
    state: ModelState
    live: bool
    attempts: int = 0
