"""Kills the daemon with SIGKILL at random moments of every stage, and compares the outcome with an undisturbed run.

    python -m scripts.faults.kills [--kills 200] [--seed 1]

Each round takes an empty data folder through the same sessions, history, commits and shared lessons. Ids and recording
times are left out of the comparison.
"""

import argparse
import contextlib
import json
import os
import random
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from observer.records.times import DAY, HOUR
from observer.store.config import save_settings
from scripts.faults import workload
from scripts.faults.machine import Machine
from scripts.faults.tripwire import PROGRESS, STAGES
from tests.support import fake_claude
from tests.support.model_server import ModelServer
from tests.support.repos import make_repo
from tests.support.stories import Story

SESSIONS = 24
OLD_SESSIONS = 6  # there before the first start
COMMITS = 105  # more than one batch
SHARED = 55  # likewise
KILLS_PER_ROUND = 4  # of each stage
LONGEST_DELAY = 0.01
PROVIDER = "claude-cli"  # a stand-in for that command starts sooner than an SDK

Contents = dict[str, list[str]]
_TABLES = {
    "schema": "SELECT sql FROM sqlite_schema",
    "events": "SELECT uid, at, kind, outcome, body FROM events",
    "episodes": "SELECT started_at, ended_at, calls, state FROM episodes",
    "sessions": "SELECT id, started_at, last_at, prompts, tool_calls, failed_calls, summary FROM sessions",
    "passages": "SELECT event_uid, text FROM passages",
    "vectors": "SELECT kind, digest, open, length(data) FROM vectors",
    "keywords": "SELECT title, body FROM observation_terms",
    "lessons": """SELECT json_remove(state, '$.recorded_at', '$.closure.closed_at')
                  FROM observations o JOIN revisions r ON r.uid = o.revision""",
    "digests": "SELECT week, json_array_length(lessons), summary FROM digests",
    "check runs": "SELECT purpose, folder, command, at, passed, error FROM check_runs",
    # An unlikely pair is picked from what is indexed at that moment, with ties going by id.
    "questions": """SELECT kind, r.state, o.uid, n.uid FROM review r JOIN observations o ON o.id = r.subject
                    LEFT JOIN observations n ON n.id = r.other WHERE r.state != 'unlikely'""",
    "lesson files": "SELECT name, uid FROM lesson_files",
    "commit positions": "SELECT value FROM meta WHERE key LIKE 'commits:%'",
    "count of problems": "SELECT count(*) FROM problems",
    "integrity": "PRAGMA integrity_check",
}


@dataclass
class Report:
    expected: Contents
    kills: Counter[str] = field(default_factory=Counter)
    rounds: int = 0
    differences: list[str] = field(default_factory=list)


@dataclass
class Work:
    """What every round is given."""

    shop: Path  # its commits are history
    books: Path  # its commits are new, and it has shared lessons
    stories: list[Story]
    old_stories: list[Story]


@dataclass
class Round:
    machine: Machine
    work: Work
    chance: random.Random
    wanted: Counter[str]
    reach: Counter[str]  # a kill comes within this many of a stage's statements after a start
    kills: Counter[str] = field(default_factory=Counter)

    def run(self) -> Contents:
        machine, work = self.machine, self.work
        shutil.rmtree(work.books / ".observer", ignore_errors=True)
        for story in work.old_stories:
            story.save(machine.claude)
        self._despite_kills(lambda: True)
        for story in work.stories:
            story.save(machine.claude)
        self._despite_kills(self._learn)
        self._despite_kills(lambda: self._has(2, "meta WHERE key LIKE 'commits:%'") and self._learn())
        self._despite_kills(self._read_history)
        machine.command(work.books, "projects", "trust")
        for number in range(SHARED):
            workload.share(work.books, number)
        self._despite_kills(self._pick_up)
        self._despite_kills(lambda: bool(machine.job("consolidate")) and self._learn())
        return {name: sorted(map(json.dumps, machine.rows(query))) for name, query in _TABLES.items()}

    def _learn(self) -> bool:
        if not self.machine.settle(len(self.work.stories), model=False):
            return False
        # The sessions are dated before the first start, so the model gets them only with consent.
        unasked = [number for (number,) in self.machine.rows("SELECT id FROM episodes WHERE state = 'unasked'")]
        return bool(self.machine.job("ask-model", episode_ids=unasked))

    def _read_history(self) -> bool:
        """It is ordered once, with consent: a daemon that was killed must go on by itself."""
        if not self.machine.count("meta WHERE key = 'history_order'"):
            self.machine.job("order-history", since=0, folder=str(self.work.shop), provider=PROVIDER)
        sessions = len(self.work.stories) + len(self.work.old_stories)
        return self.machine.settle(sessions, model=False) and bool(self.machine.job("ask-model", episode_ids=[]))

    def _pick_up(self) -> bool:
        with contextlib.suppress(OSError, ValueError):  # the daemon was killed
            self.machine.hook("SessionStart", Story(self.work.books), source="startup")
        return self._has(SHARED, "lesson_files") and self._has(0, "endings") and self._learn()

    def _has(self, rows: int, source: str) -> bool:
        return any(self.machine.count(source) == rows for _ in self.machine.while_up())

    def _despite_kills(self, work: Callable[[], bool]) -> None:
        while True:
            aims = {stage: self.chance.randint(1, self.reach[stage]) for stage in self.wanted - self.kills}
            # At once is between two statements. Later is anywhere: in a commit, a model call or a backup.
            delay = self.chance.choice([0, self.chance.uniform(0, LONGEST_DELAY)])
            is_done = self.machine.start(f"from scripts.faults.tripwire import arm; arm({aims}, {delay})") and work()
            process = self.machine.process
            assert process
            if is_done and not self.machine.last_words:
                self.machine.stop()
                return
            if process.wait(60) != -signal.SIGKILL:
                raise RuntimeError(f"The daemon ended by itself: {self.machine.last_words}")
            self.kills[self.machine.last_words.split()[-1]] += 1


