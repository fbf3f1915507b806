"""What happened in a session, in one form for all agents."""

from dataclasses import dataclass, field
from enum import StrEnum

from observer.records.codec import Json

QUOTED = ">> "  # starts each line of a prompt that the user handed over but did not write
PLAN = "plan"  # the `tool` of a message that is the agent's plan


class Kind(StrEnum):
    PROMPT = "prompt"  # the user's own words: typed, or queued mid-turn; never a delegated task or injected text
    MESSAGE = "message"  # what an agent said, the task it gave a subagent included
    THOUGHT = "thought"
    CALL = "call"  # a tool call together with its outcome
    TURN_END = "turn-end"  # the main agent has finished answering


class Action(StrEnum):
    """What a tool call does, whatever the agent calls the tool."""

    SHELL = "shell"
    READ = "read"
    EDIT = "edit"
    SEARCH = "search"
    FETCH = "fetch"
    DELEGATE = "delegate"
    MEMORY = "memory"  # one of observer's own tools; its text is dropped so that recall is not observed again
    OTHER = "other"


class Outcome(StrEnum):
    OK = "ok"
    FAILED = "failed"  # by flag, exit code or output
    REJECTED = "rejected"  # the user refused or interrupted it: feedback, not a failure
    UNKNOWN = "unknown"  # no result was seen; a later copy of the event that has one replaces this


@dataclass(frozen=True, slots=True)
class Edit:
    """One changed stretch of one file, without the unchanged lines around it."""

    path: str
    removed: str = ""
    added: str = ""
    line: int | None = None  # where `added` starts in the new file, if the transcript says
    context: str = ""  # a few unchanged lines beside the change, if the transcript has them
    whole_file: bool = False  # the file was created or overwritten, or (with nothing added) deleted


@dataclass(frozen=True, slots=True, kw_only=True)
class Event:
    """Paths are as the agent gave them until capture scopes the event, and repo-relative afterwards."""

    uid: str  # digest of the agent's name and its own record or call id; the same in a forked or moved file
    agent: str
    session: str  # the agent's own id; a subagent's events carry its parent's
    at: float
    kind: Kind
    text: str = ""  # the words; for a call its output, and for a rejected call what the user said
    cwd: str = ""
    branch: str = ""
    subagent: str = ""  # empty for the main conversation
    secrets: tuple[str, ...] = ()  # fingerprints of what cleaning removed; they are stored apart from the event

    # Calls only.
    tool: str = ""  # the agent's name for it
    action: Action | None = None
    input: str = ""  # the command line, or the arguments that say what was asked
    intent: str = ""  # the agent's own description of the call
    unsandboxed: bool = False  # the agent asked to run it outside its sandbox
    outcome: Outcome | None = None
    ended_at: float = field(default=0, compare=False)  # when its result came, if the transcript says; not stored
    exit_code: int | None = None
    files: tuple[str, ...] = ()  # read or changed, also through the shell
    edits: tuple[Edit, ...] = ()

    @property
    def users_words(self) -> str:
        """What the user wrote in a prompt or in refusing a call, without quotations. Empty for any other event."""
        if self.kind is not Kind.PROMPT and self.outcome is not Outcome.REJECTED:
            return ""
        return "\n".join(line for line in self.text.split("\n") if not line.startswith(">")).strip()

    def to_json(self) -> Json:
        from observer.records import public  # it imports this module, and msgspec

        return public.of(public.Event, self)


@dataclass(frozen=True, slots=True)
class Rewind:
    """The user took back all that happened in a session from `since` to just before `until`."""

    agent: str
    session: str
    since: float
    until: float
