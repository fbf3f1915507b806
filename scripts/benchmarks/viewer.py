"""Times every page of the viewer on a store of 1,000 observations and on one of 100,000, in turns within one run.

    python -m scripts.benchmarks.viewer [--runs N] [--cache FOLDER]

Two real daemons serve them. Each store has a year of made-up work in five projects, 60% of it in the first, a session
for every ten observations, and random vectors. It exits 1 if a page is more than three times slower on the larger.
"""

import argparse
import asyncio
import contextlib
import random
import sqlite3
import statistics
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

import httpx

from observer.cli import demo
from observer.cli.view import sign_in_link
from observer.memory.facade import Memory
from observer.recall.search.models import fetch_model
from observer.records.observations import Closure, Ending, ObservationType, Source
from observer.records.sessions import Session, Summary
from observer.records.times import DAY
from observer.store import changes, meta, projects, revisions, sessions, vectors
from observer.store.config import save_settings
from observer.store.home import Home
from observer.store.sql import Parameters, Row, Sql, bound
from scripts.benchmarks.search import MODEL, sentences
from tests.support import shelf

SIZES = (1_000, 100_000)
LIMIT = 3
WIDTH = 384
PROJECTS = [f"/made-up/project-{number}" for number in range(5)]
MAIN = f"project={PROJECTS[0]}"
QUESTION = "why is the socket closed before the timeout"
PAGES = {
    "feed": "/",
    "feed, one project": f"/?{MAIN}",
    "feed, by type": "/?type=dead-end",
    "feed, by agent": "/?agent=gemini",
    "feed, by file": f"/?{MAIN}&file=src/part-0/file-0.py",
    "feed, by folder": f"/?{MAIN}&file=src",
    "feed, by date": "/?until=180d",
    "feed, superseded": "/?status=superseded",
    "feed, stale": f"/?{MAIN}&status=stale",
    "search": f"/?q={QUESTION}",
    "search, one project": f"/?{MAIN}&q={QUESTION}",
    "search, by type": f"/?{MAIN}&q={QUESTION}&type=bugfix",
    "search, by date": f"/?{MAIN}&q={QUESTION}&since=30d",
    "search, by agent": f"/?{MAIN}&q={QUESTION}&agent=gemini",
    "lesson": "/lessons/500",
    "edit": "/lessons/500/edit",
    "sessions": "/sessions",
    "sessions, search": f"/sessions?q={QUESTION}",
    "session": "/sessions/50",
    "dead ends": "/dead-ends",
    "review": "/review",
    "review, one project": f"/review?{MAIN}",
    "briefing": f"/context?{MAIN}",
    "prompt": f"/context?{MAIN}&prompt={QUESTION}",
    "health": "/health",
}


class DirectSql(Sql):
    """Runs the store's own writes without a thread, which would take most of the time of filling it."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._direct = connection
        connection.row_factory = sqlite3.Row

    async def all(self, statement: str, parameters: Parameters = ()) -> list[Row]:
        return self._direct.execute(statement, bound(parameters)).fetchall()

    async def many(self, statement: str, rows: Iterable[Parameters]) -> None:
        self._direct.executemany(statement, rows)


async def build(home: Home, size: int) -> None:
    save_settings(home, "viewer", {"port": 0})
    save_settings(home, "upkeep", {"schedule": ""})
    async with Memory(home) as memory:
        if await projects.every(memory.db.read):
            return
    print(f"Writing {size:,} observations...", file=sys.stderr)
    with contextlib.closing(sqlite3.connect(home.database)) as connection, connection:
        connection.execute("PRAGMA cache_size = -400000")
        await fill(DirectSql(connection), size)


async def fill(tx: Sql, size: int) -> None:
    choose, texts, count = random.Random(size), sentences(), size // 10
    ids = [(await projects.create(tx, path, "folder")).id for path in PROJECTS]
    for number in range(count):
        at = time.time() - 365 * DAY * (1 - number / count)
        (project_id,) = choose.choices(ids, [6, 1, 1, 1, 1])
        (agent,) = choose.choices(["claude-code", "codex", "gemini"], [6, 3, 1])
        summary = Summary(title=choose.choice(texts), done=(choose.choice(texts),))
        session = Session(
            id=f"s{number}", agent=agent, project_id=project_id, started_at=at, last_at=at, summary=summary
        )
        (session,) = await sessions.get(tx, [await sessions.save(tx, session)])
        await sessions.add_passage(tx, session, session.id, at, summary.title)
        for _ in range(10):
            closure = Closure(ending=Ending.SUPERSEDED, valid_to=at, closed_at=at, source=Source.RULES)
            file = int(choose.paretovariate(0.4)) - 1  # a few files get most of the work
            lesson = shelf.lesson(
                project_id,
                choose.choice(texts)[:100],
                why=" ".join(choose.sample(texts, 2)),
                type=choose.choice([kind for kind in ObservationType if kind is not ObservationType.PREFERENCE]),
                files=(f"src/part-{file % 20}/file-{file % 5000}.py",),
                agent=agent,
                session=session.id,
                valid_from=at,
                closure=closure if choose.random() < 0.05 else None,
            )
            await revisions.save(tx, lesson, shelf.SIGNER)
    await vectors.start_over(tx, MODEL)
    while pending := await vectors.pending(tx, 5000):
        await vectors.put(tx, [(each, choose.randbytes(WIDTH)) for each in pending])
    await meta.put(tx, "reconciled_seq", await changes.latest(tx))  # or the daemon would be busy comparing them


def timed(browser: httpx.Client, page: str) -> float:
    began = time.perf_counter()
    browser.get(page).raise_for_status()
    return time.perf_counter() - began


def measure(folder: Path, runs: int) -> bool:
    fetch_model(MODEL)
    with contextlib.ExitStack() as stack:
        browsers = []
        for size in SIZES:
            home = Home.at(folder / f"viewer-{size}")
            asyncio.run(build(home, size))
            stack.enter_context(demo.serving(home, folder))
            link = sign_in_link(home)["url"]
            browser = stack.enter_context(httpx.Client(base_url=link.partition("?")[0], timeout=120, trust_env=False))
            browser.base_url = browser.get(link).headers["location"]
            browsers.append(browser)
        print(f"{'median ms':22}{SIZES[0]:>9,}{SIZES[1]:>9,}{'ratio':>8}")
        ratios = []
        for name, page in PAGES.items():
            _, *rounds = [[timed(browser, page) for browser in browsers] for _ in range(runs + 1)]
            small, large = map(statistics.median, zip(*rounds, strict=True))
            ratios.append(large / small)
            print(f"{name:22}{small * 1000:9.1f}{large * 1000:9.1f}{ratios[-1]:8.1f}", flush=True)
        return max(ratios) <= LIMIT


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=21)
    parser.add_argument("--cache", type=Path, help="keep the stores here for the next run")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not measure((options.cache or Path(scratch)).resolve(), options.runs))


if __name__ == "__main__":
    main()
