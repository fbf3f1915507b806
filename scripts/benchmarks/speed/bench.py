"""What the rows share: their inputs, the cached stores, and the form of a result."""

import asyncio
import json
import random
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from observer import Memory
from observer.cli.install import launchers
from observer.recall.search.embedder import Embedder
from observer.recall.search.models import find_model
from observer.records.codec import Json
from observer.store.config import save_settings
from observer.store.home import Home
from scripts.benchmarks import search
from scripts.benchmarks.hooks import add_recent_work
from scripts.benchmarks.recall.swe import unpacked
from scripts.benchmarks.speed.claude_mem import ClaudeMem
from scripts.benchmarks.speed.products import Observer
from tests.support.repos import git, make_repo
from tests.support.stories import Story, invoice_rounding

T = TypeVar("T")
COMMITS = 1000


class Row(NamedTuple):
    measure: str
    ours: str
    yardstick: str
    result: str
    aim: str
    is_met: bool

    def __str__(self) -> str:
        return f"| {' | '.join(self[:-1])} | {self.aim and ('yes' if self.is_met else '**no**')} |"


HEADING = "| Measure | observer | Compared with | Result | Aim | Met |\n" + "| --- " * 6 + "|"


@dataclass
class Bench:
    prepared: Path
    swe_context: Path
    cache: Path

    @cached_property
    def project(self) -> Path:
        folder = self.cache / "project"
        if not (folder / "library").exists():
            add_commits(folder if folder.exists() else make_repo(folder), self.texts)
        return folder

    @cached_property
    def transcripts(self) -> list[Path]:
        return sorted(unpacked(self.swe_context, self.cache).rglob("*.jsonl"))

    @cached_property
    def texts(self) -> list[str]:
        return search.sentences()

    @cached_property
    def questions(self) -> list[str]:
        return [question for question in search.questions(self.texts) if len(question.split()) > 4]

    @cached_property
    def embedder(self) -> Embedder:
        if not (files := find_model(search.MODEL)):
            raise SystemExit("The embedding model is not downloaded. Run scripts/setup, and pass on HF_HOME.")
        return Embedder(search.MODEL, files)

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="speed-") as folder:
            yield Path(folder).resolve()

    def store(self, size: int) -> Path:
        """One project of that many observations, and a recorded bug hunt for the hooks to tell of."""

        async def fill() -> None:
            async with Memory(home) as memory:
                await search.grow(memory, self.project, size, self.texts, self.embedder)
                await memory.ingest([invoice_rounding(Story(self.project)).save(home / "story")])

        if not ((home := self.cache / f"home-{size}") / "finished").exists():
            save_settings(Home.at(home), "upkeep", {"schedule": ""})
            asyncio.run(fill())
            (home / "finished").touch()
        return home

    @contextmanager
    def observer(self, size: int = 0, *, in_use: bool = False, started: bool = True) -> Iterator[Observer]:
        """One that is `in_use` has a copy of the cached store, with recent sessions and the project's commits."""

        async def use(home: Path) -> None:
            async with Memory(home) as memory:
                await add_recent_work(memory, self.project)
                await memory.run_job("commits", folder=str(self.project))

        with self.scratch() as folder:
            home = self.store(size) if size else None
            if home and in_use:
                asyncio.run(use(home := shutil.copytree(home, folder / "observer")))
            with Observer(folder, home) as ours:
                launchers.write(ours.home)
                if started:
                    ours.begin()
                yield ours

    @contextmanager
    def claude_mem(self, size: int = 0, *, chroma: bool = False) -> Iterator[ClaudeMem]:
        """It holds the same observations as the store of that size."""
        with self.scratch() as folder, ClaudeMem(self.prepared, folder, self.project) as peer:
            if size:
                starts = range(0, size, search.BATCH)
                lessons = [each for start in starts for each in search.made_up(self.texts, start, search.BATCH)]
                peer.fill(lessons)
                if chroma:
                    peer.fill_chroma(self._vectors(starts), self.cache / f"chroma-{size}")
            peer.begin(chroma=chroma)
            yield peer

    def _vectors(self, starts: range) -> Iterator[list[float]]:
        real = search.real_vectors(self.texts, self.embedder)
        for start in starts:
            mixed = search.mixtures(real, start, search.BATCH)
            yield from (mixed / np.linalg.norm(mixed, axis=1, keepdims=True)).round(4).tolist()


def add_commits(repo: Path, texts: list[str]) -> None:
    """Explained ones, an hour apart, each adding a few lines to one of twenty files."""
    choose, stream = random.Random(2), ""
    files: dict[str, list[str]] = {f"library/part_{number}.py": [] for number in range(20)}
    for number in range(COMMITS):
        title, *body = choose.sample(texts, 4)
        lines = files[path := choose.choice(list(files))]
        lines.insert(choose.randint(0, len(lines)), f"def step_{number}():\n    return {title!r}\n")
        stream += f"commit refs/heads/main\ncommitter Dev <dev@example.com> {1_600_000_000 + 3600 * number} +0000\n"
        stream += f"data <<END\n{title[:70]}\n\n{' '.join(body)}\nEND\n"
        stream += "" if number else "from refs/heads/main^0\n"
        stream += f"M 644 inline {path}\ndata <<END\n{''.join(lines)}END\n"
    subprocess.run(["git", "-C", repo, "fast-import", "--quiet"], input=stream.encode(), check=True)
    git(repo, "reset", "--quiet", "--hard")


def records(path: Path) -> Iterator[Json]:
    """A few lines of these transcripts are not JSON."""
    with path.open("rb") as file:
        for line in file:
            try:
                yield json.loads(line)
            except ValueError:
                continue


def seconds(work: Callable[..., object], *arguments: object) -> float:
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


def in_turns(inputs: Iterable[T], *contenders: Callable[[T], object]) -> list[float]:
    """Each one's median seconds. They take turns, so that they meet the same load; the first turn only warms up."""
    turns = []
    for each in inputs:
        turn = []
        for contender in contenders:
            time.sleep(0.03)  # what one does after answering must not slow the next
            turn.append(seconds(contender, each))
        turns.append(turn)
    return [statistics.median(times) for times in zip(*turns[1:], strict=True)]


def ms(duration: float) -> str:
    return f"{duration * 1000:,.0f} ms"


def mb(size: float) -> str:
    return f"{size / 1e6:,.0f} MB"
