"""What an empty answer says, so that "nothing happened" differs from "I don't know"."""

import math

from observer.records.filters import Filters, Scope
from observer.records.times import to_day
from observer.records.wording import counted
from observer.store import meta, observations, sessions
from observer.store.sql import Sql


async def coverage(sql: Sql, scope: Scope, filters: Filters) -> str:
    """One sentence: since when observer has watched, what it holds in this scope, and what in the period asked for."""
    watching = await meta.get(sql, meta.WATCHING_SINCE)
    whole = await sessions.span(sql, scope, Filters())
    found = _count(await observations.count(sql, scope, Filters()), "observation")
    where = "in all projects" if scope.all_projects else "in this project"
    parts = ["Not watching yet" if watching is None else f"Watching since {to_day(watching)}"]
    parts.append(f"{found} and {_count(whole.sessions, 'session')} {where}")
    if whole.first is not None and whole.last is not None:
        parts[-1] += f" ({_days(whole.first, whole.last)})"

    since, until = filters.since, filters.until
    if since is not None or until is not None or filters.agent or filters.session:
        asked = await sessions.span(sql, scope, filters)
        parts.append(f"{_count(asked.sessions, 'session')} {_describe(filters)}")
        known_from = min((at for at in (watching, whole.first) if at is not None), default=math.inf)
        if until is not None and until <= known_from:
            parts.append("nothing is known of that time")
    for start, end in reversed(await meta.pauses(sql)):
        if end == math.inf:
            parts.append(f"capture is paused since {to_day(start)}")
            break
        if since is not None and since < end and (until is None or start < until):
            parts.append(f"capture was paused for part of that time ({_days(start, end)})")
            break
    return "; ".join(parts) + "."


def _count(number: int, noun: str) -> str:
    return counted(number, noun) if number else f"no {noun}s"


def _days(first: float, last: float) -> str:
    return " to ".join(dict.fromkeys((to_day(first), to_day(last))))


def _describe(filters: Filters) -> str:
    parts = (
        filters.agent and f"by {filters.agent}",
        filters.session and f"with the id {filters.session}",
        "" if filters.since is None else f"from {to_day(filters.since)}",
        "" if filters.until is None else f"up to {to_day(filters.until - 1)}",
    )
    return " ".join(filter(None, parts))
