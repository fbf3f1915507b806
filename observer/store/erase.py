"""Removes rows and text for good. Indexes, review items and undo logs follow by trigger and cascade."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from observer.records import codec
from observer.records.observations import Observation
from observer.records.sessions import Session
from observer.store import changes, observations, sessions
from observer.store.sql import EACH, Sql

Within = Sequence[int] | None  # the ids of projects, or None for any


class StoredEvent(NamedTuple):
    id: int
    uid: str
    session_row: int
    kind: str
    body: str


async def covered_sessions(sql: Sql, ids: Iterable[str], within: Within, of: Iterable[int] = ()) -> list[Session]:
    """The records of these sessions `within` some projects, and all `of` these projects."""
    clauses = f"WHERE (s.id IN {EACH} AND {_is_within('s', within)}) OR s.project_id IN {EACH}"
    return await sessions.select(sql, clauses, [ids, of])


async def sessions_starting(sql: Sql, prefix: str, project_id: int | None) -> list[str]:
    """Also those known only from their observations, as imported ones are."""
    return await sql.column(
        """SELECT id FROM sessions WHERE id >= ?1 AND id < ?2 AND coalesce(?3, project_id) = project_id
           UNION SELECT session FROM observations
           WHERE session >= ?1 AND session < ?2 AND coalesce(?3, project_id) = project_id""",
        (*observations.starting_with(prefix), project_id),
    )


async def covered(
    sql: Sql,
    *,
    uids: Iterable[str] = (),
    sessions: Iterable[str] = (),
    within: Within = None,
    of: Iterable[int] = (),
) -> list[Observation]:
    """Those with these uids, those of these sessions `within` some projects, and all `of` these projects."""
    return await observations.select(
        sql,
        f"WHERE o.uid IN {EACH} OR (o.session IN {EACH} AND {_is_within('o', within)}) OR o.project_id IN {EACH}",
        [uids, sessions, of],
    )


async def withdrawn_versions(sql: Sql, ids: Iterable[int]) -> list[Observation]:
    """First versions that were taken back, made from the same events as these observations."""
    return await observations.select(
        sql,
        f"""WHERE o.ending = 'withdrawn' AND o.id IN (
                SELECT b.observation_id FROM evidence a JOIN evidence b USING (event_uid)
                JOIN observations k ON k.id = a.observation_id WHERE k.id IN {EACH} AND k.project_id = o.project_id)""",
        [ids],
    )


async def observations_citing(sql: Sql, event_uids: Iterable[str], within: Within) -> list[Observation]:
    """Without first versions that were taken back."""
    return await observations.select(
        sql,
        f"""WHERE o.id IN (SELECT observation_id FROM evidence WHERE event_uid IN {EACH})
            AND o.ending IS NOT 'withdrawn' AND {_is_within("o", within)}""",
        [event_uids],
    )


async def events_by_uid(sql: Sql, uids: Iterable[str], within: Within) -> list[StoredEvent]:
    return await _events(sql, f"e.uid IN {EACH} AND {_is_within('e', within)}", uids)


async def events_of_session(sql: Sql, session_row: int) -> list[StoredEvent]:
    return await _events(sql, "t.session_row = ?", session_row)


async def uncited_events_with(sql: Sql, fragments: Iterable[str], within: Within) -> list[StoredEvent]:
    """Reads every event of the project."""
    return await _events(
        sql,
        f"""{_is_within("e", within)} AND EXISTS (SELECT 1 FROM json_each(?) WHERE instr(e.body, value))
            AND NOT EXISTS (SELECT 1 FROM evidence WHERE event_uid = e.uid)""",
        fragments,
    )


async def event_uids(sql: Sql, rows: Iterable[int]) -> list[str]:
    return await sql.column(
        f"SELECT uid FROM events WHERE thread_id IN (SELECT id FROM threads WHERE session_row IN {EACH})", (rows,)
    )


async def shared_files(sql: Sql, uids: Iterable[str]) -> list[tuple[str, str]]:
    """The checkout, and the digest of the name, of each file that holds one of these observations."""
    return await sql.tuples(f"SELECT worktree, name FROM lesson_files WHERE uid IN {EACH}", (uids,))


async def positions(sql: Sql) -> list[tuple[str, str]]:
    return await sql.tuples("SELECT path, position FROM transcripts")


async def drop_observations(tx: Sql, doomed: Iterable[Observation]) -> None:
    for observation in doomed:
        await tx.run("DELETE FROM observations WHERE id = ?", (observation.id,))
        await changes.log(tx, "forgotten", observation.id, observation.project_id, observation.uid)


async def drop_sessions(tx: Sql, rows: Iterable[int]) -> None:
    await tx.run(f"DELETE FROM sessions WHERE row IN {EACH}", (rows,))


async def drop_passages(tx: Sql, ids: Iterable[int]) -> None:
    await tx.run(f"DELETE FROM passages WHERE id IN {EACH}", (ids,))


async def rewrite_events(tx: Sql, bodies: Mapping[int, str | None]) -> None:
    await tx.many("UPDATE events SET body = ?2 WHERE id = ?1", bodies.items())


async def blank_trails(tx: Sql, rows: Iterable[int]) -> None:
    """Trails quote their sessions in fragments too small to recognise, so they go whole."""
    threads = await tx.column(f"UPDATE threads SET note = '{{}}' WHERE session_row IN {EACH} RETURNING id", (rows,))
    await tx.run(f"UPDATE episodes SET error = '' WHERE thread_id IN {EACH}", (threads,))


async def rewrite_revision(tx: Sql, uid: str, state: Observation) -> None:
    """The one exception to revisions never changing."""
    await tx.run("UPDATE revisions SET state = ? WHERE uid = ?", (codec.dumps(state), uid))


async def compact(sql: Sql) -> bool:
    """Rewrites the file and empties the WAL. False if a reader kept the WAL from being emptied."""
    await sql.run("VACUUM")
    return not await sql.value("PRAGMA wal_checkpoint(TRUNCATE)")


def _is_within(table: str, within: Within) -> str:
    return "1" if within is None else f"+{table}.project_id IN ({', '.join(f'{number:d}' for number in within)})"


async def _events(sql: Sql, condition: str, *parameters: object) -> list[StoredEvent]:
    query = f"""SELECT e.id, e.uid, t.session_row, e.kind, coalesce(e.body, '')
                FROM events e JOIN threads t ON t.id = e.thread_id WHERE {condition}"""
    return await sql.records(StoredEvent, query, parameters)
