"""Changes to a project as a whole."""

from observer.store import index, injections, local_tombstones
from observer.store.sql import Sql


async def merge(tx: Sql, from_id: int, to_id: int) -> None:
    await index.move_project(tx, from_id, to_id)
    await injections.move_project(tx, from_id, to_id)
    await _merge_shared_sessions(tx, from_id, to_id)
    await local_tombstones.carry_over(tx, from_id, to_id)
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
