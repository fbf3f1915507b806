"""Where an import writes: projects as the user mapped them, in short transactions that a dry run rolls back."""

import os
import shlex
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace

from observer.capture.restrictions import Restrictions
from observer.capture.scope import Place, is_within, normalise
from observer.capture.scope.projects import NOWHERE, ensure_project, find_project, place_of
from observer.records.problems import UsageError
from observer.records.progress import Progress
from observer.records.sessions import Project, Session
from observer.sharing.exchange import SharedPassage
from observer.sharing.importing.report import Report
from observer.store import changes, erase, linking, local_tombstones, projects, sessions, transfer
from observer.store.config import Config
from observer.store.database import Database
from observer.store.sql import Sql

BATCH = 100


class _RollBack(Exception):
    pass


@dataclass(slots=True)
class Destination:
    db: Database
    config: Config
    report: Report
    mapping: dict[str, Place]  # by a project's name or path in the source
    fallback: Place | None  # for what has no place
    progress: Progress
    mapped: set[str] = field(default_factory=set)  # the entries of `mapping` that were used

    @asynccontextmanager
    async def write(self) -> AsyncIterator[Sql]:
        with suppress(_RollBack):
            async with self.db.write() as tx:
                yield tx
                if self.report.dry_run:
                    raise _RollBack

    async def check_move(self, old: str, place: Place) -> None:
        """What is here already stays in its project, so mapping that project would split it."""
        known = await find_project(self.db.read, Place(project=old, worktree=old))
        if known and not old.startswith(NOWHERE) and known != await find_project(self.db.read, place):
            command = shlex.join(["observer", "projects", "relink", old, place.project])
            raise UsageError(f"{old} is a project here already. To move it, run `{command}`, then import again.")

    async def place(self, tx: Sql, folder: str) -> Place:
        """`folder` is a path, or a name that starts with NOWHERE."""
        if folder.startswith(NOWHERE):
            if folder in self.mapping:
                self.mapped.add(folder)
                return self.mapping[folder]
            unplaced = Place(project=folder, worktree="")
            known = await find_project(tx, unplaced)
            was_relinked = known is not None and not known.path.startswith(NOWHERE)
            return unplaced if was_relinked else self.fallback or unplaced
        folder = normalise(folder)
        old = max((old for old in self.mapping if is_within(folder, old)), key=len, default="")
        if not old:
            return await place_of(tx, folder)
        self.mapped.add(old)
        place = await place_of(tx, f"{self.mapping[old].worktree}/{folder[len(old) :]}")  # also what lies beneath it
        if not os.path.exists(folder) and (project := await self.project(tx, place)):
            await projects.add_unclaimed_alias(tx, project.id, folder, "folder")  # the next import needs no map
        return place

    async def project(self, tx: Sql, place: Place) -> Project | None:
        """None if it is excluded."""
        if (await Restrictions.load(tx, self.config)).excludes(place.project, place.worktree):
            return None
        return await ensure_project(tx, place)

    async def was_forgotten(
        self, sql: Sql, project: Project | None, session: str, at: float, ran_in: Sequence[str] = ()
    ) -> bool:
        """Whether the whole project, or the session in it, was forgotten up to a time that takes in `at`."""
        if project is None or project.path.startswith(NOWHERE):  # it may stem from any part of the session
            ran_in = [*ran_in, *await local_tombstones.paths_of(sql, session)]
        return at <= await local_tombstones.forgotten_until(sql, project.id if project else None, session, ran_in)

    async def keep_session(
        self, tx: Sql, project: Project, session: Session, passages: Sequence[SharedPassage], ran_in: Sequence[str] = ()
    ) -> None:
        """Takes a redacted record, unless the one here is first-hand or as recent."""
        if await self.was_forgotten(tx, project, session.id, session.started_at, [*ran_in, session.cwd]):
            self.report.forgotten += 1
            return
        parts = await sessions.parts(tx, session.agent, session.id)
        known = next((part for part in parts if part.project_id == project.id), None)
        self.report.projects[project.path] += 0
        if known and (known.last_at >= session.last_at or await transfer.was_captured(tx, known.row)):
            return
        gone = await changes.forgotten(tx, "event", (passage.event for passage in passages))
        if known and gone:  # its summary was cleared of something that the source still says
            session = replace(session, summary=known.summary)
        session = replace(session, project_id=project.id)
        session = replace(session, row=await sessions.save(tx, session))
        await changes.log(tx, "session", session.row, project.id, session.id)
        for passage in passages:
            if passage.event not in gone:
                await sessions.add_passage(tx, session, passage.event, passage.at, passage.text)
        self.report.sessions += 1

    async def leave_stand_ins(self, tx: Sql, project: Project, session: Session) -> None:
        """Drops the session's imported record from stand-in projects other than the one that it now goes to."""
        for part in await sessions.parts(tx, session.agent, session.id):
            is_elsewhere = part.project.startswith(NOWHERE) and part.project_id != project.id
            if is_elsewhere and not await transfer.was_captured(tx, part.row):
                await erase.drop_sessions(tx, [part.row])

    async def tidy(self) -> None:
        """Removes the stand-in projects that this import has emptied."""
        async with self.write() as tx:
            for project in await projects.every(tx):
                is_spent = project.path.startswith(NOWHERE) and await transfer.is_empty(tx, project.id)
                if is_spent and not await changes.forgotten(tx, "project", [project.uid]):
                    await linking.remove(tx, project.id)
