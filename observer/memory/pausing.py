"""Pauses and resumes capture."""

import asyncio
import contextlib
import time

from observer.memory import client
from observer.store import choices
from observer.store.database import Database
from observer.store.home import Home


async def set_paused(home: Home, paused: bool) -> None:
    """Needs no settings, so that a mistake in them cannot keep capture going."""
    if client.is_running(home):  # it first reads what came before this moment
        with contextlib.suppress(client.DaemonDownError):
            await asyncio.to_thread(client.request, home, "POST", "/api/pause" if paused else "/api/resume")
            return
    async with Database(home) as db:
        await record(db, paused)


async def record(db: Database, paused: bool) -> None:
    async with db.write() as tx:
        await choices.set_paused(tx, paused, time.time())
