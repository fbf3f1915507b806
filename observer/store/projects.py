"""Projects, and the paths that they are known by."""

import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from observer.records import codec
from observer.records.sessions import Project
from observer.store.sql import EACH, Sql, parsed

AliasKind = Literal["repository", "worktree", "folder", "former"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Sighting:
    """A repository at a path, and what it can be known by again."""

    path: str
    birth: str = ""  # a mark of its `.git` folder; empty if an earlier release saw it
    remote: str = ""
    commits: tuple[str, ...] = ()  # the first and the latest that were seen checked out
    worktrees: tuple[str, ...] = ()


async def get(sql: Sql, project_id: int) -> Project | None:
    return await sql.record(Project, "SELECT * FROM projects WHERE id = ?", (project_id,))


async def by_uid(sql: Sql, uid: str) -> Project | None:
    return await sql.record(Project, "SELECT * FROM projects WHERE uid = ?", (uid,))


async def ids(sql: Sql, uids: Iterable[str], paths: Iterable[str] = ()) -> list[int]:
    """Of the projects with these uids, and then of those that are known by these paths."""
    query = f"SELECT id FROM projects WHERE uid IN {EACH} UNION ALL SELECT project_id FROM aliases WHERE path IN {EACH}"
    return await sql.column(query, (uids, paths))


async def every(sql: Sql) -> list[Project]:
    return await sql.records(Project, "SELECT * FROM projects ORDER BY path")


async def at_nearest(sql: Sql, paths: Sequence[str], kinds: Sequence[AliasKind]) -> tuple[Project, str] | None:
    """The project known by the longest of these paths, and that path."""
    row = await sql.one(
        f"""SELECT p.*, a.path AS alias FROM aliases a JOIN projects p ON p.id = a.project_id
            WHERE a.path IN {EACH} AND a.kind IN {EACH} ORDER BY length(a.path) DESC LIMIT 1""",
        (paths, kinds),
    )
    return (codec.from_plain(Project, dict(row)), row["alias"]) if row else None


async def create(tx: Sql, path: str, kind: AliasKind, remote: str = "") -> Project:
    uid = uuid.uuid4().hex
    project_id = await tx.value("INSERT INTO projects VALUES (NULL, ?, ?, ?) RETURNING id", (uid, path, remote))
    await add_alias(tx, project_id, path, kind)
    return Project(id=project_id, uid=uid, path=path, remote=remote)


async def add_alias(tx: Sql, project_id: int, path: str, kind: AliasKind) -> None:
    await tx.run("INSERT OR REPLACE INTO aliases VALUES (?, ?, ?)", (path, project_id, kind))


async def update(tx: Sql, project: Project) -> None:
    await tx.run("UPDATE projects SET path = ?, remote = ? WHERE id = ?", (project.path, project.remote, project.id))


async def paths(sql: Sql, project_id: int) -> list[str]:
    """Its aliases, and a path that another repository has taken since."""
    return await sql.column(
        "SELECT path FROM aliases WHERE project_id = ?1 UNION SELECT path FROM sightings WHERE project_id = ?1",
        (project_id,),
    )


async def clones_by_path(sql: Sql) -> dict[str, list[str]]:
    """For each alias, those of its project that are no linked worktree."""
    found: dict[str, list[str]] = {}
    for path, clone in await sql.all(
        "SELECT a.path, b.path FROM aliases a JOIN aliases b USING (project_id) WHERE b.kind != 'worktree'"
    ):
        found.setdefault(path, []).append(clone)
    return found


async def touched(sql: Sql, project_id: int) -> list[str]:
    """The folders of its sessions and the files of its observations."""
    return await sql.column(
        """SELECT cwd FROM sessions WHERE project_id = ?1 AND cwd != '' UNION
           SELECT path FROM observation_files JOIN observations ON id = observation_id WHERE project_id = ?1""",
        (project_id,),
    )


async def sightings(sql: Sql) -> list[Sighting]:
    return [parsed(Sighting, stored) for stored in await sql.column("SELECT sighting FROM sightings")]


async def sighted_at(sql: Sql, path: str) -> list[tuple[Project, Sighting]]:
    """The projects that have had a repository at this path, the newest first."""
    rows = await sql.all(
        """SELECT p.*, s.sighting FROM sightings s JOIN projects p ON p.id = s.project_id
           WHERE s.path = ? ORDER BY p.id DESC""",
        (path,),
    )
    return [(codec.from_plain(Project, dict(row)), parsed(Sighting, row["sighting"])) for row in rows]


async def sight(tx: Sql, project_id: int, sighting: Sighting) -> None:
    await tx.run("REPLACE INTO sightings VALUES (?, ?, ?)", (project_id, sighting.path, codec.dumps(sighting)))


async def unsight(tx: Sql, path: str) -> None:
    await tx.run("DELETE FROM sightings WHERE path = ?", (path,))


async def drop_alias(tx: Sql, path: str) -> None:
    await tx.run("DELETE FROM aliases WHERE path = ?", (path,))


async def last_active(sql: Sql, project_id: int) -> float:
    return await sql.value("SELECT max(last_at) FROM sessions WHERE project_id = ?", (project_id,)) or 0


async def sizes(sql: Sql) -> dict[int, tuple[int, int, float | None]]:
    """For each project: its open observations, its sessions, and when the last one was active."""
    rows = await sql.all(
        """SELECT p.id,
                  (SELECT count(*) FROM observations WHERE project_id = p.id AND ending IS NULL),
                  (SELECT count(*) FROM sessions WHERE project_id = p.id),
                  (SELECT max(last_at) FROM sessions WHERE project_id = p.id)
           FROM projects p"""
    )
    return {row[0]: (row[1], row[2], row[3]) for row in rows}


async def beginning(sql: Sql, agent: str, session: str) -> str | None:
    """The folder that a session began in."""
    folder: str | None = await sql.value(
        "SELECT folder FROM beginnings WHERE agent = ? AND session = ?", (agent, session)
    )
    return folder


async def begin(tx: Sql, agent: str, session: str, folder: str) -> None:
    await tx.run("INSERT OR IGNORE INTO beginnings VALUES (?, ?, ?)", (agent, session, folder))


async def repositories(sql: Sql) -> list[Project]:
    """The projects that have been seen to be git repositories."""
    query = "SELECT * FROM projects WHERE id IN (SELECT project_id FROM aliases WHERE kind = 'repository')"
    return await sql.records(Project, query)


async def aliases(sql: Sql, project_id: int) -> dict[str, str]:
    """Each path, and its kind."""
    return await sql.pairs("SELECT path, kind FROM aliases WHERE project_id = ? ORDER BY path", (project_id,))


async def known_paths(sql: Sql) -> list[str]:
    return await sql.column("SELECT path FROM aliases")


async def adopt_uid(tx: Sql, project_id: int, uid: str) -> None:
    """For a project that was created this moment, and that another store knows by that uid."""
    await tx.run("UPDATE OR IGNORE projects SET uid = ? WHERE id = ?", (uid, project_id))


async def add_unclaimed_alias(tx: Sql, project_id: int, path: str, kind: str) -> None:
    await tx.run("INSERT OR IGNORE INTO aliases VALUES (?, ?, ?)", (path, project_id, kind))
