"""The chromadb index: a disposable copy of the open vectors, a collection per kind and project, for the daemon alone.

A kill can damage Chroma silently, and damaged files can crash the process that opens them. So its folder is trusted
only if it is as a clean stop left it, and is otherwise built anew. Exact search answers whenever this one cannot.
"""

import asyncio
import contextlib
import json
import logging
import shutil
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from observer.recall.search.exact import ExactIndex
from observer.store import vectors
from observer.store.files import write_atomically
from observer.store.index import Kind
from observer.store.keywords import Field
from observer.store.sql import Sql, StoreError

BATCH = 500
MAX_ATTEMPTS = 3  # builds in a row that crash or fail
CATCH_UP_SECONDS = 0.2  # how long a search waits for the newest changes before it turns to exact search

log = logging.getLogger(__name__)


class _Collections:
    """The folder and its client. Every method blocks."""

    def __init__(self, folder: Path, model: str) -> None:
        self._folder, self._model, self._seal = folder, model, folder / "sealed.json"
        self._client: Any = None
        self._collections: dict[tuple[str, int], Any] = {}
        self.homes: dict[tuple[str, int], int] = {}  # the project that holds each kind and subject
        self.seq = 0

    def open(self) -> None:
        import chromadb

        self.seq = self._break_seal()
        if not self.seq:
            self.discard()
        settings = chromadb.Settings(_env_file=None, anonymized_telemetry=False)
        self._client = chromadb.PersistentClient(self._folder, settings)
        for listed in self._client.list_collections():
            kind, project_id = listed.name.split("-")
            collection = self._collection(kind, int(project_id))
            for offset in range(0, collection.count(), 10_000):
                ids = collection.get(include=[], limit=10_000, offset=offset)["ids"]
                self.homes.update(((kind, int(subject)), int(project_id)) for subject in ids)

    def take(self, entries: list[vectors.Entry]) -> None:
        """May be repeated, since ids are stable."""
        leaving: dict[tuple[str, int], list[int]] = {}
        arriving: dict[tuple[str, int], dict[int, bytes]] = {}
        for entry in entries:
            old, new = self.homes.get((entry.kind, entry.subject)), None
            if entry.open and entry.vector:
                new = entry.project_id
                arriving.setdefault((entry.kind, new), {})[entry.subject] = entry.vector
            if old is not None and old != new:
                leaving.setdefault((entry.kind, old), []).append(entry.subject)
        for (kind, project_id), subjects in leaving.items():
            self._collection(kind, project_id).delete(ids=list(map(str, subjects)))
            for subject in subjects:
                del self.homes[kind, subject]
        for (kind, project_id), data in arriving.items():
            matrix = np.frombuffer(b"".join(data.values()), np.int8).reshape(len(data), -1).astype(np.float32)
            self._collection(kind, project_id).upsert(ids=list(map(str, data)), embeddings=matrix)
            self.homes.update(((kind, subject), project_id) for subject in data)
        self.seq = entries[-1].seq

    def nearest(
        self, query: NDArray[np.float32], kind: Kind, projects: tuple[int, ...] | None, limit: int
    ) -> list[int]:
        found: list[tuple[float, str]] = []
        for (held, project_id), collection in list(self._collections.items()):
            if held == kind and (projects is None or project_id in projects):
                answer = collection.query(query_embeddings=[query], n_results=limit, include=["distances"])
                found += zip(answer["distances"][0], answer["ids"][0], strict=True)
        return [int(subject) for _, subject in sorted(found)[:limit]]

    def seal(self) -> None:
        seq = self.seq
        self._shut()
        write_atomically(self._seal, json.dumps({"seq": seq, "state": self._state()}))

    def discard(self) -> None:
        self._shut()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _shut(self) -> None:
        client, self._client, self._collections, self.homes, self.seq = self._client, None, {}, {}, 0
        if client:
            client.close()

    def _break_seal(self) -> int:
        """Where a clean stop left off, or 0."""
        try:
            sealed = json.loads(self._seal.read_text(encoding="utf-8"))
            self._seal.unlink()
            return int(sealed["seq"]) if sealed["state"] == self._state() else 0
        except (OSError, ValueError, KeyError, TypeError):
            return 0

    def _state(self) -> dict[str, object]:
        sizes = {str(path.relative_to(self._folder)): path.stat().st_size for path in self._folder.glob("*/*.bin")}
        return {"model": self._model, "sizes": sizes}

    def _collection(self, kind: str, project_id: int) -> Any:
        if (kind, project_id) not in self._collections:
            self._collections[kind, project_id] = self._client.get_or_create_collection(
                f"{kind}-{project_id}", embedding_function=None, configuration={"hnsw": {"space": "cosine"}}
            )
        return self._collections[kind, project_id]


