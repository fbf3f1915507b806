"""Cuts one thread's events into episodes.

Each cut depends only on the events up to it, so a transcript gives the same episodes whether it was read whole or line
by line. An episode that ends in a message ends in the agent's answer: a long turn is sliced after a call.
"""

from collections.abc import Sequence

from observer.records.events import PLAN, Event, Kind

MAX_CALLS = 60
MAX_CHARACTERS = 40_000
MIN_PASSAGE = 12  # bytes; nobody looks for a session by "yes please"
MIN_REMARK = 160  # bytes; a shorter one mostly announces the next call


def split(events: Sequence[Event], *, flush: bool) -> list[list[Event]]:
    """The closed episodes, which together are a prefix of `events`. With `flush`, the rest is closed too."""
    episodes: list[list[Event]] = []
    start = calls = characters = 0
    for end, event in enumerate(events, 1):
        calls += event.kind is Kind.CALL
        characters += len(event.text) + len(event.input) + sum(len(e.removed) + len(e.added) for e in event.edits)
        following = events[end].kind if end < len(events) else None
        if (
            event.kind is Kind.TURN_END
            or (following is Kind.PROMPT and event.kind is not Kind.PROMPT)
            or (event.kind is Kind.CALL and (calls >= MAX_CALLS or characters >= MAX_CHARACTERS))
            or (following not in (None, Kind.TURN_END) and characters >= 2 * MAX_CHARACTERS)
        ):
            episodes.append(list(events[start:end]))
            start, calls, characters = end, 0, 0
    if flush and start < len(events):
        episodes.append(list(events[start:]))
    return episodes


def answers(events: Sequence[Event]) -> list[Event]:
    """The messages with which the agent ended a turn, as against its remarks between calls."""
    found: list[Event] = []
    last: Event | None = None
    for event in events:
        if event.kind is Kind.MESSAGE:
            last = event
        elif event.kind is not Kind.THOUGHT:
            if last and event.kind is not Kind.CALL:
                found.append(last)
            last = None
    return [*found, last] if last else found


def passages(events: Sequence[Event]) -> list[Event]:
    """The prompts, plans, answers and longer remarks, to index. A subagent's words are left to its parent's answer."""
    final = {event.uid for event in answers(events)}
    return [
        event
        for event in events
        if (event.kind is Kind.PROMPT or event.tool == PLAN or event.uid in final or _says_much(event))
        and not event.subagent
        and size(event.text.strip()) >= MIN_PASSAGE
    ]


def size(text: str) -> int:
    """In bytes, because a few characters of an unspaced script already say something."""
    return len(text.encode(errors="replace"))


def _says_much(event: Event) -> bool:
    return event.kind is Kind.MESSAGE and size(event.text) >= MIN_REMARK
