"""Events, each stored once per project however often it is read."""

from collections.abc import Iterable, Sequence
from typing import Any

from observer.records import codec
from observer.records.events import Event, Kind, Outcome, Rewind
from observer.store.sql import EACH, Sql, parsed

_BESIDE_THE_BODY = ("uid", "at", "kind", "outcome", "agent", "session", "subagent")
_SELECT = """
    SELECT e.body, e.uid, e.at, e.kind, e.outcome, s.agent, s.id AS session, t.subagent
    FROM events e JOIN threads t ON t.id = e.thread_id JOIN sessions s ON s.row = t.session_row
    WHERE e.body IS NOT NULL AND"""


async def sort_out(sql: Sql, project_id: int, events: Sequence[Event]) -> tuple[list[Event], set[str]]:
    """The events to store, and the uids of those among them that only bring the outcome of a stored call."""
    rows = await sql.all(
        f"SELECT uid, outcome = 'unknown' AND body NOTNULL FROM events WHERE uid IN {EACH} AND project_id = ?",
        ((event.uid for event in events), project_id),
    )
    stored = {uid: bool(awaits) for uid, awaits in rows}
    awaits_outcome = dict(stored)
    wanted: dict[str, Event] = {}
    for event in events:
        is_unknown = event.outcome is Outcome.UNKNOWN
        if event.uid not in awaits_outcome or (awaits_outcome[event.uid] and not is_unknown):
            wanted.pop(event.uid, None)
            wanted[event.uid] = event
            awaits_outcome[event.uid] = is_unknown
        elif event.kind is Kind.MESSAGE and event.uid in wanted:
            wanted[event.uid] = event
    return list(wanted.values()), wanted.keys() & stored.keys()


async def put(tx: Sql, project_id: int, thread_id: int, events: Iterable[Event]) -> None:
    """Takes what `sort_out` returned. A completed call moves to the end of its thread, where its result came."""
    await tx.many(
        "INSERT OR REPLACE INTO events VALUES (NULL, ?, ?, ?, NULL, ?, ?, ?, ?)",
        [(e.uid, project_id, thread_id, e.at, e.kind.value, e.outcome and e.outcome.value, _body(e)) for e in events],
    )


async def reword(tx: Sql, project_id: int, messages: Iterable[Event]) -> None:
    """Some agents write a message again as it grows. The last wording holds, until the turn has ended."""
    await tx.many(
        "UPDATE events SET body = ? WHERE uid = ? AND project_id = ? AND episode_id IS NULL AND body NOTNULL",
        [(_body(message), message.uid, project_id) for message in messages],
    )


async def take_back(tx: Sql, session_row: int, rewind: Rewind) -> tuple[set[str], list[int]]:
    """Empties the events that a user rewound. Their rows stay, so that reading the file again adds nothing.

    Returns the uids of those that were still there, and the ids of the threads in which some had been distilled.
    """
    rows = await tx.all(
        """UPDATE events SET body = NULL WHERE thread_id IN (SELECT id FROM threads WHERE session_row = ?)
           AND at >= ? AND at < ? AND body NOTNULL RETURNING uid, thread_id, episode_id""",
        (session_row, rewind.since, rewind.until),
    )
    uids = {row["uid"] for row in rows}
    await tx.run(f"DELETE FROM passages WHERE session_row = ? AND event_uid IN {EACH}", (session_row, uids))
    return uids, sorted({row["thread_id"] for row in rows if row["episode_id"]})


async def unbatched(sql: Sql, thread_id: int, limit: int) -> list[Event]:
    """The thread's events that are in no episode yet, in the order they were read."""
    return await _select(sql, "e.thread_id = ? AND e.episode_id IS NULL ORDER BY e.id LIMIT ?", [thread_id, limit])


async def of_episode(sql: Sql, episode_id: int) -> list[Event]:
    condition = "e.thread_id = (SELECT thread_id FROM episodes WHERE id = ?1) AND e.episode_id = ?1 ORDER BY e.id"
    return await _select(sql, condition, [episode_id])


async def of_session(sql: Sql, session_row: int, limit: int, offset: int = 0) -> list[Event]:
    return await _select(sql, "s.row = ? ORDER BY e.at, e.id LIMIT ? OFFSET ?", [session_row, limit, offset])


async def by_uid(sql: Sql, project_id: int | None, uids: Iterable[str]) -> list[Event]:
    """In order of time. A global observation (project None) has no events, since they belong to one project."""
    return await _select(sql, f"e.uid IN {EACH} AND e.project_id = ? ORDER BY e.at, e.id", [uids, project_id])


async def place_of(sql: Sql, project_id: int | None, uid: str) -> int | None:
    """How many of its session's events come before it. None if it is not kept."""
    place: int | None = await sql.value(
        """SELECT (SELECT count(e.body) FROM threads t JOIN events e ON e.thread_id = t.id
                   WHERE t.session_row = own.session_row AND (e.at, e.id) < (x.at, x.id))
           FROM events x JOIN threads own ON own.id = x.thread_id
           WHERE x.uid = ? AND x.project_id = ? AND x.body NOTNULL""",
        (uid, project_id),
    )
    return place


async def last_to_write(sql: Sql, project_id: int, lines: Sequence[str], since: float, until: float) -> Event | None:
    """The latest edit in that time that added one of these lines."""
    edits = """SELECT e.id FROM sessions s CROSS JOIN threads t ON t.session_row = s.row
               CROSS JOIN events e ON e.thread_id = t.id
               WHERE s.project_id = ?1 AND s.last_at >= ?3 AND s.started_at <= ?4 AND e.at BETWEEN ?3 AND ?4
                 AND e.outcome = 'ok' AND instr(e.body, '"edits"') AND EXISTS (
                     SELECT 1 FROM json_each(e.body, '$.edits') edit, json_each(?2) line
                     WHERE instr(json_extract(edit.value, '$.added'), line.value))
               ORDER BY e.at DESC LIMIT 1"""
    found = await _select(sql, f"e.id = ({edits})", [project_id, lines, since, until]) if lines else []
    return next(iter(found), None)


async def _select(sql: Sql, condition: str, parameters: Sequence[Any]) -> list[Event]:
    rows = await sql.all(f"{_SELECT} {condition}", parameters)
    return [parsed(Event, body, **dict(zip(_BESIDE_THE_BODY, beside, strict=True))) for body, *beside in rows]


def _body(event: Event) -> str:
    fields = codec.stated(event)
    for name in (*_BESIDE_THE_BODY, "ended_at"):
        fields.pop(name, None)
    return codec.dumps(fields)
