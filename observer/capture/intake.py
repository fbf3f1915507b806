"""Puts cleaned events into the store: each once, in its own project, unless it was excluded, paused or forgotten."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from observer.agents import AGENTS
from observer.capture.compact import clean
from observer.capture.recurring import without_secrets
from observer.capture.restrictions import Restrictions
from observer.capture.scope import Place, relativise
from observer.capture.scope.projects import NOWHERE, ensure_project, place_in_session, predecessor
from observer.records.events import Event, Kind, Outcome
from observer.records.hooks import HookEvent
from observer.records.sessions import Project, Session
from observer.store import (
    barred_turns,
    episodes,
    identity,
    projects,
    sessions,
    tombstones,
    transfer,
)
from observer.store import events as stored_events
from observer.store.config import Config
from observer.store.sql import Sql


@dataclass(frozen=True, slots=True)
class Arrival:
    closes_at: float  # when silence ends the open turn
    live: bool = True  # False for an ingest, all of which is history
    history_before: float = 0  # live events from before this time are history too


@dataclass(slots=True)
class Intake:
    added: int = 0
    withheld: int = 0
    session_rows: set[int] = field(default_factory=set)  # also of sessions that had all these events already


async def take_in(
    tx: Sql, config: Config, events: Sequence[Event], arrival: Arrival, *, into: Place | None = None
) -> Intake:
    """`into` overrides where the events say that they ran."""
    restrictions = await Restrictions.load(tx, config)
    for event in {(event.agent, event.session): event for event in reversed(events) if event.cwd}.values():
        await projects.begin(tx, event.agent, event.session, event.cwd)
    places: dict[tuple[str, str, str], tuple[Place, Project | None, tuple[Project, float] | None]] = {}
    groups: defaultdict[tuple[Project, str, str], list[Event]] = defaultdict(list)
    ran_in: defaultdict[tuple[Project, str], set[str]] = defaultdict(set)
    local_entries: defaultdict[tuple[Project, str], set[str]] = defaultdict(set)
    wanted = await restrictions.without_lifted(tx, events) if arrival.live else events
    for event in await restrictions.admitted(tx, wanted):
        where = (event.agent, event.session, event.cwd)
        if where not in places:
            place, project = await _place(tx, restrictions, event, into)
            earlier = (
                await predecessor(tx, place, project, event.agent, event.session) if project and not into else None
            )
            places[where] = place, project, earlier
        place, project, earlier = places[where]
        if earlier and event.at <= earlier[1]:
            project = earlier[0]
        if project:
            meant = into if into and into.project != place.project else place
            ran_in[project, event.session] |= {meant.project, meant.worktree}
            local_entries[project, event.session] |= restrictions.local_entries(event)
            groups[project, event.agent, event.session].append(relativise(event, place.worktree))
    restrictions.record_restricted(tx)
    intake = Intake(withheld=len(events) - sum(map(len, groups.values())))
    for (project, _, session), group in groups.items():
        until = await tombstones.forgotten_until(tx, project.id, session, ran_in[project, session])
        if row := await _store(tx, project, group, intake, arrival, until):
            intake.session_rows.add(row)
            await barred_turns.hold_back(tx, row, local_entries[project, session])
    return intake


def tidied(hook: HookEvent, place: Place) -> HookEvent:
    """With its prompt and call as they would be stored, so that they compare equal to what is."""
    call = hook.call
    if call and call.outcome is Outcome.OK:  # nothing is recalled by such output, and redacting it takes longest
        call = replace(call, text="")
    call = call and relativise(clean(call), place.worktree)
    return replace(hook, prompt=tidied_prompt(hook.prompt), call=call)


def tidied_prompt(prompt: str) -> str:
    return prompt and clean(Event(uid="", agent="", session="", at=0, kind=Kind.PROMPT, text=prompt)).text


async def withholds_any(tx: Sql, config: Config, calls: Sequence[Event]) -> bool:
    """Whether one of these calls, which await their results, is to be kept out."""
    restrictions = await Restrictions.load(tx, config)
    places = [await place_in_session(tx, call.agent, call.session, call.cwd, call.branch) for call in calls]
    return len(await restrictions.admitted(tx, calls)) < len(calls) or restrictions.excludes(
        *(each.project for each in places)
    )


async def _place(tx: Sql, restrictions: Restrictions, event: Event, into: Place | None) -> tuple[Place, Project | None]:
    """Where the event ran, and the project that it goes to, if any."""
    place = await place_in_session(tx, event.agent, event.session, event.cwd, event.branch)
    if not place.project:
        place = into or Place(project=f"{NOWHERE}{event.session}", worktree="")
    if restrictions.excludes(event.cwd, place.project, place.worktree, into.worktree if into else ""):
        return place, None
    return place, await ensure_project(tx, into or place)


async def _store(
    tx: Sql, project: Project, events: list[Event], intake: Intake, arrival: Arrival, forgotten_until: float
) -> int | None:
    """Returns the session's row, if it has one."""
    first = events[0]
    forgotten = await tombstones.forgotten(tx, "event", (event.uid for event in events))
    wanted = [event for event in events if event.uid not in forgotten and event.at > forgotten_until]
    wanted = await without_secrets(tx, first.session, wanted)  # first, since it may rewrite the session's record
    known = next((s for s in await sessions.parts(tx, first.agent, first.session) if s.project_id == project.id), None)
    if known:
        await stored_events.reword(tx, project.id, (event for event in wanted if event.kind is Kind.MESSAGE))
    events, completed = await stored_events.sort_out(tx, project.id, wanted)
    new = [event for event in events if event.uid not in completed]
    if not events:
        return known.row if known else None
    if known and not await transfer.was_captured(tx, known.row):  # an imported record has counted these already
        known = replace(known, prompts=0, tool_calls=0, failed_calls=0)
    row = await sessions.save(tx, _counted(known or _opened(project, first), events, new))
    threads: defaultdict[str, list[Event]] = defaultdict(list)
    for event in events:
        threads[event.subagent].append(event)
    for subagent, thread_events in threads.items():
        history = [event.at for event in thread_events if event.at < arrival.history_before or not arrival.live]
        thread_id = await episodes.touch_thread(
            tx, row, subagent, live=arrival.live, closes_at=arrival.closes_at, history_until=max(history, default=0)
        )
        await stored_events.put(tx, project.id, thread_id, thread_events)
    intake.added += len(new)
    return row


def _opened(project: Project, first: Event) -> Session:
    agent = AGENTS.get(first.agent)
    return Session(
        id=first.session,
        agent=first.agent,
        project_id=project.id,
        machine=identity.machine(),
        cwd=first.cwd,
        started_at=first.at,
        last_at=first.at,
        resume=agent.resume(first.session, first.cwd) if agent else "",
    )


def _counted(session: Session, events: list[Event], new: list[Event]) -> Session:
    return replace(
        session,
        branch=next(
            (event.branch for event in reversed(events) if event.branch and not event.subagent), session.branch
        ),
        started_at=min(session.started_at, *(event.at for event in events)),
        last_at=max(session.last_at, *(event.at for event in events)),
        prompts=session.prompts + sum(event.kind is Kind.PROMPT for event in new),
        tool_calls=session.tool_calls + sum(event.kind is Kind.CALL for event in new),
        failed_calls=session.failed_calls + sum(event.outcome is Outcome.FAILED for event in events),
    )
