"""Keeps the pipeline's stages running. A stage that fails is shown as a problem, and tried again."""

import asyncio
import contextlib
import logging
import os
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from observer.agents import Agent
from observer.capture.intake import Arrival, take_in
from observer.daemon import heap, schedule
from observer.daemon.spool import Spool
from observer.daemon.watcher import Watcher
from observer.distill import commits, rules_stage
from observer.memory.facade import Memory
from observer.memory.history import History
from observer.memory.jobs import Jobs
from observer.memory.tailer import Tailer, last_written
from observer.records.codec import Json
from observer.records.events import Event
from observer.records.hooks import HookEvent
from observer.records.problems import ObserverError, Problem
from observer.records.times import HOUR, MINUTE
from observer.store import episodes, meta
from observer.store.config import SettingsChangedError, load_config
from observer.store.sql import StoreError
from observer.upkeep import validity

TICK_SECONDS = 1
RESCAN_SECONDS = 60
UNWATCHED_RESCAN_SECONDS = 3
RESCAN_SHARE = 1000  # a rescan takes no more than this fraction of the time, however many files there are
IDLE_SECONDS = 15  # how often the stages look for work that nothing woke them for: a retry, or a command's write
LONGEST_RETRY_SECONDS = 60

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Stage:
    name: str
    step: Callable[[], Awaitable[object]]  # true if it did something
    wakes: tuple[str, ...] = ()  # those that then have work
    drains: bool = False  # it then takes its next step at once
    rest: float | Callable[[], Awaitable[float]] | None = None  # seconds, if not IDLE_SECONDS
    retry: float = 0  # the shortest wait after a failure