def make_work(folder: Path, sessions: int) -> Work:
    shop, books, now = make_repo(folder / "shop"), make_repo(folder / "books"), time.time()
    # Commits that are dated tomorrow are news to every round.
    for repo, count, committed in ((shop, COMMITS, now - DAY), (books, 10, now + DAY)):
        for number in range(count):
            last = workload.add_commit(repo, workload.explained(number), now - 30 * DAY + number, committed)
        workload.add_commit(repo, f'Revert "Cache"\n\nThis reverts commit {last}.', now - 29 * DAY, committed)
    old_stories = [workload.session(shop, 60 + n, now - 20 * DAY + n * HOUR) for n in range(OLD_SESSIONS)]
    return Work(shop, books, stories_in([shop, books], sessions), old_stories)


def stories_in(repos: list[Path], count: int) -> list[Story]:
    """Some repeat each other, some are old enough to be pruned, and one is too long to be read in one batch."""
    now = time.time()
    stories = [
        workload.debug(
            Story(repos[n % len(repos)], session=f"session-{n}", at=now - (7 if n % 3 else 120) * DAY + n * HOUR / 10),
            workload.topic(n % (count // 4 * 2)),
        )
        for n in range(count)
    ]
    for n in range(3):
        workload.debug(stories[0], workload.topic(count + n), padding=800_000)
    for n in range(1, count, 4):
        workload.trap(stories[n], workload.topic(n))
    return stories


def run(folder: Path, kills: int, seed: int, sessions: int = SESSIONS, tell: Callable[[str], None] = print) -> Report:
    """Needs a scratch HOME, into which it puts a stand-in for the `claude` command."""
    fake_claude.install()
    work, reach = make_work(folder / "work", sessions), Counter[str]()
    chance, stages = random.Random(seed), list(STAGES)
    wanted = Counter(stages[n % len(stages)] for n in range(kills))
    with ModelServer(workload.reply) as model:

        def play(name: str, share: Counter[str]) -> tuple[Contents, Counter[str]]:
            with Machine(folder / name) as machine:
                save_settings(machine.home, "model", model.settings(PROVIDER, daily_calls=10**6))
                machine.environ["PATH"] = f"{Path.home() / 'bin'}:{machine.environ['PATH']}"
                one = Round(machine, work, chance, share, reach)
                return one.run(), one.kills

        report = Report(play("undisturbed", Counter())[0])
        statements = Counter((folder / "undisturbed" / PROGRESS).read_text(encoding="utf-8").split())
        if idle := STAGES.keys() - statements.keys():
            raise RuntimeError(f"Nothing was seen of {', '.join(idle)}. Compare tripwire.STAGES with the store's SQL.")
        if empty := [name for name, rows in report.expected.items() if not rows]:
            raise RuntimeError(f"The undisturbed run made no {', '.join(empty)}, so there is nothing to compare.")
        reach.update({stage: -(-count // KILLS_PER_ROUND) for stage, count in statements.items()})
        while left := wanted - report.kills:
            report.rounds += 1
            name = f"round-{report.rounds}"
            contents, made = play(name, left & Counter(dict.fromkeys(stages, KILLS_PER_ROUND)))
            report.kills += made
            differences = [f"{name}, {line}" for line in _differences(report.expected, contents)]
            report.differences += differences
            tell(f"{name}: {made.total()} kills, {len(differences)} differences")
            if not differences:
                shutil.rmtree(folder / name)
    return report


def _differences(expected: Contents, found: Contents) -> list[str]:
    lines = []
    for table in expected:
        before, after = Counter(expected[table]), Counter(found[table])
        lines += [f"{table}, lost: {row}" for row in before - after]
        lines += [f"{table}, added: {row}" for row in after - before]
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="observer-kills-")).resolve()
    os.environ["HOME"] = str(folder)
    report = run(folder, options.kills, options.seed)
    print(f"{report.kills.total()} kills in {report.rounds} rounds: {dict(report.kills)}")
    print("Compared in each:", ", ".join(f"{len(rows)} {name}" for name, rows in report.expected.items()))
    if report.differences:
        sys.exit("\n".join([*report.differences, f"The data folders are kept in {folder}."]))
    shutil.rmtree(folder)
    print("No differences.")


if __name__ == "__main__":
    main()
