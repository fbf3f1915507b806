"""What was injected where, why, and what the agent then fetched. A record never outlives the text that it quotes."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from observer.records import codec
from observer.records.filters import Scope
from observer.store.sql import EACH, Sql

UNKNOWN = 0  # the project_id column where the project was not known yet


class Occasion(StrEnum):
    BRIEFING = "briefing"
    PROMPT = "prompt"
    HANDOVER = "handover"
    FAILURE = "failure"
    READ = "read"
    EDIT = "edit"
    NUDGE = "nudge"


class Form(StrEnum):
    """How an observation appeared."""

    WHOLE = "whole"
    ROW = "row"  # in an index, which does not count as having been told
    COVERED = "covered"  # not at all, because another item said the same
    POINTER = "pointer"  # one line, as the agent repeated an edit that it had been told about


class Recipient(NamedTuple):
    """A context: a session's main conversation, or one of its subagents."""

    session: str
    agent: str
    subagent: str = ""


class Entry(NamedTuple):
    observation_id: int
    form: Form
    reason: str
    fetched_at: float | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Nudge:
    """The failure that an agent was asked to write a note about."""

    agent: str
    session: str
    signatures: tuple[str, ...] = ()
    evidence: tuple[str, ...] = ()  # event uids
    files: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Injection:
    scope: Scope
    recipient: Recipient
    occasion: Occasion
    at: float
    text: str
    notice: str
    tokens: int
    entries: tuple[Entry, ...] = ()
    session_rows: tuple[int, ...] = ()  # the sessions that it tells of
    nudge: Nudge | None = None


async def add(tx: Sql, injection: Injection) -> None:
    """Adds nothing if something that it quotes was forgotten in the meantime."""
    ids, rows = {entry.observation_id for entry in injection.entries}, set(injection.session_rows)
    present = await tx.value(
        f"""SELECT (SELECT count(*) FROM observations WHERE id IN {EACH})
                 + (SELECT count(*) FROM sessions WHERE row IN {EACH})""",
        (ids, rows),
    )
    if present < len(ids) + len(rows):
        return
    number = await tx.value(
        """INSERT INTO injections (project_id, worktree, session, agent, subagent, occasion, at, text, notice, tokens)
           VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id""",
        (
            *(injection.scope.project_id or UNKNOWN, injection.scope.worktree, *injection.recipient),
            *(injection.occasion.value, injection.at, injection.text, injection.notice, injection.tokens),
        ),
    )
    await tx.many(
        "INSERT INTO injected_observations VALUES (?, ?, ?, ?, ?, ?)",
        [(number, position, *entry) for position, entry in enumerate(injection.entries)],
    )
    await tx.many("INSERT INTO injected_sessions VALUES (?, ?)", [(number, row) for row in rows])
    if injection.nudge:
        await tx.run("INSERT INTO nudges VALUES (?, ?, NULL)", (number, codec.dumps(injection.nudge)))


async def lose_context(tx: Sql, recipient: Recipient, at: float) -> None:
    await tx.run("INSERT OR REPLACE INTO lost_contexts VALUES (?, ?, ?, ?)", (*recipient, at))


async def still_held(sql: Sql, recipient: Recipient) -> tuple[float, list[tuple[int, Form]], list[int]]:
    """When the context was last lost (0 if never), and the observations and session rows that it was given since."""
    theirs = "session = ?1 AND agent = ?2 AND subagent = ?3"
    lost = f"SELECT coalesce(max(at), 0) FROM lost_contexts WHERE {theirs}"
    given = f"SELECT id FROM injections WHERE {theirs} AND at >= ({lost})"
    [(lost_at, entries, rows)] = await sql.all(
        f"""SELECT ({lost}),
                   (SELECT json_group_array(json_array(observation_id, form)) FROM injected_observations
                    WHERE injection_id IN ({given})),
                   (SELECT json_group_array(session_row) FROM injected_sessions WHERE injection_id IN ({given}))""",
        recipient,
    )
    return lost_at, [(number, Form(form)) for number, form in json.loads(entries)], json.loads(rows)


