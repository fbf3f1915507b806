"""The fingerprints of each session's secrets, and the rewriting of what was stored before one was known."""

import json
from collections.abc import Callable, Iterable

from observer.records import codec
from observer.store import erase, sessions
from observer.store.sql import Sql

Remove = Callable[[str], str]

_OF_SESSION = "(SELECT t.id FROM threads t JOIN sessions s ON s.row = t.session_row WHERE s.id = ?)"
# The table, its column of text or JSON, and the column that names the thread.
_TEXTS = (("events", "body", "thread_id"), ("threads", "note", "id"))


async def fingerprints(sql: Sql, session: str) -> set[str]:
    return set(await sql.column("SELECT fingerprint FROM secret_fingerprints WHERE session = ?", (session,)))


async def sessions_with_some(sql: Sql, project_id: int | None, since: float) -> list[str]:
    return await sql.column(
        """SELECT id FROM sessions WHERE project_id = ? AND last_at >= ?
           AND id IN (SELECT session FROM secret_fingerprints)""",
        (project_id, since),
    )


async def add(tx: Sql, session: str, new: Iterable[str]) -> None:
    await tx.many("INSERT INTO secret_fingerprints VALUES (?, ?)", [(session, fingerprint) for fingerprint in new])


async def rewrite(tx: Sql, session: str, remove: Remove) -> bool:
    """Rewrites the session's events, trails, passages and summaries. True if any of them changed."""
    has_changed = False
    for table, column, thread in _TEXTS:
        rows = await tx.all(f"SELECT id, {column} FROM {table} WHERE {thread} IN {_OF_SESSION}", (session,))
        changed = [(new, number) for number, old in rows if old and (new := _without(old, remove)) != old]
        await tx.many(f"UPDATE {table} SET {column} = ? WHERE id = ?", changed)
        has_changed |= bool(changed)
    for record in await erase.covered_sessions(tx, [session], None):
        for number, event_uid, at, text in await sessions.passages(tx, [record.row]):
            if (kept := remove(text)) != text:
                await erase.drop_passages(tx, [number])
                await sessions.add_passage(tx, record, event_uid, at, kept)
                has_changed = True
        summary = codec.loads(type(record.summary), _without(codec.dumps(record.summary), remove))
        if summary != record.summary:
            await sessions.summarise(tx, record, summary)
            has_changed = True
    return has_changed


def _without(stored: str, remove: Remove) -> str:
    try:
        value = json.loads(stored)
    except ValueError:
        return remove(stored)
    kept = codec.map_texts(value, remove)
    return stored if kept == value else codec.dumps(kept)
