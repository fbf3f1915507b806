"""The work that only the holder of the lock does, whether that is the daemon or a command."""

import asyncio
import inspect
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from pathlib import Path
from typing import Protocol

from observer.capture.batches import find_transcripts
from observer.capture.restrictions import Restrictions
from observer.capture.scope.projects import NOWHERE, ensure_project, place_of
from observer.distill import commits, rules_stage
from observer.distill.llm.gate import Gate
from observer.distill.model_stage import ModelStage, replay_parked
from observer.memory import health
from observer.memory.ingest import ingest
from observer.recall.search.finder import Finder
from observer.records.codec import Json
from observer.records.problems import ObserverError, Problem, UsageError
from observer.records.progress import Progress
from observer.records.sessions import ModelState
from observer.sharing.service import Sharing
from observer.sharing.sync.service import Sync
from observer.store import episodes, meta, problems, sessions
from observer.store.config import Config, SettingsChangedError, load_config
from observer.store.database import Database
from observer.upkeep.service import Upkeep

INDEX_BATCH = 32
JOBS = ("index", "ingest", "commits", "order-history", "ask-model", "replay", "sync", "consolidate", "pick-up")


class LiveWork(Protocol):
    """The daemon's capture, which a job takes turns with."""

    def wake(self, *stages: str) -> None: ...
    async def go_first(self) -> None: ...
    async def read_everything(self) -> None: ...


class Worker:
    """Any process may ask it questions. Its steps and `run` are for the holder of the lock."""

    def __init__(self, db: Database, config: Config, finder: Finder, sharing: Sharing) -> None:
        self.db, self.config, self.finder, self.sharing = db, config, finder, sharing
        self.gate = Gate(db, db.home, config)
        self.model = ModelStage(db, self.gate, db.home, config)
        self.upkeep = Upkeep(db, finder, self.gate, config)
        self.sync = Sync(db)
        self._indexing, self._asking = asyncio.Lock(), asyncio.Lock()

    async def close(self) -> None:
        await self.sync.close()
        await self.gate.close()

    async def report(self, backlog: int = 0, faults: Iterable[Problem] = ()) -> Json:
        return await health.report(self.db, self.config, self.finder, self.gate, backlog=backlog, faults=faults)

    async def index_step(self) -> bool:
        """Embeds what is new, then compares it with its neighbours. False if there was nothing to do."""
        async with self._indexing:
            return bool(
                await self.finder.semantics.embed_pending(INDEX_BATCH) or await self.upkeep.reconcile_new(INDEX_BATCH)
            )

    async def model_step(self, *, flush: bool = False, judge: bool = True) -> bool:
        async with self._asking:
            if await self.model.step(time.time(), flush=flush) or (judge and await self.upkeep.judge_new()):
                return True
            if not await episodes.count(self.db.read, ModelState.QUEUED):
                await self.gate.rest()
            return False

    async def run(self, job: str, arguments: Json, progress: Progress, live: LiveWork | None = None) -> Json:
        if job not in JOBS:
            raise ObserverError(f"The running daemon does not know the job {job!r}. Run `observer upgrade`.")
        work: Callable[..., Awaitable[Json]] = getattr(Jobs(self, progress, live), job.replace("-", "_"))
        try:
            inspect.signature(work).bind(**arguments)
        except TypeError as error:
            raise UsageError(f"The job {job!r} cannot run: {error}.") from None
        return await work(**arguments)


