"""Cuts all stored text into terms again, when a migration has asked for it. Vectors stay as they are."""

from observer.records.sessions import Passage
from observer.store import index, meta, observations
from observer.store.sql import Sql

_DUE = "reindex"
_AT_ONCE = 1000


async def is_due(sql: Sql) -> bool:
    return bool(await meta.get(sql, _DUE))


async def if_due(tx: Sql) -> None:
    if not await is_due(tx):
        return
    for kind in index.KINDS:
        await tx.run(f"DELETE FROM {kind}_terms")
    for project_id in await tx.column("SELECT DISTINCT project_id FROM observations"):
        last, page = 0, "WHERE o.project_id = ? AND o.id > ? ORDER BY o.id LIMIT ?"
        while some := await observations.select(tx, page, [project_id, last, _AT_ONCE]):
            await index.add_observations(tx, [(observation.id, observation) for observation in some], project_id)
            last = some[-1].id
    last, page = 0, "SELECT id, session_row, project_id, at, text FROM passages WHERE id > ? ORDER BY id LIMIT ?"
    while rows := await tx.all(page, (last, _AT_ONCE)):
        for row in rows:
            await index.put_passage(tx, Passage(**dict(row)))
        last = rows[-1]["id"]
    await meta.put(tx, _DUE, False)
