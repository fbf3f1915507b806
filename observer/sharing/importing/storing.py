"""Stores what a reader found: once, as a revision when its source has changed, and never if it was forgotten.

What the user did to an imported observation (a pin, their own wording, closing it) outlasts any import.
"""

import time
from dataclasses import dataclass, replace
from difflib import SequenceMatcher

from observer.capture.scope import Place, relative
from observer.capture.scope.projects import NOWHERE
from observer.records import codec
from observer.records.observations import Draft, Observation, Source
from observer.records.sessions import Project
from observer.sharing import exchange
from observer.sharing.checking import checked
from observer.sharing.importing.destination import Destination
from observer.sharing.importing.findings import Finding, FoundSession
from observer.sharing.importing.sources import Reader
from observer.store import changes, observations, projects, sessions, transfer
from observer.store.sql import Sql
from observer.store.writer import Editor

SAME_OBSERVATION = 0.75  # the share of words, in order, that a rewording keeps


@dataclass(slots=True)
class Keeper:
    to: Destination
    origin: str
    reader: Reader
    all_keys: list[str]  # if the source has no ids

    async def keep_session(self, tx: Sql, found: FoundSession) -> None:
        place = await self.to.place(tx, found.folder)
        project = await self.to.project(tx, place)
        if project is None:
            self.to.report.excluded += 1
            return
        session = exchange.decode_session(exchange.encode_session(found.session))
        if await transfer.lost_an_observation(tx, session.id):  # its summaries tell of that observation too
            return
        placed = [part for part in await sessions.parts(tx, session.agent, session.id) if part.project_id != project.id]
        if project.path.startswith(NOWHERE) and placed:
            return
        await self.to.leave_stand_ins(tx, project, session)
        await self.to.keep_session(tx, project, session, found.passages, [place.project, place.worktree])

    async def keep_finding(self, tx: Sql, finding: Finding) -> None:
        report = self.to.report
        place = await self.to.place(tx, finding.folder)
        project = await self.to.project(tx, place)
        if project is None:
            report.excluded += 1
            return
        keys = await self._keys(tx, project, finding, finding.key)
        observation = await self._observation(tx, finding, place, project, keys[0])
        fingerprint = _fingerprint(observation)
        uid, read_as = await transfer.imported(tx, keys) or (
            await self._reworded(tx, observation) or observation.uid,
            "",
        )
        current = await observations.by_uid(tx, uid)
        if current is None:
            ran_in = [place.project, place.worktree]
            is_gone = await self.to.was_forgotten(tx, project, observation.session, observation.valid_from, ran_in)
            if is_gone or await changes.forgotten(tx, "observation", [uid]):
                report.forgotten += 1
                return
            saved = await self._save(tx, replace(observation, uid=uid))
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
        closure, ended = None, finding.ended
        if ended:
            keys = await self._keys(sql, project, finding, ended.successor)
            successor = (await transfer.imported(sql, keys) or keys)[0] if ended.successor else ""
            editor = Editor(sql, Source.IMPORT)
            closure = editor.closure(finding.draft, ended.ending, ended.at, ended.reason, successor=successor)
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

    async def _reworded(self, sql: Sql, observation: Observation) -> str:
        """The uid of an observation that is no longer in the source, and that this one is much like."""
        if not self.reader.has_no_ids or observation.project_id is None:
            return ""
        likeness = {
            other.uid: SequenceMatcher(None, other.text.split(), observation.text.split(), autojunk=False).ratio()
            for other in await transfer.unclaimed(sql, self.origin, observation.project_id, self.all_keys)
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
    ending = observation.closure and (
        observation.closure.ending,
        observation.closure.reason,
        observation.closure.successor,
    )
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
