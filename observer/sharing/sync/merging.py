"""Takes revisions from a log into the store. A log reaches only its own project, and speaks only for its writers.

Whatever a teammate writes is marked as coming from the hub, and is never a preference or global. Holding an observation
for review, and rejecting it, are this machine's own affair; approving it is a change like any other.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from observer.records.observations import Observation, ObservationType, Revision
from observer.sharing.sync.outcome import Outcome
from observer.sharing.sync.protocol import Entry, Kind, travels
from observer.store import changes, convergence, observations, shared_files, sync, transfer, writer
from observer.store.sql import Sql
from observer.store.sync import Known, Log, Stored

ORIGIN = "hub"

Arrival = tuple[Entry, Revision]


async def take(tx: Sql, log: Log, person: str, arrivals: Sequence[Arrival], outcome: Outcome, *, hold: bool) -> None:
    """`hold` keeps back for review what teammates have newly written or reworded."""
    by_observation: dict[str, list[Arrival]] = {}
    for entry, revision in {entry.uid: (entry, revision) for entry, revision in arrivals}.values():
        by_observation.setdefault(revision.state.uid, []).append((entry, revision))
    successors = (revision.state.closure.successor for _, revision in arrivals if revision.state.closure)
    stored = await sync.stored(tx, [*by_observation, *successors])
    owners = await transfer.owners_of_revisions(tx, (entry.uid for entry, _ in arrivals))
    gone = {
        *await changes.forgotten(tx, "observation", by_observation),
        *await sync.known(tx, log.id, Kind.FORGOTTEN, by_observation),
    }

    noted: dict[str, Known] = {}
    added: list[tuple[Revision, Sequence[Revision]]] = []
    revised: list[tuple[Stored, list[Revision]]] = []
    for uid, group in by_observation.items():
        ours = stored.get(uid)
        if uid in gone:
            continue
        is_claim = any(owners[entry.uid] != (ours and ours.id) for entry, _ in group if entry.uid in owners)
        if is_claim or (ours and ours.project_id != log.project_id):
            outcome.skipped.append(f"Observation {uid} was not taken: here, another project or lesson has its uid.")
            continue
        for entry, revision in group:
            is_own_copy = entry.uid in owners and revision.signer.author == person
            noted[entry.uid] = Known(True, entry.weight, "" if is_own_copy else entry.seal)
        new = [_as_kept(revision, log, person, stored) for entry, revision in group if entry.uid not in owners]
        if hold:
            current = await observations.by_uid(tx, uid) if ours else None
            new = [each if each.signer.author == person else _held_if_news(each, current) for each in new]
        outcome.pulled += len(new)
        if ours:
            revised.append((ours, new))
        else:
            added.append((convergence.winner(new, {entry.uid: entry.weight for entry, _ in group}), new))
    await sync.record(tx, log.id, Kind.REVISION, noted)
    await writer.adopt_all(tx, added, log.project_id or None)
    if added and log.project_id:  # so that an observation that is also shared through git shows once
        await shared_files.read_again(tx, log.project_id)
    for ours, new in revised:
        outcome.conflicts += await _merge(tx, log, ours, new)


async def _merge(tx: Sql, log: Log, ours: Stored, new: Sequence[Revision]) -> int:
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


def _held_if_news(revision: Revision, current: Observation | None) -> Revision:
    is_approved = current is not None and not current.held and current.text == revision.state.text
    return revision if is_approved else replace(revision, state=replace(revision.state, held=True))


def _as_kept(revision: Revision, log: Log, person: str, stored: Mapping[str, Stored]) -> Revision:
    state, ours = revision.state, stored.get(revision.state.uid)
    if revision.signer.author == person:
        origin = ours.origin if ours and not ours.origin.startswith(shared_files.ORIGIN) else ORIGIN
        return replace(revision, state=replace(state, origin=origin))
    closure = state.closure
    # Forgetting follows successors, so one must not lead out of the project.
    if closure and (successor := stored.get(closure.successor)) and successor.project_id != log.project_id:
        closure = replace(closure, successor="")
    kind = ObservationType.DECISION if state.type is ObservationType.PREFERENCE else state.type
    return replace(revision, state=replace(state, origin=ORIGIN, type=kind, closure=closure))
