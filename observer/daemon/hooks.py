"""Answers the agents' hooks. An answer only ever adds context, and never waits long for the store."""

import asyncio
import contextlib
import logging
import os
import shlex
import time
from collections.abc import Coroutine
from dataclasses import replace
from typing import Any

from observer.agents import AGENTS
from observer.capture.scope import locate
from observer.capture.scope.projects import find_project, moved_from
from observer.daemon.loops import Loops
from observer.distill import rules_stage
from observer.memory import wake
from observer.recall.injection.context import HasLeft
from observer.records.hooks import HookEvent, Moment
from observer.records.problems import ObserverError
from observer.records.times import DAY
from observer.store import episodes, projects

# An agent may write its last words to the transcript just after telling its hook that the turn is over.
LAST_WORDS_SECONDS = 1.5
HAND_OVER_SECONDS = 0.6  # within the hook's own deadline
CLOSING_SECONDS = 2  # a locked store must not hold up a stop; silence ends the turn instead
LONGEST_WAIT_SECONDS = 1.0

log = logging.getLogger(__name__)


class Hooks:
    def __init__(self, loops: Loops) -> None:
        self._loops, self._memory = loops, loops.memory
        self._writes: set[asyncio.Task[None]] = set()
        self._recalls: set[asyncio.Task[tuple[str, str]]] = set()

    async def go_first(self) -> None:
        """Waits for the hooks that are being answered. They have a deadline, and a tool's call has none."""
        if self._recalls:
            await asyncio.wait(self._recalls, timeout=LONGEST_WAIT_SECONDS)

    async def answer(self, agent_name: str, name: str, body: bytes, has_left: HasLeft | None = None) -> str:
        """What the hook prints."""
        agent, hook = AGENTS.get(agent_name), None
        with contextlib.suppress(ValueError, TypeError, RecursionError, ObserverError):
            payload = wake.payload_of(body)
            hook = agent.read_hook(name, payload) if agent else None
        if agent is None or hook is None:
            return ""
        self._loops.last_activity = time.time()
        await self._loops.apply_settings()
        securing = self._in_background(self._loops.secure(hook, payload)) if hook.events else None
        if hook.moment is Moment.SESSION_END and self._memory.sync.is_connected:
            # A sandbox may be gone the moment that this hook returns.
            await asyncio.wait([self._in_background(self._hand_over(hook))], timeout=HAND_OVER_SECONDS)
        elif hook.moment in (Moment.TURN_END, Moment.SESSION_END):
            self._in_background(self._end_turn(hook))
        recall = asyncio.create_task(self._recall(hook, has_left))
        self._recalls.add(recall)
        try:
            context, notice = await recall
        except ObserverError as error:
            context, notice = "", f"observer: {error}" if hook.moment is Moment.SESSION_START else ""
        finally:
            self._recalls.discard(recall)
        if securing:
            await securing
        return agent.answer_hook(hook, context, notice)

    def drop_old_marks(self) -> None:
        """Of sessions that were owed a briefing and never came back."""
        for path in self._memory.home.spool.glob(f"*{wake.UNBRIEFED}"):
            with contextlib.suppress(OSError):  # its hook may remove it at any moment
                if time.time() - path.stat().st_mtime > DAY:
                    path.unlink()

    async def close(self) -> None:
        if self._writes:
            await asyncio.wait(self._writes, timeout=CLOSING_SECONDS)
        for write in self._writes:
            write.cancel()
        await asyncio.gather(*self._writes, return_exceptions=True)

    async def _recall(self, hook: HookEvent, has_left: HasLeft | None) -> tuple[str, str]:
        hooks = [*self._missed_start(hook), hook]
        texts, notices = [], []
        for each in hooks:
            context = await self._memory.answer_hook(each, has_left)
            texts.append(context.text)
            notices.append(context.notice)
            if each.moment is Moment.SESSION_START:
                notices += await self._standing_notices(each, bool(context.given and context.given.scope.project_id))
        if hooks[0].moment is Moment.SESSION_START and not hook.subagent and has_left and await has_left():
            with contextlib.suppress(OSError):
                wake.owe_briefing(str(self._memory.home.path), hook.session)
        return "\n".join(filter(None, texts)), "\n".join(filter(None, notices))

    def _missed_start(self, hook: HookEvent) -> list[HookEvent]:
        """The session's start, if its hook ran out of time."""
        if not hook.can_inject or hook.subagent or hook.moment not in (Moment.PROMPT, Moment.TOOL):
            return []
        try:
            os.unlink(wake.unbriefed(str(self._memory.home.path), hook.session))
        except OSError:
            return []
        # An answer may have been recorded after that hook had gone, so nothing counts as told.
        return [replace(hook, moment=Moment.SESSION_START, context_lost=True, prompt="", call=None)]

    async def _standing_notices(self, hook: HookEvent, is_known_project: bool) -> list[str]:
        sql = self._memory.db.read
        notices = [f"observer: {problem}" for problem in [*self._memory.losses(), *self._loops.problems][:1]]
        if await self._memory.is_paused():
            notices.append("observer: capture is paused. `observer resume` continues it.")
        if is_known_project:
            return notices
        place = locate(hook.cwd)
        if await find_project(sql, place) is None and (moved := moved_from(place, await projects.repositories(sql))):
            command = shlex.join(["observer", "projects", "relink", moved.path, place.project])
            notices.append(f"observer: if this repository has moved here, `{command}` brings its memory along.")
        return notices

    async def _end_turn(self, hook: HookEvent) -> None:
        is_last = hook.moment is Moment.SESSION_END
        self._loops.notice_if_watched(hook.transcript, AGENTS[hook.agent])  # its file event may come later
        await self._loops.read_everything(rescan=False)
        async with self._memory.db.write() as tx:
            closes_at = time.time() + (0 if is_last else LAST_WORDS_SECONDS)
            await episodes.close_turns_at(tx, hook.session, None if is_last else hook.subagent, closes_at)
            if not is_last and not hook.subagent:
                await self._loops.tailer.count_turn(tx, AGENTS[hook.agent])
        self._loops.wake("capture")

    async def _hand_over(self, hook: HookEvent) -> None:
        await self._end_turn(hook)
        await rules_stage.drain(self._memory.db, self._memory.config, time.time())
        await self._memory.sync.step()

    def _in_background(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        async def logged() -> None:
            try:
                await work
            except ObserverError as error:
                log.error("The end of a turn was not noted. %s", error)

        task = asyncio.create_task(logged())
        self._writes.add(task)
        task.add_done_callback(self._writes.discard)
        return task
