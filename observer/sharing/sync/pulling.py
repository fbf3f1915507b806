"""Applies a log's new entries in order. The position moves last and every step can be repeated, so none is missed.

A log reaches only its own project, and speaks only for its writers. Whatever a teammate writes is marked as coming
from the hub, and is never a preference or global. Holding an observation for review, and rejecting it, are this
machine's own affair; approving it is a change like any other.
"""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import replace

from observer.records.observations import Observation, ObservationType, Revision
from observer.records.sessions import Session
from observer.sharing.sync.channel import Channel
from observer.sharing.sync.protocol import MAX_PASSAGES, PERSONAL, Entry, Kind, SessionRecord, read_entries, travels
from observer.store import (
    convergence,
    erase,
    index,
    observations,
    projects,
    sessions,
    shared_files,
    sync,
    tombstones,
    transfer,
    writer,
)
from observer.store.config import load_config
from observer.store.sql import Sql
from observer.store.sync import Known, Log
from observer.upkeep.forgetting import forget
from observer.upkeep.forgetting.journal import Forgetting

ORIGIN = "hub"


async def pull_page(channel: Channel) -> bool:
    """True if there is more."""
    log, outcome = channel.log, channel.outcome
    page = await channel.remote.pull(log.name, log.pulled, log.mark)
    received, refused = await asyncio.to_thread(read_entries, page.entries, is_personal=log.name == PERSONAL)
    outcome.skipped += [f"An entry from the hub was not taken: {refusal.cause}." for refusal in refused]
    # Revisions go first: they include what the forgetting machine made of the related observations.
    async with channel.write() as tx:
        await sync.set_mark(tx, log.id, page.mark)
        await _take_revisions(tx, channel, [(each.entry, each.revision) for each in received if each.revision])
    await _forget(channel, [each.subject for each in received if each.entry.kind is Kind.FORGOTTEN])
    async with channel.write() as tx:
        for kind in (Kind.FORGOTTEN, Kind.RETRACTED):
            erased = {each.subject: Known(True) for each in received if each.entry.kind is kind}
            await sync.record(tx, log.id, kind, erased)
        for each in received:
            if each.session:
                outcome.pulled += await _take_session(tx, log, each.entry.body, each.session)
        await sync.set_pulled(tx, log.id, page.last)
    return page.more


async def _take_revisions(tx: Sql, channel: Channel, arrivals: Sequence[tuple[Entry, Revision]]) -> None:
    log, outcome, person = channel.log, channel.outcome, channel.remote.connection.person
    hold = load_config(channel.db.home).upkeep.hold_for_review
    entries = {entry.uid: entry for entry, _ in arrivals}
    by_observation: dict[str, list[Revision]] = {}
    for revision in {revision.uid: revision for _, revision in arrivals}.values():
        by_observation.setdefault(revision.state.uid, []).append(revision)
    successors = (revision.state.closure.successor for _, revision in arrivals if revision.state.closure)
    stored = await sync.stored(tx, [*by_observation, *successors])
    owners = await transfer.owners_of_revisions(tx, entries)
    gone = {
        *await tombstones.forgotten(tx, "observation", by_observation),
        *await sync.known(tx, log.id, Kind.FORGOTTEN, by_observation),
    }

    noted: dict[str, Known] = {}
    added: list[tuple[Revision, Sequence[Revision]]] = []
    revised: list[tuple[Observation, list[Revision]]] = []
    for uid, group in by_observation.items():
        ours = stored.get(uid)
        if uid in gone:
            continue
        is_claim = any(owners[each.uid] != (ours and ours.id) for each in group if each.uid in owners)
        if is_claim or (ours and not log.holds(ours)):
            outcome.skipped.append(f"Observation {uid} was not taken: here, another project or lesson has its uid.")
            continue
        for each in group:
            is_own_copy = each.uid in owners and each.signer.author == person
            noted[each.uid] = Known(True, entries[each.uid].weight, "" if is_own_copy else entries[each.uid].seal)
        new = [_as_kept(each, log, person, stored, hold=hold) for each in group if each.uid not in owners]
        outcome.pulled += len(new)
        if ours:
            revised.append((ours, new))
        else:
            added.append((convergence.winner(new, {each.uid: noted[each.uid].weight for each in new}), new))
    await sync.record(tx, log.id, Kind.REVISION, noted)
    await writer.adopt(tx, added, log.project_id or None)
    if added and log.project_id:  # so that an observation that is also shared through git shows once
        await shared_files.read_again(tx, log.project_id)
    for ours, new in revised:
        outcome.conflicts += await _merge(tx, log, ours, new)


