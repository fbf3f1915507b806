"""Session records, and what happened in one, step by step."""

import time
from collections.abc import Sequence
from dataclasses import replace

from starlette.responses import Response

from observer.daemon.viewer.visit import Visit
from observer.distill.rules.summary import gist
from observer.memory.criteria import Criteria
from observer.records.events import Event, Kind
from observer.records.filters import Scope
from observer.records.observations import Ending, Observation
from observer.records.sessions import Session
from observer.records.terms import terms
from observer.records.times import DAY

PAGE = 40
EVENTS_PAGE = 200


async def listing(visit: Visit) -> Response:
    criteria = visit.criteria("agent", "since", "until")
    asked = await visit.browse.open_prompts()
    found: Sequence[Session] = ()
    with visit.refusing_in_place():
        found = visit.cut(await _find(visit, criteria, asked), PAGE)
    agents = {tally.agent for tally in await visit.browse.tallies(visit.scope)} | {each.agent for each in found}
    return await visit.page(
        "sessions.html",
        sessions=[_named(session, asked) for session in found],
        under_way=asked,
        filtered=any(criteria.values()),
        agents=sorted({visit.get("agent"), *agents} - {""}),
        events_page=EVENTS_PAGE,
    )


async def show(visit: Visit) -> Response:
    offset = visit.offset(EVENTS_PAGE)
    session, rest, known = await visit.browse.session(visit.subject, EVENTS_PAGE + 1, offset)
    events = visit.cut(rest, EVENTS_PAGE)
    kept_days = visit.memory.config.capture.keep_events_days
    return await visit.page(
        "session.html",
        session=_named(await visit.memory.conversations.resumable(session), await visit.browse.open_prompts()),
        observations=known,
        events=[(place, event) for place, event in enumerate(events, offset) if event.kind is not Kind.TURN_END],
        learned_at=await _by_last_evidence(visit, known, events),
        kept_days=kept_days if 0 < kept_days * DAY < time.time() - session.started_at else 0,
    )


async def hand_over(visit: Visit) -> Response:
    session, _, _ = await visit.browse.session(visit.subject, 0, 0)
    scope = Scope(project_id=session.project_id, worktree=session.project)
    return await visit.page("handover.html", handover=await visit.memory.conversations.handover(scope, session))


async def _find(visit: Visit, criteria: Criteria, asked: dict[int, str]) -> list[Session]:
    scope, query, offset = visit.scope, visit.get("q"), visit.offset(PAGE)
    if not query:
        return await visit.browse.sessions(scope, criteria, PAGE + 1, offset)
    found = await visit.memory.sessions(query, project=scope, limit=offset + PAGE + 1, **criteria)
    wanted = set(terms(query))
    if rows := {row for row, prompt in asked.items() if wanted and wanted <= set(terms(prompt))}:
        running = [each for each in await visit.browse.sessions(scope, criteria, PAGE) if each.row in rows]
        found = [*running, *(each for each in found if each.row not in rows)]
    return found[offset:]


def _named(session: Session, asked: dict[int, str]) -> Session:
    """Until its first turn has ended, a session goes by that turn's prompt; and without a prompt, by its answer."""
    opening = asked.get(session.row) or " ".join(session.summary.done)
    title = session.summary.title or gist(opening) or "Untitled session"
    return replace(session, summary=replace(session.summary, title=title))


async def _by_last_evidence(
    visit: Visit, observations: Sequence[Observation], shown: Sequence[Event]
) -> dict[str, list[Observation]]:
    """Each observation goes after the last of its events in the session, on whichever page that is."""
    uids = {event.uid for event in shown}
    placed: dict[str, list[Observation]] = {}
    for observation in observations:
        if uids.isdisjoint(observation.evidence) or (
            observation.closure and observation.closure.ending is Ending.MERGED
        ):
            continue
        evidence = await visit.memory.evidence(observation)
        for last in [e for e in evidence if e.session == observation.session and e.kind is not Kind.TURN_END][-1:]:
            placed.setdefault(last.uid, []).append(observation)
    return placed
