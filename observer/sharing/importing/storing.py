"""Stores what a reader found: once, as a revision when its source has changed, and never if it was forgotten.

What the user did to an imported observation (a pin, their own wording, closing it) outlasts any import.
"""

import time
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from pathlib import Path

from observer.capture.scope import Place, relative
from observer.capture.scope.projects import NOWHERE
from observer.records import codec
from observer.records.observations import Draft, Observation, Source
from observer.records.sessions import Project
from observer.sharing import exchange
from observer.sharing.checking import checked
from observer.sharing.importing.destination import Destination, leave_stand_ins, was_forgotten
from observer.sharing.importing.findings import Finding, FoundSession, Reading
from observer.sharing.importing.sources import Reader
from observer.store import observations, projects, sessions, transfer
from observer.store.sql import Sql
from observer.store.writer import Editor

SAME_OBSERVATION = 0.75  # the share of words, in order, that a rewording keeps


@dataclass(slots=True)
class Keeper:
    to: Destination
    origin: str
    reader: Reader
    all_keys: list[str] = field(default_factory=list)  # if the source has no ids

    async def run(self, files: list[Path]) -> None:
        sql, report = self.to.db.read, self.to.report
        paths, folders = set(await projects.known_paths(sql)), await transfer.session_folders(sql)
        items = self.reader.read(files, Reading(paths, folders, report.notes, report.skipped))
        if self.reader.has_no_ids:
            items = list(items)
            self.all_keys = [codec.digest(self.origin, item.key) for item in items if isinstance(item, Finding)]
        await self.to.take_each(items, self._keep, lambda item: f"an entry for {item.folder}")

    async def _keep(self, tx: Sql, item: Finding | FoundSession) -> None:
        if isinstance(item, Finding) and self.reader.lives_in_project and self.to.fallback:
            item = replace(item, folder=self.to.fallback.worktree, checkout=item.folder)
        place = await self.to.place(tx, item.folder)
        if (project := await self.to.project(tx, place)) is None:
            self.to.report.excluded += 1
        elif isinstance(item, Finding):
            await self._keep_finding(tx, item, place, project)
        else:
            await self._keep_session(tx, item, place, project)

    async def _keep_session(self, tx: Sql, found: FoundSession, place: Place, project: Project) -> None:
        session = exchange.decode_session(exchange.encode_session(found.session))
        if await transfer.lost_an_observation(tx, session.id):  # its summaries tell of that observation too
            return
        placed = [part for part in await sessions.parts(tx, session.agent, session.id) if part.project_id != project.id]
        if project.path.startswith(NOWHERE) and placed:
            return
        await leave_stand_ins(tx, project, session)
        await self.to.keep_session(tx, project, session, found.passages, [place.project, place.worktree])

    async def _keep_finding(self, tx: Sql, finding: Finding, place: Place, project: Project) -> None:
        report = self.to.report
        keys = await self._keys(tx, project, finding, finding.key)
        observation = await self._observation(tx, finding, place, project, keys[0])
        fingerprint = _fingerprint(observation)
        earlier = await transfer.imported(tx, keys)
        uid, read_as = earlier or (await self._reworded(tx, project, observation) or observation.uid, "")
        current = await observations.by_uid(tx, uid)
        if current is None:
            observation = replace(observation, uid=uid)
            if await was_forgotten(tx, project, observation, [place.project, place.worktree]):
                report.forgotten += 1
                return
            saved = await self._save(tx, observation)
            report.added += 1
        else:
            revised = _revised(current, observation, project, has_changed=fingerprint != read_as)
            saved = current if revised == current else await self._save(tx, revised)
            report.revised += revised != current
            report.unchanged += revised == current
        if fingerprint != read_as:
            await transfer.mark_imported(tx, keys[0], uid, fingerprint, observation.session)
        if saved and saved.project:
            report.projects[saved.project] += 1

    async def _save(self, tx: Sql, observation: Observation) -> Observation | None:
        return await Editor(tx, Source.IMPORT).write(observation, f"imported from {self.origin}")

    async def _keys(self, sql: Sql, project: Project, finding: Finding, key: str) -> list[str]:
        """The one for a new observation, then those that it had before its project moved or was placed."""
        if not self.reader.lives_in_project:
            return [codec.digest(self.origin, key)]
        stand_ins = (name for name in (finding.folder, finding.checkout) if name.startswith(NOWHERE))
        paths = (project.path, *stand_ins, *await projects.aliases(sql, project.id))
        return [codec.digest(self.origin, path, key) for path in paths]

    async def _observation(self, sql: Sql, finding: Finding, place: Place, project: Project, uid: str) -> Observation:
        """Redacted, and checked like anything else from outside."""
        closure = finding.closure
        if closure and closure.successor:
            keys = await self._keys(sql, project, finding, closure.successor)
            closure = replace(closure, successor=(await transfer.imported(sql, keys) or keys)[0])
        observation = Observation(
            **_with_relative_files(finding, place).wording(),
            uid=uid,
            source=Source.IMPORT,
            recorded_at=time.time(),
            project_id=project.id,
            agent=finding.agent,
            session=finding.session,
            origin=self.origin,
            closure=closure,
        )
        return exchange.redacted(checked(Observation, codec.to_plain(observation), ""))

    async def _reworded(self, sql: Sql, project: Project, observation: Observation) -> str:
        """The uid of an observation that is no longer in the source, and that this one is much like."""
        if not self.reader.has_no_ids:
            return ""
        likeness = {
            other.uid: SequenceMatcher(None, other.text.split(), observation.text.split(), autojunk=False).ratio()
            for other in await transfer.unclaimed(sql, self.origin, project.id, self.all_keys)
        }
        return max((uid for uid in likeness if likeness[uid] >= SAME_OBSERVATION), key=likeness.__getitem__, default="")


def _with_relative_files(finding: Finding, place: Place) -> Draft:
    """Files outside the project are dropped."""
    files = finding.draft.files
    for root in (place.worktree, finding.checkout, finding.folder):
        if root and not root.startswith(NOWHERE):
            files = tuple(file if exchange.is_inside(file) else relative(file, root, root) for file in files)
    return replace(finding.draft, files=tuple(dict.fromkeys(f for f in files if exchange.is_inside(f) and f != ".")))


def _fingerprint(observation: Observation) -> str:
    """Without times: a file that was only touched has not changed."""
    closure = observation.closure
    ending = closure and (closure.ending, closure.reason, closure.successor)
    return codec.digest(observation.type, observation.text, observation.cues, ending)


def _revised(current: Observation, read: Observation, project: Project, *, has_changed: bool) -> Observation:
    revised = current
    if (current.project or "").startswith(NOWHERE) and not project.path.startswith(NOWHERE):
        revised = replace(revised, project_id=project.id, files=current.files or read.files)
    if has_changed and _fingerprint(current) != _fingerprint(read):
        if current.source is Source.IMPORT:
            revised = replace(revised, **replace(read, valid_from=current.valid_from).wording())
        if current.closure is None or current.closure.source is Source.IMPORT:
            revised = replace(revised, closure=read.closure)
    return revised
