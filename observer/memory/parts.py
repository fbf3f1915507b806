"""Opens a data folder, and makes each part of observer when it is first needed. `Memory` builds on this."""

import asyncio
import contextlib
import os
from contextlib import AsyncExitStack
from functools import cached_property, partial
from typing import TYPE_CHECKING, Self

from observer.capture import keeping
from observer.capture.scope import Place
from observer.capture.scoping import find_project
from observer.recall.search.finder import Finder
from observer.recall.staleness import citations
from observer.recall.staleness.verdicts import Verdicts
from observer.records.filters import Scope
from observer.records.sessions import Project
from observer.store import meta, review, shared_files
from observer.store.config import Config, load_config
from observer.store.database import Database
from observer.store.home import Home
from observer.store.lock import Lock
from observer.store.sql import StoreError

if TYPE_CHECKING:  # the rest is imported by whoever first needs it, which keeps a search quick to start
    from observer.distill.llm.gate import Gate
    from observer.memory.jobs import Worker
    from observer.memory.projects import Projects
    from observer.recall.injection.context import Recall
    from observer.sharing.service import Sharing
    from observer.sharing.sync.service import Sync
    from observer.upkeep.corrections import Corrections
    from observer.upkeep.service import Upkeep

patient_check = partial(citations.check, seconds=3)


class Parts:
    db: Database
    config: Config

    def __init__(self, home: Home | str | os.PathLike[str] | None = None, *, lock: Lock | None = None) -> None:
        """`home` is the data folder; by default the usual one. `lock` is for the daemon, which holds it."""
        self.home = home if isinstance(home, Home) else Home.at(home) if home else Home.locate()
        self._lock = lock
        self._check = Verdicts(citations.check) if lock else patient_check  # only the daemon has hooks waiting
        self._open = AsyncExitStack()
        self._parts = AsyncExitStack()
        self._meetings: set[asyncio.Task[None]] = set()

    async def __aenter__(self) -> Self:
        self.config = load_config(self.home)
        self.db = await self._open.enter_async_context(Database(self.home, self._lock))
        self._open.push_async_callback(self._parts.aclose)
        try:
            if self._lock is None:
                with contextlib.suppress(StoreError):  # what is stored can still be read
                    await keeping.catch_up(self.db, self.config)
            else:  # a database that was replaced must learn what has been kept out and forgotten
                from observer.upkeep.forgetting.forget import catch_up

                await keeping.catch_up(self.db, self.config)
                await catch_up(self.db)
        except BaseException:
            await self._open.aclose()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.gather(*self._meetings, return_exceptions=True)
        await self._open.aclose()

    async def reconfigure(self, config: Config) -> None:
        """Applies other settings. The parts below are made anew as they are needed."""
        closing = self._parts.pop_all()
        self.config = config
        for name, member in vars(Parts).items():
            if isinstance(member, cached_property):
                vars(self).pop(name, None)
        await closing.aclose()
        with contextlib.suppress(StoreError):
            await keeping.catch_up(self.db, config)

    @cached_property
    def projects(self) -> "Projects":
        from observer.memory.projects import Projects

        return Projects(self.db)

    @cached_property
    def corrections(self) -> "Corrections":
        from observer.upkeep.corrections import Corrections

        return Corrections(self.db, self.finder, self.config)

    @cached_property
    def upkeep(self) -> "Upkeep":
        from observer.upkeep.service import Upkeep

        return Upkeep(self.db, self.finder, self.gate, self.config)

    @cached_property
    def sharing(self) -> "Sharing":
        from observer.sharing.service import Sharing

        return Sharing(self.db, self.config)

    @cached_property
    def sync(self) -> "Sync":
        from observer.sharing.sync.service import Sync

        sync = Sync(self.db)
        self._parts.push_async_callback(sync.close)
        return sync

    @cached_property
    def recall(self) -> "Recall":
        from observer.recall.injection.context import Recall

        recall = Recall(self.db, self.finder, self.config, check=self._check, reminder=self._remind)
        self._parts.push_async_callback(recall.close)
        return recall

    @cached_property
    def finder(self) -> Finder:
        is_owner = self._lock is not None
        finder = Finder(self.db, self.config, self.home, owner=is_owner, check=patient_check, quick_check=self._check)
        self._parts.push_async_callback(finder.close)
        return finder

    @cached_property
    def gate(self) -> "Gate":
        from observer.distill.llm.gate import Gate

        gate = Gate(self.db, self.home, self.config)
        self._parts.push_async_callback(gate.close)
        return gate

    @cached_property
    def worker(self) -> "Worker":
        from observer.memory.jobs import Worker

        if self._lock is None:
            raise RuntimeError("only the holder of the lock has a worker; use run_job")
        return Worker(self.db, self.config, self.finder, self.gate, self.upkeep, self.sync)

    async def _project_at(self, place: Place, patience: float | None = None) -> Project | None:
        """With the observations that teammates shared through its repository picked up, as far as patience allows."""
        project = await find_project(self.db.read, place)
        if not place.is_repository:
            return project
        has_folder = os.path.isdir(f"{place.worktree}/.observer")
        if not (has_folder or (project and await shared_files.seen(self.db.read, project.id, place.worktree))):
            return project

        async def meet() -> None:
            with contextlib.suppress(StoreError):  # what is already stored can still be read
                await self.sharing.meet(place)

        meeting = asyncio.create_task(meet())
        self._meetings.add(meeting)
        meeting.add_done_callback(self._meetings.discard)
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(asyncio.shield(meeting), patience)
        return await find_project(self.db.read, place)

    async def _remind(self, scope: Scope) -> str:
        if self.config.model.provider == "none" and (notice := await meta.get(self.db.read, meta.MODEL_NOTICE)):
            # Not waited for: on a busy store the notice would be used up too late to be shown.
            self._meetings.add(clearing := asyncio.create_task(self._clear_notice()))
            clearing.add_done_callback(self._meetings.discard)
            return str(notice)
        # Most often nothing waits, and a briefing need not load the rest of upkeep to find that out.
        return await self.upkeep.reminder(scope) if await review.waiting(self.db.read, scope) else ""

    async def _clear_notice(self) -> None:
        async with self.db.write() as tx:
            await meta.put(tx, meta.MODEL_NOTICE, "")
