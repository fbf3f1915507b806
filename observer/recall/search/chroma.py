"""The chromadb index: a disposable copy of the open vectors, for the daemon alone.

Chroma is native code, so it runs in a child, and is built anew after any failure. Exact search answers whenever this
one cannot.
"""

import asyncio
import contextlib
import logging
import shutil
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from observer.recall.search.chroma_folder import census
from observer.recall.search.exact import ExactIndex
from observer.store import vectors
from observer.store.child import Child, ChildError
from observer.store.keywords import Field
from observer.store.sql import Sql, StoreError

BATCH = 500
MOST_FAILURES = 3
DEADLINE_SECONDS = 300
CATCH_UP_SECONDS = 0.2  # how long a search waits for the newest changes before it turns to exact search

log = logging.getLogger(__name__)


class ChromaIndex:
    def __init__(self, sql: Sql, width: int, model: str, folder: Path) -> None:
        self._sql, self._width, self._model, self._folder = sql, width, model, folder
        self._exact = ExactIndex(sql, width)
        self._child = Child("observer.recall.search.chroma_folder")
        self._using = asyncio.Lock()
        self._following: asyncio.Task[None] | None = None
        self._is_open = self._is_checked = self._is_closing = False
        self._seq = self._failures = 0
        self._empty_at = 0  # what was gone by this `seq` has never been in the folder
        self.fault = ""

    async def follow(self) -> None:
        """Returns at once: the work goes on in the background."""
        if not self.fault and (self._following is None or self._following.done()):
            self._following = asyncio.create_task(self._follow())

    async def settle(self, seconds: float | None = None) -> bool:
        """Whether it has everything that the store has, after waiting that long for it."""
        latest = (await vectors.head(self._sql)).seq
        if not self._is_checked or self._seq != latest:
            await self.follow()
            if self._following and (self._is_checked or seconds is None):
                await asyncio.wait([self._following], timeout=seconds)
        return self._is_checked and self._seq >= latest

    async def nearest(self, query: NDArray[np.float32], within: Field, limit: int) -> list[int]:
        # Chroma is slower with a filter than exact search is.
        if within.only is None and not within.but and await self.settle(CATCH_UP_SECONDS):
            # A search that is given up must not end the child.
            found = await asyncio.shield(self._nearest(query, within, limit))
            if found is not None:
                return found
        return await self._exact.nearest(query, within, limit)

    async def close(self) -> None:
        self._is_closing = True
        if self._following:
            await self._following
        async with self._using:
            if self._is_open:
                with contextlib.suppress(ChildError):  # with no seal, it is built anew
                    await self._ask("seal", self._seq)
            self._is_open = self._is_checked = False
            await self._child.stop()
        await self._exact.close()

    async def _nearest(self, query: NDArray[np.float32], within: Field, limit: int) -> list[int] | None:
        async with self._using:
            try:
                if self._is_checked:
                    return list(await self._ask("nearest", query.tolist(), within.kind, within.projects, limit))
            except ChildError as error:
                await self._fail(error)
        return None

    async def _follow(self) -> None:
        more = True
        while more and not self._is_closing and not self.fault:
            async with self._using:
                try:
                    more = await self._step()
                except StoreError:
                    return  # the pipeline reports it
                except ChildError as error:
                    await self._fail(error)

    async def _step(self) -> bool:
        """False once there is nothing more to do."""
        if not self._is_open:
            self._seq = await self._ask("open", str(self._folder), self._model)
            self._is_open = True
            self._empty_at = 0 if self._seq else (await vectors.head(self._sql)).seq
        if not (entries := await vectors.after(self._sql, self._seq, self._width, BATCH)):
            return await self._check()
        # Chroma only marks what is deleted, so a forgotten vector leaves the disk only with the whole folder.
        if any(entry.is_gone and entry.seq > self._empty_at for entry in entries):
            await self._discard()
        else:
            changes = [
                (e.kind, e.subject, e.project_id, e.vector.hex() if e.open and e.vector else "") for e in entries
            ]
            await self._ask("take", changes)
            self._seq = entries[-1].seq
        return True

    async def _check(self) -> bool:
        """Once it has caught up, compares its ids with the store's, which may have been restored from a backup."""
        homes = None if self._is_checked else await vectors.homes(self._sql)
        latest = (await vectors.head(self._sql)).seq
        if latest > self._seq:
            return True
        if latest < self._seq:
            await self._discard()
            return True
        if homes is not None:
            if await asyncio.to_thread(census, homes) != await self._ask("census"):
                raise ChildError("it differs from the store")
            self._is_checked = True
            await self._exact.close()
        return False

    async def _ask(self, function: str, *arguments: object) -> Any:
        if self._is_open and not self._child.is_running:  # a new process would have nothing open
            raise await self._child.why_ended()
        return await self._child.ask(function, *arguments, seconds=DEADLINE_SECONDS)

    async def _fail(self, error: ChildError) -> None:
        log.warning("Chroma failed (%s), and its copy is dropped", error)
        self._failures += 1
        if self._failures >= MOST_FAILURES:
            self.fault = f"Chroma failed {MOST_FAILURES} times ({error}). To try it again, restart observer."
        await self._discard()

    async def _discard(self) -> None:
        self._is_open = self._is_checked = False
        await self._child.stop()
        await asyncio.to_thread(shutil.rmtree, self._folder, ignore_errors=True)
