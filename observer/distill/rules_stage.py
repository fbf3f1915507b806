"""Cuts ended turns into episodes, and stores what the rules make of each together with the episode itself."""

import asyncio
import logging
import os
import re
from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from observer.capture.scope import locate, relative
from observer.distill.drafts import keep_observation, observation_uid, withdraw_observation
from observer.distill.episodes import passages, split
from observer.distill.rules.follow import Distilled, distill
from observer.distill.trail import Trail, dump, load
from observer.records import check_runs
from observer.records.events import Event
from observer.records.observations import Draft, Observation, ObservationType, Source
from observer.records.problems import Problem
from observer.records.sessions import ModelState, Session, Summary
from observer.records.times import HOUR
from observer.store import episodes, handbook, observations, problems, sessions, unconfirmed
from observer.store import events as stored_events
from observer.store.config import Config
from observer.store.database import Database
from observer.store.episodes import Thread
from observer.store.sql import Sql
from observer.store.writer import Editor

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
        for observation in await observations.of_episodes(tx, await episodes.rewind(tx, thread_id, first_at)):
            if observation.source is Source.RULES:
                await Editor(tx, Source.RULES).withdraw(observation, "It was made from only a part of the session.")
        if not subagent:
            await sessions.summarise(tx, session, Summary())


async def _advance(tx: Sql, config: Config, thread: Thread, now: float) -> None:
    events = await stored_events.unbatched(tx, thread.id, EVENTS_PER_STEP)
    more = len(events) == EVENTS_PER_STEP
    closed = split(events, flush=thread.closes_at <= now and not more) or ([events] if more else [])
    (session,) = await sessions.get(tx, [thread.session_row])
    trail = load(thread.trail)
    trail, summary = (trail, session.summary) if trail else await _confirm(tx, thread, session)
    hold = config.upkeep.hold_for_review
    for episode in closed:
        may_ask = thread.is_live_at(episode[-1].at) and config.model.provider != "none"
        state = ModelState.QUEUED if may_ask else ModelState.UNASKED
        episode_id = await episodes.add(tx, thread, episode, state, now)
        for passage in passages(episode):
            await sessions.add_passage(tx, session, passage.uid, passage.at, passage.text)
        if not hold:  # commands cannot be reviewed
            await _keep_check_runs(tx, session, episode)
        distilled = await _distil(tx, episode_id, episode, trail, summary)
        trail, summary = distilled.trail, distilled.summary
        for key in distilled.withdrawn:
            uid = await observation_uid(tx, session, key)
            await withdraw_observation(tx, uid, Source.RULES, "Later work in the session disproved it.")
        # The session's record has the branch that capture saw last, which may be from a later turn.
        then = replace(session, branch=next((e.branch for e in reversed(episode) if e.branch), session.branch))
        for key, draft in distilled.observations.items():
            await keep_observation(tx, draft, Source.RULES, then, episode_id, key=key, hold=hold)
    if summary != session.summary and not thread.subagent:
        await sessions.summarise(tx, session, summary)
    turn_is_open = more or sum(map(len, closed)) < len(events)
    await episodes.settle_thread(tx, thread.id, dump(trail), fresh=more, turn_is_open=turn_is_open)


async def _distil(tx: Sql, episode_id: int, events: list[Event], trail: Trail, summary: Summary) -> Distilled:
    try:
        return await asyncio.to_thread(distill, events, trail, summary)
    except Exception:  # one episode that trips the rules must not hold up every later one
        log.exception("The rules failed on episode %d", episode_id)
        message = "The rules could not read part of a session; its events are kept."
        await problems.report(tx, Problem("rules", message, "Please report what `observer logs` shows."))
        return Distilled({}, (), trail, summary)


async def _keep_check_runs(tx: Sql, session: Session, episode: list[Event]) -> None:
    runs = (run for e in episode for run in check_runs.in_call(e, partial(_in_checkout, session.cwd, e.cwd)))
    await handbook.add_runs(tx, session.project_id, await asyncio.to_thread(lambda: list(runs)))


def _in_checkout(began: str, cwd: str, folder: str) -> str | None:
    """Where a command's `cd`s lead, from the root of its checkout. None if that is outside."""
    place = locate(cwd or began)
    root = (place if place.is_repository else locate(began)).worktree
    if root[1:2] == ":":  # Git Bash writes C: as /c
        folder = re.sub(r"^/(\w)/", r"\1:/", folder)
    # A stored command has lost the root from its absolute paths, so `cd web` may have led there from anywhere.
    is_from_cwd = not folder or folder.startswith("..") or (folder != "." and os.path.isdir(f"{cwd}/{folder}"))
    inside = relative(folder or ".", cwd if is_from_cwd else root, root)
    return None if inside.startswith(("/", "~")) or inside[1:2] == ":" else inside


async def read_again(tx: Sql, thread_id: int) -> tuple[Trail, Summary, dict[str, tuple[Draft, int]]]:
    """What the rules make of a thread's stored episodes. Each observation comes by its key, with its episode's id."""
    trail, summary = Trail(), Summary()
    drafts: dict[str, tuple[Draft, int]] = {}
    for episode_id in await episodes.of_thread(tx, thread_id):
        if not (events := await stored_events.of_episode(tx, episode_id)):
            continue
        distilled = await _distil(tx, episode_id, events, trail, summary)
        trail, summary = distilled.trail, distilled.summary
        drafts = {key: each for key, each in drafts.items() if key not in distilled.withdrawn}
        drafts |= {key: (draft, episode_id) for key, draft in distilled.observations.items()}
    return trail, summary, drafts


async def _confirm(tx: Sql, thread: Thread, session: Session) -> tuple[Trail, Summary]:
    """Earlier rules read this thread. Their observations are reworded where today's rules find one in the same
    events."""
    trail, summary, drafts = await read_again(tx, thread.id)
    waiting = await unconfirmed.of_session(tx, session)
    titles: dict[str, str] = {}
    for key, (draft, episode_id) in drafts.items():
        if old := next((observation for observation in waiting if _is_same_observation(draft, observation)), None):
            waiting.remove(old)
            await keep_observation(tx, draft, Source.RULES, session, episode_id, key=key, revises=old)
            await unconfirmed.confirm(tx, old.id)
            titles[old.title] = draft.title
    # The record is told unasked too. The rest of it stays, as its events may have been pruned.
    titles |= {observation.title: "" for observation in waiting}
    learned = tuple(filter(None, (titles.get(title, title) for title in session.summary.learned)))
    return trail, replace(session.summary, learned=learned, left_open=summary.left_open)


def _is_same_observation(draft: Draft, old: Observation) -> bool:
    """Dead ends share the failure that they begin with, and one prompt can hold several statements."""
    if draft.type in (ObservationType.PREFERENCE, ObservationType.DECISION):
        return draft.type is old.type and draft.title.startswith(old.title.rstrip("…"))
    if (draft.type is ObservationType.DEAD_END) != (old.type is ObservationType.DEAD_END):
        return False
    own = draft.evidence[1:2] if draft.type is ObservationType.DEAD_END else draft.evidence[-2:]
    return old.type is not ObservationType.PREFERENCE and not set(own).isdisjoint(old.evidence)
