"""Filters as people and agents write them, checked and turned into `Filters`."""

import os
import re
import time
from collections.abc import Sequence
from datetime import date
from typing import TypedDict

from observer.capture.scope import relative
from observer.recall.search.dates import is_span, parse_when
from observer.records.filters import Filters, Scope
from observer.records.observations import ObservationType
from observer.records.problems import UsageError

MAX_LIMIT = 10_000
_AGENT_NAMES = {"claude": "claude-code", "gemini-cli": "gemini"}  # claude-mem's, where they differ

When = str | float | date | None


class Criteria(TypedDict, total=False):
    type: str | Sequence[str] | None  # one, several, or several joined by commas
    file: str | None  # repo-relative or absolute; a folder covers what is beneath it
    agent: str | None
    session: str | None
    since: When  # "yesterday", "7d", "2026-12-01", a date or seconds since the epoch
    until: When  # a day counts to its end
    as_of: When
    history: bool


def to_filters(scope: Scope, criteria: Criteria) -> Filters:
    if unknown := criteria.keys() - Criteria.__annotations__.keys():
        raise TypeError(f"unknown filter {min(unknown)!r}")
    types = criteria.get("type") or ()
    names = (types if isinstance(types, str) else ",".join(types)).split(",")
    agent, file = criteria.get("agent") or "", criteria.get("file") or ""
    file = relative(file, scope.worktree, scope.worktree) if scope.worktree else file and os.path.normpath(file)
    return Filters(
        types=tuple(ObservationType.parse(name) for name in names if name.strip()),
        file="" if file == "." else file,
        agent=_AGENT_NAMES.get(agent, agent),
        session=criteria.get("session") or "",
        since=to_time(criteria.get("since")),
        until=to_time(criteria.get("until"), end=True),
        as_of=to_time(criteria.get("as_of"), end=True),
        history=criteria.get("history", False),
    )


def to_time(when: When, *, end: bool = False) -> float | None:
    if when is None or when == "":
        return None
    if isinstance(when, int | float):
        return when
    return parse_when(when.isoformat() if isinstance(when, date) else when, time.time(), end=end)


def to_end(when: When) -> float | None:
    """A time to come. A day counts to its end, and a span such as 7d from now."""
    now = time.time()
    end = to_time(when, end=True)
    if end is not None and is_span(str(when)):
        end = 2 * now - end
    if end is not None and end <= now:
        raise UsageError(f"The end {str(when)[:40]!r} has passed. Give a day to come, or a span such as 14d.")
    return end


def is_id(typed: str) -> bool:
    return re.fullmatch(r"#?[0-9]{1,18}", typed.strip()) is not None


def to_id(typed: int | str) -> int:
    """An observation's id, written as 12 or as #12."""
    if not is_id(str(typed)):
        raise UsageError(
            f"{str(typed)[:40]!r} is not an observation's id. Use the number that a search shows, such as 12."
        )
    return int(str(typed).strip().removeprefix("#"))


def bounded(name: str, number: int, least: int = 0, most: int = MAX_LIMIT) -> int:
    if not least <= number <= most:
        raise UsageError(f"The {name} must be from {least} to {most:,}, not {number}.")
    return number
