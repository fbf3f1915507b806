"""Keeps the keyword index and the queue of vectors in step with observations and passages, in the same transaction.

Deleting a row of either table unindexes it by itself, also through a cascade.
"""

from collections.abc import Iterable, Mapping
from typing import Literal

from observer.records import codec
from observer.records.observations import Draft, Observation
from observer.records.sessions import Passage
from observer.records.terms import terms
from observer.store.observations import GLOBAL
from observer.store.sql import EACH, Sql

Kind = Literal["observation", "passage"]
KINDS: tuple[Kind, ...] = ("observation", "passage")

# The parts of a `place`, as the schema computes it.
PROJECT_STEP = 1 << 36
CLOSED = 1 << 60


def meaning(observation: Draft) -> str:
    """All that it can be found by: the title on the first line, and then the rest."""
    return "\n".join(filter(None, (observation.text, observation.symptom, *observation.cues, *observation.files)))


async def put_observation(tx: Sql, observation: Observation) -> None:
    await tx.run(
        """DELETE FROM observation_terms
           WHERE rowid = (SELECT place FROM vectors WHERE kind = 'observation' AND subject = ?)""",
        (observation.id,),
    )
    await add_observations(tx, [(observation.id, observation)], observation.project_id)


async def add_observations(tx: Sql, added: Iterable[tuple[int, Observation]], project_id: int | None) -> None:
    """For observations that have no terms in the index, each with its id."""
    subjects = ((number, o.closure is None and not o.held, meaning(o)) for number, o in added)
    await _add(tx, "observation", project_id or GLOBAL, subjects)


async def put_passage(tx: Sql, passage: Passage) -> None:
    await _add(tx, "passage", passage.project_id, [(passage.id, True, passage.text)])


async def move_project(tx: Sql, from_id: int, to_id: int, only: Mapping[Kind, list[int]] | None = None) -> None:
    for kind in KINDS:
        moved = f"FROM vectors WHERE kind = ? AND project_id = ? AND (? OR subject IN {EACH})"
        which = (kind, from_id, only is None, only[kind] if only else ())
        await tx.run(
            f"UPDATE {kind}_terms SET rowid = rowid + ? WHERE rowid IN (SELECT place {moved})",
            ((to_id - from_id) * PROJECT_STEP, *which),
        )
        await tx.run(
            f"INSERT OR REPLACE INTO vectors SELECT NULL, kind, subject, ?, open, digest, data {moved}", (to_id, *which)
        )


async def scrub(tx: Sql) -> None:
    """FTS5 only marks deleted terms. This rewrites the index without them."""
    for kind in KINDS:
        await tx.run(f"INSERT INTO {kind}_terms ({kind}_terms) VALUES ('optimize')")


async def _add(tx: Sql, kind: Kind, project_id: int, subjects: Iterable[tuple[int, bool, str]]) -> None:
    """Takes each subject's id, whether it is open, and its text. FTS5 writes a segment per statement, so it is one."""
    entries, indexed = [], []
    for subject, is_open, text in subjects:
        title, _, body = text.partition("\n")
        entries.append((kind, subject, project_id, is_open, codec.digest(text)))
        indexed.append((subject, " ".join(terms(title)), " ".join(terms(body))))
    await tx.many(
        """INSERT OR REPLACE INTO vectors VALUES (NULL, ?1, ?2, ?3, ?4, ?5,
               (SELECT data FROM vectors WHERE kind = ?1 AND subject = ?2 AND digest = ?5))""",
        entries,
    )
    await tx.run(
        f"""INSERT INTO {kind}_terms (rowid, title, body)
            SELECT place, json_extract(value, '$[1]'), json_extract(value, '$[2]') FROM json_each(?)
            CROSS JOIN vectors ON kind = ? AND subject = json_extract(value, '$[0]') ORDER BY place""",
        (indexed, kind),
    )