class Jobs:
    """Long work that somebody waits for."""

    def __init__(self, worker: Worker, report: Progress, live: LiveWork | None) -> None:
        self.worker, self.db, self.config = worker, worker.db, worker.config
        self._report, self.live = report, live

    def progress(self, doing: str, done: int, total: int) -> None:
        if load_config(self.db.home) != self.config:
            raise SettingsChangedError("The settings changed meanwhile. Run the command again; nothing is doubled.")
        self._report(doing, done, total)

    async def take_turns(self, done: int = 0, total: int = 0) -> None:
        """Between two batches of reading."""
        await self._after_live_work()
        self.progress("Reading", done, total)

    async def index(self) -> Json:
        """Makes everything that is stored searchable."""
        total = await self.worker.finder.semantics.pending()
        while await self.worker.index_step():
            self.progress("Indexing", max(total - await self.worker.finder.semantics.pending(), 0), total)
            await self._after_live_work()
        return {}

    async def ingest(self, paths: Sequence[str], project: str | None = None, since: float = 0) -> Json:
        """Reads files and folders with the rules alone, and says what the model's share would cost."""
        files: list[Path] = []
        empty: list[str] = []
        for path in paths:
            found = await asyncio.to_thread(find_transcripts, Path(path))
            files += found
            if not found:
                empty.append(f"{path}: holds no transcripts. Give an agent's transcript, or a folder that has some.")

        async def between_batches(done: int) -> None:
            await self.take_turns(done, len(files))

        into = await place_of(self.db.read, project) if project else None
        before = await episodes.observations_made(self.db.read)
        result = await ingest(self.db, self.config, files, into=into, since=since, between_batches=between_batches)
        added = await episodes.observations_made(self.db.read) - before
        await self.index()
        read = await sessions.get(self.db.read, result.session_rows)
        unasked = (
            await episodes.unasked(self.db.read, result.session_rows) if self.config.model.provider != "none" else []
        )
        return {
            "files": result.files,
            "sessions": len(read),
            "events": result.events,
            "observations": max(added, 0),
            "withheld": result.withheld,
            "projects": sorted({session.project for session in read}),
            "unplaced": sum(session.project.startswith(NOWHERE) for session in read),
            "skipped": result.skipped,
            "failed": empty + result.failed,
            "unasked": unasked,
            "estimate": (await self.worker.model.estimate(unasked)).to_json() if unasked else None,
        }

    async def commits(self, folder: str) -> Json:
        """Stores a repository's history. It is found by its words at once, and by meaning once it is indexed."""
        place = await place_of(self.db.read, folder)
        if not place.commit or (await Restrictions.load(self.db.read, self.config)).excludes(place.worktree):
            return {"commits": 0}
        self.progress("Reading commits", 0, 0)
        async with self.db.write() as tx:
            project = await ensure_project(tx, place)
        return {"commits": await commits.read(self.db, self.config, place, project, backfill=True)}

    async def pick_up(self, folder: str) -> Json:
        """Takes in the changes to a checkout's shared files."""
        await self.worker.sharing.pick_up_at(await place_of(self.db.read, folder))
        return {}

    async def order_history(self, since: float, folder: str, provider: str | None = None) -> Json:
        """Leaves that history to the daemon, and returns at once. `provider` is one that the user lets read it."""
        async with self.db.write() as tx:
            await meta.put(tx, meta.HISTORY_ORDER, {"since": since, "folder": folder, "provider": provider})
        if self.live:
            self.live.wake("history")
        return {}

    async def ask_model(self, episode_ids: Sequence[int]) -> Json:
        """Sends history to the model, as far as the budget and the provider allow. The rest stays queued."""
        if self.config.model.provider == "none":
            raise ObserverError("No model is chosen. Run `observer install --provider ...` first.")
        async with self.db.write() as tx:
            await episodes.set_state(tx, episode_ids, ModelState.QUEUED)
        total = await episodes.count(self.db.read, ModelState.QUEUED)
        while await self.worker.model_step(flush=True):
            self.progress(
                "Asking the model", max(total - await episodes.count(self.db.read, ModelState.QUEUED), 0), total
            )
        await self._settle()
        return {
            "queued": await episodes.count(self.db.read, ModelState.QUEUED),
            "parked": await episodes.count(self.db.read, ModelState.PARKED),
            "problems": [str(p) for p in await problems.standing(self.db.read) if p.key.startswith("model")],
        }

    async def replay(self) -> Json:
        """Gives the model another try at the episodes that were parked."""
        await replay_parked(self.db)
        return await self.ask_model([])

    async def consolidate(self, dry_run: bool = False) -> Json:
        # The run judges pairs itself, so that it reports them and can undo them.
        await (self.index() if dry_run else self._settle(judge=False))
        report = await self.worker.upkeep.consolidate(dry_run=dry_run)
        return report.to_json()

    async def sync(self, final: bool = False) -> Json:
        """`final` first distils the turns that are still open, as the last act of a sandbox."""
        if final:
            if self.live:
                await self.live.read_everything()
            await rules_stage.drain(self.db, self.config, time.time() + rules_stage.OPEN_CALL_SECONDS)
        return await self.worker.sync.run(self.progress)

    async def _settle(self, *, judge: bool = True) -> None:
        """What the model writes is indexed, and indexing may find pairs for the model to judge."""
        await self.index()
        while await self.worker.model_step(flush=True, judge=judge):
            self.progress("Asking the model", 0, 0)
            await self.index()

    async def _after_live_work(self) -> None:
        if self.live:
            await self.live.go_first()
