"""Changes to a project as a whole."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from observer.records import codec
from observer.records.sessions import Project
from observer.store import index, injections, projects, tombstones
from observer.store.sql import EACH, Sql, parsed


@dataclass(frozen=True, slots=True, kw_only=True)
class Share:
    """What a project brought into another."""

    uid: str = ""
    remote: str = ""
    aliases: dict[str, str] = field(default_factory=dict)  # each path, and its kind
    sessions: tuple[int, ...] = ()
    observations: tuple[int, ...] = ()
    hub_logs: tuple[int, ...] = ()


async def link(tx: Sql, given: Project, to_id: int) -> None:
    """A merge that `split` can undo."""

    async def ids(column: str, table: str) -> tuple[int, ...]:
        return tuple(await tx.column(f"SELECT {column} FROM {table} WHERE project_id = ?", (given.id,)))

    share = Share(
        uid=given.uid,
        remote=given.remote,
        aliases=await projects.aliases(tx, given.id),
        sessions=await ids("row", "sessions"),
        observations=await ids("id", "observations"),
        hub_logs=await ids("id", "hub_logs"),
    )
    await merge(tx, given.id, to_id)
    await tx.run("REPLACE INTO links VALUES (?, ?, ?)", (given.path, to_id, codec.dumps(share)))


async def share_of(sql: Sql, project_id: int, path: str) -> Share | None:
    share = await sql.value("SELECT share FROM links WHERE path = ? AND project_id = ?", (path, project_id))
    return parsed(Share, share) if share else None


async def session_folders(sql: Sql, project_id: int) -> list[tuple[int, str]]:
    return await sql.tuples("SELECT row, cwd FROM sessions WHERE project_id = ?", (project_id,))


async def split(tx: Sql, from_id: int, path: str, share: Share, later_sessions: Iterable[int]) -> Project:
    """Makes the share a project again, with those later sessions and all that they taught."""
    project = await projects.create(tx, path, "folder", share.remote)
    if share.uid:
        await projects.adopt_uid(tx, project.id, share.uid)
    await tx.run("DELETE FROM links WHERE path = ?", (path,))
    await tx.many("REPLACE INTO aliases VALUES (?, ?, ?)", [(p, project.id, kind) for p, kind in share.aliases.items()])

    async def move(table: str, condition: str, values: Iterable[object]) -> None:
        await tx.run(
            f"UPDATE {table} SET project_id = ? WHERE project_id = ? AND {condition}",
            (project.id, from_id, values),
        )

    rows = [*share.sessions, *later_sessions]
    for table, column in (("sightings", "path"), ("links", "path"), ("lesson_files", "worktree")):
        await move(table, f"{column} IN {EACH}", share.aliases)
    await move("sessions", f"row IN {EACH}", rows)
    await move("passages", f"session_row IN {EACH}", rows)
    await move("events", f"thread_id IN (SELECT id FROM threads WHERE session_row IN {EACH})", rows)
    await move("observations", f"id IN {EACH}", share.observations)
    await move("observations", f"session IN (SELECT id FROM sessions WHERE row IN {EACH})", rows)
    await move("hub_logs", f"id IN {EACH}", share.hub_logs)
    pulled = f"SELECT key FROM hub_entries WHERE kind = 'revision' AND seal != '' AND log_id IN {EACH}"
    first_pulled = f"SELECT observation_id FROM revisions WHERE parent = '' AND uid IN ({pulled})"
    await move("observations", f"id IN ({first_pulled})", share.hub_logs)

    observations = await tx.column("SELECT id FROM observations WHERE project_id = ?", (project.id,))
    await move("changes", f"kind = 'observation' AND subject IN {EACH}", observations)
    await move("changes", f"kind = 'session' AND subject IN {EACH}", rows)
    passages = await tx.column("SELECT id FROM passages WHERE project_id = ?", (project.id,))
    await index.move_project(tx, from_id, project.id, {"observation": observations, "passage": passages})
    await tx.run(
        f"""UPDATE hub_sessions SET project_uid = (SELECT uid FROM projects WHERE id = ?)
            WHERE session_row IN {EACH}""",
        (project.id, rows),
    )
    await tx.run(
        """INSERT OR IGNORE INTO local_tombstones
           SELECT t.session, ?, t.at FROM local_tombstones t JOIN aliases USING (path)
           WHERE t.session != '' AND project_id = ?""",
        (path, from_id),
    )
    # These quote both sides.
    await injections.erase(tx, project_id=from_id)
    await tx.run("DELETE FROM digests WHERE project_id = ?", (from_id,))
    await tx.run(
        """DELETE FROM review WHERE (SELECT project_id FROM observations WHERE id = subject)
                                  + (SELECT project_id FROM observations WHERE id = other) = ?1 + ?2
           AND (SELECT project_id FROM observations WHERE id = subject) IN (?1, ?2)""",
        (from_id, project.id),
    )
    return project


async def closed_across(sql: Sql, one: int, other: int) -> list[str]:
    """The uids of the observations of either project that an observation of the other one replaced or absorbed."""
    return await sql.column(
        """SELECT o.uid FROM observations o JOIN observations k ON k.uid = o.successor
           WHERE (o.project_id = ?1 AND k.project_id = ?2) OR (o.project_id = ?2 AND k.project_id = ?1)""",
        (one, other),
    )


async def merge(tx: Sql, from_id: int, to_id: int) -> None:
    await index.move_project(tx, from_id, to_id)
    await _merge_shared_sessions(tx, from_id, to_id)
    await tombstones.carry_over(tx, from_id, to_id)
    await tx.run(
        """UPDATE hub_sessions SET project_uid = (SELECT uid FROM projects WHERE id = ?)
           WHERE session_row IN (SELECT row FROM sessions WHERE project_id = ?)""",
        (to_id, from_id),
    )
    for table in await _tables_by_project(tx):
        await tx.run(f'UPDATE OR IGNORE "{table}" SET project_id = ? WHERE project_id = ?', (to_id, from_id))
        await tx.run(f'DELETE FROM "{table}" WHERE project_id = ?', (from_id,))  # what both had
    await tx.run("DELETE FROM projects WHERE id = ?", (from_id,))


async def remove(tx: Sql, project_id: int) -> None:
    """Leaves no trace, not even a tombstone: for projects that observer made up. Users' are forgotten instead."""
    await tx.run(
        "DELETE FROM beginnings WHERE (agent, session) IN (SELECT agent, id FROM sessions WHERE project_id = ?)",
        (project_id,),
    )
    for table in await _tables_by_project(tx):
        # The vector caches of running processes learn of a deletion from the row that it leaves there.
        if table != "vectors":
            await tx.run(f'DELETE FROM "{table}" WHERE project_id = ?', (project_id,))
    await tx.run("DELETE FROM projects WHERE id = ?", (project_id,))


