"""What a prompt brings: at most three observations, or the sessions of the period that it asks about. Usually
nothing."""

import asyncio
import re
import time
from dataclasses import replace

from observer.recall import told
from observer.recall.injection.dead_ends import is_dead_end, is_listed_in, still_dropped, without_closed
from observer.recall.injection.items import Item, MarkStale, Page, announce, fit, is_worth_telling, size, tell_session
from observer.recall.injection.ledger import Listener
from observer.recall.search.dates import Period, find_period
from observer.recall.search.finder import Finder
from observer.recall.search.hits import Hit
from observer.records.filters import Filters, Scope
from observer.records.observations import ObservationType
from observer.records.times import to_day
from observer.records.wording import counted
from observer.store import guard, observations, sessions, unconfirmed
from observer.store.injections import Occasion
from observer.store.sql import Sql

PROMPT_TOKENS = 300
MAX_OBSERVATIONS = 3
MAX_SESSIONS = 6
MAX_QUESTION = 200  # characters

# These settle the question that their attempts were about. What a feature left out is an observation of its own.
_TELLING_ATTEMPTS = (ObservationType.BUGFIX, ObservationType.DECISION, ObservationType.DISCOVERY)

# A question about work in general, once its time is taken out. One that names a topic is a search like any other.
_ACTIVITY = re.compile(
    r"""\b(?:what(?:'s|\ (?:did|have|had|has|was|were))?\ (?:(?:we|i|you)\ )?(?:been\ |get\ |got\ )?
           (?:do|did|done|doing|work(?:ed|ing)?(?:\ on)?|change|changed|happened|finish(?:ed)?|ship(?:ped)?)
        |where\ (?:did|had|have|were)\ (?:we|i|you)(?:\ (?:leave\ off|left\ off|stop(?:ped)?|get\ to))?
        |(?:recap|summari[sz]e)(?:\ (?:our|my|the))?(?:\ (?:work|sessions?)(?:\ (?:of|from))?)?)
        (?:\ here|\ (?:in|on)\ this\ (?:project|repo|repository))?\W*$""",
    re.VERBOSE,
)


async def for_prompt(sql: Sql, finder: Finder, scope: Scope, listener: Listener, check: MarkStale, prompt: str) -> Page:
    if period := _period_asked_about(prompt, time.time()):
        return await _sessions(sql, scope, listener, period)
    hits = await finder.relevant(scope, prompt, limit=2 * MAX_OBSERVATIONS)
    hits = await _with_their_fix(sql, scope, [hit for hit in hits if not listener.knows_anyway(hit.observation)], check)
    hits = await _still_dropped(sql, scope, hits)
    fixes = [hit.observation for hit in hits[:MAX_OBSERVATIONS] if hit.observation.type in _TELLING_ATTEMPTS]
    listed = [hit for hit in hits if any(is_listed_in(hit.observation, fix) for fix in fixes)]
    chosen = [hit for hit in hits if hit not in listed][:MAX_OBSERVATIONS]
    items = [Item(hit.observation, hit.reason) for hit in chosen if not listener.was_told(hit.observation)]
    page = fit(Occasion.PROMPT, "Earlier work that may bear on this:", items, PROMPT_TOKENS)
    return announce(page, "recalled", covering=[hit.observation for hit in listed])


async def _with_their_fix(sql: Sql, scope: Scope, hits: list[Hit], check: MarkStale) -> list[Hit]:
    """Several dead ends of one problem are better told by the observation that solved it, which lists them."""
    dead_ends = [hit for hit in hits if is_dead_end(hit.observation) and hit.observation.session]
    if len(dead_ends) < 2 or scope.project_id is None:
        return hits
    first = dead_ends[0]
    taught = await observations.of_session(sql, scope.project_id, first.observation.session)
    for fix in await unconfirmed.others(sql, taught):
        listed = [hit for hit in dead_ends if is_listed_in(hit.observation, fix)]
        if first in listed and len(listed) > 1 and fix.type in _TELLING_ATTEMPTS and not (fix.closure or fix.held):
            (fix,) = await check([fix])
            others = [hit for hit in hits if hit.observation.id != fix.id]
            others.insert(others.index(first), replace(first, observation=fix))
            return others
    return hits


async def _still_dropped(sql: Sql, scope: Scope, hits: list[Hit]) -> list[Hit]:
    found = [hit.observation for hit in hits]
    if not any(o.tried or o.undone for o in found):
        return hits
    beside = await guard.dead_ends_beside(sql, found)
    found = [without_closed(o, beside) for o in found]
    kept = {o.id: o for o in await asyncio.to_thread(still_dropped, found, beside, scope.worktree)}
    return [replace(hit, observation=kept[hit.observation.id]) for hit in hits if hit.observation.id in kept]


def _period_asked_about(prompt: str, now: float) -> Period | None:
    if len(prompt) > MAX_QUESTION:
        return None
    period, rest = find_period(prompt, now)
    return period if _ACTIVITY.search(" ".join(rest.lower().replace("’", "'").split())) else None


async def _sessions(sql: Sql, scope: Scope, listener: Listener, period: Period) -> Page:
    """Nothing if the period has none: a session from another time would pass for an answer."""
    found = await sessions.newest(sql, scope, Filters(since=period.start, until=period.end), 4 * MAX_SESSIONS)
    found = await told.sessions(sql, found)
    found = [s for s in found if is_worth_telling(s) and (s.id != listener.recipient.session or listener.began_at)]
    first, last = to_day(period.start), to_day(period.end - 1)
    heading = f"Sessions on {first}:" if first == last else f"Sessions from {first} to {last}:"
    for count in range(min(len(found), MAX_SESSIONS), 0, -1):
        more = ["There were more; find_sessions lists them."] if count < len(found) else []
        for room in (600, 300, 150, 0):
            lines = [heading, *(tell_session(session, room) for session in found[:count]), *more]
            if size(lines) <= PROMPT_TOKENS:
                notice = f"observer: recalled {counted(count, 'earlier session')}"
                return Page(Occasion.PROMPT, lines, sessions=found[:count], notice=notice)
    return Page(Occasion.PROMPT)
