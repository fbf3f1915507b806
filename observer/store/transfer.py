"""What exports read in bulk, and what imports need to know so that they add nothing twice."""

from collections.abc import Iterable
from typing import Literal

from observer.records.filters import Scope
from observer.records.observations import Observation
from observer.records.sessions import Session
from observer.store import observations, sessions
from observer.store.changes import TombstoneKind
from observer.store.sql import EACH, Sql, listed


async def observations_after(sql: Sql, scope: Scope, after_id: int, limit: int) -> list[Observation]:
    """Closed and held ones included. Of commits, which git has, only those that someone has corrected."""
    condition, parameters = observations.in_scope(scope)
    corrected = "SELECT 1 FROM revisions WHERE observation_id = o.id AND source != 'import'"
    condition += f" AND ({observations.IS_LESSON} OR EXISTS ({corrected}))"
    return await observations.select(
        sql, f"WHERE o.id > ? AND {condition} ORDER BY o.id LIMIT ?", [after_id, *parameters, limit]
    )


async def sessions_after(sql: Sql, scope: Scope, after_row: int, limit: int) -> list[Session]:
    return await sessions.select(
        sql,
        "WHERE s.row > ? AND (? OR s.project_id = ?) ORDER BY s.row LIMIT ?",
        [after_row, scope.all_projects, scope.project_id, limit],
    )


async def passages(sql: Sql, session_row: int) -> list[tuple[str, float, str]]:
    """The event's uid, the time and the text."""
    return await sql.tuples(
        "SELECT event_uid, at, text FROM passages WHERE session_row = ? ORDER BY id", (session_row,)
    )


async def tombstones(sql: Sql) -> list[tuple[TombstoneKind, str, float]]:
    return await sql.tuples("SELECT kind, key, at FROM tombstones")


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


async def set_uses(tx: Sql, observation_id: int, uses: int) -> None:
    await tx.run("UPDATE observations SET uses = ? WHERE id = ?", (uses, observation_id))


async def owners_of_revisions(sql: Sql, uids: Iterable[str]) -> dict[str, int]:
    """Those of the revisions that are known, and the id of each one's observation."""
    return await sql.pairs(f"SELECT uid, observation_id FROM revisions WHERE uid IN {EACH}", (listed(uids),))


async def imported(sql: Sql, keys: Iterable[str]) -> tuple[str, str] | None:
    """The observation's uid and the fingerprint, if any of the keys was imported before."""
    row = await sql.one(f"SELECT uid, fingerprint FROM imported WHERE key IN {EACH}", (listed(keys),))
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
        [origin, project_id, listed(keys)],
    )


async def session_folders(sql: Sql) -> dict[str, str]:
    """Where each session that was captured here began."""
    return await sql.pairs("SELECT session, folder FROM beginnings")
