"""The plain methods that observer is compared with, as the data's own notes define them."""

import re
import sqlite3
from collections.abc import Iterable, Sequence

import numpy as np

from observer.recall.search.embedder import Embedder, unpack
from observer.recall.search.models import find_model
from observer.records.terms import FILLER

EMBEDDED_CHARACTERS = 1000  # about the 256 tokens at which the model's usual client cuts a text


class Bm25:
    """SQLite's FTS5 with its porter tokenizer. A query is its words, less the most common, joined by OR."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._db = sqlite3.connect(":memory:")
        self._db.execute("CREATE VIRTUAL TABLE texts USING fts5 (text, tokenize = 'porter unicode61')")
        self._db.executemany("INSERT INTO texts (rowid, text) VALUES (?, ?)", enumerate(texts))

    def scores(self, query: str) -> dict[int, float]:
        """By the place of each text that matches, the best first."""
        match = " OR ".join(f'"{word}"' for word in sorted(set(re.findall(r"\w+", query.lower())) - FILLER)) or '""'
        return dict(self._db.execute("SELECT rowid, -rank FROM texts WHERE texts MATCH ? ORDER BY rank", (match,)))


class Cosines:
    def __init__(self, model: str) -> None:
        files = find_model(model)
        if files is None:
            raise SystemExit(f"The baseline needs the embedding model {model}.")
        self._embedder = Embedder(model, files)

    def of(self, texts: Sequence[str]) -> np.ndarray:
        embedder = self._embedder
        return np.array([unpack(embedder.document(t[:EMBEDDED_CHARACTERS]), embedder.width)[0] for t in texts])


def hybrid(keywords: dict[int, float], cosines: np.ndarray) -> list[int]:
    """Places, the best first, by the sum of both z-scores."""
    bm25 = np.array([keywords.get(place, 0) for place in range(len(cosines))])
    return np.argsort(-sum((each - each.mean()) / (each.std() or 1) for each in (bm25, cosines))).tolist()
