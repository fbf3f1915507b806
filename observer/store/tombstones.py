"""What was forgotten and must not come back. Observations and events are barred by uid, from every project.

A session's local tombstone holds in the project that is known by its path: what it did in another repository is that
repository's. That of a whole project holds for the work that was done at its path, so that linking a forgotten clone
costs the other clone nothing.
"""

import itertools
import math
from collections.abc import Iterable
from typing import Literal

from observer.store import projects
from observer.store.sql import EACH, Sql

Kind = Literal["observation", "event", "session", "project"]

WHOLE_PROJECT = ""  # in place of a session's id

_KEEP_LATER = "ON CONFLICT DO UPDATE SET at = max(at, excluded.at)"


async def add(tx: Sql, kind: Kind, keys: Iterable[str], at: float) -> None:
    await tx.many(f"INSERT INTO tombstones VALUES (?, ?, ?) {_KEEP_LATER}", [(kind, key, at) for key in keys])


async def forgotten(sql: Sql, kind: Kind, keys: Iterable[str]) -> dict[str, float]:
    """Those of the keys that were forgotten, and when."""
    return await sql.pairs(f"SELECT key, at FROM tombstones WHERE kind = ? AND key IN {EACH}", (kind, keys))


async def every(sql: Sql) -> list[tuple[Kind, str, float]]:
    return await sql.tuples("SELECT kind, key, at FROM tombstones")


async def add_local(tx: Sql, sessions: Iterable[str], paths: Iterable[str], at: float) -> None:
    rows = [(session, path, at) for session, path in itertools.product(sessions, paths)]
    await tx.many(f"INSERT INTO local_tombstones VALUES (?, ?, ?) {_KEEP_LATER}", rows)


async def every_local(sql: Sql) -> list[tuple[str, str, float]]:
    """The session, the path and the time."""
    return await sql.tuples("SELECT * FROM local_tombstones")


async def paths_of(sql: Sql, session: str) -> list[str]:
    return await sql.column("SELECT path FROM local_tombstones WHERE session = ? AND session != ''", (session,))


async def forgotten_until(sql: Sql, project_id: int | None, session: str, ran_in: Iterable[str]) -> float:
    """Up to when the session's work at those paths is kept out of the project. Minus infinity if it is not."""
    until: float | None = await sql.value(
        """SELECT max(at) FROM (
               SELECT at FROM tombstones WHERE kind = 'session' AND key = ?2
               UNION ALL SELECT at FROM tombstones JOIN projects ON kind = 'project' AND key = uid WHERE id = ?1
               UNION ALL SELECT at FROM local_tombstones JOIN aliases USING (path)
                   WHERE session = ?2 AND session != '' AND project_id = ?1
               UNION ALL SELECT at FROM local_tombstones WHERE session IN ('', ?2)
                   AND path IN (SELECT path FROM projects WHERE id = ?1 UNION ALL SELECT value FROM json_each(?3)))""",
        (project_id, session, ran_in),
    )
    return -math.inf if until is None else until


async def carry_over(tx: Sql, from_id: int, to_id: int) -> None:
    """Before a project is merged into another: its uid goes, and another repository may take its path."""
    await tx.run(
        f"""INSERT INTO local_tombstones
            SELECT t.session, p.path, t.at FROM local_tombstones t JOIN aliases a USING (path), projects p
            WHERE t.session != '' AND a.project_id = ? AND p.id = ? {_KEEP_LATER}""",
        (from_id, to_id),
    )
    if (until := await forgotten_until(tx, from_id, WHOLE_PROJECT, ())) > -math.inf:
        await add_local(tx, [WHOLE_PROJECT], await projects.aliases(tx, from_id), until)
