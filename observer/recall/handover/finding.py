"""Finds the work that is to be handed over, and what the working tree holds of it."""

import asyncio
import os
import time
from collections.abc import Sequence
from dataclasses import dataclass

from observer.capture.redact import redact
from observer.capture.restrictions import Restrictions
from observer.capture.scope import locate
from observer.recall import told
from observer.recall.current_work import uncommitted
from observer.recall.handover import signal
from observer.recall.handover.wording import MAX_FILES, Work, hand_over
from observer.recall.injection.items import Page
from observer.recall.injection.ledger import Listener
from observer.recall.render import clip, quote
from observer.records.codec import Json
from observer.records.events import Event, Kind
from observer.records.filters import Filters, Scope
from observer.records.observations import ObservationType
from observer.records.sessions import Session
from observer.records.terms import terms
from observer.records.times import DAY
from observer.records.wording import listed
from observer.store import events, identity, observations, projects, sessions
from observer.store.config import Config
from observer.store.injections import Occasion
from observer.store.sql import Sql

SOON = DAY / 2
WHEN_ASKED = 4 * DAY  # a long weekend
MAX_CANDIDATES = 3
MAX_CARRIED_ON = 3  # sessions that each began by taking over from the one before
GIT_SECONDS = 0.4

_TAKES_OVER = "Do the next step of the work that was begun in session "


@dataclass(frozen=True, slots=True)
class Handover:
    session: Session
    lines: Sequence[str]

    @property
    def text(self) -> str:
        """Quoted, as an agent is given it."""
        return quote("\n".join(self.lines))

    @property
    def prompt(self) -> str:
        """To start an agent with. It names a task, so the hook adds no second hand-over."""
        return f"{_TAKES_OVER}{self.session.id}:\n{self.text}"

    def to_json(self) -> Json:
        return {"session": self.session.to_json(), "text": self.text}


@dataclass(frozen=True, slots=True)
class Handovers:
    sql: Sql
    config: Config
    scope: Scope

    async def of(self, session: Session) -> Handover:
        work = await self.work(session)
        return Handover(work.session, hand_over(work, await self._tree(session, 5)))

    async def for_prompt(self, listener: Listener, prompt: str) -> Page | None:
        """None unless it is a session's first prompt, names no new task, and follows work that it can mean."""
        if (topic := signal.topic(prompt)) is None or listener.was_handed_over:
            return None
        own = await sessions.parts(self.sql, listener.recipient.agent, listener.recipient.session)
        if any(part.prompts > 1 or part.tool_calls or part.summary.done for part in own):
            return None
        found = await self.meant(prompt, topic, time.time(), listener.recipient.session)
        if not found:
            return None
        first, *others = found
        closing = [
            f"Also unfinished here: {clip(s.agent, 20)} session {clip(s.id[:13], 13)}, “{clip(s.title, 100)}”. "
            "Name both to the user and ask which is meant; find_sessions with its id gives the other's hand-over."
            for s in (work.session for work in others[:1])
        ]
        lines = await asyncio.to_thread(hand_over, first, await self._tree(first.session, GIT_SECONDS), closing)
        notice = f"observer: handed over from {clip(first.session.agent, 20)}: {clip(first.session.title, 70)}"
        # The record of an injection is erased with any session that it lists.
        quoted = {s.row: s for s in (*(work.session for work in found[:2]), *first.carried_on)}
        return Page(Occasion.HANDOVER, lines, sessions=list(quoted.values()), notice=notice)

    async def meant(self, prompt: str, topic: set[str], now: float, asker: str) -> list[Work]:
        """The likeliest first. Any others are unfinished too, and no later session carried them on."""
        is_explicit = signal.is_explicit(prompt)
        works: list[Work] = []
        for session in await self.latest(now - (WHEN_ASKED if is_explicit else SOON), now, asker):
            is_carried_on = any(event.session == session.id for work in works for event in work.events)
            if not is_carried_on and (not works or topic or session.last_at > works[0].session.started_at - SOON):
                works.append(await self.work(session))
        if topic:
            works = [
                work for work in works if 2 * len(topic.intersection(terms(" ".join(hand_over(work))))) > len(topic)
            ]
        if not works or not (is_explicit or works[0].is_unfinished):
            return []
        return [works[0], *(work for work in works[1:] if work.is_unfinished)]

    async def latest(self, since: float | None = None, until: float | None = None, but: str = "") -> list[Session]:
        """The last sessions that did something in this worktree."""
        found = await sessions.newest(self.sql, self.scope, Filters(since=since, until=until), 10 * MAX_CANDIDATES)
        here = [session for session in found if session.id != but and await self._is_here(session)]
        # A greeting is no work, but a request that got no answer is.
        return [s for s in here if s.tool_calls or s.prompts > 1 or not s.summary.done][:MAX_CANDIDATES]

    async def work(self, session: Session, depth: int = MAX_CARRIED_ON) -> Work:
        (session,) = await told.sessions(self.sql, [session])
        said: Sequence[Event] = await told.events(self.sql, session, await events.of_session(self.sql, session.row, -1))
        opening = next((event for event in said if event.kind is Kind.PROMPT), None)
        carried_on: list[Session] = []
        if depth and opening and (before := await self._taken_over(opening)):
            prior = await self.work(before[0], depth - 1)
            carried_on = [prior.session, *prior.carried_on]
            earlier = [event for event in prior.events if event.at < opening.at]
            said = [*earlier, *(event for event in said if event is not opening)]
        learned = told.observations(await observations.of_session(self.sql, session.project_id, session.id))
        dead_ends = [o.title for o in learned if o.type is ObservationType.DEAD_END and not o.closure]
        return Work(session=session, events=said, dead_ends=dead_ends, carried_on=carried_on)

    async def _taken_over(self, opening: Event) -> list[Session]:
        """The session that this first prompt goes on from, if any."""
        if opening.text.startswith(_TAKES_OVER):
            named = opening.text.removeprefix(_TAKES_OVER).partition(":")[0]
            return await sessions.newest(self.sql, self.scope, Filters(session=named), 1)
        if signal.is_explicit(opening.text) and signal.topic(opening.text) == set():
            return await self.latest(opening.at - WHEN_ASKED, opening.at, opening.session)
        return []

    async def _is_here(self, session: Session) -> bool:
        """A folder that is gone was moved here, or was a worktree for another branch."""
        if session.machine != identity.machine():
            return False
        if not os.path.isdir(session.cwd):
            return session.branch in ("", locate(self.scope.worktree).branch)
        there = locate(session.cwd)
        if there.worktree == self.scope.worktree:
            return True
        # Another worktree or a linked clone has its own work. What was ingested from elsewhere has no other place.
        return not (there.is_repository and there.project in await projects.aliases(self.sql, session.project_id))

    async def _tree(self, session: Session, seconds: float) -> list[str]:
        place = locate(self.scope.worktree)
        if not (place.is_repository and session.project_id == self.scope.project_id and await self._is_here(session)):
            return []
        paths = await asyncio.to_thread(uncommitted, place.worktree, time.monotonic() + seconds)
        rules = await Restrictions.load(self.sql, self.config)
        shown = [redact(path) for path in paths if not rules.excludes(os.path.join(place.worktree, path))]
        return [f"branch {place.branch or '(none)'}" + (f"; uncommitted: {listed(shown, MAX_FILES)}" if shown else "")]
