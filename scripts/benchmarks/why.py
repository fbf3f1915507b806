"""How often `why FILE:LINE` names the commit that wrote a line, how long its answers are, and how fast it is.

    python -m scripts.benchmarks.why CLONE '*.go' [--lines 200] [--sessions FOLDER] [--answers FILE]

The truth uses no blame. Every patch in the history is read, oldest first, and a line belongs to the first commit that
added its text, spaces aside. So only lines that occur once in the checkout and have 25 characters can be asked about.
A commit is explained if no bot wrote it and it has a body of 80 characters, trailers aside. Commits are drawn at
random, then one line of each. An answer is right if the first commit that it names is that one.
"""

import argparse
import asyncio
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

from observer.memory.facade import Memory
from observer.recall import render
from observer.store.config import save_settings
from observer.store.home import Home

MIN_LINE = 25
MIN_BODY = 80
MOST_CHARACTERS = 2000
TIMED = 11
OBSERVER = str(Path(sys.executable).with_name("observer"))


class Case(NamedTuple):
    path: str
    line: int
    commit: str
    added_again: bool  # a later commit moved, indented or restored it


def git(clone: Path, *arguments: str) -> str:
    return subprocess.check_output(["git", "-C", clone, *arguments]).decode(errors="replace")


def cases(clone: Path, pattern: str, count: int) -> list[Case]:
    adders: defaultdict[str, list[str]] = defaultdict(list)
    patches = git(clone, "log", "--reverse", "--topo-order", "--full-history", "-pU0", "--format=%x00%H", "--", pattern)
    for patch in patches.split("\n\0"):
        for added in set(re.findall(r"^\+(?!\+\+ )(.*)", patch, re.M)):
            adders["".join(added.split())].append(patch.lstrip("\0")[:40])
    places = defaultdict(list)
    for path, line, text in re.findall(r"(.+)\0(\d+)\0(.*)", git(clone, "grep", "-znI", "", "--", pattern)):
        places["".join(text.split())].append((path, int(line)))
    explained = set()
    for record in git(clone, "log", "-z", "--no-merges", "--format=%H%n%an%n%b").split("\0")[:-1]:
        commit, author, body = record.split("\n", 2)
        if "[bot]" not in author and len(re.sub(r"(?m)^\w+(-\w+)+: .*", "", body).strip()) >= MIN_BODY:
            explained.add(commit)
    written = defaultdict(list)
    for text, (place, *others) in places.items():
        if len(text) >= MIN_LINE and not others and (by := adders.get(text)) and by[0] in explained:
            written[by[0]].append(Case(*place, by[0], len(by) > 1))
    chance = random.Random(1)
    return [chance.choice(written[commit]) for commit in chance.sample(sorted(written), min(count, len(written)))]


async def answers(home: Home, clone: Path, sessions: Path | None, asked: list[Case]) -> list[str]:
    async with Memory(home) as memory:
        started = time.perf_counter()
        read = await memory.backfill(project=clone)
        print(f"{read['commits']} commits stored in {time.perf_counter() - started:.1f} s, without embeddings")
        if sessions:
            await memory.ingest([sessions], project=clone)
        found = [await memory.why(f"{case.path}:{case.line}", project=clone) for case in asked]
        return [render.quote(render.reasons(*answer)) for answer in found]


def timed(clone: Path, home: Home, asked: list[Case]) -> str:
    times = [
        (
            seconds(clone, home, OBSERVER, "why", f"{case.path}:{case.line}"),
            seconds(clone, home, "git", "blame", case.path),
            seconds(clone, home, OBSERVER, "--help"),
        )
        for case in asked[:TIMED]
    ]
    why, blame, bare = map(statistics.median, zip(*times, strict=True))
    return f"median seconds: why {why:.3f}, git blame {blame:.3f}, --help {bare:.3f}; ratio {why / (blame + bare):.2f}"


def seconds(clone: Path, home: Home, *command: str) -> float:
    started = time.perf_counter()
    subprocess.run(
        command, cwd=clone, env=os.environ | {"OBSERVER_HOME": str(home.path)}, capture_output=True, check=True
    )
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=lambda typed: Path(typed).resolve())
    parser.add_argument("pattern")
    parser.add_argument("--lines", type=int, default=200)
    parser.add_argument("--sessions", type=Path)
    parser.add_argument("--answers", type=Path)
    given = parser.parse_args()
    clone, asked = given.clone, cases(given.clone, given.pattern, given.lines)
    with tempfile.TemporaryDirectory() as folder:
        home = Home.at(folder)
        save_settings(home, "search", {"embedding_model": "none"})
        texts = asyncio.run(answers(home, clone, given.sessions, asked))
        print("with no daemon,", timed(clone, home, asked))
        seconds(clone, home, OBSERVER, "start")
        try:
            print("with the daemon,", timed(clone, home, asked))
        finally:
            seconds(clone, home, OBSERVER, "stop")
    verdicts = [
        re.findall(r"^\[([0-9a-f]{8})\]", text, re.M)[:1] == [case.commit[:8]] and len(text) < MOST_CHARACTERS
        for case, text in zip(asked, texts, strict=True)
    ]
    tally = Counter(zip((case.added_again for case in asked), verdicts, strict=True))
    print(f"right and short: {sum(verdicts)} of {len(asked)}")
    print(f"  of lines that were added again later: {tally[True, True]} of {tally[True, True] + tally[True, False]}")
    print(f"characters: median {statistics.median(map(len, texts)):.0f}, most {max(map(len, texts))}")
    if given.answers:
        given.answers.write_text("\n\n".join(f"{v} {c}\n{t}" for v, c, t in zip(verdicts, asked, texts, strict=True)))


if __name__ == "__main__":
    main()
