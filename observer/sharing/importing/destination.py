"""Where an import writes: projects as the user mapped them, in short transactions that a dry run rolls back."""

import itertools
import os
import shlex
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import TypeVar

from observer.capture.restrictions import Restrictions
from observer.capture.scope import Place, is_within, normalise
from observer.capture.scope.projects import NOWHERE, ensure_project, find_project, place_of
from observer.records.codec import Json
from observer.records.observations import Observation
from observer.records.problems import UsageError
from observer.records.progress import Progress
from observer.records.sessions import Project, Session
from observer.sharing.checking import MalformedError
from observer.store import erase, linking, projects, sessions, tombstones, transfer
from observer.store.config import Config
from observer.store.database import Database
from observer.store.sql import Sql
from observer.store.transfer import SharedPassage

T = TypeVar("T")

BATCH = 100


@dataclass
class Report:
    """What an import did, or would do."""

    path: str
    kind: str
    dry_run: bool
    added: int = 0
    revised: int = 0
    unchanged: int = 0
    sessions: int = 0  # records added or brought up to date
    forgotten: int = 0  # left out, since they were forgotten here
    excluded: int = 0  # left out, since their project is excluded
    projects: Counter[str] = field(default_factory=Counter)  # the source's observations, by where they are now
    notes: list[str] = field(default_factory=list)  # read, but not quite as written
    skipped: list[str] = field(default_factory=list)  # not read: where, and why

    @property
    def unplaced(self) -> list[str]:
        return sorted(name for name in self.projects if name.startswith(NOWHERE))

    def to_json(self) -> Json:
        return vars(self) | {"projects": dict(sorted(self.projects.items())), "unplaced": self.unplaced}


class _RollBack(Exception):
    pass


@dataclass(slots=True)
class Destination:
    db: Database
    config: Config
    report: Report
    progress: Progress | None
    mapping: dict[str, Place] = field(default_factory=dict)  # by a project's name or path in the source
    mapped: set[str] = field(default_factory=set)  # the entries of `mapping` that were used
    fallback: Place | None = None  # for what has no place
    settled: dict[str, Project | None] = field(default_factory=dict)  # an export's projects, for one transaction

    async def take_each(
        self, items: Iterable[T], take: Callable[[Sql, T], Awaitable[None]], where: Callable[[T], str]
    ) -> None:
        """A batch is committed at a time, so an import that is cut short can be run again."""
        remaining, done = iter(items), 0
        while batch := list(itertools.islice(remaining, BATCH)):
            async with self.write() as tx:
                for item in batch:
                    try:
                        await take(tx, item)
                    except MalformedError as error:
                        self.report.skipped.append(f"{self.report.path}, {where(item)}: {error}.")
            done += len(batch)
            if self.progress:
                self.progress("Importing", done, 0)

    @asynccontextmanager
    async def write(self) -> AsyncIterator[Sql]:
        self.settled.clear()
        with suppress(_RollBack):
            async with self.db.write() as tx:
                yield tx
                if self.report.dry_run:
                    raise _RollBack

    async def target(self, typed: str) -> Place:
        place = await place_of(self.db.read, os.path.expanduser(typed))
        if not place.exists and await find_project(self.db.read, place) is None:
            raise UsageError(f"{typed} is neither a folder nor a known project. Check the path.")
        return place

    async def send(self, old: str, place: Place) -> None:
        """Maps a project of the source. One that is here already is refused, since that would split it."""
        known = await find_project(self.db.read, Place(project=old, worktree=old))
        if known and not old.startswith(NOWHERE) and known != await find_project(self.db.read, place):
            command = shlex.join(["observer", "projects", "relink", old, place.project])
            raise UsageError(f"{old} is a project here already. To move it, run `{command}`, then import again.")
        self.mapping[old] = place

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

    async def keep_session(
        self, tx: Sql, project: Project, session: Session, passages: Sequence[SharedPassage], ran_in: Sequence[str]
    ) -> None:
        """Takes a redacted record, unless the one here is first-hand or as recent."""
        if await _is_barred(tx, project, session.id, session.started_at, [*ran_in, session.cwd]):
            self.report.forgotten += 1
            return
        parts = await sessions.parts(tx, session.agent, session.id)
        known = next((part for part in parts if part.project_id == project.id), None)
        self.report.projects[project.path] += 0
        if known and (known.last_at >= session.last_at or await transfer.was_captured(tx, known.row)):
            return
        if known and await tombstones.forgotten(tx, "event", (passage.event for passage in passages)):
            session = replace(session, summary=known.summary)  # it was cleared of something that the source still says
        await transfer.put_session(tx, replace(session, project_id=project.id), passages)
        self.report.sessions += 1

    async def tidy(self) -> None:
        """Removes the stand-in projects that this import has emptied."""
        async with self.write() as tx:
            for project in await projects.every(tx):
                is_spent = project.path.startswith(NOWHERE) and await transfer.is_empty(tx, project.id)
                if is_spent and not await tombstones.forgotten(tx, "project", [project.uid]):
                    await linking.remove(tx, project.id)


async def leave_stand_ins(tx: Sql, project: Project, session: Session) -> None:
    """Drops the session's imported record from stand-in projects other than the one that it now goes to."""
    for part in await sessions.parts(tx, session.agent, session.id):
        is_elsewhere = part.project.startswith(NOWHERE) and part.project_id != project.id
        if is_elsewhere and not await transfer.was_captured(tx, part.row):
            await erase.drop_sessions(tx, [part.row])


async def was_forgotten(sql: Sql, project: Project | None, observation: Observation, ran_in: Sequence[str]) -> bool:
    if await tombstones.forgotten(sql, "observation", [observation.uid]):
        return True
    return await _is_barred(sql, project, observation.session, observation.valid_from, ran_in)


async def _is_barred(sql: Sql, project: Project | None, session: str, at: float, ran_in: Sequence[str]) -> bool:
    """Whether the whole project, or the session in it, was forgotten up to a time that takes in `at`."""
    if project is None or project.path.startswith(NOWHERE):  # it may stem from any part of the session
        ran_in = [*ran_in, *await tombstones.paths_of(sql, session)]
    return at <= await tombstones.forgotten_until(sql, project.id if project else None, session, ran_in)
