"""Typed observations: what they say (`Draft`), where and when they hold (`Observation`), and how that changed."""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from enum import StrEnum
from typing import Any, Self

from observer.records.codec import Json
from observer.records.events import Edit
from observer.records.problems import UsageError

GIT = "git"  # the origin of an observation that is a commit
MAX_TITLE = 100
MAX_TEXT = 1200  # title, why, facts and tried together, for what the distillers write


class ObservationType(StrEnum):
    BUGFIX = "bugfix"
    DECISION = "decision"
    DEAD_END = "dead-end"
    DISCOVERY = "discovery"
    FEATURE = "feature"
    REFACTOR = "refactor"
    CHANGE = "change"
    PREFERENCE = "preference"

    @classmethod
    def parse(cls, text: str) -> Self:
        try:
            return cls(text.strip().lower().replace("_", "-").replace(" ", "-"))
        except ValueError:
            raise UsageError(f"There is no observation type {text!r}. Use one of: {', '.join(cls)}.") from None


class Source(StrEnum):
    """Who worded it, from the least authority to the most."""

    RULES = "rules"
    IMPORT = "import"
    MODEL = "model"
    AGENT = "agent"
    USER = "user"

    def outranks(self, other: "Source") -> bool:
        order = list(Source)
        return order.index(self) > order.index(other)


class Status(StrEnum):
    ACTIVE = "active"
    STALE = "stale"
    SUPERSEDED = "superseded"
    INVALID = "invalid"


class Ending(StrEnum):
    """Why an observation was closed."""

    SUPERSEDED = "superseded"  # it was true, and then the fact changed
    INVALID = "invalid"  # someone says that it is wrong or no longer holds
    MERGED = "merged"  # a duplicate, whose evidence its successor now has
    WITHDRAWN = "withdrawn"  # a distiller took back a first version


UNTRUE = (Ending.SUPERSEDED, Ending.INVALID)  # as against merged or withdrawn, which say nothing of the fact


class Backing(StrEnum):
    """What shows that an attempt was really dropped. The guard speaks only of backed dead ends."""

    UNDO = "undo"
    OBJECTION = "objection"


@dataclass(frozen=True, slots=True)
class Attempt:
    what: str
    outcome: str


@dataclass(frozen=True, slots=True)
class Citation:
    """What an observation depends on: lines of a file, a file or folder as a whole, or a dependency's version."""

    path: str  # repo-relative; a folder ends in "/"; for a dependency, the manifest that names it
    lines: str = ""  # as the transcript had them, so that they can be found again wherever they move
    line: int | None = None
    dependency: str = ""
    version: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class Draft:
    """The wording of an observation and its grounds, with no identity yet."""

    type: ObservationType
    title: str
    why: str = ""
    facts: tuple[str, ...] = ()
    tried: tuple[Attempt, ...] = ()
    files: tuple[str, ...] = ()  # repo-relative; a folder ends in "/"
    evidence: tuple[str, ...] = ()  # event uids, in order
    valid_from: float = 0.0  # event time: when it became true
    symptom: str = ""  # how the problem showed: the error line, or the user's complaint
    cues: tuple[str, ...] = ()  # indexed but not shown: symbols, the request behind it, questions it answers
    signatures: tuple[str, ...] = ()  # of the errors that it explains
    citations: tuple[Citation, ...] = ()
    commit: str = ""
    undone: tuple[Edit, ...] = ()  # the edits that were tried and dropped
    backing: Backing | None = None

    @property
    def text(self) -> str:
        attempts = (f"{attempt.what}: {attempt.outcome}" for attempt in self.tried)
        return "\n".join(filter(None, (self.title, self.why, *self.facts, *attempts)))

    def wording(self) -> dict[str, Any]:
        """The fields of a `Draft`, to build or revise an observation with."""
        return {field.name: getattr(self, field.name) for field in fields(Draft)}


@dataclass(frozen=True, slots=True, kw_only=True)
class Closure:
    ending: Ending
    valid_to: float  # event time: when it stopped being true
    closed_at: float  # when observer learned that
    source: Source
    author: str = ""
    reason: str = ""
    commit: str = ""
    successor: str = ""  # a uid


@dataclass(frozen=True, slots=True, kw_only=True)
class Observation(Draft):
    uid: str  # global
    source: Source
    recorded_at: float
    project_id: int | None  # None if global
    branch: str = ""
    agent: str = ""
    session: str = ""
    author: str = ""
    machine: str = ""
    origin: str = ""  # empty if learned here; else "claude-mem", "repository", "hub", ... with an optional ":detail"
    pinned: bool = False
    held: bool = False  # waits for review, and is not recalled until then
    until: float | None = None  # when it is to be closed
    closure: Closure | None = None

    # Filled in when it is read, and local to this store.
    id: int = 0
    revision: str = ""  # the uid of its newest revision
    project: str | None = None
    superseded_by: int | None = None
    other_sessions: tuple[str, ...] = ()  # of the duplicates that it absorbed
    uses: int = 0
    stale: str = ""  # what changed in the caller's working tree; never stored
    unchecked: str = ""  # why what it cites could not be held against that tree; never stored

    @property
    def status(self) -> Status:
        if self.closure is None:
            return Status.STALE if self.stale else Status.ACTIVE
        return Status.SUPERSEDED if self.closure.ending in (Ending.SUPERSEDED, Ending.MERGED) else Status.INVALID

    def retells(self, commit: "Observation") -> bool:
        """Whether a session made this lesson of that commit. A rebase keeps its subject, and a squash lists it."""
        if commit.origin != GIT or not self.session or self.project_id != commit.project_id or self.origin == GIT:
            return False
        # A note's `commit` is only what was checked out at the time.
        if self.commit and commit.commit.startswith(self.commit) and not self.source.outranks(Source.MODEL):
            return True
        title = _letters(self.title)
        return len(title.encode()) >= 20 and title in _letters(commit.text)

    def worded_as(self, other: "Observation") -> Self:
        """With the other's words and pin, on its own grounds."""
        names = ("type", "title", "why", "facts", "tried", "symptom", "source", "pinned", "until")
        return replace(self, **{name: getattr(other, name) for name in names})

    def portable(self) -> Self:
        """Without what only makes sense in this store: the form kept in revisions, exports and shares."""
        return replace(
            self,
            id=0,
            revision="",
            project_id=None,
            project=None,
            superseded_by=None,
            other_sessions=(),
            uses=0,
            stale="",
            unchecked="",
        )

    def to_json(self) -> Json:
        from observer.records import public  # it imports this module, and msgspec

        sessions = [session for session in (self.session, *self.other_sessions) if session]
        valid_to = self.closure and self.closure.valid_to
        return public.of(public.Observation, self, id=self.id or None, sessions=sessions, valid_to=valid_to)


def without_retold(found: Sequence[Observation]) -> list[Observation]:
    """One piece of work is one result: a lesson takes the place of its commit, if both are there."""
    told = (next((other for other in found if other.retells(o)), o) if o.origin == GIT else o for o in found)
    # Linked clones have each brought a copy of a commit.
    return list({o.commit if o.origin == GIT else o.uid: o for o in told}.values())


@functools.lru_cache(maxsize=256)
def _letters(text: str) -> str:
    return re.sub(r"\W+", "", text.casefold())


@dataclass(frozen=True, slots=True, kw_only=True)
class Signer:
    """Who makes a change."""

    source: Source
    author: str = ""
    machine: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class Revision:
    """One state of an observation. Every change makes one, so history, undo, export and sync share a record."""

    uid: str
    parent: str = ""
    at: float
    signer: Signer
    note: str = ""
    state: Observation  # portable
