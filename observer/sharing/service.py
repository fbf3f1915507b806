"""What the facade offers as `memory.sharing`: export, import, and observations shared through git."""

import asyncio
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from observer.capture.restrictions import Restrictions
from observer.capture.scope import Place, locate, normalise, repository
from observer.capture.scope.projects import NOWHERE, ensure_project, find_project
from observer.records.filters import Scope
from observer.records.problems import UsageError
from observer.records.progress import Progress
from observer.records.sessions import Project
from observer.sharing import exporting, pickup, share
from observer.sharing.pickup import has_observations
from observer.store import shared_files, trust
from observer.store.config import Config
from observer.store.database import Database

if TYPE_CHECKING:
    from observer.sharing.importing.destination import Report


class Sharing:
    def __init__(self, db: Database, config: Config, picking_up: asyncio.Lock) -> None:
        self._db = db
        self._config = config
        self._picking_up = picking_up

    async def export(self, scope: Scope, out: TextIO, *, markdown: bool = False) -> exporting.Exported:
        write = exporting.write_markdown if markdown else exporting.write_lines
        return await write(self._db.read, scope, out)

    async def import_(
        self,
        path: str | os.PathLike[str],
        *,
        kind: str | None = None,
        project: str | None = None,
        mapping: Mapping[str, str] | None = None,
        dry_run: bool = False,
        progress: Progress | None = None,
    ) -> "Report":
        """Reads one source. Afterwards, `memory.run_job("index")` makes it searchable by meaning too.

        `mapping` sends a project as the report names it to a folder here. `project` takes a source that is about one
        project, and of any other source the rows that could not be placed.
        """
        from observer.sharing.importing import destination, own_export, sources, storing

        source = Path(os.path.abspath(os.path.expanduser(path)))
        kind, files = sources.detect(source, kind)
        to = destination.Destination(self._db, self._config, destination.Report(str(source), kind, dry_run), progress)
        for old, new in (mapping or {}).items():
            spelt = old if old.startswith(NOWHERE) else normalise(os.path.expanduser(old))
            await to.send(spelt, await to.target(new))
        to.fallback = await to.target(project) if project else None
        if kind == sources.EXPORT:
            await own_export.ExportReader(source, to).run()
        else:
            await storing.Keeper(to, kind, sources.READERS[kind]).run(files)
        if kind != sources.EXPORT or to.mapping:
            await to.tidy()
        unused = (old for old in to.mapping if old not in to.mapped)
        to.report.notes += [f"--map {old}: the source has no such project." for old in unused]
        return to.report

    async def share(self, scope: Scope, ids: Sequence[int], *, dry_run: bool = False) -> list[share.Written]:
        """Writes the observations into the scope's working tree."""
        return await share.share(self._db.read, self._config, scope, ids, dry_run=dry_run)

    async def trust(self, folder: str | os.PathLike[str], *, trusted: bool = True) -> Project:
        """Says whether what others commit to the folder's repository may reach agents."""
        place = locate(os.path.abspath(os.path.expanduser(folder)))
        if not place.is_repository:
            raise UsageError(f"{folder} is not in a git repository. Name a checkout of the one that you mean.")
        async with self._picking_up, self._db.write() as tx:
            project = await ensure_project(tx, place)
            await trust.choose(tx, project, repository.sight(place), trusted=trusted)
        await self.pick_up(project.id, place.worktree)
        return project

    async def pick_up_at(self, place: Place) -> None:
        """A repository that has shared observations becomes known by this."""
        project = await find_project(self._db.read, place)
        if project is None and has_observations(place.worktree) and not await self._is_excluded(place.worktree):
            async with self._db.write() as tx:
                project = await ensure_project(tx, place)
        if project:
            await self.pick_up(project.id, place.worktree)

    async def pick_up(self, project_id: int, worktree: str) -> int:
        """Follows the shared files of one checkout. Returns how many observations that changed."""
        if await self._is_excluded(worktree):
            return 0
        async with self._picking_up:
            return await pickup.pick_up(self._db, self._config, project_id, worktree)

    async def pick_up_all(self) -> int:
        """The same for every known checkout, also those that are gone."""
        changed = 0
        for project_id, worktree in await shared_files.checkouts(self._db.read):
            owner = await find_project(self._db.read, locate(worktree)) if has_observations(worktree) else None
            if owner and owner.id == project_id:
                changed += await self.pick_up(project_id, worktree)
            else:  # it has no observations, or another repository has taken its path
                async with self._picking_up:
                    changed += await pickup.pick_up(self._db, self._config, project_id, worktree, is_checkout=False)
        return changed

    async def _is_excluded(self, worktree: str) -> bool:
        return (await Restrictions.load(self._db.read, self._config)).excludes(worktree)
