"""Which repositories the user trusts. What others have committed to any other reaches no agent through observer."""

import time
import uuid
from dataclasses import replace

from observer.records.observations import Ending, Source
from observer.records.sessions import Project
from observer.store import choices, meta, shared_files
from observer.store.choices import Trust
from observer.store.projects import Sighting
from observer.store.sql import Sql
from observer.store.writer import Editor

NO_FILE = "Its file is no longer in the repository."
NO_TRUST = "Its repository is not trusted."


async def answer(sql: Sql, project_id: int | None) -> bool | None:
    """None while the user has not said."""
    trusted = await sql.value("SELECT trusted FROM trust WHERE project_id = ?", (project_id,))
    return None if trusted is None else bool(trusted)


async def is_trusted(sql: Sql, project_id: int | None) -> bool:
    return bool(await answer(sql, project_id))


async def choose(tx: Sql, project: Project, repository: Sighting, *, trusted: bool) -> None:
    chosen, given = choices.read(tx.folder), Trust(uuid.uuid4().hex[:20], project.uid, repository, trusted)
    others = (each for each in chosen.trust if each.project != project.uid)
    await apply(tx, given, project)
    choices.write(tx, replace(chosen, trust=(*others, given)))


async def missed(sql: Sql) -> list[Trust]:
    """The answers that a new or restored database has not heard, the oldest first."""
    return [given for given in choices.read(sql.folder).trust if not await meta.get(sql, f"trust:{given.uid}")]


async def apply(tx: Sql, given: Trust, project: Project | None) -> None:
    await meta.put(tx, f"trust:{given.uid}", True)
    if project:
        await tx.run("INSERT OR REPLACE INTO trust VALUES (?, ?)", (project.id, given.trusted))
        await withdraw(tx, project.id)


async def withdraw(tx: Sql, project_id: int) -> int:
    """Closes the observations that have no file or no trust any more, except those that the user has reworded."""
    trusted = await is_trusted(tx, project_id)
    found = await shared_files.taken(tx, project_id, without_a_file=trusted)
    gone = [observation for observation in found if observation.source is Source.IMPORT]
    for observation in gone:
        # Held too, since an agent can read closed observations.
        closing, reason = (observation, NO_FILE) if trusted else (replace(observation, held=True), NO_TRUST)
        await Editor(tx, Source.IMPORT).close(closing, Ending.WITHDRAWN, time.time(), reason)
    return len(gone)
