"""The row for somebody who installs observer with a week of sessions and a repository's history behind them."""

import json
import os
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from observer.records.times import DAY, HOUR, to_iso
from scripts.benchmarks.hooks import CASES, FILES
from scripts.benchmarks.speed.alone import COMMAND
from scripts.benchmarks.speed.bench import COMMITS, Bench, Row, add_commits, records
from tests.support.repos import make_repo
from tests.support.stories import Story, invoice_rounding

AIM_SECONDS = 10
PATIENCE_SECONDS = 900


def install(bench: Bench) -> Iterator[Row]:
    """The useful answer is the guard's: the last session's failure comes back, and the agent is told its cause."""
    with bench.observer(started=False) as observer:
        repo = make_repo(observer.folder / "shop", FILES)
        add_commits(repo, bench.texts)
        invoice_rounding(Story(repo, at=time.time() - HOUR)).save(observer.claude)
        for number, path in enumerate(bench.transcripts):
            at = time.time() - 2 * HOUR - 6 * DAY * number / len(bench.transcripts)
            _move(path, observer.claude / "projects/shop" / path.name, repo, at)

        began = time.perf_counter()
        command = [COMMAND, "install", "--yes", "--no-service", "--agents", "claude-code"]
        subprocess.run(command, cwd=repo, env=observer.environ, check=True, capture_output=True)
        failure = CASES["failure seen before"]
        goals = {
            "a first useful answer": lambda: b"parse_price" in observer.run_hook(failure.event, repo, **failure.fields),
            "all sessions read": lambda: observer.count("sessions") > len(bench.transcripts),
            "all commits read": lambda: not observer.get("status")["queue"]["repositories"],
            "all searchable by meaning": lambda: not observer.get("status")["pending"],
        }
        for place, (goal, is_reached) in enumerate(goals.items()):
            while not is_reached():
                if time.perf_counter() - began > PATIENCE_SECONDS:
                    raise TimeoutError(f"Still waiting for {goal}: {observer.get('status')}")
                time.sleep(0.25)
            took, aim = time.perf_counter() - began, "" if place else f"{AIM_SECONDS} s"
            behind = f"{len(bench.transcripts)} sessions, {COMMITS:,} commits"
            yield Row(f"From install to {goal}", f"{took:.1f} s", behind, "", aim, took <= AIM_SECONDS)


def _move(transcript: Path, target: Path, repo: Path, at: float) -> None:
    """As if it had been written in that repository, at that time."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.open("w", encoding="utf-8") as file:
        for number, record in enumerate(records(transcript)):
            print(json.dumps(record | {"cwd": str(repo), "timestamp": to_iso(at + number)}), file=file)
    os.utime(target, (at, at))
