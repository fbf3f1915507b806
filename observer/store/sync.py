"""Where this store stands with its hub: the joined logs, and what of each the hub has."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from observer.records.observations import GIT, Observation, Revision
from observer.records.sessions import Session
from observer.store import observations, sessions, shared_files
from observer.store.sql import EACH, Sql

FORGOTTEN_IF_OWN = "forgotten-if-own"  # with its whole project, or by a reader

_UNQUEUED_ERASURES = f"""FROM hub_logs l JOIN changes c ON c.project_id = l.project_id AND c.seq > l.pushed
    WHERE l.id = ? AND c.kind = 'forgotten' AND NOT EXISTS (
        SELECT 1 FROM hub_entries
        WHERE log_id = l.id AND kind IN ('forgotten', '{FORGOTTEN_IF_OWN}') AND key = c.key)"""


@dataclass(frozen=True, slots=True)
class Log:
    id: int
    name: str  # empty for the personal log
    project_id: int  # 0 for the personal log
    pulled: int
    pushed: int
    mark: str

    def holds(self, observation: Observation) -> bool:
        return (observation.project_id or observations.GLOBAL) == self.project_id


class Known(NamedTuple):
    """What is kept about an entry besides its content."""

    sent: bool
    weight: tuple[int, ...] = ()
    seal: str = ""


async def logs(sql: Sql) -> list[Log]:
    """The personal log comes last, so that sessions find their projects' observations in place."""
    return await sql.records(Log, "SELECT * FROM hub_logs ORDER BY name = '', name")


async def log(sql: Sql, log_id: int) -> Log | None:
    return await sql.record(Log, "SELECT * FROM hub_logs WHERE id = ?", (log_id,))


async def joined(sql: Sql) -> dict[int, str]:
    """The name on the hub of each project that has joined."""
    return await sql.pairs("SELECT project_id, name FROM hub_logs WHERE name != '' ORDER BY name")


async def join(tx: Sql, name: str, project_id: int) -> None:
    await tx.run("INSERT OR IGNORE INTO hub_logs (name, project_id) VALUES (?, ?)", (name, project_id))


async def leave(tx: Sql, name: str) -> None:
    await tx.run("DELETE FROM hub_logs WHERE name = ?", (name,))


async def leave_all(tx: Sql) -> None:
    await tx.run("DELETE FROM hub_logs")
    await tx.run("DELETE FROM hub_sessions")


async def set_pulled(tx: Sql, log_id: int, pulled: int) -> None:
    await tx.run("UPDATE hub_logs SET pulled = ? WHERE id = ?", (pulled, log_id))


async def set_pushed(tx: Sql, log: Log, pushed: int) -> None:
    """Unless it was set back meanwhile."""
    await tx.run("UPDATE hub_logs SET pushed = ? WHERE id = ? AND pushed = ?", (pushed, log.id, log.pushed))


async def set_mark(tx: Sql, log_id: int, mark: str) -> None:
    await tx.run("UPDATE hub_logs SET mark = ? WHERE id = ?", (mark, log_id))


async def start_over(tx: Sql, log: Log) -> None:
    """Assumes nothing about what the hub has."""
    await tx.run("UPDATE hub_logs SET pulled = 0, pushed = 0, mark = '' WHERE id = ?", (log.id,))
    await tx.run("UPDATE hub_entries SET sent = 0 WHERE log_id = ?", (log.id,))
    if log.project_id == observations.GLOBAL:
        await tx.run("UPDATE hub_sessions SET sent = 0")


async def known(sql: Sql, log_id: int, kind: str, keys: Iterable[str]) -> dict[str, Known]:
    rows = await sql.all(
        f"SELECT key, sent, weight, seal FROM hub_entries WHERE log_id = ? AND kind = ? AND key IN {EACH}",
        (log_id, kind, keys),
    )
    return {key: Known(bool(sent), tuple(json.loads(weight)), seal) for key, sent, weight, seal in rows}


async def record(tx: Sql, log_id: int, kind: str, entries: Mapping[str, Known]) -> None:
    """A seal that is already there stays."""
    await tx.many(
        """INSERT INTO hub_entries VALUES (?, ?, ?, ?, ?, ?)
           ON CONFLICT DO UPDATE SET sent = excluded.sent, weight = excluded.weight""",
        ((log_id, kind, key, each.sent, json.dumps(each.weight), each.seal) for key, each in entries.items()),
    )


async def unsent(sql: Sql, log_id: int, kind: str, limit: int) -> list[str]:
    return await sql.column(
        "SELECT key FROM hub_entries WHERE log_id = ? AND kind = ? AND NOT sent LIMIT ?", (log_id, kind, limit)
    )


async def revised(sql: Sql, log: Log, until: int) -> list[list[Revision]]:
    """The histories of the log's observations that changed after `pushed`, and have a revision that the hub lacks."""
    ids = await sql.column(
        """SELECT DISTINCT o.id FROM changes c CROSS JOIN observations o ON o.id = c.subject
           WHERE seq > ?1 AND seq <= ?2 AND c.project_id = ?3 AND +o.project_id = ?3 AND kind = 'observation'
           AND EXISTS (
               SELECT 1 FROM revisions r WHERE observation_id = o.id AND NOT EXISTS (
                   SELECT 1 FROM hub_entries WHERE log_id = ?4 AND kind = 'revision' AND key = r.uid AND sent))""",
        (log.pushed, until, log.project_id, log.id),
    )
    return [await observations.history(sql, number) for number in sorted(ids)]


