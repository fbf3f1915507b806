"""What an agent's hook tells observer, in one form for all agents."""

from dataclasses import dataclass
from enum import StrEnum

from observer.records.events import Event


class Moment(StrEnum):
    SESSION_START = "session-start"
    SUBAGENT_START = "subagent-start"
    PROMPT = "prompt"
    TOOL = "tool"  # a call has finished, well or badly
    TURN_END = "turn-end"
    SESSION_END = "session-end"
    OTHER = "other"  # only of use for capture


@dataclass(frozen=True, slots=True, kw_only=True)
class HookEvent:
    """Raw: nothing in it is redacted yet, and paths are as the agent gave them."""

    agent: str
    name: str  # the agent's own name for the event
    moment: Moment
    session: str
    cwd: str
    subagent: str = ""
    transcript: str = ""
    can_inject: bool = False  # whether an answer to this event reaches the model
    context_lost: bool = False  # compaction or a clear has discarded what was injected before
    resumed: bool = False  # a session start that continues a context (resume, fork), which may hold a briefing already
    can_notify: bool = False  # whether the agent shows the user a notice in the answer to this event
    planning: bool = False  # the agent is in a read-only mode, where `remember` would raise a permission prompt
    prompt: str = ""
    call: Event | None = None  # with the uid that the transcript will give it, where the agent allows
    events: tuple[Event, ...] = ()  # to capture, for an agent with no usable transcript