async def newest(sql: Sql, scope: Scope, limit: int) -> list[Injection]:
    """Newest first. Their session rows and nudges are not filled in."""
    here = f"i.project_id = ?2 OR (i.project_id = {UNKNOWN} AND i.worktree = ?3)"
    rows = await sql.all(
        f"SELECT * FROM injections i WHERE {'1' if scope.all_projects else here} ORDER BY at DESC, id DESC LIMIT ?1",
        (limit,) if scope.all_projects else (limit, scope.project_id, scope.worktree),
    )
    entries: dict[int, list[Entry]] = {row["id"]: [] for row in rows}
    query = f"SELECT * FROM injected_observations WHERE injection_id IN {EACH} ORDER BY position"
    for number, _, observation_id, form, reason, fetched_at in await sql.all(query, (entries,)):
        entries[number].append(Entry(observation_id, Form(form), reason, fetched_at))
    return [
        Injection(
            scope=Scope(project_id=row["project_id"] or None, worktree=row["worktree"]),
            recipient=Recipient(row["session"], row["agent"], row["subagent"]),
            occasion=Occasion(row["occasion"]),
            entries=tuple(entries[row["id"]]),
            **{name: row[name] for name in ("at", "text", "notice", "tokens")},
        )
        for row in rows
    ]


async def mark_fetched(tx: Sql, scope: Scope, ids: Iterable[int], since: float, at: float) -> None:
    """A fetch does not say which session it comes from, so it counts for the latest injection of each observation."""
    await tx.many(
        f"""UPDATE injected_observations SET fetched_at = ?2
            WHERE observation_id = ?1 AND fetched_at IS NULL AND injection_id = (
                SELECT i.id FROM injected_observations e JOIN injections i ON i.id = e.injection_id
                WHERE e.observation_id = ?1 AND i.at >= ?3 AND i.project_id IN (?4, {UNKNOWN})
                ORDER BY e.injection_id DESC LIMIT 1)""",
        [(number, at, since, scope.project_id) for number in ids],
    )


async def claim_nudge(tx: Sql, scope: Scope, since: float, at: float) -> Nudge | None:
    """The project's latest unanswered nudge, which is answered from now on."""
    text = await tx.value(
        f"""UPDATE nudges SET answered_at = ?1 WHERE injection_id = (
                SELECT i.id FROM injections i JOIN nudges n ON n.injection_id = i.id
                WHERE i.at >= ?2 AND n.answered_at IS NULL
                  AND (i.project_id = ?3 OR (i.project_id = {UNKNOWN} AND i.worktree = ?4))
                ORDER BY i.at DESC LIMIT 1)
            RETURNING nudge""",
        (at, since, scope.project_id, scope.worktree),
    )
    return None if text is None else codec.loads(Nudge, text)


async def erase(
    tx: Sql, observation_ids: Iterable[int] = (), sessions: Iterable[str] = (), project_id: int | None = None
) -> None:
    """Removes what quotes these observations, what tells of or went to these sessions, and all of this project's.

    `sessions` are the agents' own ids.
    """
    names = list(sessions)
    await tx.run(
        f"""DELETE FROM injections WHERE project_id = ? OR session IN {EACH}
            OR id IN (SELECT injection_id FROM injected_observations WHERE observation_id IN {EACH})
            OR id IN (SELECT injection_id FROM injected_sessions
                      WHERE session_row IN (SELECT row FROM sessions WHERE id IN {EACH}))""",
        (project_id, names, observation_ids, names),
    )
    await tx.run(
        "DELETE FROM injections WHERE project_id = ? AND worktree IN (SELECT path FROM aliases WHERE project_id = ?)",
        (UNKNOWN, project_id),
    )
    await tx.run(f"DELETE FROM lost_contexts WHERE session IN {EACH}", (names,))


async def prune(tx: Sql, before: float) -> int:
    """Removes the records from before that time. Returns how many injections there were."""
    await tx.run("DELETE FROM lost_contexts WHERE at < ?", (before,))
    return len(await tx.column("DELETE FROM injections WHERE at < ? RETURNING id", (before,)))
