"""Reads from a session's events how far its work got. Every text is the user's, the agent's or a tool's own."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from observer.distill.rules import prose
from observer.records.checks import check_key
from observer.records.events import PLAN, QUOTED, Action, Event, Kind, Outcome
from observer.records.failures import symptom

MAX_TYPED = 1500  # a longer prompt is mostly pasted, or a command's template

_FLAT_OBJECT = re.compile(r"\{[^{}]*\}")  # a long input is stored with its middle cut out, so it is read by the item
_TODO_TOOL = re.compile(r"todo|update_?plan|task_?(?:create|update)", re.I)
_TODO_TEXT = ("content", "step", "subject", "description")
_COMMITTED = re.compile(r"^\[[^\]\n]* ([0-9a-f]{7,})\] (.+)", re.M)
_LIMITS = re.compile(
    r"(?:^|[,;:-] |\b(?:but|and|please|just) )(?:(?:don['’]?t|do not) (?!know|see|think|understand|get)|never|always"
    r"|avoid|only use)|\bwithout (?:chang|touch|break|add)|不要|必須|必须",
    re.I,
)
_FOR_NOW = re.compile(r"\b(?:yet|now|anything|any (?:files|code|changes)|commit|push|implement)\b", re.I)


@dataclass(slots=True)
class Turn:
    request: str = ""
    events: list[Event] = field(default_factory=list)  # the agent's words and calls
    closed: bool = False  # the agent marked its end

    @property
    def answer(self) -> str:
        """Empty if it broke off. Not every agent marks an end, but words that lead up to a call are no answer."""
        last = self.events[-1] if self.events else None
        if last is None or last.kind is not Kind.MESSAGE or last.tool == PLAN:
            return ""
        return last.text if self.closed or not last.text.rstrip().endswith((":", "：")) else ""

    @property
    def remarks(self) -> list[str]:
        return [event.text for event in self.events if event.kind is Kind.MESSAGE and event.tool != PLAN]

    @property
    def calls(self) -> list[Event]:
        return [event for event in self.events if event.kind is Kind.CALL and not _TODO_TOOL.search(event.tool)]


def turns(events: Sequence[Event]) -> list[Turn]:
    """Of the main conversation. What the user says in refusing a call is a request too."""
    found = [Turn()]
    for event in (event for event in events if not event.subagent):
        if event.kind is Kind.TURN_END:
            found[-1].closed = True
        elif event.kind in (Kind.MESSAGE, Kind.CALL):
            found[-1].events.append(event)
            found[-1].closed = False
        if event.kind is Kind.PROMPT or event.users_words:
            found.append(Turn(event.text))
    return [turn for turn in found if turn.request or turn.events]


def _todos(events: Sequence[Event]) -> dict[str, str]:
    """The state of each item of the agent's list. Most agents restate the list; Claude Code also numbers its items."""
    states: dict[str, str] = {}
    numbered: dict[str, str] = {}
    for event in events:
        if event.outcome is Outcome.FAILED or not _TODO_TOOL.search(event.tool):
            continue
        items = []
        for written in _FLAT_OBJECT.findall(event.input):
            with suppress(ValueError):
                items.append(json.loads(written))
        if not event.tool.startswith("Task") and items:
            states = {}
        for item in items:
            text = numbered.get(str(item.get("taskId"))) or next((str(item[k]) for k in _TODO_TEXT if k in item), "")
            if number := re.match(r"Task #(\d+) created", event.text):
                numbered[number[1]] = text
            states[text] = str(item.get("status") or states.get(text, "pending"))
    return {text: state for text, state in states.items() if text and state not in ("deleted", "cancelled")}


def open_todos(turns: Sequence[Turn]) -> dict[str, str]:
    """A list that the agent has not touched for two requests was given up. One without open items is of no use."""
    if not any(_TODO_TOOL.search(event.tool) for turn in turns[-2:] for event in turn.events):
        return {}
    states = _todos([event for turn in turns for event in turn.events])
    return states if set(states.values()) - {"completed"} else {}


def plan(turn: Turn) -> str:
    """The last that the agent proposed in it, or the one that its request hands over."""
    proposed = [event.text for event in turn.events if event.tool == PLAN]
    quoted = "\n".join(line.removeprefix(QUOTED) for line in turn.request.split("\n") if line.startswith(QUOTED))
    return proposed[-1] if proposed else quoted if turn.request.startswith("Implement the following plan") else ""


def constraints(turns: Sequence[Turn]) -> list[str]:
    """Not those that held for one request only, such as "don't change anything yet"."""
    typed = [turn.request.partition("\n>")[0] for turn in turns if len(turn.request) <= MAX_TYPED]
    limits = (each for words in typed for each in prose.sentences(words) if _LIMITS.search(each))
    return list(dict.fromkeys(each for each in limits if not (each.endswith("?") or _FOR_NOW.search(each))))


def edited(events: Sequence[Event]) -> list[str]:
    """The project's files, the latest first."""
    made = (event for event in reversed(events) if event.action is Action.EDIT and event.outcome is Outcome.OK)
    return list(dict.fromkeys(path for event in made for path in event.files if not path.startswith("/")))


def commits(events: Sequence[Event]) -> list[str]:
    calls = (event for event in events if event.action is Action.SHELL and "commit" in event.input)
    return [" ".join(found) for event in calls for found in _COMMITTED.findall(event.text)]


def last_check(events: Sequence[Event]) -> str:
    """How the last test, build or lint run went, and whether that still says anything."""
    for place, event in reversed(list(enumerate(events))):
        is_run = event.action is Action.SHELL and event.outcome in (Outcome.OK, Outcome.FAILED)
        if is_run and (check := check_key(event.input)):
            is_plain = event.outcome is Outcome.OK and not {"|", ";"} & set(event.input)
            since = ", before the last edits" if edited(events[place:]) else ""
            return f"`{prose.shorten(check, 80)}`{since}: {'passed' if is_plain else result(event)}"
    return ""


def result(call: Event) -> str:
    """A pipe hides a failure, so what was printed last is given too."""
    if call.outcome is Outcome.FAILED:
        return f"failed, {symptom(call.text)}"
    ending = " ".join(" ".join(call.text.strip().splitlines()[-2:]).split())[-140:]
    if call.outcome is Outcome.OK and call.action is Action.SHELL and ending:
        return f"ran, ending in “{ending}”"
    return "no result seen" if call.outcome is Outcome.UNKNOWN else str(call.outcome)