class ChromaIndex:
    def __init__(self, sql: Sql, width: int, model: str, folder: Path) -> None:
        self._sql, self._width = sql, width
        self._exact = ExactIndex(sql, width)
        self._copy = _Collections(folder, model)
        self._attempts = folder.with_suffix(".attempts")  # a byte for each build that has begun and not finished
        self._using = asyncio.Lock()
        self._following: asyncio.Task[None] | None = None
        self._is_open = self._is_checked = self._is_closing = False
        self._empty_at = 0  # what was gone by this `seq` has never been in the folder

    @property
    def fault(self) -> str:
        if self._is_open or not self._attempts.exists() or self._attempts.stat().st_size < MAX_ATTEMPTS:
            return ""
        return f"Chroma failed {MAX_ATTEMPTS} times in a row. To try it again, delete {self._attempts}."

    async def follow(self) -> None:
        """Returns at once: the work goes on in the background."""
        if not self.fault and (self._following is None or self._following.done()):
            self._following = asyncio.create_task(self._follow())

    async def settle(self, seconds: float | None = None) -> bool:
        """Whether it has everything that the store has, after waiting that long for it."""
        latest = (await vectors.head(self._sql)).seq
        if not self._is_checked or self._copy.seq != latest:
            await self.follow()
            if self._following and (self._is_checked or seconds is None):
                await asyncio.wait([self._following], timeout=seconds)
        return self._is_checked and self._copy.seq >= latest

    async def nearest(self, query: NDArray[np.float32], within: Field, limit: int) -> list[int]:
        # Chroma is slower with a filter than exact search is.
        if within.only is None and await self.settle(CATCH_UP_SECONDS):
            async with self._using:
                try:
                    if self._is_checked:
                        return await asyncio.to_thread(self._copy.nearest, query, within.kind, within.projects, limit)
                except Exception:
                    log.exception("Chroma could not answer, and is built anew")
                    await self._discard()
        return await self._exact.nearest(query, within, limit)

    async def close(self) -> None:
        self._is_closing = True
        if self._following:
            await self._following
        async with self._using:
            if self._is_open:
                await asyncio.to_thread(self._copy.seal)
                self._attempts.unlink(missing_ok=True)
            self._is_open = self._is_checked = False
        await self._exact.close()

    async def _follow(self) -> None:
        more = True
        while more and not self._is_closing and not self.fault:
            async with self._using:
                try:
                    more = await self._step()
                except StoreError:
                    return  # the pipeline reports it
                except Exception:
                    log.exception("Chroma failed, and is built anew")
                    await self._discard()

    async def _step(self) -> bool:
        """False once there is nothing more to do."""
        if not self._is_open:
            with self._attempts.open("ab") as tally:
                tally.write(b".")
            self._is_open = True
            await asyncio.to_thread(self._copy.open)
            self._empty_at = 0 if self._copy.seq else (await vectors.head(self._sql)).seq
        if entries := await vectors.after(self._sql, self._copy.seq, self._width, BATCH):
            # Chroma only marks what is deleted, so a forgotten vector leaves the disk only with the whole folder.
            if any(entry.is_gone and entry.seq > self._empty_at for entry in entries):
                await self._discard()
                self._attempts.unlink(missing_ok=True)
            else:
                await asyncio.to_thread(self._copy.take, entries)
            return True
        return await self._check()

    async def _check(self) -> bool:
        """Once it has caught up, compares its ids with the store's, which may have been restored from a backup."""
        homes = self._copy.homes if self._is_checked else await vectors.homes(self._sql)
        latest = (await vectors.head(self._sql)).seq
        if latest > self._copy.seq:
            return True
        if latest < self._copy.seq or (not self._is_checked and homes != self._copy.homes):
            await self._discard()
            return True
        if not self._is_checked:
            self._is_checked = True
            self._attempts.unlink(missing_ok=True)
            await self._exact.close()
        return False

    async def _discard(self) -> None:
        self._is_open = self._is_checked = False
        with contextlib.suppress(Exception):  # a client that will not close leaves no seal, which has the same effect
            await asyncio.to_thread(self._copy.discard)
