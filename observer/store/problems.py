"""Standing faults. Whoever reports one clears it when the same work succeeds."""

import time

from observer.records.problems import Problem
from observer.store.sql import Sql


async def report(tx: Sql, problem: Problem) -> None:
    await tx.run(
        """INSERT INTO problems VALUES (?, ?, ?, ?)
           ON CONFLICT DO UPDATE SET message = excluded.message, remedy = excluded.remedy""",
        (problem.key, problem.message, problem.remedy, time.time()),
    )


async def clear(tx: Sql, key: str) -> None:
    """Clears that problem, or with an area's name all of the area's."""
    await tx.run("DELETE FROM problems WHERE key = ?1 OR substr(key, 1, length(?1) + 1) = ?1 || ':'", (key,))


async def standing(sql: Sql) -> list[Problem]:
    return await sql.records(Problem, "SELECT * FROM problems ORDER BY since")
