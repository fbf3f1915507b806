"""Search by meaning: the embedding model, its queue and its index. When any is missing, search goes on without.

No recall waits for a download. Vectors of two models are never compared.
"""

import asyncio
import importlib.util
import shutil
from collections.abc import Awaitable, Sequence
from itertools import islice
from typing import TYPE_CHECKING

from observer.recall.search.embedding import Embedding
from observer.recall.search.models import NO_MODEL, find_model, is_folder
from observer.recall.search.query import Query
from observer.records.observations import Observation
from observer.records.problems import Problem
from observer.records.times import MINUTE
from observer.store import vectors
from observer.store.child import Child, ChildError
from observer.store.config import SearchConfig
from observer.store.database import Database
from observer.store.home import Home
from observer.store.index import meaning
from observer.store.keywords import Field

if TYPE_CHECKING:
    from observer.recall.search.chroma import ChromaIndex
    from observer.recall.search.embedder import Vector
    from observer.recall.search.exact import ExactIndex

Encoding = Awaitable["Vector | None"]  # None without vectors to compare; it may be awaited many times

FETCH_DEADLINE = 30 * MINUTE
FETCH_AGAIN_AFTER = 15 * MINUTE
_KEYWORDS_ONLY = "Search runs on keywords only:"


class Semantics:
    def __init__(self, db: Database, config: SearchConfig, home: Home, *, owner: bool) -> None:
        self._db, self._owner = db, owner
        self._chroma_folder = home.path / "chroma"
        self._name = config.embedding_model
        self._wants_chroma = config.index == "chroma"
        self._model = Embedding(self._name)
        self._index: ExactIndex | ChromaIndex | None = None
        self._fetching: asyncio.Task[None] | None = None
        self._fetch_failure = ""

    def encode(self, subject: Query | Observation) -> Encoding:
        """Starts at once. An observation gets the vector that it has, or would have, as a whole."""
        return asyncio.ensure_future(self._encode(subject))

    async def _encode(self, subject: Query | Observation) -> "Vector | None":
        is_blank = isinstance(subject, Query) and not subject.weights
        if is_blank or not await self._matches_the_store() or not self._model.can_read(subject.text):
            return None
        if isinstance(subject, Query):
            return await self._model.query(*{subject.headline, subject.text})
        if (data := await vectors.of_wording(self._db.read, subject)) is None:
            data = await self._model.document(meaning(subject))
        return self._model.unpack(data)[0] if data else None

    async def nearest(self, query: "Vector", within: Field, limit: int) -> list[int]:
        """Subjects, the nearest first."""
        return await self._opened(len(query)).nearest(query, within, limit)

    def cosines(self, query: "Vector | None", stored: Sequence[bytes]) -> list[list[float]]:
        """For the vectors of each text: that of the whole, then those of its windows."""
        if query is None:
            return [[] for _ in stored]
        cosines = iter((self._model.unpack(b"".join(stored)) @ query).tolist())
        return [list(islice(cosines, len(data) // len(query))) for data in stored]

    async def embed_pending(self, limit: int) -> int:
        """Embeds up to `limit` observations and passages, and says how many. For the holder of the lock."""
        if self._owner and not self._uses_chroma() and self._chroma_folder.exists():
            # Nothing follows it any more, so it would keep what is forgotten.
            await asyncio.to_thread(shutil.rmtree, self._chroma_folder, ignore_errors=True)
        if not self._usable():
            return 0
        if (await vectors.head(self._db.read)).model != self._name and await self._model.load():
            async with self._db.write() as tx:
                await vectors.start_over(tx, self._name)
        texts = await vectors.pending(self._db.read, limit)
        if not ((texts or self._owner) and await self._model.load()):
            return 0
        # One at a time, so that a question waits for no more than one.
        embedded = [
            (seq, data) for seq, text in texts.items() if (data := await self._model.document(text)) is not None
        ]
        if embedded:
            async with self._db.write() as tx:
                await vectors.put(tx, embedded)
        await self._opened(self._model.width).follow()
        return len(embedded)

    async def pending(self) -> int:
        """Zero without a model, since keywords are then all that there is to wait for."""
        return await vectors.count_pending(self._db.read, self._name) if self._usable() else 0

    def problems(self) -> list[Problem]:
        if self._name == NO_MODEL:
            return []
        if self._usable():
            fault = self._index.fault if self._index else ""
            if self._wants_chroma and not _installed("chromadb"):
                fault = 'chromadb is not installed. Run `scripts/install --chroma`, or set `index = "exact"`.'
            return [Problem("search:index", "Exact search stands in for Chroma.", fault)] if fault else []
        if not _installed("onnxruntime"):
            cause, remedy = "onnxruntime is not installed.", 'Install it, or set `embedding_model = "none"`.'
        elif self._model.failure:
            cause = f"the embedding model {self._name} {self._model.failure}."
            remedy = "Delete it from the Hugging Face cache and restart observer, or choose another `embedding_model`."
        elif is_folder(self._name):
            cause = f"{self._name} has no tokenizer.json with ONNX weights."
            remedy = "Correct `embedding_model` under [search]."
        else:
            cause = f"the embedding model {self._name} is not downloaded yet."
            remedy = self._fetch_failure or "The daemon fetches it in the background (`observer start`)."
        return [Problem("search:model", f"{_KEYWORDS_ONLY} {cause}", remedy)]

    async def close(self) -> None:
        if self._fetching:
            self._fetching.cancel()
            await asyncio.wait([self._fetching])
        if self._index:
            await self._index.close()
        await self._model.close()
        self._index = self._fetching = None

    def _usable(self) -> bool:
        if self._name == NO_MODEL or self._model.failure:
            return False
        if self._model.width:
            return True
        self._fetch_if_missing()
        return _installed("onnxruntime") and find_model(self._name) is not None

    async def _matches_the_store(self) -> bool:
        """False if there is no model, or the store's vectors are not yet this model's."""
        return self._usable() and (await vectors.head(self._db.read)).model == self._name and await self._model.load()

    def _opened(self, width: int) -> "ExactIndex | ChromaIndex":
        """A disposable copy of the store's vectors, which only nominates: scores come from the store."""
        if self._index is None and self._uses_chroma():
            from observer.recall.search.chroma import ChromaIndex

            self._index = ChromaIndex(self._db.read, width, self._name, self._chroma_folder)
        elif self._index is None:
            from observer.recall.search.exact import ExactIndex

            self._index = ExactIndex(self._db.read, width)
        return self._index

    def _uses_chroma(self) -> bool:
        return self._owner and self._wants_chroma and self._name != NO_MODEL and _installed("chromadb")

    def _fetch_if_missing(self) -> None:
        fetchable = self._name != NO_MODEL and not is_folder(self._name)
        idle = self._fetching is None or self._fetching.done()
        if self._owner and fetchable and idle and _installed("onnxruntime") and not find_model(self._name):
            self._fetching = asyncio.create_task(self._fetch())

    async def _fetch(self) -> None:
        """In a child, which can be stopped and takes the hub's libraries with it when it ends."""
        child = Child("observer.recall.search.models")
        try:
            await child.ask("fetch_model", self._name, seconds=FETCH_DEADLINE)
            self._fetch_failure = ""
        except ChildError as error:
            self._fetch_failure = str(error)
        await child.stop()
        if self._fetch_failure:
            await asyncio.sleep(FETCH_AGAIN_AFTER)


def _installed(package: str) -> bool:
    return importlib.util.find_spec(package) is not None
