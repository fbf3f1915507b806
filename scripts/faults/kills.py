"""Kills the daemon with SIGKILL at random moments of every stage, and compares the outcome with an undisturbed run.

    python -m scripts.faults.kills [--kills 200] [--seed 1]

Each round takes an empty data folder through the same sessions. Ids and recording times are left out of the comparison.
"""

import argparse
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
from scripts.faults.tripwire import STAGES
from tests.support import fake_claude
from tests.support.model_server import ModelServer
from tests.support.repos import make_repo
from tests.support.stories import Story

SESSIONS = 24
KILLS_PER_ROUND = 7  # of each stage
# A kill comes within this many of a stage's statements after a start.
REACH = {"migration": 24, "capture": 110, "rules": 20, "model": 14, "indexing": 30, "consolidation": 10}
LONGEST_DELAY = 0.01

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
    "integrity": "PRAGMA integrity_check",
}


@dataclass
class Report:
    expected: Contents
    kills: Counter[str] = field(default_factory=Counter)
    rounds: int = 0
    differences: list[str] = field(default_factory=list)


@dataclass
class Round:
    machine: Machine
    stories: list[Story]
    chance: random.Random
    wanted: Counter[str]
    kills: Counter[str] = field(default_factory=Counter)

    def run(self) -> Contents:
        self._despite_kills(lambda: True)
        for story in self.stories:
            story.save(self.machine.claude)
        self._despite_kills(self._learn)
        self._despite_kills(lambda: bool(self.machine.job("consolidate")) and self._learn())
        return {name: sorted(map(json.dumps, self.machine.rows(query))) for name, query in _TABLES.items()}

    def _learn(self) -> bool:
        if not self.machine.settle(len(self.stories), model=False):
            return False
        # The sessions are dated before the first start, so the model gets them only with consent.
        unasked = [number for (number,) in self.machine.rows("SELECT id FROM episodes WHERE state = 'unasked'")]
        return bool(self.machine.job("ask-model", episode_ids=unasked))

    def _despite_kills(self, work: Callable[[], bool]) -> None:
        while True:
            aims = {stage: self.chance.randint(1, REACH[stage]) for stage in self.wanted - self.kills}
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
    return stories


def run(folder: Path, kills: int, seed: int, sessions: int = SESSIONS, tell: Callable[[str], None] = print) -> Report:
    """Needs a scratch HOME, into which it puts a stand-in for the `claude` command: that starts sooner than an SDK."""
    fake_claude.install()
    stories = stories_in([make_repo(folder / "work" / name) for name in ("shop", "books")], sessions)
    chance, stages = random.Random(seed), list(STAGES)
    wanted = Counter(stages[n % len(stages)] for n in range(kills))
    with ModelServer(workload.reply) as model:

        def play(name: str, share: Counter[str]) -> tuple[Contents, Counter[str]]:
            with Machine(folder / name) as machine:
                save_settings(machine.home, "model", model.settings("claude-cli", daily_calls=10**6))
                machine.environ["PATH"] = f"{Path.home() / 'bin'}:{machine.environ['PATH']}"
                one = Round(machine, stories, chance, share)
                return one.run(), one.kills

        report = Report(play("undisturbed", Counter())[0])
        while left := wanted - report.kills:
            report.rounds += 1
            name = f"round-{report.rounds}"
            contents, made = play(name, left & Counter(dict.fromkeys(stages, KILLS_PER_ROUND)))
            if not made and report.rounds > kills:
                raise RuntimeError(f"No kill lands in {', '.join(left)}. Compare tripwire.STAGES with the store's SQL.")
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