class Loops:
    def __init__(self, memory: Memory) -> None:
        self.memory = memory
        self.tailer = Tailer(memory.db, os.environ)
        self.spool = Spool(memory.home)
        self.last_activity = time.time()
        self.ready = asyncio.Event()
        self._history = History()
        self._faults: dict[str, Problem] = {}
        self._wakers: dict[str, asyncio.Event] = defaultdict(asyncio.Event)
        self._spending: list[asyncio.Task[None]] = []
        self._no_live_work = asyncio.Event()
        self._rescan_at = 0.0
        self._settings_stamp = last_written(str(memory.home.config))
        self._reconfiguring = asyncio.Lock()
        call = asyncio.get_running_loop().call_soon_threadsafe
        self._watcher = Watcher(os.environ, lambda *change: call(self.notice, *change))

    @property
    def problems(self) -> list[Problem]:
        """Those that may not be writable to the store, since the store may be the cause."""
        return [*self._faults.values(), *self._watcher.problems, *self.spool.problems]

    @property
    def backlog(self) -> int:
        return self.tailer.backlog + len(self.spool)

    def notice(self, path: str, agent: Agent) -> None:
        self.tailer.notice(path, agent)
        self.last_activity = time.time()
        self._no_live_work.clear()
        self.wake("capture")

    def notice_if_watched(self, path: str, agent: Agent) -> None:
        roots = agent.transcript_roots(os.environ)
        if agent.is_transcript(Path(path)) and any(Path(path).is_relative_to(root) for root in roots):
            self.notice(path, agent)

    def wake(self, *stages: str) -> None:
        """Those stages, or all of them."""
        for name in stages or self._wakers:
            self._wakers[name].set()

    def secure(self, hook: HookEvent, payload: Json) -> Coroutine[None, None, None]:
        """Like `capture`, for a sender that will not try again. Awaiting it makes sure that the events are on disk."""
        waiting = self.spool.add(hook, payload)
        self.wake("capture")
        return self.spool.secure(waiting, self.memory.db, self.memory.config)

    async def capture(self, events: Sequence[Event]) -> int:
        """Stores cleaned events that came with no transcript. Returns how many were new."""
        await self.apply_settings()
        self.last_activity = now = time.time()
        async with self.memory.db.write() as tx:
            wanted = [] if self.tailer.is_within_pause(await meta.paused_since(tx)) else events
            intake = await take_in(tx, self.memory.config, wanted, Arrival(now + rules_stage.SILENCE_SECONDS))
        self.wake("capture")
        return intake.added

    async def read_everything(self, *, rescan: bool = True) -> None:
        """Returns once what the agents have written so far is stored. Without a rescan, what file events told of."""
        await self.ready.wait()
        await self.apply_settings()
        await self.spool.drain(self.capture)
        if rescan:
            await self.tailer.rescan()
        while await self.tailer.step(self.memory.config):
            pass
        self.wake("capture")

    async def go_first(self) -> None:
        """Waits until what the agents wrote is read."""
        with contextlib.suppress(TimeoutError):  # agents that never rest must not stop a backfill altogether
            await asyncio.wait_for(self._no_live_work.wait(), TICK_SECONDS)

    async def set_paused(self, paused: bool) -> None:
        await self.read_everything()  # so that it falls on the right side of this moment
        await self.memory.set_paused(paused)

    async def run(self, is_in_place: Callable[[], bool]) -> None:
        """Returns if the data folder or the database is deleted."""
        await self.tailer.begin()
        with contextlib.suppress(StoreError):  # its stage tries again and reports it, while recall goes on
            await self._watch()
        self.ready.set()
        stages = self._spawn(
            Stage("capture", self._capture, drains=True, rest=self._until_a_turn_closes),
            Stage("watch", self._watch, rest=TICK_SECONDS),
            Stage("heap", heap.trim),
            Stage("end date", partial(validity.close_ended, self.memory.db), rest=MINUTE),
        )
        self._start_spending()
        try:
            while is_in_place() and self.memory.db.is_in_place():
                await asyncio.sleep(TICK_SECONDS)
                await self.apply_settings()
            log.warning("The data folder or its database was deleted or replaced")
        finally:
            await _cancel([*stages, *self._spending])
            await asyncio.to_thread(self._watcher.close)

    async def apply_settings(self) -> None:
        """Takes up a changed config.toml. A wrong one leaves the settings as they were."""
        async with self._reconfiguring:
            stamp = last_written(str(self.memory.home.config))
            if stamp == self._settings_stamp:
                return
            self._settings_stamp = stamp
            try:
                config = load_config(self.memory.home)
            except ObserverError as error:
                self._faults["config"] = Problem("config", str(error), "Until then the earlier settings hold.")
                return
            self._faults.pop("config", None)
            if config != self.memory.config:
                log.info("Applying changed settings")
                await _cancel(self._spending)
                await self.memory.reconfigure(config)
                self._start_spending()

    def _start_spending(self) -> None:
        """Starts the stages that hold on to the settings."""
        memory, worker = self.memory, self.memory.worker
        consolidate = partial(schedule.step, memory, lambda: self.last_activity)
        self._spending = self._spawn(
            Stage("index", worker.index_step, ("model",), drains=True),
            Stage("model", worker.model_step, ("index", "sync"), drains=True),
            Stage("repository", memory.sharing.pick_up_all, ("index",)),
            Stage("commits", partial(commits.follow, memory.db, memory.config), ("index",)),
            Stage("history", self._read_history, ("index", "model", "sync"), drains=True),
            Stage("sync", memory.sync.step, ("index",), rest=memory.sync.rest),
            Stage("consolidation", consolidate, rest=MINUTE, retry=HOUR),
        )

    async def _read_history(self) -> bool:
        try:
            return await self._history.step(Jobs(self.memory.worker, lambda *_: None, self))
        except SettingsChangedError:  # this stage is about to be started again with them
            return False

    async def _capture(self) -> bool:
        await self.apply_settings()  # an exclusion holds from the moment it is saved
        await self.spool.drain(self.capture)
        read = await self.tailer.step(self.memory.config)
        distilled = await rules_stage.step(self.memory.db, self.memory.config, time.time())
        if distilled:
            self.wake("index", "model", "sync")
        if not self.tailer.backlog:
            self._no_live_work.set()
        return read or distilled

    async def _watch(self) -> None:
        if self._watcher.renew():
            self._rescan_at = 0
        if time.monotonic() >= self._rescan_at:
            started = time.process_time()
            await self.tailer.rescan()
            cost = time.process_time() - started
            wait = (
                max(UNWATCHED_RESCAN_SECONDS, 20 * cost)
                if self._watcher.problems
                else max(RESCAN_SECONDS, RESCAN_SHARE * cost)
            )
            self._rescan_at = time.monotonic() + min(wait, 10 * RESCAN_SECONDS)
            self.wake("capture")

    async def _until_a_turn_closes(self) -> float:
        closing = await episodes.next_closing(self.memory.db.read)
        return IDLE_SECONDS if closing is None else min(closing - time.time(), IDLE_SECONDS)

    def _spawn(self, *stages: Stage) -> list[asyncio.Task[None]]:
        return [asyncio.create_task(self._repeat(stage), name=stage.name) for stage in stages]

    async def _repeat(self, stage: Stage) -> None:
        woken, retry = self._wakers[stage.name], 0.5
        while True:
            woken.clear()
            try:
                if (worked := await stage.step()) and stage.wakes:
                    self.wake(*stage.wakes)
                rest = 0 if worked and stage.drains else stage.rest or IDLE_SECONDS
                seconds = await rest() if callable(rest) else rest
            except Exception as error:
                self._record_fault(stage.name, error)
                retry = min(2 * retry, LONGEST_RETRY_SECONDS)
                await asyncio.sleep(max(retry, stage.retry))
                continue
            retry = 0.5
            self._faults.pop(stage.name, None)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(max(seconds, 0)):
                    await woken.wait()

    def _record_fault(self, name: str, error: Exception) -> None:
        if isinstance(error, ObserverError):
            problem = Problem(name, f"The {name} stage is held up.", str(error))
        else:
            problem = Problem(
                name, f"The {name} stage failed ({type(error).__name__}).", "Please report what `observer logs` shows."
            )
        if self._faults.get(name) != problem:  # once, however long it lasts
            log.error("%s", problem, exc_info=not isinstance(error, ObserverError))
        self._faults[name] = problem


async def _cancel(tasks: list[asyncio.Task[None]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
