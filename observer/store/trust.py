"""Which repositories the user trusts. What others have committed to any other reaches no agent through observer."""

from observer.store.sql import Sql


async def answer(sql: Sql, project_id: int | None) -> bool | None:
    """None while the user has not said."""
    trusted = await sql.value("SELECT trusted FROM trust WHERE project_id = ?", (project_id,))
    return None if trusted is None else bool(trusted)


async def is_trusted(sql: Sql, project_id: int | None) -> bool:
    return bool(await answer(sql, project_id))


async def is_given(sql: Sql) -> bool:
    """Whether any repository is trusted."""
    return bool(await sql.value("SELECT 1 FROM trust WHERE trusted"))


async def put(tx: Sql, project_id: int, *, trusted: bool) -> None:
    await tx.run("INSERT OR REPLACE INTO trust VALUES (?, ?)", (project_id, trusted))
