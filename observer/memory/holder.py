"""Has the holder of the lock do something: the daemon or, if there is none, this process for as long as it takes."""

import asyncio
import contextlib
import math
import time
from collections.abc import AsyncIterator

from observer.memory import client
from observer.records.codec import Json
from observer.records.problems import ObserverError
from observer.records.progress import Progress
from observer.store import choices
from observer.store.database import Database
from observer.store.home import Home
from observer.store.lock import Lock


@contextlib.asynccontextmanager
async def lock_unless_daemon(home: Home, progress: Progress, patience: float = math.inf) -> AsyncIterator[Lock | None]:
    """None if a daemon has it. Another command is waited for, until patience ends in a TimeoutError."""
    lock, deadline = Lock(home), time.monotonic() + patience
    while not lock.take("command") and not await asyncio.to_thread(client.is_ready, home, patience):
        if time.monotonic() > deadline:
            raise TimeoutError
        progress("Waiting for another observer command", 0, 0)
        await asyncio.sleep(0.2)
    try:
        yield lock if lock.held else None
    finally:
        lock.release()


async def run_in_daemon(home: Home, job: str, arguments: Json, progress: Progress) -> Json:
    lines = client.stream(home, "POST", f"/api/jobs/{job}", body=arguments)
    while line := await asyncio.to_thread(next, lines, None):
        if "result" in line:
            return dict(line["result"])
        if line["progress"]:
            progress(*line["progress"])
    raise ObserverError("The daemon stopped before it had finished. Run the command again; nothing will be doubled.")


async def set_paused(home: Home, paused: bool) -> None:
    """Needs no settings, so that a mistake in them cannot keep capture going."""
    if client.is_running(home):  # it first reads what came before this moment
        with contextlib.suppress(client.DaemonDownError):
            await asyncio.to_thread(client.request, home, "POST", "/api/pause" if paused else "/api/resume")
            return
    async with Database(home) as db, db.write() as tx:
        await choices.set_paused(tx, paused, time.time())
