"""The rows whose yardstick is a bare Python, `json.loads` or the clock."""

import os
import random
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from observer.store.config import save_settings
from scripts.benchmarks.speed.bench import Bench, Row, in_turns, mb, ms, records
from scripts.benchmarks.speed.products import Observer
from tests.support.daemons import append, assert_tells_the_webhook_story, flaky_webhook
from tests.support.stories import Story, invoice_rounding

COMMAND = Path(sys.executable).with_name("observer")
COMMAND_RUNS = 15
PIECES = 25
RESTING_TRANSCRIPTS = 10_000
SETTLING_SECONDS = 20
RESTING_SECONDS = 180


class Cost(NamedTuple):
    seconds: float  # of CPU
    peak: int
    stored: int


def rest(bench: Bench) -> Iterator[Row]:
    with bench.observer(started=False) as observer:
        for number in range(RESTING_TRANSCRIPTS):
            story = Story(f"/home/dev/project-{number % 100}", session=f"session-{number}")
            story.user("Where is the ledger?").answer("In ledger.py.").save(observer.claude)
        observer.begin()  # a first start only notes how long they are
        invoice_rounding(Story(bench.project, at=time.time())).save(observer.claude)
        observer.settle(1)
        with observer.connect(bench.project) as agent:
            agent.search("Why is the invoice total off by a cent?")
            time.sleep(SETTLING_SECONDS)
            processes = observer.processes + agent.processes
            before = sum(sum(process.cpu_times()[:4]) for process in processes)
            time.sleep(RESTING_SECONDS)
            used = sum(sum(process.cpu_times()[:4]) for process in processes) - before
    share = used / RESTING_SECONDS
    measure = f"CPU at rest, {RESTING_TRANSCRIPTS:,} transcripts"
    yield Row(measure, ms(used), f"{RESTING_SECONDS} s of rest", f"{share:.2%} of a core", "0.2%", share < 0.002)


def ingest(bench: Bench) -> Iterator[Row]:
    before = _parsing_seconds(bench.transcripts)
    cost = cost_of_ingest(bench, bench.transcripts)
    parsing, size = (before + _parsing_seconds(bench.transcripts)) / 2, sum(p.stat().st_size for p in bench.transcripts)
    ratio = cost.seconds / parsing
    yardstick = f"`json.loads`: {parsing:.2f} s"
    yield Row("Ingest of SWE-ContextBench", f"{cost.seconds:.1f} s", yardstick, f"{ratio:.0f}×", "", True)
    share = cost.stored / size
    yield Row("Its store", mb(cost.stored), f"transcripts: {mb(size)}", f"{share:.1%}", "25%", share < 0.25)


def cost_of_ingest(bench: Bench, paths: Sequence[Path]) -> Cost:
    """Of the whole command, with the rules and no embedding."""
    with bench.observer(started=False) as observer:
        save_settings(observer.home, "search", {"embedding_model": "none"})
        nowhere = subprocess.DEVNULL
        with subprocess.Popen([COMMAND, "ingest", *paths], env=observer.environ, stdout=nowhere) as child:
            peak = 0
            # A child's ru_maxrss starts from its parent's, so the peak is read from outside while it runs.
            while not (ended := os.wait4(child.pid, os.WNOHANG))[0]:
                status = Path(f"/proc/{child.pid}/status").read_text(encoding="utf-8").split()
                peak = int(status[status.index("VmHWM:") + 1]) * 1024 if "VmHWM:" in status else peak
                time.sleep(0.1)
        if ended[1]:
            raise RuntimeError("The ingest failed.")
        stored = sum(path.stat().st_size for path in observer.home.path.glob("observer.db*"))
        return Cost(ended[2].ru_utime + ended[2].ru_stime, peak, stored)


def commands(bench: Bench) -> Iterator[Row]:
    def row(measure: str, aim: int, *arguments: str) -> Row:
        def run(*command: str | Path) -> None:
            subprocess.run(command, cwd=bench.project, env=observer.environ, check=True, stdout=subprocess.DEVNULL)

        ours, bare = in_turns(
            bench.questions[: 1 + COMMAND_RUNS],
            lambda question: run(COMMAND, *(argument.format(question) for argument in arguments)),
            lambda _: run(sys.executable, "-I", "-S", "-c", ""),
        )
        return Row(measure, ms(ours), f"a bare start: {ms(bare)}", f"{ours / bare:.0f}×", f"{aim}×", ours <= aim * bare)

    with bench.observer(10_000, started=False) as observer:
        yield row("`observer --help`", 15, "--help")
        yield row("`observer search`, 10,000, daemon stopped", 50, "search", "{}")
        observer.begin()
        yield row("`observer search`, 10,000, daemon running", 50, "search", "{}")


def why(bench: Bench) -> Iterator[Row]:
    def run(*command: str | Path) -> bytes:
        return subprocess.check_output(command, cwd=bench.project, env=observer.environ)

    def ask(file: str) -> None:
        if b"\n[" not in (answer := run(COMMAND, "why", f"{file}:20")):
            raise RuntimeError(f"No commit was named: {answer!r}")

    def row(state: str) -> Row:
        files = [f"library/part_{number}.py" for number in range(1 + COMMAND_RUNS)]
        ours, blame, bare = in_turns(files, ask, partial(run, "git", "blame"), lambda _: run(COMMAND, "--help"))
        yardstick, ratio = f"`git blame`: {ms(blame)}; `--help`: {ms(bare)}", ours / (blame + bare)
        return Row(
            f"`observer why FILE:LINE`, daemon {state}", ms(ours), yardstick, f"{ratio:.1f}× both", "2×", ratio <= 2
        )

    with bench.observer(10_000, in_use=True) as observer:
        yield row("running")
        observer.stop()
        yield row("stopped")


def freshness(bench: Bench) -> Iterator[Row]:
    for agent in ("claude-code", "codex"):
        with bench.observer(started=False) as observer:
            path, data = flaky_webhook(agent, bench.project, observer.folder)
            path.parent.mkdir(parents=True, exist_ok=True)
            observer.begin()
            cuts = sorted(random.Random(7).sample(range(len(data)), PIECES - 1))
            for start, end in zip([0, *cuts], [*cuts, len(data)], strict=True):
                time.sleep(0.05)
                append(path, data[start:end])
            delay = _until_told(observer, bench.project)
        yield Row(f"Lessons after a turn's end, {agent}", ms(delay), "", f"{delay:.2f} s", "5 s", delay <= 5)


def _until_told(observer: Observer, project: Path) -> float:
    began = time.perf_counter()
    for _ in observer.while_up():
        if observer.get("search", project=project, type="bugfix") and not observer.get("status")["pending"]:
            break
    delay = time.perf_counter() - began
    assert_tells_the_webhook_story(observer.get("search", project=project))
    return delay


def _parsing_seconds(paths: Sequence[Path]) -> float:
    began = time.process_time()
    for path in paths:
        for _ in records(path):
            pass
    return time.process_time() - began
