"""What one episode hands to the next: the task in hand, what was tried for it, and the few tasks before it.

Cause and attempt are often prompts apart, so the rules keep this much and no more: after `trim`, a note is at most
`MAX_SIZE` characters of JSON however long the session. The rules change their own copy; to all others it is a value.
"""

from dataclasses import dataclass, field
from enum import StrEnum

from observer.records.codec import dumps
from observer.records.events import Edit

MAX_SIZE = 48_000
MAX_TASKS = 8
MAX_TRIALS = 20
MAX_EVIDENCE = 14
MAX_TOLD = 60
MAX_RENDERED = 900


class Topic(StrEnum):
    """What the heading above a sentence says that it is about."""

    NONE = ""
    CAUSE = "cause"
    PROBLEM = "problem"
    FIX = "fix"
    CHECKS = "checks"
    OPTIONS = "options"
    OPEN = "open"


class Stance(StrEnum):
    """What a prompt says about the work before it."""

    NONE = ""
    ASSENT = "assent"  # "yes, go ahead"
    CORRECTION = "correction"  # "no, not like that"
    STILL_FAILS = "still-fails"
    RETRACTION = "retraction"  # "take it out again"


class Fate(StrEnum):
    STANDS = ""
    REPLACED = "replaced"
    UNDONE = "undone"


@dataclass(frozen=True)  # no slots, for `copying.replace`
class Quote:
    """One sentence of the agent's."""

    text: str
    event: str = ""
    topic: Topic = Topic.NONE
    final: bool = False  # from an answer, not from a remark between calls
    opens: bool = False  # the first sentence under its heading, or of its message
    place: int = 0  # how many sentences of its message went before
    aside: bool = False  # said in the middle of the work, so most likely about some detail of it
    listed: bool = False  # an item of a list, which leans on the line above


@dataclass(frozen=True, slots=True)
class Failure:
    event: str
    at: float
    symptom: str
    signatures: tuple[str, ...] = ()
    check: str = ""  # empty if the user pasted it


@dataclass(frozen=True, slots=True)
class Detour:
    """A check that failed when started one way and, once `works` is known, passed when started another."""

    failure: Failure
    fails: str
    works: str = ""
    event: str = ""


@dataclass(frozen=True, slots=True)
class Request:
    event: str = ""
    at: float = 0.0
    gist: str = ""  # one line
    headline: bool = False  # the gist heads something pasted, such as a ticket
    words: tuple[str, ...] = ()  # the user's own sentences, without what they pasted
    names: tuple[str, ...] = ()  # identifiers, pasted ones included
    stance: Stance = Stance.NONE
    complains: bool = False
    failure: Failure | None = None


@dataclass(slots=True)
class Change:
    """What one trial did to one file. Lines are kept as checksums, enough to see them go again."""

    path: str
    what: str = ""  # as the agent announced it
    edits: list[Edit] = field(default_factory=list)  # the first few, shortened
    added: list[int] = field(default_factory=list)
    removed: list[int] = field(default_factory=list)
    standing: list[int] = field(default_factory=list)  # of `added`, those still in the file
    created: bool = False
    run: bool = False  # it is a new script, and the agent ran it
    fate: Fate = Fate.STANDS


@dataclass(slots=True)
class Trial:
    """One thing that was tried: a run of edits up to the next check, a command, or a guess."""

    evidence: list[str]
    at: float
    what: str = ""
    command: str = ""
    changes: list[Change] = field(default_factory=list)
    against: Failure | None = None  # what was failing when it began
    result: Failure | None = None  # what failed right after it
    passed: bool = False
    exercised: bool = False  # something was run after it, if only a benchmark or a query
    verdict: list[str] = field(default_factory=list)  # what the agent said about the outcome
    condemned: bool = False  # the agent said that it is no good
    given_up: bool = False  # the agent said that it would do something else
    objection: Request | None = None
    conceded: bool = False  # the agent answered the prompt with "you're right"
    named: str = ""  # what the agent called it in moving away from it
    report: str = ""  # how the agent had described the work that is objected to
    guess: bool = False
    excused: bool = False  # a slip, a probe or a demonstration: never meant to stay
    refused: bool = False  # the user rejected the call, so it never happened
    ended_at: float = 0.0
    closed: bool = False  # further edits belong to another trial

    @property
    def key(self) -> str:
        return f"trial:{self.evidence[0]}"

    def cite(self, event: str) -> None:
        _cite(self.evidence, event)


