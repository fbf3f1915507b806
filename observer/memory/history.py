"""Reads, in the background, what happened before observer watched: transcripts, newest first, and then commits.

The order is stored, so a daemon that is stopped halfway starts it again. What was read already adds nothing.
"""

import asyncio
import logging
import os
from pathlib import Path

from observer.memory.ingest import ingest
from observer.memory.jobs import Jobs
from observer.memory.tailer import recent_transcripts
from observer.records.codec import Json
from observer.records.sessions import ModelState
from observer.store import episodes, meta

log = logging.getLogger(__name__)


class History:
    def __init__(self) -> None:
        self._order: Json | None = None
        self._unread: list[str] = []

    async def step(self, jobs: Jobs) -> bool:
        """Reads one transcript or, after the last, the commits. False if nothing is ordered."""
        db, order = jobs.db, await meta.get(jobs.db.read, meta.HISTORY_ORDER)
        if order is None:
            return False
        if order != self._order:
            self._unread = await asyncio.to_thread(recent_transcripts, os.environ, order["since"])
            self._order = order
        elif self._unread:
            await self._read(jobs, Path(self._unread[0]), order)
            del self._unread[0]
        else:
            await jobs.commits(order["folder"])
            async with db.write() as tx:
                if await meta.get(tx, meta.HISTORY_ORDER) == order:
                    await meta.put(tx, meta.HISTORY_ORDER, None)
            return True
        async with db.write() as tx:
            await meta.put(tx, meta.HISTORY_UNREAD, len(self._unread))
        return True

    async def _read(self, jobs: Jobs, path: Path, order: Json) -> None:
        db, config = jobs.db, jobs.config
        read = await ingest(db, config, [path], since=order["since"], between_batches=lambda _: jobs.take_turns())
        for line in read.failed:
            log.warning("Skipped %s", line)
        if order["provider"] == config.model.provider:  # the yes was for that provider alone
            async with db.write() as tx:
                await episodes.set_state(tx, await episodes.unasked(tx, read.session_rows), ModelState.QUEUED)
