"""Empties the events that a user took back. Their rows stay, so that reading the file again adds nothing."""

from observer.records.events import Rewind
from observer.store.sql import EACH, Sql


async def drop(tx: Sql, session_row: int, rewind: Rewind) -> tuple[set[str], list[int]]:
    """Returns the uids of the events that were still there, and the ids of their threads."""
    rows = await tx.all(
        """UPDATE events SET body = NULL WHERE thread_id IN (SELECT id FROM threads WHERE session_row = ?)
           AND at >= ? AND at < ? AND body NOTNULL RETURNING uid, thread_id""",
        (session_row, rewind.since, rewind.until),
    )
    uids = {uid for uid, _ in rows}
    await tx.run(f"DELETE FROM passages WHERE session_row = ? AND event_uid IN {EACH}", (session_row, uids))
    return uids, sorted({thread_id for _, thread_id in rows})


async def were_distilled(sql: Sql, thread_id: int, uids: set[str]) -> bool:
    query = f"SELECT 1 FROM events WHERE thread_id = ? AND episode_id NOTNULL AND uid IN {EACH}"
    return bool(await sql.one(query, (thread_id, uids)))


async def restore_trail(tx: Sql, thread_id: int, trail: str) -> bool:
    """Returns whether this is the main thread."""
    return not await tx.value("UPDATE threads SET note = ? WHERE id = ? RETURNING subagent", (trail, thread_id))
