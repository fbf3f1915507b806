"""What exports read in bulk, and what imports need to know so that they add nothing twice."""

from collections.abc import AsyncIterator, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from observer.records.filters import Filters, Scope
from observer.records.observations import Observation
from observer.records.sessions import Session
from observer.store import changes, observations, sessions, tombstones
from observer.store.sql import EACH, Sql

PAGE = 200


@dataclass(frozen=True, slots=True)
class SharedPassage:
    """A passage, as it travels with its session."""

    event: str  # the uid of the event that it was
    at: float
    text: str


async def each_observation(sql: Sql, scope: Scope) -> AsyncIterator[Observation]:
    """Closed and held ones included. Of commits, which git has, only those that someone has corrected."""
    condition, parameters = observations.in_scope(scope)
    corrected = "SELECT 1 FROM revisions WHERE observation_id = o.id AND source != 'import'"
    clauses = f"WHERE o.id > ? AND {condition} AND ({observations.IS_LESSON} OR EXISTS ({corrected})) ORDER BY o.id"
    page: list[Observation] = []
    while page := await observations.select(sql, f"{clauses} LIMIT {PAGE}", [page[-1].id if page else 0, *parameters]):
        for observation in page:
            yield observation


async def each_session(sql: Sql, scope: Scope) -> AsyncIterator[Session]:
    condition, parameters = sessions.matching(scope, Filters())
    clauses = f"WHERE s.row > ? AND {condition} ORDER BY s.row LIMIT {PAGE}"
    page: list[Session] = []
    while page := await sessions.select(sql, clauses, [page[-1].row if page else 0, *parameters]):
        for session in page:
            yield session


async def passages(sql: Sql, session_row: int) -> list[SharedPassage]:
    return [SharedPassage(uid, at, text) for _, uid, at, text in await sessions.passages(sql, [session_row])]


async def put_session(tx: Sql, session: Session, said: Sequence[SharedPassage]) -> int:
    """Stores a record from elsewhere, with those of its passages that were not forgotten here. Returns its row."""
    session = replace(session, row=await sessions.save(tx, session))
    await changes.log(tx, "session", session.row, session.project_id, session.id)
    gone = await tombstones.forgotten(tx, "event", (passage.event for passage in said))
    for passage in said:
        if passage.event not in gone:
            await sessions.add_passage(tx, session, passage.event, passage.at, passage.text)
    return session.row


async def has(sql: Sql, kind: Literal["observation", "event"], uid: str) -> bool:
    return bool(await sql.value(f"SELECT 1 FROM {kind}s WHERE uid = ?", (uid,)))


async def is_empty(sql: Sql, project_id: int) -> bool:
    return not await sql.value(
        """SELECT EXISTS (SELECT 1 FROM observations WHERE project_id = ?1)
               OR EXISTS (SELECT 1 FROM sessions WHERE project_id = ?1)""",
        (project_id,),
    )


async def was_captured(sql: Sql, session_row: int) -> bool:
    """Whether the session's own events were read here, so that its record is first-hand."""
    return bool(await sql.value("SELECT 1 FROM threads WHERE session_row = ?", (session_row,)))


async def set_uses(tx: Sql, uid: str, uses: int) -> None:
    await tx.run("UPDATE observations SET uses = ? WHERE uid = ?", (uses, uid))


async def owners_of_revisions(sql: Sql, uids: Iterable[str]) -> dict[str, int]:
    """Those of the revisions that are known, and the id of each one's observation."""
    return await sql.pairs(f"SELECT uid, observation_id FROM revisions WHERE uid IN {EACH}", (uids,))


async def imported(sql: Sql, keys: Iterable[str]) -> tuple[str, str] | None:
    """The observation's uid and the fingerprint, if any of the keys was imported before."""
    row = await sql.one(f"SELECT uid, fingerprint FROM imported WHERE key IN {EACH}", (keys,))
    return (row[0], row[1]) if row else None


async def mark_imported(tx: Sql, key: str, uid: str, fingerprint: str, session: str) -> None:
    await tx.run("INSERT OR REPLACE INTO imported VALUES (?, ?, ?, ?)", (key, uid, fingerprint, session))


async def lost_an_observation(sql: Sql, session: str) -> bool:
    """Whether an observation that was imported from the session has been forgotten."""
    return bool(
        await sql.value(
            """SELECT 1 FROM imported i JOIN tombstones t ON t.kind = 'observation' AND t.key = i.uid
               WHERE i.session = ?""",
            (session,),
        )
    )


async def unclaimed(sql: Sql, origin: str, project_id: int, keys: Iterable[str]) -> list[Observation]:
    """The project's observations of that origin that none of the keys stands for."""
    return await observations.select(
        sql,
        f"""WHERE o.origin != '' AND o.origin = ? AND o.project_id = ?
            AND o.uid NOT IN (SELECT uid FROM imported WHERE key IN {EACH})""",
        [origin, project_id, keys],
    )


async def session_folders(sql: Sql) -> dict[str, str]:
    """Where each session that was captured here began."""
    return await sql.pairs("SELECT session, folder FROM beginnings")
