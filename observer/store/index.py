"""Keeps the keyword index and the queue of vectors in step with observations and passages, in the same transaction.

Deleting a row of either table unindexes it by itself, also through a cascade.
"""

from collections.abc import Iterable
from typing import Literal

from observer.records import codec
from observer.records.observations import Draft, Observation
from observer.records.sessions import Passage
from observer.records.terms import terms
from observer.store.observations import GLOBAL
from observer.store.sql import EACH, Sql, listed

Kind = Literal["observation", "passage"]
KINDS: tuple[Kind, ...] = ("observation", "passage")

# The parts of a `place`, as the schema computes it.
PROJECT_STEP = 1 << 36
CLOSED = 1 << 60


def meaning(lesson: Draft) -> str:
    """All that it can be found by: the title on the first line, and then the rest."""
    return "\n".join(filter(None, (lesson.text, lesson.symptom, *lesson.cues, *lesson.files)))


async def put_observation(tx: Sql, observation: Observation) -> None:
    is_open = observation.closure is None and not observation.held
    await _put(
        tx, "observation", observation.id, observation.project_id or GLOBAL, meaning(observation), is_open=is_open
    )


async def put_passage(tx: Sql, passage: Passage) -> None:
    await _put(tx, "passage", passage.id, passage.project_id, passage.text, is_open=True)


async def drop_passages(tx: Sql, ids: Iterable[int]) -> None:
    await tx.run(f"DELETE FROM passages WHERE id IN {EACH}", (listed(ids),))


async def move_project(tx: Sql, from_id: int, to_id: int) -> None:
    for kind in KINDS:
        await tx.run(
            f"""UPDATE {kind}_terms SET rowid = rowid + ?
                WHERE rowid IN (SELECT place FROM vectors WHERE kind = ? AND project_id = ?)""",
            ((to_id - from_id) * PROJECT_STEP, kind, from_id),
        )
    await tx.run(
        "INSERT OR REPLACE INTO vectors SELECT NULL, kind, subject, ?, open, digest, data FROM vectors "
        "WHERE project_id = ?",
        (to_id, from_id),
    )


async def scrub(tx: Sql) -> None:
    """FTS5 only marks deleted terms. This rewrites the index without them."""
    for kind in KINDS:
        await tx.run(f"INSERT INTO {kind}_terms ({kind}_terms) VALUES ('optimize')")


async def _put(tx: Sql, kind: Kind, subject: int, project_id: int, text: str, *, is_open: bool) -> None:
    place = "(SELECT place FROM vectors WHERE kind = ?1 AND subject = ?2)"
    if kind == "observation":  # a passage is never revised
        await tx.run(f"DELETE FROM {kind}_terms WHERE rowid = {place}", (kind, subject))
    await tx.run(
        """INSERT OR REPLACE INTO vectors VALUES (NULL, ?1, ?2, ?3, ?4, ?5,
               (SELECT data FROM vectors WHERE kind = ?1 AND subject = ?2 AND digest = ?5))""",
        (kind, subject, project_id, is_open, codec.digest(text)),
    )
    title, _, body = text.partition("\n")
    await tx.run(
        f"INSERT INTO {kind}_terms (rowid, title, body) VALUES ({place}, ?3, ?4)",
        (kind, subject, " ".join(terms(title)), " ".join(terms(body))),
    )
