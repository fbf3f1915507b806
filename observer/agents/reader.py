"""What all transcript readers share: records go in, events come out, and nothing else is touched.

- All that a reader remembers is in its `State`, so reading can stop after any record and go on in another process.
- A call is held until its result arrives. One that never gets a result is let go, as unknown, when the turn ends.
- A turn that had any event ends with exactly one TURN_END, if the transcript marks the end.
- A transcript that opens with one of observer's own model requests yields nothing.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar

from observer.agents.values import seconds
from observer.records.codec import Json, digest
from observer.records.events import Event, Kind

OWN_REQUEST = "<observer-request"
MAX_OPEN_CALLS = 100
_RECENT_UIDS = 64


@dataclass(slots=True)
class State:
    session: str = ""
    subagent: str = ""
    cwd: str = ""
    branch: str = ""
    at: float = 0.0
    begun: bool = False  # an event has been read
    ignored: bool = False
    in_turn: bool = False
    open_calls: dict[str, Event] = field(default_factory=dict)  # by the agent's call id
    recent: list[str] = field(default_factory=list)  # uids, for formats that state things twice
    marks: dict[str, str] = field(default_factory=dict)  # ids that one format needs to remember; never text

    def copy(self) -> "State":
        return replace(self, open_calls=dict(self.open_calls), recent=list(self.recent), marks=dict(self.marks))


class Reader(ABC):
    agent: ClassVar[str]
    version: ClassVar[int] = 1  # raise it when the reader learns to read records that it used to pass over
    repeats: ClassVar[bool] = False  # whether the format states some events more than once

    def __init__(self, state: State, clean: Callable[[Event], Event]) -> None:
        self.state = state
        self.clean = clean
        self.events: list[Event] = []

    @staticmethod
    @abstractmethod
    def recognises(record: Json) -> bool:
        """Whether only this format has such a record."""

    @abstractmethod
    def read(self, record: Json) -> None:
        """Adds the record's events to `events`. Raises ObserverError if it is of this format but unusable."""

    @staticmethod
    def folder_of(path: Path) -> str:
        """Where the session ran, for a format that says so beside the transcript and not in it."""
        return ""

    def unfinished(self) -> list[Event]:
        """The calls that still wait for a result."""
        return [] if self.state.ignored else [self.clean(call) for call in self.state.open_calls.values()]

    def suspend(self) -> State:
        """The state, fit to be stored."""
        self.state.open_calls = {key: self.clean(call) for key, call in self.state.open_calls.items()}
        return self.state

    def set_time(self, value: Any) -> None:
        self.state.at = seconds(value) or self.state.at

    def event(self, kind: Kind, key: str, text: str = "") -> Event:
        """An event here and now. `key` is the agent's id for it; without one, session, time and text stand in."""
        state = self.state
        return Event(
            uid=uid(self.agent, kind, key or digest(state.session, state.subagent, state.at, text)),
            agent=self.agent,
            session=state.session,
            at=state.at,
            kind=kind,
            text=text,
            cwd=state.cwd,
            branch=state.branch,
            subagent=state.subagent,
        )

    def emit(self, event: Event) -> None:
        state = self.state
        if state.ignored or not event.session:
            return
        if self.repeats:
            if event.uid in state.recent:
                return
            state.recent = [*state.recent[1 - _RECENT_UIDS :], event.uid]
        state.begun, state.in_turn = True, event.kind is not Kind.TURN_END
        self.events.append(self.clean(event))

    def say(self, kind: Kind, key: str, text: str) -> None:
        if text := text.strip():
            self.emit(self.event(kind, key, text))

    def prompt(self, key: str, text: str) -> None:
        """Words in the user's place. In a subagent's thread they are its task, which the user did not write."""
        if not self.state.begun and OWN_REQUEST in text:
            self.state.ignored = True
        self.say(Kind.MESSAGE if self.state.subagent else Kind.PROMPT, key, text)

    def hold(self, call_id: str, call: Event) -> None:
        open_calls = self.state.open_calls
        if not self.state.ignored:
            open_calls[call_id] = call
        if len(open_calls) > MAX_OPEN_CALLS:
            self.emit(open_calls.pop(next(iter(open_calls))))

    def take(self, call_id: str) -> Event | None:
        return self.state.open_calls.pop(call_id, None)

    def abandon_calls(self) -> None:
        for call in self.unfinished():
            self.emit(call)
        self.state.open_calls = {}

    def end_turn(self, key: str) -> None:
        self.abandon_calls()
        if self.state.in_turn:
            self.emit(self.event(Kind.TURN_END, key))


def uid(agent: str, kind: Kind, key: str) -> str:
    return digest(agent, kind.value, key)
