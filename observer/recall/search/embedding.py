"""The embedding model, kept in a process of its own so that a crash or a hang in its native code ends only that.

What fails is tried once more. After that a text goes without a vector, and a model that fails whatever it is given is
left alone for as long as this process lives.
"""

import asyncio
import contextlib
import importlib
import logging
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any, TypeVar

from observer.records import codec
from observer.store.child import Child, ChildError

if TYPE_CHECKING:
    from observer.recall.search.embedder import Vector

DEADLINE_SECONDS = 60
TRIES = 2

_HARMLESS = "A plain sentence. " * 50  # if this fails too, the model is at fault and not the text before it
_LAST_LATIN = "\u024f"
_SAMPLE = 1024  # characters that show a text's script
_ENVIRONMENT = {"MALLOC_MMAP_THRESHOLD_": "65536"}  # or glibc keeps the megabytes that loading has freed

T = TypeVar("T")

log = logging.getLogger(__name__)


class Embedding:
    def __init__(self, name: str) -> None:
        self._name = name
        self.width = 0  # of a vector, once the model has loaded
        self.failure = ""  # why it was given up
        self._is_multilingual = False
        # It stays while idle, since loading again could take a prompt past its hook's deadline.
        self._child = Child("observer.recall.search.embedder")
        self._child.environ = _ENVIRONMENT
        self._turn = asyncio.Lock()
        self._tasks: set[asyncio.Task[Any]] = set()
        self._failed: set[str] = set()  # digests of requests

    async def load(self) -> bool:
        """Whether the model can be used."""
        if not self.width:
            await self._in_turn(self._start)
        return not self.failure

    def can_read(self, text: str) -> bool:
        """To an English model, all texts in another script look alike."""
        if self._is_multilingual or text.isascii():
            return True
        is_foreign = [letter > _LAST_LATIN for letter in text[:_SAMPLE] if letter.isalpha()]
        return 3 * sum(is_foreign) <= len(is_foreign)

    async def query(self, *texts: str) -> "Vector | None":
        import numpy as np

        data = await self._in_turn(self._embed, "query", *texts)
        return np.frombuffer(data, np.float32) if data else None

    async def document(self, text: str) -> bytes | None:
        """Empty if the text is at fault, and None if the model is."""
        return await self._in_turn(self._embed, "document", text)

    def unpack(self, data: bytes) -> "Vector":
        from observer.recall.search.embedder import unpack

        return unpack(data, self.width)

    async def close(self) -> None:
        self.failure = "was closed"  # a search that is still under way must not start it again
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self._child.stop()

    async def _in_turn(self, work: Callable[..., Coroutine[None, None, T]], *arguments: str) -> T | None:
        """A hook that gives up must not end the process, so work that has begun goes on without it."""
        await self._turn.acquire()
        self._tasks.add(task := asyncio.create_task(work(*arguments)))
        task.add_done_callback(self._tasks.discard)
        task.add_done_callback(lambda _: self._turn.release())
        await asyncio.wait([task])
        return None if task.cancelled() else task.result()

    async def _start(self) -> bool:
        for tries_left in reversed(range(TRIES)):
            if self.failure or self._child.is_running:
                break
            try:
                loading = self._child.ask("load", self._name, seconds=DEADLINE_SECONDS)
                facts, _ = await asyncio.gather(loading, asyncio.to_thread(importlib.import_module, "numpy"))
                self.width, self._is_multilingual = facts
            except ChildError as error:
                await self._child.stop()
                self.failure = "" if tries_left else f"does not load ({error})"
        return not self.failure

    async def _embed(self, function: str, *texts: str) -> bytes | None:
        if (digest := codec.digest(function, *texts)) not in self._failed:
            with contextlib.suppress(ChildError):
                return await self._ask(function, *texts)
            self._failed.add(digest)
            try:
                await self._ask("document", _HARMLESS)
            except ChildError as error:
                self.failure = f"keeps failing ({error})"
        return None if self.failure else b""

    async def _ask(self, function: str, *texts: str) -> bytes | None:
        for tries_left in reversed(range(TRIES)):
            if not await self._start():
                break
            try:
                return bytes.fromhex(await self._child.ask(function, *texts, seconds=DEADLINE_SECONDS))
            except ChildError as error:
                log.warning("Embedding a text of %d characters failed (%s)", sum(map(len, texts)), error)
                await self._child.stop()
                if not tries_left:
                    raise
        return None
