"""Which shared files each checkout had when it was last read, and the observations that stand for them."""

from collections.abc import Iterable
from typing import NamedTuple

from observer.records.observations import Observation
from observer.store import observations
from observer.store.sql import EACH, Sql

ORIGIN = "repository"


class Seen(NamedTuple):
    stamp: str
    uid: str  # empty if the file is malformed


async def seen(sql: Sql, project_id: int, worktree: str) -> dict[str, Seen]:
    rows = await sql.all(
        "SELECT name, stamp, uid FROM lesson_files WHERE project_id = ? AND worktree = ?", (project_id, worktree)
    )
    return {name: Seen(stamp, uid) for name, stamp, uid in rows}


async def put(tx: Sql, project_id: int, worktree: str, name: str, file: Seen) -> None:
    await tx.run("INSERT OR REPLACE INTO lesson_files VALUES (?, ?, ?, ?, ?)", (project_id, worktree, name, *file))


async def drop(tx: Sql, project_id: int, worktree: str, names: Iterable[str]) -> None:
    """Other checkouts that have the same observations are read again, since their wording now counts."""
    uids = await tx.column(
        f"DELETE FROM lesson_files WHERE project_id = ? AND worktree = ? AND name IN {EACH} RETURNING uid",
        (project_id, worktree, names),
    )
    await tx.run(
        f"UPDATE lesson_files SET stamp = '' WHERE project_id = ? AND worktree != ? AND uid IN {EACH}",
        (project_id, worktree, uids),
    )


async def read_again(tx: Sql, project_id: int) -> None:
    """For when observations have arrived in another way: an author's original takes the place of its file's copy."""
    await tx.run("UPDATE lesson_files SET stamp = '' WHERE project_id = ?", (project_id,))


async def taken(sql: Sql, project_id: int, *, without_a_file: bool) -> list[Observation]:
    """The open observations from the repository: all, or those that no checkout has any more."""
    return await observations.select(
        sql,
        """WHERE o.origin != '' AND o.origin = ?1 AND o.project_id = ?2 AND o.ending IS NULL
           AND NOT (?3 AND o.uid IN (SELECT uid FROM lesson_files WHERE project_id = ?2))""",
        [ORIGIN, project_id, without_a_file],
    )


async def waiting(sql: Sql, project_id: int | None) -> int:
    """How many observations wait for the user to say whether they trust the project. Their own shared ones do not."""
    return await sql.number(
        """SELECT count(DISTINCT uid) FROM lesson_files f WHERE project_id = ?1 AND uid != ''
           AND NOT EXISTS (SELECT 1 FROM trust WHERE project_id = ?1)
           AND NOT EXISTS (SELECT 1 FROM observations WHERE uid = f.uid AND ending IS NOT 'withdrawn')
           AND NOT EXISTS (SELECT 1 FROM tombstones WHERE kind = 'observation' AND key = f.uid)""",
        (project_id,),
    )


async def checkouts(sql: Sql) -> list[tuple[int, str]]:
    """Every project's checkouts, as far as they are known. Some may be gone."""
    return await sql.tuples(
        """SELECT project_id, path FROM aliases WHERE kind != 'folder'
           UNION SELECT project_id, worktree FROM lesson_files"""
    )
