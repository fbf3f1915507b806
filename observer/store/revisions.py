"""The SQL behind `writer`. Every change is a revision, committed with its index entries and its line in the change log.

Callers redact first. What was forgotten is never written again.
"""

import time
import uuid
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from observer.records import codec
from observer.records.filters import EVERYWHERE
from observer.records.observations import Observation, Revision, Signer
from observer.records.problems import ConflictError
from observer.store import changes, index, observations, tombstones
from observer.store.sql import EACH, Sql

ROWS_AT_ONCE = 250

_KEEP = "INSERT OR IGNORE INTO revisions VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)"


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
    if await tombstones.forgotten(tx, "observation", [state.uid]):
        return None
    columns = _columns(revision, project_id)
    names, marks, values = ", ".join(columns), ", ".join("?" * len(columns)), list(columns.values())
    # Not an upsert, which would use up an id at every revision.
    number = await tx.value(
        f"UPDATE observations SET ({names}) = ({marks}) WHERE uid = ? RETURNING id", [*values, state.uid]
    )
    revised = number is not None
    if not revised:
        number = await tx.value(f"INSERT INTO observations ({names}) VALUES ({marks}) RETURNING id", values)
    await keep(tx, number, revision)
    for table, keys in _keys(state).items():
        if revised:
            await tx.run(f"DELETE FROM {table} WHERE observation_id = ?", (number,))
        await tx.many(f"INSERT OR IGNORE INTO {table} VALUES (?, ?)", [(number, key) for key in keys])
    await changes.log(tx, "observation", number, project_id, revision.uid)
    (saved,) = await observations.get(tx, EVERYWHERE, [number])
    await index.put_observation(tx, saved)
    return saved


async def add_all(tx: Sql, histories: Sequence[tuple[Revision, Sequence[Revision]]], project_id: int | None) -> None:
    """Adds many observations in a few statements. Each is given by its current revision, and all of its revisions.

    The caller has checked that none of them, and none of their revisions, is known or was forgotten.
    """
    if not histories:
        return
    rows = [_columns(current, project_id) for current, _ in histories]
    names, marks = ", ".join(rows[0]), f"({', '.join('?' * len(rows[0]))})"
    # Because of its triggers, each statement on this table has a journal of its own to write.
    for start in range(0, len(rows), ROWS_AT_ONCE):
        some = rows[start : start + ROWS_AT_ONCE]
        await tx.run(
            f"INSERT INTO observations ({names}) VALUES {', '.join([marks] * len(some))}",
            [value for row in some for value in row.values()],
        )
    uids = [row["uid"] for row in rows]
    ids = await tx.column(f"SELECT id FROM observations WHERE uid IN {EACH} ORDER BY id", (uids,))
    added = [(number, current.state) for number, (current, _) in zip(ids, histories, strict=True)]
    await tx.many(_KEEP, (_row(n, each) for n, (_, history) in zip(ids, histories, strict=True) for each in history))
    pairs: defaultdict[str, list[tuple[int, str]]] = defaultdict(list)
    for number, state in added:
        for table, keys in _keys(state).items():
            pairs[table] += [(number, key) for key in keys]
    for table, each in pairs.items():
        await tx.run(
            f"""INSERT OR IGNORE INTO {table}
                SELECT json_extract(value, '$[0]'), json_extract(value, '$[1]') FROM json_each(?)""",
            (each,),
        )
    await tx.run(
        f"""INSERT INTO changes SELECT NULL, 'observation', id, project_id, revision, ?
            FROM observations WHERE id IN {EACH}""",
        (time.time(), ids),
    )
    await index.add_observations(tx, added, project_id)


async def keep(tx: Sql, observation_id: int, revision: Revision) -> None:
    """Adds a revision to the history without making it current."""
    await tx.run(_KEEP, _row(observation_id, revision))


def _columns(revision: Revision, project_id: int | None) -> dict[str, Any]:
    state = revision.state
    closure = state.closure
    return {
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


def _keys(state: Observation) -> dict[str, Iterable[str]]:
    """What it is looked up by, for each table."""
    paths = {*state.files, *(citation.path for citation in state.citations)}
    return {"evidence": state.evidence, "observation_files": paths, "signatures": state.signatures}


def _row(observation_id: int, revision: Revision) -> tuple[Any, ...]:
    signer = revision.signer
    return (
        *(revision.uid, observation_id, revision.parent, revision.at),
        *(signer.source.value, signer.author, signer.machine),
        *(revision.note, codec.dumps(revision.state)),
    )
