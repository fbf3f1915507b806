"""Writes events as the numbered excerpt that the model reads.

An excerpt is never larger than `MAX_BYTES`. It keeps the user's words and the agent's conclusions, and squeezes routine
calls. It holds no ids, times or machine names, so the same events always give the same text. Only its own entries start
at the margin, so nothing in a transcript can pass for one.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

from observer.distill.episodes import answers
from observer.records import failures, shell
from observer.records.events import Action, Edit, Event, Kind, Outcome
from observer.records.observations import Observation
from observer.records.sessions import Recap

MAX_BYTES = 32_000
BATCH_WEIGHT = 26_000  # episodes are merged up to this; see `weight`
CALL_WEIGHT = 220

# The characters kept of each kind of text, unless the whole is too large.
PROMPT = 2400
ANSWER = 3400
REMARK = 900
THOUGHT = 300
COMMAND = 160
ERROR = 320
OUTPUT = 140
REPORT = 600
DIFF = 320
LOOKS = 200
EARLIER = 600
EARLIER_OBSERVATIONS = 15
_SCALES = (1.0, 0.7, 0.5, 0.35, 0.2, 0.1)

_STANCE = re.compile(
    r"\b(?:always|never|no|not|don'?t|stop|prefer|instead|rather|avoid|only|must|should|use|remember|from now|still)\b",
    re.IGNORECASE,
)
_RULER = re.compile(r"([-=_*#~.─━])\1{3,}")
_FILE_LINK = re.compile(r"\[([^][\n]{1,200})\]\(\[?/[^()\s]{1,400}\)")
_HOME = re.compile(r"(?<![\w.])/(?:Users|home)/[\w.-]+(?=/)")
_BRIEF_PROMPT = 120
_BRIEF_ANSWER = 400


@dataclass(frozen=True)
class Excerpt:
    text: str
    events: tuple[Event, ...]  # the event numbered n is at n - 1
    observations: tuple[Observation, ...]  # likewise, the earlier observation numbered Ln
    has_recap: bool

    @cached_property
    def known(self) -> str:
        """A text in which every name that the session had can be found, in lower case."""
        return "\n".join([self.text, *(" ".join((event.input, *event.files)) for event in self.events)]).lower()


def weight(events: Sequence[Event]) -> int:
    """About the size of their excerpt, at a fraction of the work."""
    final = {event.uid for event in answers(events)}
    limits = {Kind.PROMPT: PROMPT, Kind.MESSAGE: REMARK}
    return sum(
        CALL_WEIGHT
        if event.kind is Kind.CALL
        else min(len(event.text), ANSWER if event.uid in final else limits.get(event.kind, 0))
        for event in events
    )


def is_worth_asking(events: Sequence[Event]) -> bool:
    """False where nothing changed or failed and little was said. What a subagent only read, its parent is told."""
    for event in events:
        if event.edits or event.outcome in (Outcome.FAILED, Outcome.REJECTED):
            return True
        if event.subagent:
            continue
        if event.kind is Kind.MESSAGE and len(event.text) > _BRIEF_ANSWER:
            return True
        # The words of a stance are known only in English, so other scripts are always asked about.
        if event.kind is Kind.PROMPT and (
            len(event.text) > _BRIEF_PROMPT or _STANCE.search(event.text) or not event.text.isascii()
        ):
            return True
    return False


def moves_work_on(events: Sequence[Event]) -> bool:
    """Whether a recap written before these events may now be wrong, as after a commit or a new request."""
    ends_unanswered = any(event.kind is Kind.PROMPT for event in events[-1:])
    return ends_unanswered or any(event.kind is Kind.CALL and not _is_routine(event) for event in events)


def write_excerpt(
    events: Sequence[Event], before: Sequence[Event] = (), recap: Recap | None = None, made: Sequence[Observation] = ()
) -> Excerpt:
    """`before` is the episode whose answer the first prompt replies to. `recap` and `made` are the model's so far."""
    listed = tuple(made[-EARLIER_OBSERVATIONS:])
    told = [*_recap_lines(recap)] if recap else []
    told += [f"L{number} {each.type}: {_line(each.title, EARLIER)}" for number, each in enumerate(listed, 1)]
    told += [f"AGENT: {_clip(_placeless(last).text, EARLIER)}" for last in answers(before)[-1:]]
    head = ["\n  ".join(["<earlier>", *told]) + "\n</earlier>"] if told else []
    if any(event.subagent for event in events):
        head.append(
            "(A subagent at work. Its task comes from another agent, not from the user. Leave the recap empty.)"
        )
    numbered = tuple(event for event in events if event.kind not in (Kind.THOUGHT, Kind.TURN_END))
    for scale in _SCALES:
        text = "\n".join([*head, *_entries(events, scale)])
        encoded = text.encode(errors="replace")
        if len(encoded) <= MAX_BYTES:
            break
    else:
        half = MAX_BYTES // 2 - 8
        text = f"{encoded[:half].decode(errors='ignore')} … {encoded[-half:].decode(errors='ignore')}"
    return Excerpt(text, numbered, listed, recap is not None)


