"""Applies a log's new entries in order. The position moves last and every step can be repeated, so none is missed."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field

from observer.records.sessions import Session
from observer.sharing.checking import MalformedError, checked
from observer.sharing.exchange import SharedPassage
from observer.sharing.sync import merging, protocol, session_records
from observer.sharing.sync.outcome import Outcome
from observer.sharing.sync.protocol import Entry, Kind, Page, SessionRecord
from observer.sharing.sync.remote import Remote
from observer.store import projects, sessions, sync
from observer.store.config import load_config
from observer.store.database import Database
from observer.store.sync import Known, Log
from observer.upkeep.forgetting import forget
from observer.upkeep.forgetting.journal import Forgetting


@dataclass(slots=True)
class _Checked:
    revisions: list[merging.Arrival] = field(default_factory=list)
    sessions: list[tuple[SessionRecord, Session, list[SharedPassage]]] = field(default_factory=list)
    forgotten: list[str] = field(default_factory=list)
    retracted: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)


async def pull_page(db: Database, remote: Remote, log: Log, outcome: Outcome) -> bool:
    """True if there is more."""
    page = await remote.pull(log.name, log.pulled, log.mark)
    found = await asyncio.to_thread(_check, page, log)
    outcome.skipped += found.skipped
    hold = load_config(db.home).upkeep.hold_for_review
    # Revisions go first: they include what the forgetting machine made of the related observations.
    async with db.write() as tx:
        if await sync.log(tx, log.id) is None:  # it was left meanwhile
            return False
        await sync.set_mark(tx, log.id, page.mark)
        await merging.take(tx, log, remote.connection.person, found.revisions, outcome, hold=hold)
    await _forget(db, log, found.forgotten, outcome)
    async with db.write() as tx:
        if await sync.log(tx, log.id) is None:
            return False
        await sync.record(tx, log.id, Kind.FORGOTTEN, dict.fromkeys(found.forgotten, Known(True)))
        await sync.record(tx, log.id, Kind.RETRACTED, dict.fromkeys(found.retracted, Known(True)))
        for record, session, passages in found.sessions:
            outcome.pulled += await session_records.take(tx, log, record, session, passages)
        await sync.set_pulled(tx, log.id, page.last)
    return page.more


def _check(page: Page, log: Log) -> _Checked:
    found = _Checked()
    for plain in page.entries:
        try:
            entry = checked(Entry, plain, "entry")
            if entry.kind is Kind.REVISION:
                found.revisions.append((entry, protocol.read_revision(entry)))
            elif entry.kind is Kind.SESSION:
                if log.name != protocol.PERSONAL:
                    raise MalformedError("a project's log holds no session records")
                found.sessions.append(protocol.read_session(entry))
            else:
                (found.forgotten if entry.kind is Kind.FORGOTTEN else found.retracted).append(entry.uid)
        except MalformedError as error:
            found.skipped.append(f"An entry from the hub was not taken: {error}.")
    return found


async def _forget(db: Database, log: Log, uids: Sequence[str], outcome: Outcome) -> None:
    """Erases only what belongs to this log."""
    if not uids:
        return
    here = [uid for uid, ours in (await sync.stored(db.read, uids)).items() if ours.project_id == log.project_id]
    project = await projects.get(db.read, log.project_id)
    if here:
        await forget.erase(db, Forgetting(observations=tuple(here), within=project.uid if project else ""))
        outcome.forgotten += len(here)
    if log.name != protocol.PERSONAL:
        return
    by_project: dict[int, list[Session]] = {}
    for session in await sessions.get(db.read, await sync.session_rows(db.read, uids)):
        by_project.setdefault(session.project_id, []).append(session)
    for project_id, doomed in by_project.items():
        if project := await projects.get(db.read, project_id):
            names, until = tuple(session.id for session in doomed), max(session.last_at for session in doomed)
            await forget.erase(db, Forgetting(sessions=names, within=project.uid, at=until))
            outcome.forgotten += len(doomed)
