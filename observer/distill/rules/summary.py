"""Keeps a session's record: the requests and the last answer in their own words, and the observations' titles."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from observer.distill.episodes import answers, size
from observer.distill.rules import english, prose
from observer.distill.trail import Trail
from observer.records.events import Event, Kind
from observer.records.sessions import Summary

MAX_ITEMS = 8
MAX_ITEM = 160
MAX_ANSWER = 240
MIN_REQUEST = 16  # bytes; "yes, go ahead" asks for nothing by itself


def with_observations(summary: Summary, titles: Iterable[str], outdated: set[str]) -> Summary:
    """`outdated` are the earlier titles of observations that were revised or withdrawn."""
    return replace(summary, learned=_capped([*(item for item in summary.learned if item not in outdated), *titles]))


def with_episode(summary: Summary, events: Sequence[Event], trail: Trail) -> Summary:
    requests = [gist(event.text) for event in events if event.kind is Kind.PROMPT]
    asked = _capped([*summary.asked, *(each for each in requests if size(each) >= MIN_REQUEST)])
    did_something = not summary.done or any(work.looked for work in trail.works[-1:])
    done = [opening(answer.text, MAX_ANSWER) for answer in answers(events) if did_something]
    # A closing "thanks" settles nothing that the work before it left open.
    failing = next((work.failing for work in reversed(trail.works) if work.attempts or work.failing), [])
    left_open = [f"{each.check} fails: {each.symptom}" for each in failing if each.check and each.symptom]
    return replace(
        summary,
        title=prose.fitted(next(iter(asked), "") or summary.title or next(iter(requests), "")),
        asked=asked,
        done=tuple(filter(None, done))[-1:] or summary.done,
        left_open=tuple(prose.shorten(item, MAX_ITEM) for item in left_open[-1:]),
    )


def gist(prompt: str) -> str:
    """One line. Where the first only introduces a plan or a ticket, that one's heading."""
    lines = prose.sentences(re.sub(r"(?m)^#+ ", "", prompt[:2000])) or [" ".join(prompt[:2000].split())]
    if len(lines) > 1 and lines[0].endswith(":"):
        return prose.shorten(lines[1], MAX_ITEM)
    return prose.joined(lines[: 1 if len(lines[0]) >= 30 else 2], MAX_ITEM)


def opening(answer: str, limit: int) -> str:
    said = (each for each in prose.sentences(answer) if not english.NEXT_STEP.match(each) and not each.endswith(":"))
    return prose.joined(said, limit)


def _capped(items: list[str]) -> tuple[str, ...]:
    """How the session began, and its latest news."""
    distinct = list(dict.fromkeys(items))
    return tuple(distinct if len(distinct) <= MAX_ITEMS else distinct[:2] + distinct[2 - MAX_ITEMS :])
