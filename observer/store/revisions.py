"""Writes observations. Every change is a revision, committed with its index entries and its line in the change log.

Callers redact first. What was forgotten is never written again.
"""

import time
import uuid
from collections.abc import Iterable

from observer.records import codec
from observer.records.filters import EVERYWHERE
from observer.records.observations import Observation, Revision, Signer
from observer.records.problems import ConflictError
from observer.store import changes, index, observations
from observer.store.sql import EACH, Sql, listed


async def save(
    tx: Sql, observation: Observation, signer: Signer, note: str = "", *, episode_id: int | None = None
) -> Observation | None:
    """Adds the observation, or revises the one with its uid. None if it was forgotten.

    An observation that was read from the store names the revision it was read at, and is refused if there is a newer.
    """
    current = await observations.by_uid(tx, observation.uid)
    if current and observation.revision and observation.revision != current.revision:
        raise ConflictError(f"Observation {current.id} has changed since you read it. Read it again, then retry.")
    state = observation.portable()
    saved = current
    if current is None or current.portable() != state or current.project_id != observation.project_id:
        parent = current.revision if current else ""
        revision = Revision(
            uid=uuid.uuid4().hex[:20], parent=parent, at=time.time(), signer=signer, note=note, state=state
        )
        saved = await apply(tx, revision, observation.project_id)
    if saved and episode_id is not None:
        await tx.run("UPDATE observations SET episode_id = ? WHERE id = ?", (episode_id, saved.id))
    return saved


async def apply(tx: Sql, revision: Revision, project_id: int | None) -> Observation | None:
    """Makes a revision, perhaps one from another store, the current one. None if its observation was forgotten."""
    state = revision.state
    if await changes.buried(tx, "observation", [state.uid]):
        return None
    closure = state.closure
    columns = {
        "project_id": project_id or observations.GLOBAL,
        "revision": revision.uid,
        "type": state.type.value,
        "source": state.source.value,
        "agent": state.agent,
        "session": state.session,
        "branch": state.branch,
        "origin": state.origin,
        "valid_from": state.valid_from,
        "valid_to": closure and closure.valid_to,
        "recorded_at": state.recorded_at,
        "ending": closure and closure.ending.value,
        "successor": (closure and closure.successor) or None,
        "pinned": state.pinned,
        "held": state.held,
        "backing": state.backing and state.backing.value,
        "uid": state.uid,
    }
    names, marks, values = ", ".join(columns), ", ".join("?" * len(columns)), list(columns.values())
    # Not an upsert, which would use up an id at every revision.
    number = await tx.value(
        f"UPDATE observations SET ({names}) = ({marks}) WHERE uid = ? RETURNING id", [*values, state.uid]
    )
    revised = number is not None
    if not revised:
        number = await tx.value(f"INSERT INTO observations ({names}) VALUES ({marks}) RETURNING id", values)
    await keep(tx, number, revision)
    paths = {*state.files, *(citation.path for citation in state.citations)}
    for table, keys in (("evidence", state.evidence), ("observation_files", paths), ("signatures", state.signatures)):
        if revised:
            await tx.run(f"DELETE FROM {table} WHERE observation_id = ?", (number,))
        await tx.many(f"INSERT OR IGNORE INTO {table} VALUES (?, ?)", [(number, key) for key in keys])
    await changes.log(tx, "observation", number, project_id, revision.uid)
    (saved,) = await observations.get(tx, EVERYWHERE, [number])
    await index.put_observation(tx, saved)
    return saved


async def keep(tx: Sql, observation_id: int, revision: Revision) -> None:
    """Adds a revision to the history without making it current."""
    signer = revision.signer
    await tx.run(
        "INSERT OR IGNORE INTO revisions VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (
            *(revision.uid, observation_id, revision.parent, revision.at),
            *(signer.source.value, signer.author, signer.machine),
            *(revision.note, codec.dumps(revision.state)),
        ),
    )


async def record_use(tx: Sql, ids: Iterable[int]) -> None:
    """Use raises rank. It is local to this store, so it makes no revision."""
    await tx.run(f"UPDATE observations SET uses = uses + 1 WHERE id IN {EACH}", (listed(ids),))
