"""What all transcript readers share: records go in, events come out, and nothing else is touched.

- All that a reader remembers is in its `State`, so reading can stop after any record and go on in another process.
- A call is held until its result arrives. One that never gets a result is let go, as unknown, when the turn ends.
- A turn that had any event ends with exactly one TURN_END, if the transcript marks the end.
- A session that opens with a memory tool's request to its model, observer's own included, yields nothing.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar

from observer.agents import calls, prompts
from observer.agents.values import embedded, first, seconds
from observer.records.codec import Json, digest
from observer.records.events import PLAN, Action, Event, Kind, Outcome, Rewind

MAX_OPEN_CALLS = 100
_REMEMBERED = 64
REWINDABLE = 200  # turns
_QUESTION_TOOLS = ("AskUserQuestion", "request_user_input", "ask_user", "question")
_PLAN_TOOLS = ("ExitPlanMode", "exit_plan_mode", "CreatePlan")


@dataclass(slots=True)
class State:
    session: str = ""
    subagent: str = ""
    cwd: str = ""
    branch: str = ""
    at: float = 0.0
    begun: bool = False  # an event has been read
    ignored: tuple[str, ...] = ()  # sessions that are no work of the user's
    in_turn: tuple[str, ...] = ()  # threads with events since their last TURN_END
    open_calls: dict[str, Event] = field(default_factory=dict)  # by the agent's call id
    recent: tuple[str, ...] = ()  # the latest events, for formats that state things twice
    turns: tuple[str, ...] = ()  # those that can be rewound: when each began, then digests of the format's names for it
    marks: dict[str, str] = field(default_factory=dict)  # ids that one format needs to remember; never text

    def copy(self) -> "State":
        return replace(self, open_calls=dict(self.open_calls), marks=dict(self.marks))


class Reader(ABC):
    agent: ClassVar[str]
    version: ClassVar[int] = 1  # raise it when the reader learns to read records that it used to pass over
    repeats: ClassVar[bool] = False  # whether the format states some events more than once

    def __init__(self, state: State, clean: Callable[[Event], Event]) -> None:
        self.state = state
        self.clean = clean
        self.events: list[Event] = []
        self.rewinds: list[Rewind] = []

    @staticmethod
    @abstractmethod
    def recognises(record: Json) -> bool:
        """Whether only this format has such a record."""

    @abstractmethod
    def read(self, record: Json) -> None:
        """Adds the record's events to `events`. Raises ObserverError if it is of this format but unusable."""

    @staticmethod
    def sidecar(path: Path) -> dict[str, str]:
        """Marks to start from, for a format that says things beside the transcript and not in it."""
        return {}

    def unfinished(self) -> list[Event]:
        """The calls that still wait for a result."""
        return [self.clean(call) for call in self.state.open_calls.values() if self.counts(call)]

    def counts(self, event: Event) -> bool:
        return bool(event.session) and event.session not in self.state.ignored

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
        if not self.counts(event):
            return
        if self.repeats and event.outcome is not Outcome.UNKNOWN:
            statement = event.uid if event.kind is Kind.CALL else digest(event.uid, event.text)
            if statement in state.recent:
                return
            state.recent = _remember(state.recent, statement)
        state.begun, thread = True, _thread(event)
        if event.kind is Kind.TURN_END:
            state.in_turn = tuple(each for each in state.in_turn if each != thread)
        elif thread not in state.in_turn:
            state.in_turn = _remember(state.in_turn, thread)
        self.events.append(self.clean(event))

    def say(self, kind: Kind, key: str, text: str) -> None:
        if text := text.strip():
            self.emit(self.event(kind, key, text))

    def prompt(self, key: str, text: str) -> None:
        event = self.as_prompt(self.event(Kind.PROMPT, key, text.strip()))
        if words := prompts.as_typed(text):
            self.emit(replace(event, text=words))

    def plan(self, key: str, text: str) -> None:
        if text := text.strip():
            self.emit(replace(self.event(Kind.MESSAGE, key, text), tool=PLAN))

    def record_request(self, call_id: str, tool: str, arguments: Any) -> None:
        """Takes from a call what it puts before the user: a plan, or answers to pick from."""
        if tool in _PLAN_TOOLS:
            self.plan(f"{call_id}:plan", first(embedded(arguments), "plan", "summary"))
        elif tool in _QUESTION_TOOLS:
            self.state.marks["options"] = prompts.options(arguments)

    def record_answers(self, call: Event, answers: Iterable[str]) -> None:
        """What the user typed in reply to a question is a prompt like any other."""
        if call.tool in _QUESTION_TOOLS and call.outcome is Outcome.OK:
            self.prompt(f"{call.uid}:answer", prompts.typed_answers(answers, self.state.marks.get("options", "")))

    def users_command(self, key: str, command: str) -> Event:
        """A command that the user ran themselves, with `!`."""
        return calls.asked(self.event(Kind.CALL, key), "!", {"command": command}, Action.SHELL)

    def begin_turn(self, *names: str) -> None:
        """Notes a point that the user can rewind to."""
        turn = " ".join([repr(self.state.at), *map(self._turn_name, names)])
        self.state.turns = (*self.state.turns[1 - REWINDABLE :], turn)

    def turn_named(self, name: str) -> int | None:
        wanted = self._turn_name(name)
        return next((index for index, turn in enumerate(self.state.turns) if wanted in turn), None)

    def rewind(self, index: int | None, until: float) -> None:
        """Takes back that turn of `state.turns`, and the later ones."""
        state = self.state
        if index is not None and (turns := state.turns[index:]):
            self.abandon_calls()
            self.rewinds.append(Rewind(self.agent, state.session, float(turns[0].partition(" ")[0]), until))
            state.turns = state.turns[:index]

    def _turn_name(self, name: str) -> str:
        return digest(self.state.session, name)[:12]

    def ignore_session(self) -> None:
        if self.state.session not in self.state.ignored:
            self.state.ignored = _remember(self.state.ignored, self.state.session)

    def as_prompt(self, event: Event) -> Event:
        """Words in the user's place. In a subagent's thread they are its task, which the user did not write."""
        state = self.state
        opens_with_one = not state.begun and (
            prompts.OWN_REQUEST in event.text or prompts.is_for_a_memory_tool(event.text, event.cwd)
        )
        if opens_with_one or event.text.lstrip().startswith(prompts.OWN_REQUEST):
            self.ignore_session()
        return replace(event, kind=Kind.MESSAGE) if event.subagent else event

    def hold(self, call_id: str, call: Event) -> None:
        open_calls = self.state.open_calls
        if call.session not in self.state.ignored:
            open_calls[call_id] = call
        if len(open_calls) > MAX_OPEN_CALLS:
            self.emit(open_calls.pop(next(iter(open_calls))))

    def take(self, call_id: str) -> Event | None:
        """The call whose result has just come."""
        call = self.state.open_calls.pop(call_id, None)
        return call and replace(call, ended_at=self.state.at)

    def abandon_calls(self) -> None:
        """Lets go of this thread's open calls."""
        thread, open_calls = _thread(self.state), self.state.open_calls
        for call_id in [call_id for call_id, call in open_calls.items() if _thread(call) == thread]:
            self.emit(open_calls.pop(call_id))

    def end_turn(self, key: str) -> None:
        self.abandon_calls()
        if _thread(self.state) in self.state.in_turn:
            self.emit(self.event(Kind.TURN_END, key))


def uid(agent: str, kind: Kind, key: str) -> str:
    return digest(agent, kind.value, key)


def _thread(place: Event | State) -> str:
    return f"{place.session}/{place.subagent}"


def _remember(known: tuple[str, ...], item: str) -> tuple[str, ...]:
    return (*known[1 - _REMEMBERED :], item)