async def _merge(tx: Sql, log: Log, ours: Observation, new: Sequence[Revision]) -> int:
    """Returns how many conflicts it filed."""
    await writer.extend(tx, ours.id, new)
    history = await observations.history(tx, ours.id)
    known = await sync.known(tx, log.id, Kind.REVISION, (revision.uid for revision in history))
    shared = {revision.uid for revision in history if revision.uid in known or travels(revision.state)}
    if not shared:
        return 0
    return await writer.settle(
        tx,
        ours.id,
        log.project_id or None,
        ours=ours.revision,
        rivals=shared,
        at_stake={ours.revision, *(revision.uid for revision in new)} if new else (),
        weights={uid: each.weight for uid, each in known.items()},
    )


def _as_kept(revision: Revision, log: Log, person: str, stored: Mapping[str, Observation], *, hold: bool) -> Revision:
    """`hold` keeps back for review what teammates have newly written or reworded."""
    state, ours = revision.state, stored.get(revision.state.uid)
    if revision.signer.author == person:
        origin = ours.origin if ours and not ours.origin.startswith(shared_files.ORIGIN) else ORIGIN
        return replace(revision, state=replace(state, origin=origin))
    closure = state.closure
    # Forgetting follows successors, so one must not lead out of the project.
    if closure and (successor := stored.get(closure.successor)) and not log.holds(successor):
        closure = replace(closure, successor="")
    kind = ObservationType.DECISION if state.type is ObservationType.PREFERENCE else state.type
    is_approved = ours is not None and not ours.held and ours.text == state.text
    state = replace(state, origin=ORIGIN, type=kind, closure=closure, held=hold and not is_approved)
    return replace(revision, state=state)


async def _take_session(tx: Sql, log: Log, record: SessionRecord, session: Session) -> bool:
    """False if the session was forgotten, or the record here is first-hand or newer."""
    if await sync.known(tx, log.id, Kind.FORGOTTEN, [record.uid]):
        return False
    if any([await transfer.was_captured(tx, part.row) for part in await sessions.parts(tx, session.agent, session.id)]):
        return False
    earlier = next(iter(await sync.session_records(tx, [record.uid])), None)
    if earlier and earlier.last_at > session.last_at:
        return False
    stand_in = f"{session.machine}:{record.path}"
    project_id = earlier.project_id if earlier else await _project_id(tx, record.hub_project, stand_in)
    ran_in = [stand_in, record.path, session.cwd]
    if session.started_at <= await tombstones.forgotten_until(tx, project_id, session.id, ran_in):
        return False
    session = replace(session, project_id=project_id or (await projects.create(tx, stand_in, "folder")).id)
    row = await transfer.put_session(tx, session, record.passages)
    await sync.share_session(tx, record.uid, row, record.hub_project)
    wanted = {passage.event for passage in record.passages}
    wanted -= set(await tombstones.forgotten(tx, "event", wanted))
    if dropped := [number for number, uid, _, _ in await sessions.passages(tx, [row]) if uid not in wanted]:
        await erase.drop_passages(tx, dropped)
        if len(record.passages) < MAX_PASSAGES:  # so they were forgotten, not crowded out
            await index.scrub(tx)
    return True


async def _project_id(sql: Sql, hub_project: str, stand_in: str) -> int | None:
    """The clone that is joined by that name, or else the stand-in, if there is one yet."""
    for project_id, name in (await sync.joined(sql)).items():
        if name == hub_project:
            return project_id
    known = await projects.at_nearest(sql, [stand_in], ("folder",))
    return known[0].id if known else None


async def _forget(channel: Channel, uids: Sequence[str]) -> None:
    """Erases only what belongs to this log."""
    db, log = channel.db, channel.log
    if here := tuple(uid for uid, ours in (await sync.stored(db.read, uids)).items() if log.holds(ours)):
        project = await projects.get(db.read, log.project_id)
        await forget.erase(db, Forgetting(observations=here, within=project.uid if project else ""))
        channel.outcome.forgotten += len(here)
    by_project: dict[int, list[Session]] = {}
    for session in await sync.session_records(db.read, uids) if log.name == PERSONAL else ():
        by_project.setdefault(session.project_id, []).append(session)
    for project_id, doomed in by_project.items():
        if project := await projects.get(db.read, project_id):
            names, until = tuple(session.id for session in doomed), max(session.last_at for session in doomed)
            await forget.erase(db, Forgetting(sessions=names, within=project.uid, at=until))
            channel.outcome.forgotten += len(doomed)
