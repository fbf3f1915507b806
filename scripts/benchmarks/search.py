"""Times search in one project as it grows, and the exact index against Chroma.

    python -m scripts.benchmarks.search [--sizes 10000 100000] [--chroma] [--cache FOLDER]

Observations are sentences from the standard library's docstrings, so words are as common or rare as in real prose.
Embedding them all would take an hour: each vector is a noisy mixture of the real vectors of a few sentences.
"""

import argparse
import ast
import asyncio
import os
import random
import re
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from observer import Memory
from observer.recall.search.chroma import ChromaIndex
from observer.recall.search.embedder import Embedder
from observer.recall.search.exact import ExactIndex
from observer.recall.search.matching import CANDIDATES
from observer.recall.search.models import fetch_model, find_model
from observer.records.filters import Filters
from observer.records.observations import Revision
from observer.store import keywords, meta, revisions, vectors
from observer.store.config import SearchConfig
from tests.support import shelf

T = TypeVar("T")
MODEL = SearchConfig().embedding_model
QUESTIONS = 60
REAL_VECTORS = 1000
BATCH = 10_000


def sentences() -> list[str]:
    found = set()
    for path in Path(sysconfig.get_path("stdlib")).glob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
                found.update(re.split(r"(?<=\.) ", " ".join((ast.get_docstring(node) or "").split())))
    return sorted(sentence for sentence in found if 40 <= len(sentence) <= 160)


def questions(texts: list[str]) -> list[str]:
    return [f"Why {sentence[:-1].lower()}?" for sentence in random.Random(0).sample(texts, QUESTIONS)]


def made_up(texts: list[str], first: int, count: int) -> list[tuple[str, str]]:
    """Titles and reasons."""
    choose = random.Random(first)
    return [(choose.choice(texts)[:100], " ".join(choose.sample(texts, 5))) for _ in range(count)]


def mixtures(real: np.ndarray, first: int, count: int) -> np.ndarray:
    noise = np.random.default_rng(first)
    return real[noise.integers(len(real), size=(count, 2))].sum(axis=1) + noise.normal(0, 0.02, (count, real.shape[1]))


def real_vectors(texts: list[str], embedder: Embedder) -> np.ndarray:
    return np.array([embedder.query(text) for text in random.Random(0).sample(texts, REAL_VECTORS)])


async def grow(memory: Memory, project: Path, size: int, texts: list[str], embedder: Embedder) -> None:
    """Leaves a daemon nothing to do: every observation is embedded, and counts as compared with the others."""
    held = await memory.db.read.value("SELECT count(*) FROM observations")
    if held >= size:
        return
    real = real_vectors(texts, embedder)
    for start in range(held, size, BATCH):
        count = min(BATCH, size - start)
        await add(memory, project, start, made_up(texts, start, count), mixtures(real, start, count))


async def add(memory: Memory, project: Path, start: int, lessons: list[tuple[str, str]], embedded: np.ndarray) -> None:
    """Stores titles and reasons, each with its vector, after the `start` that are there."""
    project_id, firsts = (await memory.scope(project, create=True)).project_id, []
    async with memory.db.maintain() as sql:  # or each row's statement journal is written to a file
        await sql.script("PRAGMA temp_store = MEMORY; PRAGMA cache_size = -500000")
    for at, (title, why) in enumerate(lessons, start):
        state = shelf.lesson(None, title, why=why, valid_from=1.7e9 + at)
        firsts.append(Revision(uid=state.uid[:20], parent="", at=1.7e9, signer=shelf.SIGNER, note="", state=state))
    packed = np.rint(embedded * 127 / np.abs(embedded).max(axis=1, keepdims=True)).astype(np.int8)
    async with memory.db.write() as tx:
        if not start:
            await vectors.start_over(tx, MODEL)
        await revisions.add_all(tx, [(first, [first]) for first in firsts], project_id)
        queued = await tx.column("SELECT seq FROM vectors WHERE data IS NULL")
        await vectors.put(tx, zip(queued, map(bytes, packed), strict=True))
        await meta.put(tx, "reconciled_seq", await tx.value("SELECT max(seq) FROM changes"))


async def timed(name: str, call: Callable[[T], Awaitable[object]], inputs: Sequence[T]) -> None:
    await call(inputs[0])
    wall, processor = [], []
    for each in inputs:
        began = time.perf_counter(), time.process_time()
        await call(each)
        wall.append(time.perf_counter() - began[0])
        processor.append(time.process_time() - began[1])
    print(f"  {name:34}{statistics.median(wall) * 1000:8.1f}{statistics.median(processor) * 1000:8.1f}", flush=True)


def cold_command(home: Path, project: Path, question: str) -> None:
    def best(*command: str) -> float:
        def once() -> float:
            began = time.perf_counter()
            subprocess.run(
                command, cwd=project, env=os.environ | {"OBSERVER_HOME": str(home)}, capture_output=True, check=True
            )
            return time.perf_counter() - began

        return min(once() for _ in range(5))

    ours, bare = best(sys.executable, "-m", "observer", "search", question), best(sys.executable, "-I", "-S", "-c", "")
    print(f"  {'observer search, no daemon':34}{ours * 1000:8.0f}   {ours / bare:.0f} times a bare start")


async def compare_indexes(memory: Memory, project: Path, queries: list[np.ndarray]) -> None:
    sql, width = memory.db.read, len(queries[0])
    within = await keywords.field(sql, "observation", await memory.scope(project), Filters())
    exact, chroma = ExactIndex(sql, width), ChromaIndex(sql, width, MODEL, memory.home.path / "chroma")
    began = time.process_time()
    await chroma.settle()
    print(f"  Chroma took in the new vectors in {time.process_time() - began:.0f} s of CPU")
    await timed("exact index alone", lambda query: exact.nearest(query, within, CANDIDATES), queries)
    await timed("Chroma alone", lambda query: chroma.nearest(query, within, CANDIDATES), queries)
    found = [
        len(set(await exact.nearest(query, within, 10)) & set(await chroma.nearest(query, within, CANDIDATES))) / 10
        for query in queries
    ]
    print(f"  Chroma nominates {statistics.mean(found):.1%} of the exact top 10")
    await chroma.close()


async def measure(folder: Path, sizes: list[int], *, chroma: bool) -> None:
    fetch_model(MODEL)
    files = find_model(MODEL)
    assert files
    texts, embedder, project = sentences(), Embedder(MODEL, files), folder / "project"
    project.mkdir(parents=True, exist_ok=True)
    choose, asked = random.Random(1), questions(texts)
    pasted = ["\n".join(choose.sample(texts, 25)) for _ in range(QUESTIONS // 4)]
    for size in sorted(sizes):
        async with Memory(folder / f"home-{size}") as memory:
            await grow(memory, project, size, texts, embedder)
            print(f"{f'{size:,} observations, median ms':36}{'wall':>8}{'CPU':>8}")
            await timed("whole question", partial(memory.search, project=project), asked)
            await timed(
                "whole question, filtered to half",
                partial(memory.search, project=project, since=1.7e9 + size / 2),
                asked,
            )
            await timed("prompt recall: a question", partial(memory.context, project=project), asked)
            await timed("prompt recall: a pasted page", partial(memory.context, project=project), pasted)
            if chroma:
                await compare_indexes(memory, project, [embedder.query(question) for question in asked])
        cold_command(folder / f"home-{size}", project, asked[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--chroma", action="store_true")
    parser.add_argument("--cache", type=Path, help="keep the stores here for the next run")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(measure((arguments.cache or Path(scratch)).resolve(), arguments.sizes, chroma=arguments.chroma))


if __name__ == "__main__":
    main()
