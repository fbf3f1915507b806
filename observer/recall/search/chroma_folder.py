"""Chroma's folder, with a collection per kind and project. It runs in `ChromaIndex`'s child.

A kill can damage Chroma silently, and damaged files can crash the process that opens them. So the folder is trusted
only if it is as a clean stop left it, and is otherwise built anew.
"""

import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np

from observer.records import codec
from observer.store.files import write_atomically
from observer.store.serving import serve

Change = tuple[str, int, int, str]  # kind, subject, project, and the vector in hex or nothing if it is to leave


def census(homes: dict[tuple[str, int], int]) -> str:
    """Equal if the same subjects are in the same projects."""
    return codec.digest(sorted(homes.items()))


class _Folder:
    def open(self, path: str, model: str) -> int:
        """Returns the `seq` that it has reached."""
        import chromadb

        self._folder, self._model, self._seal = Path(path), model, Path(path, "sealed.json")
        self._collections: dict[tuple[str, int], Any] = {}
        self._homes: dict[tuple[str, int], int] = {}  # the project that holds each kind and subject
        if not (seq := self._break_seal()):
            shutil.rmtree(self._folder, ignore_errors=True)
        settings = chromadb.Settings(_env_file=None, anonymized_telemetry=False)
        self._client: Any = chromadb.PersistentClient(self._folder, settings)
        for listed in self._client.list_collections():
            kind, project_id = listed.name.split("-")
            collection = self._collection(kind, int(project_id))
            for offset in range(0, collection.count(), 10_000):
                ids = collection.get(include=[], limit=10_000, offset=offset)["ids"]
                self._homes.update(((kind, int(subject)), int(project_id)) for subject in ids)
        return seq

    def take(self, changes: list[Change]) -> None:
        """May be repeated, since ids are stable."""
        leaving: dict[tuple[str, int], list[int]] = {}
        arriving: dict[tuple[str, int], dict[int, bytes]] = {}
        for kind, subject, project_id, vector in changes:
            if vector:
                arriving.setdefault((kind, project_id), {})[subject] = bytes.fromhex(vector)
            if (old := self._homes.get((kind, subject))) is not None and (old != project_id or not vector):
                leaving.setdefault((kind, old), []).append(subject)
        for (kind, project_id), subjects in leaving.items():
            self._collection(kind, project_id).delete(ids=list(map(str, subjects)))
            for subject in subjects:
                del self._homes[kind, subject]
        for (kind, project_id), data in arriving.items():
            matrix = np.frombuffer(b"".join(data.values()), np.int8).reshape(len(data), -1).astype(np.float32)
            self._collection(kind, project_id).upsert(ids=list(map(str, data)), embeddings=matrix)
            self._homes.update(((kind, subject), project_id) for subject in data)

    def nearest(self, query: list[float], kind: str, projects: list[int] | None, limit: int) -> list[int]:
        found: list[tuple[float, str]] = []
        for (held, project_id), collection in list(self._collections.items()):
            if held == kind and (projects is None or project_id in projects):
                answer = collection.query(query_embeddings=[query], n_results=limit, include=["distances"])
                found += zip(answer["distances"][0], answer["ids"][0], strict=True)
        return [int(subject) for _, subject in sorted(found)[:limit]]

    def census(self) -> str:
        return census(self._homes)

    def seal(self, seq: int) -> None:
        self._client.close()
        write_atomically(self._seal, json.dumps({"seq": seq, "state": self._state()}))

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


if __name__ == "__main__":
    folder = _Folder()
    serve(folder.open, folder.take, folder.nearest, folder.census, folder.seal)
