"""The rows for how much of the true top ten the vector index finds, though it compares only a shortlist."""

import asyncio
import random
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from observer import Memory
from observer.recall.search.exact import ExactIndex
from observer.recall.search.matching import CANDIDATES
from observer.records.filters import Filters
from observer.store import keywords
from scripts.benchmarks import search
from scripts.benchmarks.speed.bench import Bench, Row, records

REAL = 40_000
ASKED = 500
AIM = 0.99


def shortlist(bench: Bench) -> Iterator[Row]:
    sentences = _sentences(bench)
    asked, stored = sentences[:ASKED], sentences[ASKED : ASKED + REAL]
    if not ((home := bench.cache / "home-real") / "finished").exists():
        asyncio.run(_fill(bench, home, stored))
        (home / "finished").touch()
    for name, store, questions in (
        (f"{len(stored):,} real vectors", home, asked),
        ("100,000 made-up ones", bench.store(100_000), bench.questions),
    ):
        share = asyncio.run(_agreement(store, bench.project, np.array(list(map(bench.embedder.query, questions)))))
        yardstick = f"comparing all, for {len(questions)} questions"
        yield Row(f"The ten nearest among {name}", "a shortlist", yardstick, f"{share:.2%} agree", "99%", share >= AIM)


def _sentences(bench: Bench) -> list[str]:
    """What users and agents said in the real sessions, in a random order."""
    found = set()
    for record in (record for path in bench.transcripts for record in records(path)):
        content = record.get("message", {}).get("content") or ""
        for text in [content] if isinstance(content, str) else [b.get("text") or b.get("thinking") for b in content]:
            found.update(sentence.strip() for sentence in re.split(r"(?<=\.) |\n", text or ""))
    fitting = sorted(sentence for sentence in found if 40 <= len(sentence) <= 300)
    return random.Random(0).sample(fitting, len(fitting))


async def _fill(bench: Bench, home: Path, sentences: list[str]) -> None:
    async with Memory(home) as memory:
        real = np.array(list(map(bench.embedder.query, sentences)))
        await search.add(memory, bench.project, 0, [(sentence[:100], "") for sentence in sentences], real)


async def _agreement(home: Path, project: Path, queries: np.ndarray) -> float:
    async with Memory(home) as memory:
        sql, width = memory.db.read, queries.shape[1]
        within = await keywords.field(sql, "observation", await memory.scope(project), Filters())
        index = ExactIndex(sql, width)
        stored = await sql.pairs("SELECT subject, data FROM vectors WHERE kind = 'observation' AND open")
        matrix = np.array([np.frombuffer(data, np.int8, width) for data in stored.values()], np.float32)
        matrix /= np.linalg.norm(matrix, axis=1, keepdims=True)
        places, agreeing = {subject: place for place, subject in enumerate(stored)}, 0
        for query in queries:
            cosines, found = matrix @ query, await index.nearest(query, within, CANDIDATES)
            tenth = np.sort(cosines)[-10]  # sentences with the same vector tie
            agreeing += sum(cosines[places[subject]] >= tenth - 1e-6 for subject in found[:10])
    return agreeing / (10 * len(queries))
