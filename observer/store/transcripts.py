"""How far each watched transcript has been read."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass

from observer.store.sql import EACH, Sql


@dataclass(frozen=True, slots=True)
class Transcript:
    """The columns are explained in the first migration."""

    path: str
    agent: str
    stamp: str = ""
    position: str = "{}"
    history_bytes: int = 0
    reader_version: int = 0
    barren_lines: int = 0
    skipped: int = 0
    captured_at: float | None = None
    arrived_bytes: int = 0


@dataclass(frozen=True, slots=True)
class Activity:
    transcripts: int = 0
    skipped: int = 0
    captured_at: float | None = None


async def get(sql: Sql, path: str) -> Transcript | None:
    return await sql.record(Transcript, "SELECT * FROM transcripts WHERE path = ?", (path,))


async def save(tx: Sql, transcripts: Iterable[Transcript]) -> None:
    await tx.many("INSERT OR REPLACE INTO transcripts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", map(astuple, transcripts))


async def remove(tx: Sql, paths: Iterable[str]) -> None:
    await tx.run(f"DELETE FROM transcripts WHERE path IN {EACH}", (paths,))


async def stamps(sql: Sql) -> dict[str, str]:
    return await sql.pairs("SELECT path, stamp FROM transcripts")


async def misread(sql: Sql, agent: str, reader_version: int, barren_lines: int) -> list[str]:
    """The files that an older reader made nothing of, or skipped records in."""
    return await sql.column(
        "SELECT path FROM transcripts WHERE agent = ? AND reader_version < ? AND (barren_lines >= ? OR skipped)",
        (agent, reader_version, barren_lines),
    )


async def rewind(tx: Sql, paths: Iterable[str]) -> None:
    """The files are read again from their start, which adds nothing that is known or forgotten."""
    await tx.run(
        f"UPDATE transcripts SET stamp = '', position = '{{}}', barren_lines = 0, skipped = 0 WHERE path IN {EACH}",
        (paths,),
    )


async def activity(sql: Sql) -> dict[str, Activity]:
    rows = await sql.all("SELECT agent, count(*), sum(skipped), max(captured_at) FROM transcripts GROUP BY agent")
    return {agent: Activity(*rest) for agent, *rest in rows}