@dataclass(slots=True)
class Task:
    """A request, with the discussion that led up to it and the work that followed."""

    request: Request = Request()
    key: str = ""
    trials: list[Trial] = field(default_factory=list)
    quotes: list[Quote] = field(default_factory=list)
    evidence: list[str] = field(default_factory=list)
    looked_at: list[str] = field(default_factory=list)
    reproduced: Failure | None = None  # a check that failed before anything was changed
    failing: list[Failure] = field(default_factory=list)
    passing: list[str] = field(default_factory=list)  # checks that passed after a change
    passed_at: float = 0.0
    calls: int = 0
    scripted: bool = False  # it changed files through the shell
    at: float = 0.0
    spoken: bool = False
    answered: bool = False
    refuted: bool = False  # the user came back to say that it was not fixed, or not wanted
    relapse: Failure | None = None  # a check that it had made pass failed again later
    commit: str = ""
    subject: str = ""  # of that commit, if it holds nothing else
    changed: bool = False  # its lessons have to be worded anew

    @property
    def objection(self) -> Trial | None:
        """The trial that stands for the earlier work, as this task's prompt sees it."""
        first = self.trials[0] if self.trials else None
        return first if first and first.objection and not first.refused else None

    @property
    def unresolved(self) -> list[Failure]:
        """Failures that were the last word, or that showed the problem. Others were overtaken by checks that passed."""
        shown_by = self.reproduced.check if self.reproduced and not self.commit else None
        return [failure for failure in self.failing if failure.at > self.passed_at or failure.check == shown_by]

    def begin(self, trial: Trial) -> None:
        if self.trials:
            self.trials[-1].closed = True
        self.trials.append(trial)
        if len(self.trials) > MAX_TRIALS:
            del self.trials[MAX_TRIALS // 4]  # how it began and how it ends say the most

    def cite(self, event: str) -> None:
        _cite(self.evidence, event)


@dataclass(slots=True)
class Note:
    tasks: list[Task] = field(default_factory=list)  # the last is in hand
    remark: list[str] = field(default_factory=list)  # what the agent last said, until an edit or check follows
    doubts: list[str] = field(default_factory=list)  # its verdicts so far, for whatever it replaces next
    setback: Trial | None = None  # the command that just failed, in case the agent gives up on it
    discarded: Trial | None = None  # the last command that threw changes away, in case it took too much
    detours: list[Detour] = field(default_factory=list)
    stashed_at: float = 0.0  # while changes are set aside
    told: dict[str, str] = field(default_factory=dict)  # the title of each recent lesson, by key

    @property
    def task(self) -> Task:
        return self.tasks[-1]

    def render(self) -> str:
        """The open problems and attempts, for a model that sees only the next episode."""
        lines = []
        for task in self.tasks[-2:]:
            lines += [f"Asked: {task.request.gist}"] if task.request.gist else []
            lines += [_render_trial(trial) for trial in task.trials[-4:] if trial.changes or trial.verdict]
            lines += [f"Still failing: {failure.check}: {failure.symptom}" for failure in task.unresolved[-2:]]
        while sum(len(line) + 1 for line in lines) > MAX_RENDERED:
            del lines[0]
        return "\n".join(lines)

    def trim(self) -> None:
        """Forgets the oldest things first."""
        while len(self.tasks) > MAX_TASKS:
            # Talk goes before work, which may yet be objected to.
            older = self.tasks[: -MAX_TASKS // 2]
            talk = (at for at, task in enumerate(older) if not any(trial.changes for trial in task.trials))
            del self.tasks[next(talk, 0)]
        self.told = dict(list(self.told.items())[-MAX_TOLD:])
        excess = len(dumps(self)) - MAX_SIZE
        while excess > 0 and len(self.tasks) > 1:
            excess -= len(dumps(self.tasks.pop(0)))
        for task in self.tasks:
            while excess > 0 and task.trials:
                excess -= len(dumps(task.trials.pop(0)))
            while excess > 0 and task.quotes:
                excess -= len(dumps(task.quotes.pop(0)))


def _cite(evidence: list[str], event: str) -> None:
    """Keeps the earliest events, and the newest."""
    if event not in evidence:
        evidence[MAX_EVIDENCE - 1 :] = [event]


def _render_trial(trial: Trial) -> str:
    what = trial.what or trial.command or "an edit"
    where = ", ".join(change.path for change in trial.changes[:2])
    after = [
        f"then failed: {trial.result.symptom[:80]}" if trial.result else "then passed" if trial.passed else "",
        f"user: {trial.objection.gist[:80]}" if trial.objection else "",
        next((change.fate.value for change in trial.changes if change.fate), ""),
    ]
    return "; ".join(filter(None, [f"Tried: {what[:100]}" + (f" ({where})" if where else ""), *after]))
