"""Session records, and the passages that they are found by."""

import json
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from observer.records import codec
from observer.records.filters import Filters, Scope
from observer.records.sessions import Passage, Session, Summary
from observer.store import changes, events, index
from observer.store.observations import starting_with
from observer.store.sql import EACH, Sql

_PLAIN = ("id", "agent", "project_id", "machine", "branch", "cwd", "started_at", "last_at", "resume")
_COUNTS = ("prompts", "tool_calls", "failed_calls")


class Span(NamedTuple):
    sessions: int
    first: float | None
    last: float | None


def matching(scope: Scope, filters: Filters) -> tuple[str, list[Any]]:
    """A condition on `sessions s`, and its parameters. A session matches a time range that it overlaps."""
    conditions: dict[str, Sequence[Any]] = {"1": ()}
    if not scope.all_projects:
        conditions["s.project_id = ?"] = [scope.project_id]
    if filters.agent:
        conditions["s.agent = ?"] = [filters.agent]
    if filters.session:
        conditions["s.id >= ? AND s.id < ?"] = starting_with(filters.session)
    if filters.since is not None:
        conditions["s.last_at >= ?"] = [filters.since]
    if filters.until is not None:
        conditions["s.started_at < ?"] = [filters.until]
    return " AND ".join(conditions), [value for values in conditions.values() for value in values]


async def select(sql: Sql, clauses: str, parameters: Sequence[Any] = ()) -> list[Session]:
    """For the store's own modules: `clauses` follow `FROM sessions s`, from WHERE on."""
    joined = "SELECT s.*, p.path AS project FROM sessions s JOIN projects p ON p.id = s.project_id"
    rows = await sql.all(f"{joined} {clauses}", parameters)
    return [codec.from_plain(Session, dict(row, summary=json.loads(row["summary"]))) for row in rows]


async def get(sql: Sql, rows: Iterable[int]) -> list[Session]:
    """In the order asked for."""
    wanted = list(rows)
    found = {session.row: session for session in await select(sql, f"WHERE s.row IN {EACH}", [wanted])}
    return [found[row] for row in wanted if row in found]


async def parts(sql: Sql, agent: str, session_id: str) -> list[Session]:
    """The session's record in each project that it touched, starting with where it began."""
    return await select(sql, "WHERE s.id = ? AND s.agent = ? ORDER BY s.row", [session_id, agent])


async def newest(sql: Sql, scope: Scope, filters: Filters, limit: int, offset: int = 0) -> list[Session]:
    condition, parameters = matching(scope, filters)
    return await select(
        sql, f"WHERE {condition} ORDER BY s.last_at DESC LIMIT ? OFFSET ?", [*parameters, limit, offset]
    )


async def span(sql: Sql, scope: Scope, filters: Filters) -> Span:
    condition, parameters = matching(scope, filters)
    query = f"SELECT count(*), min(s.started_at), max(s.last_at) FROM sessions s WHERE {condition}"
    (found,) = await sql.records(Span, query, parameters)
    return found


async def running(sql: Sql, rows: Iterable[int]) -> set[int]:
    """Those of the rows whose agent is in the middle of a turn."""
    query = f"SELECT session_row FROM threads WHERE live AND closes_at NOTNULL AND session_row IN {EACH}"
    return set(await sql.column(query, (rows,)))


async def save(tx: Sql, session: Session) -> int:
    """Adds the record, or replaces the one of that session and project. Returns its row."""
    row = {name: getattr(session, name) for name in (*_PLAIN, *_COUNTS)} | {"summary": codec.dumps(session.summary)}
    columns, marks = ", ".join(row), ", ".join("?" * len(row))
    query = f"INSERT INTO sessions ({columns}) VALUES ({marks}) ON CONFLICT DO UPDATE SET ({columns}) = ({marks})"
    return await tx.number(f"{query} RETURNING row", [*row.values()] * 2)


async def summarise(tx: Sql, session: Session, summary: Summary) -> None:
    await tx.run("UPDATE sessions SET summary = ? WHERE row = ?", (codec.dumps(summary), session.row))
    await changes.log(tx, "session", session.row, session.project_id, session.id)


async def add_passage(tx: Sql, session: Session, event_uid: str, at: float, text: str) -> None:
    number = await tx.value(
        "INSERT OR IGNORE INTO passages VALUES (NULL, ?, ?, ?, ?, ?) RETURNING id",
        (session.row, session.project_id, event_uid, at, text),
    )
    if number is not None:
        passage = Passage(id=number, session_row=session.row, project_id=session.project_id, at=at, text=text)
        await index.put_passage(tx, passage)


async def passages(sql: Sql, rows: Iterable[int]) -> list[tuple[int, str, float, str]]:
    """Of these sessions, as they were added: the id, the event's uid, the time and the text."""
    query = f"SELECT id, event_uid, at, text FROM passages WHERE session_row IN {EACH} ORDER BY id"
    return await sql.tuples(query, (rows,))


async def passage(sql: Sql, number: int) -> tuple[str, int | None]:
    """Its text, and its place in the order of `events.of_session`."""
    for text, project_id, uid in await sql.all(
        "SELECT text, project_id, event_uid FROM passages WHERE id = ?", [number]
    ):
        return text, await events.place_of(sql, project_id, uid)
    return "", None


async def count_events(sql: Sql, row: int) -> int:
    query = "SELECT count(body) FROM threads t JOIN events e ON e.thread_id = t.id WHERE t.session_row = ?"
    return await sql.number(query, (row,))
