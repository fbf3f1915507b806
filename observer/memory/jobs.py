"""The work that only the holder of the lock does, whether that is the daemon or a command."""

import asyncio
import inspect
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from observer.capture.scoping import NOWHERE, place_of
from observer.capture.tail import find_transcripts
from observer.distill import rules_stage
from observer.distill.llm.gate import Gate
from observer.distill.model_stage import ModelStage, replay_parked
from observer.memory.ingest import ingest
from observer.recall.search.finder import Finder
from observer.records.codec import Json
from observer.records.problems import ObserverError, UsageError
from observer.records.progress import Progress
from observer.records.sessions import ModelState
from observer.sharing.sync.service import Sync
from observer.store import episodes, problems, sessions
from observer.store.config import Config, SettingsChangedError, load_config
from observer.store.database import Database
from observer.upkeep.service import Upkeep

INDEX_BATCH = 32


async def _no_live_work() -> None:
    return


@dataclass
class Worker:
    db: Database
    config: Config
    finder: Finder
    gate: Gate
    upkeep: Upkeep
    hub: Sync
    after_live_work: Callable[[], Awaitable[None]] = _no_live_work
    read_everything: Callable[[], Awaitable[None]] = _no_live_work
    _indexing: asyncio.Lock = field(default_factory=asyncio.Lock)
    _asking: asyncio.Lock = field(default_factory=asyncio.Lock)

    def __post_init__(self) -> None:
        self.model = ModelStage(self.db, self.gate, self.db.home, self.config)

    async def index_step(self) -> bool:
        """Embeds what is new, then compares it with its neighbours. False if there was nothing to do."""
        async with self._indexing:
            return bool(await self.finder.embed_pending(INDEX_BATCH) or await self.upkeep.reconcile_new(INDEX_BATCH))

    async def model_step(self, *, flush: bool = False, judge: bool = True) -> bool:
        async with self._asking:
            if await self.model.step(time.time(), flush=flush) or (judge and await self.upkeep.judge_new()):
                return True
            if not await episodes.count(self.db.read, ModelState.QUEUED):
                await self.gate.rest()
            return False

    async def index(self, progress: Progress) -> Json:
        """Makes everything that is stored searchable."""
        total = await self.finder.pending()
        while await self.index_step():
            progress("Indexing", max(total - await self.finder.pending(), 0), total)
            await self.after_live_work()
        return {}

    async def ingest(
        self, progress: Progress, paths: Sequence[str], project: str | None = None, since: float = 0
    ) -> Json:
        """Reads files and folders with the rules alone, and says what the model's share would cost."""
        files: list[Path] = []
        empty: list[str] = []
        for path in paths:
            found = await asyncio.to_thread(find_transcripts, Path(path))
            files += found
            if not found:
                empty.append(f"{path}: holds no transcripts. Give an agent's transcript, or a folder that has some.")

        async def between_batches(done: int) -> None:
            await self.after_live_work()
            progress("Reading", done, len(files))

        into = await place_of(self.db.read, project) if project else None
        before = await episodes.observations_made(self.db.read)
        result = await ingest(self.db, self.config, files, into=into, since=since, between_batches=between_batches)
        added = await episodes.observations_made(self.db.read) - before
        await self.index(progress)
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
            "estimate": (await self.model.estimate(unasked)).to_json() if unasked else None,
        }

    async def ask_model(self, progress: Progress, episode_ids: Sequence[int]) -> Json:
        """Sends history to the model, as far as the budget and the provider allow. The rest stays queued."""
        if self.config.model.provider == "none":
            raise ObserverError("No model is chosen. Run `observer install --provider ...` first.")
        async with self.db.write() as tx:
            await episodes.set_state(tx, episode_ids, ModelState.QUEUED)
        total = await episodes.count(self.db.read, ModelState.QUEUED)
        while await self.model_step(flush=True):
            progress("Asking the model", max(total - await episodes.count(self.db.read, ModelState.QUEUED), 0), total)
        await self._settle(progress)
        return {
            "queued": await episodes.count(self.db.read, ModelState.QUEUED),
            "parked": await episodes.count(self.db.read, ModelState.PARKED),
            "problems": [str(p) for p in await problems.standing(self.db.read) if p.key.startswith("model")],
        }

    async def replay(self, progress: Progress) -> Json:
        """Gives the model another try at the episodes that were parked."""
        await replay_parked(self.db)
        return await self.ask_model(progress, [])

    async def consolidate(self, progress: Progress, dry_run: bool = False) -> Json:
        # The run judges pairs itself, so that it reports them and can undo them.
        await (self.index(progress) if dry_run else self._settle(progress, judge=False))
        report = await self.upkeep.consolidate(dry_run=dry_run, should_yield=lambda: False)
        return report.to_json()

    async def sync(self, progress: Progress, final: bool = False) -> Json:
        """`final` first distils the turns that are still open, as the last act of a sandbox."""
        if final:
            await self.read_everything()
            await rules_stage.drain(self.db, self.config, time.time() + rules_stage.OPEN_CALL_SECONDS)
        return await self.hub.run(progress)

    async def run(self, job: str, arguments: Json, progress: Progress) -> Json:
        jobs: dict[str, Callable[..., Awaitable[Json]]] = {
            "index": self.index,
            "ingest": self.ingest,
            "ask-model": self.ask_model,
            "replay": self.replay,
            "sync": self.sync,
            "consolidate": self.consolidate,
        }
        if job not in jobs:
            raise ObserverError(f"The running daemon does not know the job {job!r}. Run `observer upgrade`.")
        try:
            inspect.signature(jobs[job]).bind(progress, **arguments)
        except TypeError as error:
            raise UsageError(f"The job {job!r} cannot run: {error}.") from None

        def checked_progress(doing: str, done: int, total: int) -> None:
            if load_config(self.db.home) != self.config:
                raise SettingsChangedError("The settings changed meanwhile. Run the command again; nothing is doubled.")
            progress(doing, done, total)

        return await jobs[job](checked_progress, **arguments)

    async def _settle(self, progress: Progress, *, judge: bool = True) -> None:
        """What the model writes is indexed, and indexing may find pairs for the model to judge."""
        await self.index(progress)
        while await self.model_step(flush=True, judge=judge):
            progress("Asking the model", 0, 0)
            await self.index(progress)
