"""Small facts about the store as a whole, and the times when capture was paused."""

import json
import math
from typing import Any

from observer.store.sql import Sql

WATCHING_SINCE = "watching_since"
MODEL_NOTICE = "model_notice"
HISTORY_ORDER = "history_order"
HISTORY_UNREAD = "history_unread"  # transcripts


async def get(sql: Sql, key: str) -> Any:
    text = await sql.value("SELECT value FROM meta WHERE key = ?", (key,))
    return None if text is None else json.loads(text)


async def put(tx: Sql, key: str, value: Any) -> None:
    await tx.run("INSERT OR REPLACE INTO meta VALUES (?, ?)", (key, json.dumps(value)))


async def pauses(sql: Sql) -> list[tuple[float, float]]:
    """Start and end, oldest first. A pause that goes on ends at infinity."""
    rows = await sql.all("SELECT started_at, ended_at FROM pauses ORDER BY rowid")
    return [(start, math.inf if end is None else end) for start, end in rows]


async def paused_since(sql: Sql) -> float | None:
    since: float | None = await sql.value("SELECT started_at FROM pauses WHERE ended_at IS NULL")
    return since
