"""What one episode hands to the next: the last few pieces of work, and what was tried for each.

Cause and attempt are often prompts apart, so the rules keep this much and no more: after `trim`, a trail is at most
`MAX_SIZE` characters of JSON however long the session. The rules change their own copy; to all others it is a value.
"""

import json
from dataclasses import dataclass, field
from enum import StrEnum

from observer.records import codec
from observer.records.events import Edit

VERSION = 2  # raise it when a stored trail would be misread; the first had no number
MAX_SIZE = 48_000
MAX_WORKS = 4
MAX_TOLD = 60


class State(StrEnum):
    """Where an attempt stands. `rules.attempts` has the transitions."""

    OPEN = "not checked"
    FAILED = "failed in the same way"
    ALTERED = "failed in another way"
    PASSED = "passed"
    SET_ASIDE = "passed, then undone"
    DEAD = "failed, then dropped"
    GONE = "dropped"


@dataclass(frozen=True, slots=True)
class Failure:
    event: str
    at: float
    symptom: str
    signatures: tuple[str, ...] = ()
    check: str = ""  # empty if the user reported it
    found: bool = False  # it was there before the agent changed anything, so it is no slip of the agent's


@dataclass(frozen=True, slots=True)
class Setback:
    """A command that failed, for as long as another way of running it may follow."""

    failure: Failure
    command: str
    between: tuple[str, ...] = ()  # what has been run since
    unsandboxed: bool = False
    remark: str = ""  # what the agent made of it


@dataclass(frozen=True, slots=True)
class Rerun:
    """A check that has just failed, until anything is changed."""

    event: str
    at: float
    command: str  # its digest
    check: str
    names: tuple[str, ...]  # signatures
    are_tests: bool
    unsandboxed: bool


@dataclass(frozen=True, slots=True)
class Explanation:
    """Words that were written to explain: a statement of cause, a commit message, or a plan's motive."""

    event: str
    at: float
    title: str
    why: str
    facts: tuple[str, ...] = ()
    final: bool = False  # from an answer or a commit, not from a remark between calls


@dataclass(slots=True)
class Change:
    """What one attempt did to one file. Lines are kept as checksums, enough to see them go again."""

    path: str
    edits: list[Edit] = field(default_factory=list)  # the first few, shortened
    name: str = ""  # the part of the code that changed
    gist: str = ""  # the same, by its new words alone
    added: list[int] = field(default_factory=list)
    removed: list[int] = field(default_factory=list)
    standing: list[int] = field(default_factory=list)  # of `added`, those still in the file
    created: bool = False
    gone: bool = False


@dataclass(slots=True)
class Attempt:
    """A run of edits, up to the next check."""

    evidence: list[str]
    at: float
    announced: str = ""  # what the agent said that it would try
    changes: list[Change] = field(default_factory=list)
    state: State = State.OPEN
    against: Failure | None = None  # what was failing when it began
    result: Failure | None = None  # what failed after it
    dismissal: str = ""  # what the agent said against it
    objection: Explanation | None = None  # why the user had it taken out
    exercised: bool = False  # something was run after it, if only a benchmark
    committed: bool = False


@dataclass(slots=True)
class Work:
    """A request and what followed, over as many prompts as its failure lasts."""

    key: str
    request: str = ""  # one line
    report: str = ""  # how a longer prompt began, by which a like one finds the fix
    attempts: list[Attempt] = field(default_factory=list)
    failing: list[Failure] = field(default_factory=list)
    fixed: Failure | None = None  # failed, and passed after edits
    passed: str = ""  # the event of the last check that passed after edits
    at: float = 0.0
    cause: Explanation | None = None
    message: Explanation | None = None  # of its commit
    subject: str = ""  # of a commit that gives no reason; it can be the title of the cause
    plan: Explanation | None = None
    answer: str = ""  # how the agent's last answer began
    commit: str = ""
    evidence: list[str] = field(default_factory=list)
    looked: bool = False  # the agent made a call of its own
    recalled: bool = False  # the agent asked observer

    @property
    def failures(self) -> list[Failure]:
        return [*self.failing, self.fixed] if self.fixed else self.failing


@dataclass(slots=True)
class Trail:
    works: list[Work] = field(default_factory=list)  # the last is in hand
    remark: str = ""  # what the agent last said, until an edit or a check follows
    draft: str = ""  # what it last wrote to a scratch file, which may be a commit's message
    setbacks: list[Setback] = field(default_factory=list)
    last_failed: Rerun | None = None
    known_failures: dict[str, str] = field(default_factory=dict)  # the check of each, by its observation's key
    edited: bool = False  # there are edits that no commit has taken yet
    stashed: bool = False  # changes are set aside, so that checks say nothing about them
    told: dict[str, str] = field(default_factory=dict)  # the title of each recent observation, by key

    @property
    def work(self) -> Work:
        return self.works[-1]

    def trim(self) -> None:
        """Forgets the oldest things first."""
        while len(self.works) > MAX_WORKS:
            # Talk goes before edits, which may yet be undone or committed.
            del self.works[next((at for at, work in enumerate(self.works[:-2]) if not work.attempts), 0)]
        self.told = dict(list(self.told.items())[-MAX_TOLD:])
        excess = len(codec.dumps(self)) - MAX_SIZE
        while excess > 0 and len(self.works) > 1:
            excess -= len(codec.dumps(self.works.pop(0)))
        while excess > 0 and self.works and self.work.attempts:
            excess -= len(codec.dumps(self.work.attempts.pop(0)))


def dump(trail: Trail) -> str:
    return codec.dumps(codec.stated(trail) | {"version": VERSION})


def load(stored: str) -> Trail | None:
    """None if other rules wrote it: the thread's episodes then have to be read again."""
    plain = json.loads(stored)
    return codec.from_plain(Trail, plain) if not plain or plain.get("version") == VERSION else None
