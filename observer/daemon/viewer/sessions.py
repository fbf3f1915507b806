"""Session records, and what happened in one, step by step."""

import time
from collections.abc import Sequence

from starlette.responses import Response

from observer.daemon.viewer.visit import Visit
from observer.memory.criteria import Criteria
from observer.records.events import Event, Kind
from observer.records.observations import Observation
from observer.records.problems import UsageError
from observer.records.times import DAY

PAGE = 40
EVENTS_PAGE = 200


async def listing(visit: Visit) -> Response:
    scope, query, offset = visit.scope, visit.get("q"), (visit.page_number - 1) * PAGE
    criteria = Criteria(agent=visit.get("agent"), since=visit.get("since"), until=visit.get("until"))
    found, error = [], ""
    try:
        if query:
            found = (await visit.memory.sessions(query, project=scope, limit=offset + PAGE + 1, **criteria))[offset:]
        else:
            found = await visit.browse.sessions(scope, criteria, PAGE + 1, offset)
    except UsageError as refusal:
        error = str(refusal)
    agents = {tally.agent for tally in await visit.browse.tallies(scope)} | {each.agent for each in found}
    return await visit.page(
        "sessions.html",
        400 if error else 200,
        sessions=found[:PAGE],
        more=len(found) > PAGE,
        error=error,
        filtered=any(criteria.values()),
        agents=sorted({visit.get("agent"), *agents} - {""}),
    )


async def show(visit: Visit) -> Response:
    offset = (visit.page_number - 1) * EVENTS_PAGE
    session, happened, known = await visit.browse.session(visit.subject, EVENTS_PAGE + 1, offset)
    kept_days = visit.memory.config.capture.keep_events_days
    shown = [event for event in happened[:EVENTS_PAGE] if event.kind is not Kind.TURN_END]
    return await visit.page(
        "session.html",
        session=session,
        observations=known,
        events=shown,
        learned_at=_by_last_evidence(known, happened[:EVENTS_PAGE]),
        kept_days=kept_days if 0 < kept_days * DAY < time.time() - session.started_at else 0,
        more=len(happened) > EVENTS_PAGE,
    )


def _by_last_evidence(observations: Sequence[Observation], shown: Sequence[Event]) -> dict[str, list[Observation]]:
    """Each observation goes after the last of its events on this page."""
    places = {event.uid: place for place, event in enumerate(shown) if event.kind is not Kind.TURN_END}
    placed: dict[str, list[Observation]] = {}
    for observation in observations:
        if cited := [uid for uid in observation.evidence if uid in places]:
            placed.setdefault(max(cited, key=places.__getitem__), []).append(observation)
    return placed