async def _tables_by_project(sql: Sql) -> list[str]:
    """Found in the schema, so that a table added later cannot be left behind."""
    return await sql.column(
        """SELECT t.name FROM sqlite_schema t JOIN pragma_table_info(t.name) c
           WHERE t.type = 'table' AND t.sql NOT LIKE 'CREATE VIRTUAL%' AND c.name = 'project_id'"""
    )


async def _merge_shared_sessions(tx: Sql, from_id: int, to_id: int) -> None:
    """A session that worked in both projects has a record in each, and keeps one."""
    pairs = await tx.all(
        """SELECT a.row, b.row FROM sessions a JOIN sessions b USING (id, agent)
           WHERE a.project_id = ? AND b.project_id = ?""",
        (from_id, to_id),
    )
    for gone, kept in pairs:
        await tx.run("UPDATE OR IGNORE passages SET session_row = ? WHERE session_row = ?", (kept, gone))
        await tx.run(
            "UPDATE threads SET session_row = ?1, subagent = subagent || '@' || ?2 WHERE session_row = ?2", (kept, gone)
        )
        await tx.run(
            """UPDATE sessions AS b SET prompts = b.prompts + a.prompts, tool_calls = b.tool_calls + a.tool_calls,
                   failed_calls = b.failed_calls + a.failed_calls,
                   started_at = min(a.started_at, b.started_at), last_at = max(a.last_at, b.last_at)
               FROM sessions AS a WHERE a.row = ? AND b.row = ?""",
            (gone, kept),
        )
        await tx.run("DELETE FROM hub_sessions WHERE session_row = ?", (gone,))  # or it might pass for forgotten
        await tx.run("DELETE FROM sessions WHERE row = ?", (gone,))
