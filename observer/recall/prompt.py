"""What a prompt brings: at most three lessons, or the sessions of the period that it asks about. Usually nothing."""

import re

from observer.recall.dates import parse_when
from observer.recall.dead_ends import is_dead_end, is_listed_in
from observer.recall.finder import Finder
from observer.recall.items import Item, Page, announce, fit, is_worth_telling, size, tell_session
from observer.recall.ledger import Listener
from observer.records.filters import Filters, Scope
from observer.records.problems import UsageError
from observer.records.times import to_day
from observer.store import sessions
from observer.store.injections import Occasion
from observer.store.sql import Sql

PROMPT_TOKENS = 300
MAX_LESSONS = 3
MAX_SESSIONS = 6
MAX_QUESTION = 200  # characters

# A question about work in general, with nothing but a time after it. One that names a topic is a search like any other.
_ACTIVITY = re.compile(
    r"""\b(?:what(?:'s|\ (?:did|have|had|has|was|were))?\ (?:(?:we|i|you)\ )?(?:been\ |get\ |got\ )?
           (?:do|did|done|doing|work(?:ed|ing)?\ on|change|changed|happened|finish(?:ed)?|ship(?:ped)?|accomplish(?:ed)?)
        |where\ (?:did|had|have|were)\ (?:we|i|you)(?:\ (?:leave\ off|left\ off|stop(?:ped)?|get\ to))?
        |(?:recap|summari[sz]e)(?:\ (?:our|my|the))?(?:\ (?:work|sessions?)(?:\ (?:of|from))?)?)
        (?:\ here|\ (?:in|on)\ this\ (?:project|repo|repository))?\ (?P<when>[\w\ -]+?)
        (?:\ here|\ (?:in|on)\ this\ (?:project|repo|repository))?\W*$""",
    re.VERBOSE,
)


async def for_prompt(sql: Sql, finder: Finder, scope: Scope, listener: Listener, prompt: str, now: float) -> Page:
    if period := _period_asked_about(prompt, now):
        return await _sessions(sql, scope, listener, *period)
    hits = await finder.relevant(scope, prompt, limit=2 * MAX_LESSONS)
    hits = [hit for hit in hits if not listener.knows_anyway(hit.observation)]
    fixes = [hit.observation for hit in hits[:MAX_LESSONS] if not is_dead_end(hit.observation)]
    listed = [hit for hit in hits if any(is_listed_in(hit.observation, fix) for fix in fixes)]
    chosen = [hit for hit in hits if hit not in listed][:MAX_LESSONS]
    items = [Item(hit.observation, hit.reason) for hit in chosen if not listener.was_told(hit.observation)]
    page = fit(Occasion.PROMPT, "Earlier work that may bear on this:", items, PROMPT_TOKENS)
    return announce(page, "recalled", covering=[hit.observation for hit in listed])


def _period_asked_about(prompt: str, now: float) -> tuple[float, float] | None:
    asked = len(prompt) <= MAX_QUESTION and _ACTIVITY.search(" ".join(prompt.lower().replace("’", "'").split()))
    if not asked:
        return None
    when = re.sub(r"^(?:on|in|during|over|since) (?:the )?", "", asked["when"])
    try:
        return parse_when(when, now), now if asked["when"].startswith("since ") else parse_when(when, now, end=True)
    except UsageError:
        return None


async def _sessions(sql: Sql, scope: Scope, listener: Listener, since: float, until: float) -> Page:
    """Nothing if the period has none: a session from another time would pass for an answer."""
    found = await sessions.newest(sql, scope, Filters(since=since, until=until), 4 * MAX_SESSIONS)
    found = [s for s in found if is_worth_telling(s) and (s.id != listener.recipient.session or listener.began_at)]
    first, last = to_day(since), to_day(until - 1)
    heading = f"Sessions on {first}:" if first == last else f"Sessions from {first} to {last}:"
    for count in range(min(len(found), MAX_SESSIONS), 0, -1):
        more = ["There were more; find_sessions lists them."] if count < len(found) else []
        for room in (600, 300, 150, 0):
            lines = [heading, *(tell_session(session, room) for session in found[:count]), *more]
            if size(lines) <= PROMPT_TOKENS:
                notice = f"observer: recalled {count} earlier session{'s' * (count > 1)}"
                return Page(Occasion.PROMPT, lines, sessions=found[:count], notice=notice)
    return Page(Occasion.PROMPT)
