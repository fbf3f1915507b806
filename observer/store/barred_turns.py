"""The turns that touched something excluded, and the sessions that touched something local only. None of it is text."""

from collections.abc import Iterable
from typing import NamedTuple

from observer.store.sql import Sql

_THREADS = "SELECT t.id FROM threads t JOIN sessions s ON s.row = t.session_row WHERE s.id = ?2 AND s.agent = ?1"


class Turn(NamedTuple):
    since: float  # its prompt
    touched_at: float
    entry: str  # of `capture.exclude`


async def of_session(sql: Sql, agent: str, session: str) -> list[Turn]:
    query = "SELECT since, touched_at, entry FROM barred_turns WHERE agent = ? AND session = ?"
    return await sql.records(Turn, query, (agent, session))


async def prompt_times(sql: Sql, agent: str, session: str) -> list[float]:
    return await sql.column(
        f"SELECT at FROM events WHERE thread_id IN ({_THREADS}) AND kind = 'prompt'", (agent, session)
    )


async def bar(tx: Sql, agent: str, session: str, turn: Turn, until: float) -> None:
    """Also takes back what was stored of the turn, as far as it has not been distilled."""
    await tx.run(
        "INSERT OR IGNORE INTO barred_turns (agent, session, since, touched_at, entry) VALUES (?, ?, ?, ?, ?)",
        (agent, session, *turn),
    )
    taken = await tx.all(
        f"""DELETE FROM events WHERE thread_id IN ({_THREADS}) AND episode_id IS NULL AND at >= ?3 AND at < ?4
            RETURNING kind = 'prompt', kind = 'call', outcome IS 'failed', thread_id""",
        (agent, session, turn.since, until),
    )
    await tx.many(
        """UPDATE sessions SET prompts = prompts - ?, tool_calls = tool_calls - ?, failed_calls = failed_calls - ?
           WHERE row = (SELECT session_row FROM threads WHERE id = ?)""",
        map(tuple, taken),
    )


async def hold_back(tx: Sql, session_row: int, entries: Iterable[str]) -> None:
    await tx.many("INSERT OR IGNORE INTO held_back VALUES (?, ?)", [(session_row, entry) for entry in entries])


async def holding_back(sql: Sql, project_id: int) -> list[str]:
    """The entries of `capture.local_only` that the project's sessions have touched."""
    return await sql.column(
        "SELECT DISTINCT entry FROM held_back JOIN sessions ON row = session_row WHERE project_id = ?", (project_id,)
    )
