"""Reads observer's own export, a batch of lines at a time. It adds and brings up to date; it never erases.

An observation that was changed both here and there is settled as in sync, and the version that loses is filed for
review.
"""

import itertools
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from observer.capture.scope import Place
from observer.capture.scope.projects import NOWHERE, find_project
from observer.records.observations import Observation, Revision
from observer.records.problems import ObserverError, UsageError
from observer.records.sessions import Project
from observer.sharing import exchange
from observer.sharing.checking import MAX_NAME, MalformedError, checked, parse_object
from observer.sharing.exchange import EXPORT_FORMAT
from observer.sharing.importing.destination import Destination, leave_stand_ins, was_forgotten
from observer.store import observations, projects, shared_files, tombstones, transfer, writer
from observer.store.files import encoding_of
from observer.store.sql import Sql
from observer.store.transfer import SharedPassage

MAX_LINE = 64_000_000
GLOBAL = "(global)"


@dataclass(frozen=True, slots=True, kw_only=True)
class Alias:
    path: str
    kind: projects.AliasKind


@dataclass(frozen=True, slots=True, kw_only=True)
class ProjectLine:
    uid: str
    path: str
    remote: str = ""
    aliases: tuple[Alias, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class ObservationLine:
    project: str | None  # the uid of a project on an earlier line; None if global
    current: str  # the uid of one of the revisions
    uses: int = 0
    revisions: tuple[Any, ...]  # oldest first, as `exchange` encodes them


@dataclass(frozen=True, slots=True, kw_only=True)
class SessionLine:
    project: str
    session: Any
    passages: tuple[Any, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class ForgottenLine:
    what: tombstones.Kind
    id: str
    at: float
    path: str = ""  # of the one project in which a session is forgotten, or of a project that is forgotten by its path


def _numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Those that are not blank. Bytes that the encoding does not allow become lone surrogates."""
    with path.open("rb") as file:
        encoding = encoding_of(file.read(4))
    errors = "surrogateescape" if encoding.startswith("utf-8") else "replace"
    with path.open(encoding=encoding, errors=errors) as text:
        for number, line in enumerate(iter(lambda: text.readline(MAX_LINE), ""), 1):
            if line.strip():
                yield number, line.lstrip("\ufeff")


def _parsed(text: str) -> dict[str, Any]:
    try:
        text.encode()
    except UnicodeEncodeError:
        raise MalformedError("not valid UTF-8; save the file as UTF-8") from None
    line = parse_object(text)
    if not isinstance(line.get("kind"), str):
        raise MalformedError("not an object with a `kind`")
    return line


class ExportReader:
    def __init__(self, path: Path, to: Destination) -> None:
        self._path, self._to, self._report = path, to, to.report
        self._projects: dict[str, ProjectLine] = {}
        self._lines = 0
        self._has_ended = False

    async def run(self) -> None:
        self._check_opening()
        if self._to.fallback:
            await self._send_to(self._to.fallback)
        await self._to.take_each(_numbered_lines(self._path), self._take, lambda numbered: f"line {numbered[0]}")
        if not self._has_ended:
            self._report.skipped.append(f"{self._path}: it is cut off before its last line. Export or copy it again.")

    def _check_opening(self) -> None:
        try:
            first = _parsed(next(_numbered_lines(self._path), (1, ""))[1])
            if first["kind"] != EXPORT_FORMAT:
                raise MalformedError("it does not start as an export does")
            exchange.check_version(first.get("version"))
        except MalformedError as error:
            raise ObserverError(
                f"{self._path}, line 1: {error}. Give the file as `observer export` wrote it, one object a line."
            ) from None

    async def _send_to(self, place: Place) -> None:
        """Only an export of one project can be sent somewhere whole."""
        paths = []
        for _, text in itertools.islice(_numbered_lines(self._path), 1, None):
            with suppress(MalformedError):  # it is reported when it is read
                if (line := _parsed(text))["kind"] != "project":
                    break
                paths.append(checked(ProjectLine, line, "").path)
        if len(paths) > 1:
            raise UsageError(f"{self._path} holds {len(paths)} projects. Send each to its folder with --map OLD=NEW.")
        for path in paths:
            await self._to.send(path, place)

    async def _take(self, tx: Sql, numbered: tuple[int, str]) -> None:
        self._lines += 1
        line = _parsed(numbered[1])
        match line["kind"]:
            case "project":
                await self._take_project(tx, checked(ProjectLine, line, ""))
            case "observation":
                await self._take_observation(tx, checked(ObservationLine, line, ""))
            case "session":
                await self._take_session(tx, checked(SessionLine, line, ""))
            case "forgotten":
                await self._take_tombstone(tx, checked(ForgottenLine, line, ""))
            case "end":
                if line.get("lines") != self._lines and not self._report.skipped:
                    self._report.notes.append(f"{self._path}: lines were added or removed since it was written.")
                self._has_ended = True
            case kind if kind == EXPORT_FORMAT:  # exports that were joined into one file
                exchange.check_version(line.get("version"))
                self._lines, self._has_ended = 1, False
            case _:
                raise MalformedError("its `kind` is not known to this version of observer")

    async def _take_project(self, tx: Sql, line: ProjectLine) -> None:
        for path in (line.path, *(alias.path for alias in line.aliases)):
            # A relative path would be read from wherever the command happens to run.
            if not (path.startswith(("/", NOWHERE)) or path[1:2] == ":") or len(path) > MAX_NAME or "\0" in path:
                raise MalformedError("a project's path must be absolute")
        self._projects[line.uid] = line
        await self._project(tx, line.uid)

    async def _project(self, tx: Sql, uid: str) -> Project | None:
        """None if it is excluded."""
        if uid not in self._projects:
            raise MalformedError("its project is not on an earlier line")
        if uid not in self._to.settled:
            self._to.settled[uid] = await self._settle(tx, self._projects[uid])
        return self._to.settled[uid]

    async def _settle(self, tx: Sql, line: ProjectLine) -> Project | None:
        to = self._to
        place = await to.place(tx, line.path)
        is_as_written = place.project == line.path
        if is_as_written and (same := await projects.by_uid(tx, line.uid)):
            place = await to.place(tx, same.path)  # it may have moved since
        is_new = await find_project(tx, place) is None
        project = await to.project(tx, place)
        if project:
            await shared_files.read_again(tx, project.id)
        if project is None or not is_new:
            return project
        await projects.adopt_uid(tx, project.id, line.uid)
        if is_as_written and not place.exists:  # otherwise the disk knows better
            await projects.update(tx, Project(id=project.id, uid=line.uid, path=project.path, remote=line.remote))
        for alias in line.aliases if is_as_written else ():
            if alias.path == project.path and not place.exists:
                kind: projects.AliasKind = "folder" if alias.kind == "folder" else "repository"
                await projects.add_alias(tx, project.id, alias.path, kind)
            else:
                await projects.add_unclaimed_alias(tx, project.id, alias.path, alias.kind)
        return await projects.get(tx, project.id)

    async def _take_observation(self, tx: Sql, line: ObservationLine) -> None:
        history = [exchange.decode_revision(plain, outside_paths=True) for plain in line.revisions]
        theirs = next((revision for revision in history if revision.uid == line.current), None)
        if theirs is None or any(revision.state.uid != theirs.state.uid for revision in history):
            raise MalformedError("its revisions are not those of one observation, with the current one among them")
        state, report = theirs.state, self._report
        project = None if line.project is None else await self._project(tx, line.project)
        if line.project is not None and project is None:
            report.excluded += 1
            return
        ours = await observations.by_uid(tx, state.uid)
        known = await transfer.owners_of_revisions(tx, (revision.uid for revision in history))
        if any(owner != (ours and ours.id) for owner in known.values()):
            raise MalformedError("one of its revisions belongs to another observation")
        if ours is None:
            ran_in = [] if line.project is None else [self._projects[line.project].path]
            if await was_forgotten(tx, project, state, ran_in):
                report.forgotten += 1
                return
            await writer.adopt(tx, [(theirs, history)], project.id if project else None)
            await transfer.set_uses(tx, state.uid, line.uses)
            report.added += 1
        elif await _merge(tx, history, theirs, ours, project, is_known=theirs.uid in known):
            report.revised += 1
        else:
            report.unchanged += 1
        placed = (ours.project or GLOBAL) if ours else NOWHERE
        report.projects[(project.path if project else GLOBAL) if placed.startswith(NOWHERE) else placed] += 1

    async def _take_session(self, tx: Sql, line: SessionLine) -> None:
        session = exchange.decode_session(line.session)
        passages = [exchange.redacted_passage(checked(SharedPassage, plain, "passage")) for plain in line.passages]
        if project := await self._project(tx, line.project):
            path = self._projects[line.project].path
            if path.startswith(NOWHERE) and not project.path.startswith(NOWHERE):
                await leave_stand_ins(tx, project, session)
            await self._to.keep_session(tx, project, session, passages, [path])
        else:
            self._report.excluded += 1

    async def _take_tombstone(self, tx: Sql, line: ForgottenLine) -> None:
        """Keeps what was forgotten there from arriving here later, from a transcript or an older export."""
        kind, at = line.what, min(line.at, time.time())
        # A session or project is forgotten only up to a time, and may well have gone on.
        if kind in ("observation", "event"):
            if not await transfer.has(tx, kind, line.id):
                await tombstones.add(tx, kind, [line.id], at)
        elif line.path:
            session = line.id if kind == "session" else tombstones.WHOLE_PROJECT
            await tombstones.add_local(tx, [session], [line.path, *await self._paths_here(tx, line.path, kind)], at)
        else:
            await tombstones.add(tx, kind, [line.id], at)

    async def _paths_here(self, tx: Sql, path: str, kind: str) -> list[str]:
        """Where the projects went that have a tombstone of this kind at that path."""
        lines = [
            line
            for line in self._projects.values()
            if path == line.path or (kind == "session" and any(path == alias.path for alias in line.aliases))
        ]
        return [project.path for line in lines if (project := await self._project(tx, line.uid))]


async def _merge(
    tx: Sql, history: list[Revision], theirs: Revision, ours: Observation, project: Project | None, *, is_known: bool
) -> bool:
    """An observation stays in the project that it has here, unless that is a stand-in."""
    is_unplaced = (ours.project or "").startswith(NOWHERE)
    project_id = project.id if project and is_unplaced else ours.project_id
    mine = await observations.revision(tx, ours.revision)
    if mine is None or (is_known and project_id == ours.project_id):
        return False
    await writer.extend(tx, ours.id, history)
    if project_id != ours.project_id:
        await writer.move(tx, mine, project_id)
    if not is_known:
        both = mine.uid, theirs.uid
        await writer.settle(tx, ours.id, project_id, ours=mine.uid, rivals=both, at_stake=both, weights={})
    return True
