"""Cuts ended turns into episodes, and stores what the rules make of each together with the episode itself."""

import asyncio
import logging
from collections.abc import Iterable
from dataclasses import replace

from observer.config import Config
from observer.distill.episodes import passages, split
from observer.pipeline.lessons import keep_lesson, lesson_uid, withdraw_lesson
from observer.records import codec
from observer.records.events import Event
from observer.records.observations import Source
from observer.records.problems import Problem
from observer.records.sessions import ModelState, Session, Summary
from observer.records.times import HOUR
from observer.store import episodes, observations, problems, sessions
from observer.store import events as stored_events
from observer.store.database import Database
from observer.store.episodes import Thread
from observer.store.sql import Sql

SILENCE_SECONDS = 60  # ends a turn
OPEN_CALL_SECONDS = HOUR  # ends a turn whose call never returned, as when the agent was killed
EVENTS_PER_STEP = 500

log = logging.getLogger(__name__)


async def step(db: Database, config: Config, now: float) -> bool:
    """Does one thread's ended turns. False if no thread needs it."""
    horizon = now + 2 * OPEN_CALL_SECONDS
    if await episodes.next_thread(db.read, now, horizon) is None:
        return False
    async with db.write() as tx:
        if thread := await episodes.next_thread(tx, now, horizon):
            await _advance(tx, config, thread, now)
    return True


async def drain(db: Database, config: Config, now: float) -> None:
    while await step(db, config, now):
        pass


async def put_in_order(tx: Sql, session: Session, subagents: Iterable[str] | None = None) -> None:
    """Has the rules start again on a thread whose beginning came late, as when observer was installed mid-session."""
    for thread_id, subagent, first_at in await episodes.out_of_order(tx, session.row, subagents):
        for lesson in await observations.of_episodes(tx, await episodes.rewind(tx, thread_id, first_at)):
            if lesson.source is Source.RULES:
                await withdraw_lesson(tx, lesson.uid, Source.RULES, "It was made from only a part of the session.")
        if not subagent:
            await sessions.summarise(tx, session, Summary())


async def _advance(tx: Sql, config: Config, thread: Thread, now: float) -> None:
    # Their patterns take a quarter of the daemon's start, for which a session's first hook may be waiting.
    from observer.distill.note import Note
    from observer.distill.rules import distill

    events = await stored_events.unbatched(tx, thread.id, EVENTS_PER_STEP)
    more = len(events) == EVENTS_PER_STEP
    closed = split(events, flush=thread.closes_at <= now and not more) or ([events] if more else [])
    (session,) = await sessions.get(tx, [thread.session_row])
    note, summary = codec.loads(Note, thread.note), session.summary
    for episode in closed:
        may_ask = thread.is_live_at(episode[-1].at) and config.model.provider != "none"
        state = ModelState.QUEUED if may_ask else ModelState.UNASKED
        episode_id = await episodes.add(tx, thread, episode, note.render(), state, now)
        for passage in passages(episode):
            await sessions.add_passage(tx, session, passage.uid, passage.at, passage.text)
        try:
            distilled = await asyncio.to_thread(distill, episode, note, summary)
        except Exception:  # one episode that trips the rules must not hold up every later one
            log.exception("The rules failed on episode %d", episode_id)
            message = "The rules could not read part of a session; its events are kept."
            await problems.report(tx, Problem("rules", message, "Please report what `observer logs` shows."))
            continue
        note, summary = distilled.note, distilled.summary
        for key in distilled.withdrawn:
            uid = await lesson_uid(tx, session, key)
            await withdraw_lesson(tx, uid, Source.RULES, "Later work in the session disproved it.")
        for key, draft in distilled.lessons.items():
            await keep_lesson(
                tx,
                draft,
                source=Source.RULES,
                session=_as_it_was(session, episode),
                episode_id=episode_id,
                key=key,
                hold=config.upkeep.hold_for_review,
            )
    if summary != session.summary and not thread.subagent:
        await sessions.summarise(tx, session, summary)
    turn_is_open = more or sum(map(len, closed)) < len(events)
    await episodes.settle_thread(tx, thread.id, codec.dumps(note), fresh=more, turn_is_open=turn_is_open)


def _as_it_was(session: Session, episode: list[Event]) -> Session:
    """The record has the branch that capture saw last, which may be from a later turn."""
    return replace(session, branch=next((event.branch for event in reversed(episode) if event.branch), session.branch))
