"""The vectors' only truth. A vector is stored only if its text is still the one that was embedded."""

from collections.abc import Iterable
from typing import NamedTuple

from observer.records import codec
from observer.records.filters import EVERYWHERE
from observer.records.observations import Observation
from observer.store import meta, observations
from observer.store.index import Kind, meaning
from observer.store.sql import Row, Sql

MODEL = "embedding_model"


class Entry(NamedTuple):
    seq: int
    kind: Kind
    subject: int
    project_id: int
    open: bool
    vector: bytes | None  # of the text as a whole
    is_gone: bool


class Head(NamedTuple):
    seq: int
    model: str  # the one that made the stored vectors


async def head(sql: Sql) -> Head:
    (row,) = await sql.all(
        "SELECT (SELECT max(seq) FROM vectors), (SELECT json_extract(value, '$') FROM meta WHERE key = ?)", (MODEL,)
    )
    return Head(row[0] or 0, row[1] or "")


async def start_over(tx: Sql, model: str) -> None:
    """Queues everything for another model."""
    await meta.put(tx, MODEL, model)
    await tx.run(
        """INSERT OR REPLACE INTO vectors
           SELECT NULL, kind, subject, project_id, open, digest, NULL FROM vectors WHERE digest != ''"""
    )


async def count_pending(sql: Sql, model: str) -> int:
    condition = "data IS NULL" if (await head(sql)).model == model else "digest != ''"
    return await sql.number(f"SELECT count(*) FROM vectors WHERE {condition}")


async def pending(sql: Sql, limit: int) -> dict[int, str]:
    """The texts to embed, by `seq`: observations before passages, and the newest first, so live work never waits."""
    queue = "SELECT subject, seq FROM vectors INDEXED BY vectors_pending WHERE data IS NULL AND kind = ? "
    queue += "ORDER BY seq DESC LIMIT ?"
    seqs = await sql.pairs(queue, ("observation", limit))
    texts = {seqs[o.id]: meaning(o) for o in await observations.get(sql, EVERYWHERE, seqs)}
    passages = f"SELECT q.seq, p.text FROM ({queue}) q JOIN passages p ON p.id = q.subject"
    return texts | await sql.pairs(passages, ("passage", limit - len(texts)))


async def put(tx: Sql, embedded: Iterable[tuple[int, bytes]]) -> None:
    """Takes each `seq` from `pending` with its vectors. They are empty for a text that the model fails on."""
    await tx.many(
        """INSERT OR REPLACE INTO vectors
           SELECT NULL, kind, subject, project_id, open, digest, ?2 FROM vectors WHERE seq = ?1""",
        embedded,
    )


async def of_wording(sql: Sql, observation: Observation) -> bytes | None:
    """Its stored vectors, unless it is worded differently in the store."""
    data: bytes | None = await sql.value(
        "SELECT data FROM vectors WHERE kind = 'observation' AND subject = ? AND digest = ?",
        (observation.id, codec.digest(meaning(observation))),
    )
    return data


async def after(sql: Sql, seq: int, width: int, limit: int) -> list[Entry]:
    """What changed, in order. `width` is the size of one vector."""
    statement = """SELECT seq, kind, subject, project_id, open, substr(data, 1, ?), data IS x'' FROM vectors
                   WHERE seq > ? ORDER BY seq LIMIT ?"""
    return [Entry(*row) for row in await sql.all(statement, (width, seq, limit))]


async def homes(sql: Sql) -> dict[tuple[str, int], int]:
    """The project of every open, embedded subject."""
    rows = await sql.all("SELECT kind, subject, project_id FROM vectors WHERE open AND length(data)")
    return {(kind, subject): project_id for kind, subject, project_id in rows}


async def projects(sql: Sql) -> list[int]:
    """All that may have vectors."""
    return [observations.GLOBAL, *await sql.column("SELECT id FROM projects")]


async def of_project(sql: Sql, kind: Kind, project_id: int, seq: int, width: int, limit: int) -> list[Row]:
    """`seq`, `subject`, `open` and the first vector of a project's embedded subjects, in order from `seq` on."""
    return await sql.all(
        """SELECT seq, subject, open, substr(data, 1, ?) FROM vectors INDEXED BY vectors_by_project
           WHERE kind = ? AND project_id = ? AND seq > ? AND length(data) ORDER BY seq LIMIT ?""",
        (width, kind, project_id, seq, limit),
    )