async def queue_erasures(tx: Sql, log: Log) -> None:
    """What was forgotten after `pushed` now waits to be sent."""
    await tx.run(
        f"""INSERT INTO hub_entries (log_id, kind, key, sent)
            SELECT DISTINCT l.id, iif(c.key IN hub_spared, '{FORGOTTEN_IF_OWN}', 'forgotten'), c.key, 0
            {_UNQUEUED_ERASURES}""",
        (log.id,),
    )


async def spare_teammates(tx: Sql, log: Log) -> None:
    """Of what is forgotten and not yet queued, a hub will only ever erase this person's own observations."""
    await tx.run(f"INSERT OR IGNORE INTO hub_spared SELECT c.key {_UNQUEUED_ERASURES}", (log.id,))


async def has_unqueued_erasures(sql: Sql, log: Log) -> bool:
    return bool(await sql.value(f"SELECT 1 {_UNQUEUED_ERASURES} LIMIT 1", (log.id,)))


async def stored(sql: Sql, uids: Iterable[str]) -> dict[str, Observation]:
    """Those of the observations that are here, in whatever project."""
    return {o.uid: o for o in await observations.select(sql, f"WHERE o.uid IN {EACH}", [uids])}


async def count_travelling(sql: Sql, project_id: int) -> int:
    return await sql.number(
        "SELECT count(*) FROM observations WHERE project_id = ? AND NOT held AND origin NOT IN (?, ?)",
        (project_id, shared_files.ORIGIN, GIT),
    )


async def unsent_sessions(sql: Sql, project_ids: Iterable[int], limit: int) -> list[int]:
    """The rows of first-hand records that the hub lacks as they are now. One with no turn yet says nothing."""
    return await sql.column(
        f"""SELECT s.row FROM sessions s LEFT JOIN hub_sessions h ON h.session_row = s.row
            WHERE s.project_id IN {EACH} AND coalesce(h.sent < h.version, s.summary != '{{}}')
            AND EXISTS (SELECT 1 FROM threads WHERE session_row = s.row) LIMIT ?""",
        (project_ids, limit),
    )


async def share_session(tx: Sql, subject: str, session_row: int, hub_project: str) -> tuple[str, int]:
    """Gives the session this name in the personal log, unless it has one. Returns its name and version there."""
    await tx.run(
        """INSERT OR REPLACE INTO hub_sessions (subject, session_row, session, project_uid, hub_project)
           SELECT ?1, s.row, s.id, p.uid, ?3 FROM sessions s JOIN projects p ON p.id = s.project_id
           WHERE s.row = ?2 AND NOT EXISTS (SELECT 1 FROM hub_sessions WHERE session_row = ?2)""",
        (subject, session_row, hub_project),
    )
    (row,) = await tx.all("SELECT subject, version FROM hub_sessions WHERE session_row = ?", (session_row,))
    return row["subject"], row["version"]


async def set_sessions_sent(tx: Sql, versions: Iterable[tuple[str, int]]) -> None:
    await tx.many("UPDATE hub_sessions SET sent = ? WHERE subject = ?", [(number, name) for name, number in versions])


async def session_records(sql: Sql, subjects: Iterable[str]) -> list[Session]:
    named = f"SELECT session_row FROM hub_sessions WHERE subject IN {EACH}"
    return await sessions.select(sql, f"WHERE s.row IN ({named})", [subjects])


async def has_gone_sessions(sql: Sql) -> bool:
    return bool(await sql.value("SELECT 1 FROM hub_sessions WHERE session_row IS NULL"))


async def settle_gone_sessions(tx: Sql, log_id: int) -> None:
    """Those that were forgotten wait to be told to the hub. The others were only merged, by linking projects."""
    await tx.run(
        """INSERT OR IGNORE INTO hub_entries (log_id, kind, key, sent)
           SELECT ?, 'forgotten', subject, 0 FROM hub_sessions h WHERE session_row IS NULL
           AND (EXISTS (SELECT 1 FROM tombstones WHERE kind = 'session' AND key = h.session)
                OR EXISTS (SELECT 1 FROM tombstones WHERE kind = 'project' AND key = h.project_uid)
                OR EXISTS (SELECT 1 FROM local_tombstones WHERE session = h.session)
                OR EXISTS (SELECT 1 FROM local_tombstones JOIN projects USING (path)
                           WHERE session = '' AND uid = h.project_uid))""",
        (log_id,),
    )
    await tx.run("DELETE FROM hub_sessions WHERE session_row IS NULL")


async def stand_ins(sql: Sql, hub_project: str) -> list[int]:
    """The projects that hold nothing but other machines' session records of that hub project."""
    return await sql.column(
        """SELECT DISTINCT p.id FROM hub_sessions h JOIN sessions s ON s.row = h.session_row
           JOIN projects p ON p.id = s.project_id
           WHERE h.hub_project = ? AND instr(p.path, s.machine || ':') = 1
           AND NOT EXISTS (SELECT 1 FROM observations WHERE project_id = p.id)""",
        (hub_project,),
    )
