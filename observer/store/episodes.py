"""Threads, and the episodes that they are cut into. Those that wait for the model queue here, not in memory."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from observer.records.events import Event, Kind
from observer.records.filters import Scope
from observer.records.sessions import Episode, ModelState
from observer.store.observations import in_scope
from observer.store.sql import EACH, Sql


class Thread(NamedTuple):
    id: int
    session_row: int
    subagent: str
    trail: str  # in the column `note`
    live: bool
    closes_at: float
    history_until: float = 0

    def is_live_at(self, at: float) -> bool:
        return self.live and at > self.history_until


class Waiting(NamedTuple):
    """One thread's queued episodes."""

    thread_id: int
    calls: int
    live: bool
    last_closed_at: float
    not_before: float  # 0 unless they have been tried
    turn_is_open: bool
    agent: str


async def touch_thread(
    tx: Sql, session_row: int, subagent: str, *, live: bool, closes_at: float, history_until: float = 0
) -> int:
    """Notes that the thread is getting events. Returns its id."""
    return await tx.number(
        """INSERT INTO threads (session_row, subagent, live, fresh, closes_at, history_until) VALUES (?, ?, ?, 1, ?, ?)
           ON CONFLICT DO UPDATE SET live = excluded.live, fresh = 1, closes_at = excluded.closes_at,
                                     history_until = max(history_until, excluded.history_until)
           RETURNING id""",
        (session_row, subagent, live, closes_at, history_until),
    )


async def out_of_order(
    sql: Sql, session_row: int, subagents: Iterable[str] | None = None
) -> list[tuple[int, str, float]]:
    """The threads whose beginning was read after a later part: id, subagent, and when that later part starts.

    One with pruned or forgotten events is left out, since its observations could not be made again.
    Each thread that is looked at is read whole, so `subagents` can name the few that have changed.
    """
    return await sql.tuples(
        f"""SELECT t.id, t.subagent, (SELECT at FROM events WHERE thread_id = t.id ORDER BY id LIMIT 1) AS first_at
           FROM threads t WHERE t.session_row = ? AND (? OR t.subagent IN {EACH})
           AND (SELECT min(iif(kind = 'call', NULL, at)) < first_at AND count(body) = count(*)
                FROM events WHERE thread_id = t.id)""",
        (session_row, subagents is None, subagents or ()),
    )


async def rewind(tx: Sql, thread_id: int, first_at: float) -> list[int]:
    """Puts the events from before `first_at` in front, and undoes the thread's episodes. Returns their ids."""
    await tx.run(
        """UPDATE events SET id = moved.new_id, episode_id = NULL
           FROM (SELECT id, (SELECT max(id) FROM events) + row_number() OVER (ORDER BY at >= ?, id) AS new_id
                 FROM events WHERE thread_id = ?) AS moved
           WHERE events.id = moved.id""",
        (first_at, thread_id),
    )
    await tx.run("UPDATE threads SET note = '{}', fresh = 1, closes_at = 0 WHERE id = ?", (thread_id,))
    return await tx.column("DELETE FROM episodes WHERE thread_id = ? RETURNING id", (thread_id,))


async def close_turns_at(tx: Sql, session_id: str, subagent: str | None, at: float, *, live: bool = True) -> None:
    """Moves the time at which the open turn ends: that of one thread, or with None of all the session's.

    Only live threads or only the others are touched, so that an ingest cannot cut a turn that is still going on.
    """
    await tx.run(
        """UPDATE threads SET closes_at = ? WHERE closes_at NOTNULL AND subagent = coalesce(?, subagent) AND live = ?
           AND session_row IN (SELECT row FROM sessions WHERE id = ?)""",
        (at, subagent, live, session_id),
    )


async def next_thread(sql: Sql, now: float, horizon: float) -> Thread | None:
    """A thread with new events or an ended turn, live ones first.

    No turn is ever set to close later than `horizon`, so one that is shows that the clock was set back.
    """
    query = """SELECT id, session_row, subagent, note, live, iif(closes_at > ?2, 0, closes_at), history_until
               FROM threads WHERE closes_at NOTNULL AND (fresh OR closes_at NOT BETWEEN ?1 AND ?2)
               ORDER BY live DESC, id LIMIT 1"""
    return await sql.record(Thread, query, (now, horizon))


async def next_closing(sql: Sql) -> float | None:
    at: float | None = await sql.value("SELECT min(closes_at) FROM threads WHERE closes_at NOTNULL")
    return at


async def open_turns(sql: Sql) -> int:
    return await sql.number("SELECT count(*) FROM threads WHERE closes_at NOTNULL")


async def settle_thread(tx: Sql, thread_id: int, trail: str, *, fresh: bool, turn_is_open: bool) -> None:
    await tx.run(
        "UPDATE threads SET note = ?, fresh = ?, closes_at = iif(?, closes_at, NULL) WHERE id = ?",
        (trail, fresh, turn_is_open, thread_id),
    )


async def restore_trail(tx: Sql, thread_id: int, trail: str) -> bool:
    """Returns whether this is the main thread."""
    return not await tx.value("UPDATE threads SET note = ? WHERE id = ? RETURNING subagent", (trail, thread_id))


