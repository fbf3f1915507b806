"""Upkeep as the facade offers it. `reconcile_new`, `judge_new` and `consolidate` are for the holder of the lock."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from observer.distill.llm.gate import Gate
from observer.recall.search.finder import Finder
from observer.records.codec import Json
from observer.records.filters import Scope
from observer.records.review import Digest, ReviewItem, Run
from observer.store import digests, episodes, observations, runs
from observer.store.config import Config
from observer.store.database import Database
from observer.upkeep import backups, dropped, inbox, judge, reconcile, undo
from observer.upkeep.consolidation import Consolidation


class Upkeep:
    def __init__(self, db: Database, finder: Finder, gate: Gate, config: Config) -> None:
        self._db = db
        self._gate = gate
        self._config = config
        self._finder = finder
        self._busy = asyncio.Lock()  # one run at a time, and no pair asked about twice

    async def why_branch(self, scope: Scope) -> Json:
        return await dropped.on_branch(self._db.read, scope)

    async def reconcile_new(self, limit: int) -> int:
        """Compares up to `limit` changes with what is known, and says how many. It never waits for a model."""
        return await reconcile.step(self._db, self._finder, self._config, limit)

    async def judge_new(self) -> bool:
        """Asks the model about suspected contradictions, in one call. False if there was nothing to ask."""
        if self._busy.locked():
            return False
        async with self._busy:
            return bool(await judge.step(self._db, self._gate, ["open"]))

    async def inbox(self, scope: Scope) -> list[ReviewItem]:
        return await inbox.items(self._db, scope)

    async def accept(self, scope: Scope, item_id: int) -> str:
        return await inbox.decide(self._db, scope, item_id, accept=True)

    async def reject(self, scope: Scope, item_id: int) -> str:
        return await inbox.decide(self._db, scope, item_id, accept=False)

    async def consolidate(self, *, dry_run: bool = False, should_yield: Callable[[], bool] = lambda: False) -> Run:
        async with self._busy:
            run = Consolidation(self._db, self._gate, self._config, dry_run=dry_run, should_yield=should_yield)
            return await run.run()

    async def runs(self, limit: int = 20, offset: int = 0) -> list[Run]:
        return await runs.newest(self._db.read, limit, offset)

    async def replacements(self, run_id: int) -> tuple[Run, list[undo.Replacement]]:
        return await undo.replacements(self._db.read, run_id)

    async def undo(self, run_id: int | None = None) -> Run:
        async with self._db.write() as tx:
            return await undo.undo(tx, run_id)

    async def unasked(self, scope: Scope) -> list[int]:
        """The episodes whose rule-made observations the model could redo, if the user consents."""
        return await episodes.redoable(self._db.read, scope)

    async def digests(self, scope: Scope, limit: int = 12) -> list[Digest]:
        """Newest first, as of the last consolidation."""
        found = []
        for week in await digests.newest(self._db.read, scope, limit):
            if known := tuple(await observations.get(self._db.read, scope, week.observations)):
                project = known[0].project or ""
                found.append(Digest(project=project, week=week.monday, summary=week.summary or "", observations=known))
        return found

    async def backup(self, target: Path | None = None) -> Path:
        return await backups.backup(self._db.home, target)