def _recap_lines(recap: Recap) -> Iterator[str]:
    fields = {
        "goal": (recap.goal,),
        "constraints": recap.constraints,
        "done": recap.done,
        "open": recap.left_open,
        "next": (recap.next_step,),
    }
    return (f"{name}: {_line(item, EARLIER)}" for name, items in fields.items() for item in items if item)


def _entries(events: Sequence[Event], scale: float) -> Iterator[str]:
    final = {event.uid for event in answers(events)}
    number, puzzled = 0, False
    shown = [_placeless(event) for event in events if event.kind is not Kind.TURN_END]
    for routine, run in groupby(shown, _is_routine):
        if routine:
            looks = list(run)
            if subjects := ", ".join(dict.fromkeys(filter(None, map(_subject, looks)))):
                yield f"[{number + 1}] looked at {_clip(subjects, LOOKS * scale)}"
            number += len(looks)
            continue
        for event in run:
            if event.kind is Kind.THOUGHT:
                # The first thought after a failure often holds the only word on how an attempt went.
                if puzzled and event.text:
                    yield f"  (agent thinks: {_clip(event.text, THOUGHT * scale)})"
                puzzled = False
                continue
            number += 1
            puzzled = event.outcome is Outcome.FAILED
            if event.kind is Kind.CALL:
                yield f"[{number}] {_call(event, scale)}"
            elif event.kind is Kind.PROMPT:
                yield f"[{number}] USER: {_clip(event.text, PROMPT * scale**0.5)}"
            else:
                limit = ANSWER * scale**0.5 if event.uid in final else REMARK * scale
                yield f"[{number}] AGENT: {_clip(event.text, limit)}"


def _is_routine(event: Event) -> bool:
    if event.kind is not Kind.CALL or event.edits or event.outcome is Outcome.REJECTED:
        return False
    if event.action is Action.SHELL:
        return shell.only_looks(event.input)
    if event.action is Action.OTHER:  # polling, and to-do lists
        return event.outcome is not Outcome.FAILED and not event.text.strip()
    return event.action in (Action.READ, Action.SEARCH, Action.MEMORY)


def _subject(event: Event) -> str:
    if event.action in (Action.MEMORY, Action.OTHER):
        return ""
    if event.files and event.action is not Action.SEARCH:
        return ", ".join(path.rpartition("/")[2] for path in event.files[:3])
    return _line(event.input, 50)


def _call(event: Event, scale: float) -> str:
    if event.action is Action.EDIT:
        line = f"edit {_line(', '.join(event.files) or event.input, COMMAND)}"
    else:
        name = "$" if event.action is Action.SHELL else _line(event.tool, 40)
        line = f"{name} {_line(event.input, COMMAND * scale**0.5)}"
    if event.outcome is Outcome.REJECTED:
        return f"{line} -> REFUSED by the user" + (f"\n  USER: {_clip(event.text, PROMPT)}" if event.text else "")
    if event.outcome is Outcome.FAILED:
        errors = " | ".join(failures.error_lines(event.text)[:4]) or event.text
        return f"{line} -> FAILED\n  > {_line(errors, ERROR * scale)}"
    if event.edits:
        shown = event.edits[:3]
        return line + "".join(_diff(edit, DIFF * scale / len(shown) ** 0.5) for edit in shown)
    if event.outcome is Outcome.UNKNOWN:
        return f"{line} -> no result"
    room = {Action.SHELL: OUTPUT, Action.FETCH: OUTPUT, Action.DELEGATE: REPORT}.get(event.action or Action.OTHER, 60)
    return f"{line} -> ok" + (f"\n  > {_line(event.text, room * scale)}" if event.text.strip() else "")


def _diff(edit: Edit, room: float) -> str:
    if edit.whole_file and not edit.added:
        return "\n  (deleted)"
    sides = [(sign, text) for sign, text in (("-", edit.removed), ("+", edit.added)) if text.strip()]
    return "".join(f"\n  {sign} {_line(text, room / len(sides))}" for sign, text in sides)


def _placeless(event: Event) -> Event:
    """Without the folders that say only whose machine it was."""

    def shorten(text: str) -> str:
        if len(event.cwd) > 1:
            text = text.removeprefix(f"cd {event.cwd} && ").replace(f"{event.cwd}/", "")
        return _HOME.sub("~", text)

    return replace(event, text=shorten(_FILE_LINK.sub(r"\1", event.text)), input=shorten(event.input))


def _line(text: str, limit: float) -> str:
    return _clip(" ".join(text.split()), limit)


def _clip(text: str, limit: float) -> str:
    """Keeps the start and the end, and indents every line but the first."""
    text = _RULER.sub(r"\1\1\1", text)
    text = "\n".join(" ".join(words) for line in text.splitlines() if (words := line.split()))
    if len(text) > limit:
        text = f"{text[: int(limit * 0.7)]} … {text[len(text) - int(limit * 0.3) :]}"
    return text.replace("\n", "\n  ")