async def add(tx: Sql, thread: Thread, events: Sequence[Event], state: ModelState, now: float) -> int:
    """Makes an episode of the thread's first unbatched events."""
    calls = sum(event.kind is Kind.CALL for event in events)
    episode_id: int = await tx.value(
        """INSERT INTO episodes (thread_id, started_at, ended_at, closed_at, calls, live, state)
           VALUES (?, ?, ?, ?, ?, ?, ?) RETURNING id""",
        (thread.id, events[0].at, events[-1].at, now, calls, thread.is_live_at(events[-1].at), state.value),
    )
    await tx.run(
        f"UPDATE events SET episode_id = ? WHERE +thread_id = ? AND uid IN {EACH}",
        (episode_id, thread.id, (event.uid for event in events)),
    )
    return episode_id


async def _select(sql: Sql, clauses: str, parameters: Sequence[Any] = ()) -> list[Episode]:
    """`clauses` follow `FROM episodes e, threads t, sessions s`, from WHERE on."""
    joined = """SELECT e.*, t.session_row, t.subagent, s.project_id
                FROM episodes e JOIN threads t ON t.id = e.thread_id JOIN sessions s ON s.row = t.session_row"""
    return await sql.records(Episode, f"{joined} {clauses}", parameters)


async def of_thread(sql: Sql, thread_id: int) -> list[int]:
    return await sql.column("SELECT id FROM episodes WHERE thread_id = ? ORDER BY id", (thread_id,))


async def unasked(sql: Sql, session_rows: Iterable[int]) -> list[int]:
    clauses = f"WHERE e.state = 'unasked' AND s.row IN {EACH} ORDER BY e.id"
    return [episode.id for episode in await _select(sql, clauses, [session_rows])]


async def redoable(sql: Sql, scope: Scope) -> list[int]:
    """Those behind open rule-made observations, which the model has not seen and whose events are still there."""
    condition, parameters = in_scope(scope)
    return await sql.column(
        f"""SELECT DISTINCT e.id FROM observations o JOIN episodes e ON e.id = o.episode_id
            WHERE {condition} AND o.source = 'rules' AND o.ending IS NULL AND e.state = 'unasked' AND NOT EXISTS (
                SELECT 1 FROM events WHERE thread_id = e.thread_id AND episode_id = e.id AND body IS NULL)
            ORDER BY e.id""",
        parameters,
    )


async def parked(sql: Sql, after_id: int) -> list[int]:
    return await sql.column("SELECT id FROM episodes WHERE state = 'parked' AND id > ? ORDER BY id", (after_id,))


async def waiting(sql: Sql) -> list[Waiting]:
    """Live threads first, then the oldest. Those that were tried in vain go last, so that they block no others."""
    return await sql.records(
        Waiting,
        """SELECT t.id, sum(e.calls), max(e.live), max(e.closed_at), max(e.not_before), t.closes_at NOTNULL, s.agent
           FROM episodes e JOIN threads t ON t.id = e.thread_id JOIN sessions s ON s.row = t.session_row
           WHERE e.state = 'queued' GROUP BY t.id ORDER BY max(e.not_before), max(e.live) DESC, min(e.id)""",
    )


async def next_run(sql: Sql, thread_id: int, limit: int) -> list[Episode]:
    """The thread's first queued episode and those queued directly after it."""
    clauses = """WHERE e.thread_id = ?1
                 AND e.id >= (SELECT min(id) FROM episodes WHERE thread_id = ?1 AND +state = 'queued')
                 ORDER BY e.id LIMIT ?2"""
    found = await _select(sql, clauses, [thread_id, limit])
    return found[: next((n for n, episode in enumerate(found) if episode.state != "queued"), len(found))]


async def before(sql: Sql, episode_id: int) -> int | None:
    """The previous episode of its thread, if the model has been shown that: the others lack the user's consent."""
    row = await sql.one(
        """SELECT id, state FROM episodes WHERE thread_id = (SELECT thread_id FROM episodes WHERE id = ?1) AND id < ?1
           ORDER BY id DESC LIMIT 1""",
        (episode_id,),
    )
    return row["id"] if row and row["state"] != "unasked" else None


async def by_id(sql: Sql, episode_ids: Iterable[int]) -> list[Episode]:
    """Thread by thread, in order."""
    return await _select(sql, f"WHERE e.id IN {EACH} ORDER BY t.id, e.id", [episode_ids])


async def postpone(tx: Sql, episode_ids: Iterable[int], until: float, error: str, *, attempts: int) -> None:
    await tx.run(
        f"UPDATE episodes SET not_before = ?, error = ?, attempts = ? WHERE state = 'queued' AND id IN {EACH}",
        (until, error, attempts, episode_ids),
    )


async def park(tx: Sql, episode_ids: Iterable[int], error: str) -> None:
    await tx.run(
        f"UPDATE episodes SET state = 'parked', not_before = 0, error = ? WHERE state = 'queued' AND id IN {EACH}",
        (error, episode_ids),
    )


async def replay(tx: Sql) -> int:
    """Queues the parked episodes again. Returns how many there were."""
    query = "UPDATE episodes SET state = 'queued', attempts = 0, error = '' WHERE state = 'parked' RETURNING id"
    return len(await tx.column(query))


async def set_state(tx: Sql, episode_ids: Iterable[int], state: ModelState) -> None:
    await tx.run(
        f"UPDATE episodes SET state = ?, attempts = 0, not_before = 0, error = '' WHERE id IN {EACH}",
        (state.value, episode_ids),
    )


async def count(sql: Sql, state: ModelState) -> int:
    return await sql.number("SELECT count(*) FROM episodes WHERE state = ?", (state.value,))


async def observations_made(sql: Sql) -> int:
    """How many observations the distillers have written and not taken back."""
    return await sql.number("SELECT count(*) FROM observations WHERE episode_id NOTNULL AND ending IS NOT 'withdrawn'")
