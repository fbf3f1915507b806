"""Whether an observation still holds, where nobody need be asked: it was seen to, or its end date has come."""

import asyncio
import time
from dataclasses import replace

from observer.recall.staleness import citations
from observer.recall.staleness.worktree import Worktree
from observer.records.observations import Ending, Observation, Source
from observer.store import observations
from observer.store.database import Database
from observer.store.writer import Editor

CHECK_SECONDS = 5
ENDED = "Its end date has passed."


async def confirm(editor: Editor, observation: Observation, worktree: str) -> Observation:
    """It no longer cites what has changed."""
    changed, _ = await asyncio.to_thread(citations.examine, observation, Worktree(worktree, CHECK_SECONDS))
    holding = tuple(citation for citation in observation.citations if citation not in changed)
    return await editor.save(replace(observation, citations=holding), "confirmed")


async def close_ended(db: Database) -> None:
    """It writes only if an end date has passed."""
    now = time.time()
    if await observations.any_due_to_end(db.read, now):
        async with db.write() as tx:
            for observation in await observations.take_due_to_end(tx, now):
                if observation.closure is None and observation.until and observation.until <= now:
                    await Editor(tx, Source.RULES).close(observation, Ending.INVALID, observation.until, ENDED)
