"""Ten times the usual size: time must grow no faster than the work, and hooks must keep their deadline."""

import json
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from observer.records.times import to_iso
from scripts.benchmarks.hooks import CASES
from scripts.benchmarks.speed.alone import cost_of_ingest
from scripts.benchmarks.speed.bench import Bench, Row, in_turns, mb, ms, records, seconds
from scripts.benchmarks.speed.products import Observer, resident
from scripts.benchmarks.speed.side_by_side import HOOK_RUNS, HOOKS, play_hook
from scripts.faults import workload

NOISE = 1.15  # two runs of the same work differ by this much
AGENTS = 20
SESSIONS_EACH = 5
BUSY_SECONDS = 40
SPEAKING = [name for name, case in CASES.items() if case.says and name != "hand-over"]

_ROUND = "@round@"


def million(bench: Bench) -> Iterator[Row]:
    with (
        bench.observer(1_000_000, in_use=True) as large,
        bench.observer(100_000, in_use=True) as usual,
        large.connect(bench.project) as agent,
        usual.connect(bench.project) as other,
    ):
        for observer in (large, usual):  # taking in the recent work has read the vectors
            observer.stop()
            observer.begin()
        yield _growth("First search after a start", *(seconds(a.search, bench.questions[0]) for a in (agent, other)))
        yield _growth("Search over MCP", *in_turns(bench.questions, agent.search, other.search))
        for name, (case, _) in HOOKS.items():
            players = (partial(play_hook, observer, bench.project, case) for observer in (large, usual))
            yield _growth(name, *in_turns(range(1 + HOOK_RUNS), *players))
        yield _growth("The daemon's memory", resident(large.processes), resident(usual.processes), mb)


def gigabyte(bench: Bench) -> Iterator[Row]:
    with bench.scratch() as folder:
        one = _as_one_session(bench)
        paths = [_repeated(one, rounds, folder / f"{rounds}.jsonl") for rounds in (10, 1)]
        size, tenth = (mb(path.stat().st_size) for path in paths)
        large, usual = (cost_of_ingest(bench, [path]) for path in paths)
    for name, ours, other, shown, aim in (
        ("CPU", large.seconds, usual.seconds, "{:.0f} s".format, 10),
        ("peak memory", large.peak, usual.peak, mb, 1),
    ):
        yield Row(
            f"One transcript of {size}: {name}",
            shown(ours),
            f"{tenth}: {shown(other)}",
            f"{ours / other:.2f}×",
            f"about {aim}×",
            ours <= aim * NOISE * other,
        )


def crowd(bench: Bench) -> Iterator[Row]:
    def work(agent: int) -> list[tuple[float, bool]]:
        """Sessions with no pause for thought, which is far more than a real agent does."""
        calls = []
        with observer.connect(bench.project) as connection:
            for number in range(agent * SESSIONS_EACH, (agent + 1) * SESSIONS_EACH):
                calls += [_timed_hook(observer, bench.project, case) for case in SPEAKING]
                connection.search(bench.questions[number % len(bench.questions)])
                path = workload.session(bench.project, number, time.time() - 60).save(observer.claude)
                observer.run_hook("Stop", bench.project, session_id=path.stem, transcript_path=str(path))
        return calls

    def at_once(agents: range) -> tuple[float, list[tuple[float, bool]]]:
        began, sessions = time.perf_counter(), observer.count("sessions") + len(agents) * SESSIONS_EACH
        with ThreadPoolExecutor(len(agents)) as pool:
            calls = [call for made in pool.map(work, agents) for call in made]
        if not observer.settle(sessions):
            raise RuntimeError(f"The daemon ended: {observer.last_words}")
        return time.perf_counter() - began, calls

    with bench.observer(100_000, in_use=True) as observer:
        at_once(range(AGENTS + 2, AGENTS + 3))  # warms up
        (few, _), (many, calls) = at_once(range(AGENTS, AGENTS + 2)), at_once(range(AGENTS))
    measure = f"{AGENTS} agents at once: until all is searchable"
    yield Row(measure, f"{many:.1f} s", f"2 agents: {few:.1f} s", f"{many / few:.1f}×", "10×", many <= 10 * few)
    yield _deadline(f"{AGENTS} agents at once: hooks", calls)


def busy(bench: Bench) -> Iterator[Row]:
    jobs = {
        "a backfill": ("ingest", {"paths": list(map(str, bench.transcripts))}),
        "consolidation": ("consolidate", {}),
    }
    for name, (job, arguments) in jobs.items():
        with ThreadPoolExecutor(1) as pool, bench.observer(100_000, in_use=True) as observer:
            observer.get("search", q=bench.questions[0], project=bench.project)
            running, until = pool.submit(observer.job, job, **arguments), time.monotonic() + BUSY_SECONDS
            calls: list[tuple[float, bool]] = []
            while not running.done() and time.monotonic() < until:
                calls += [_timed_hook(observer, bench.project, case) for case in SPEAKING]
                time.sleep(0.2)
            if running.done():
                running.result()
        yield _deadline(f"Hooks during {name}", calls)


def _timed_hook(observer: Observer, project: Path, case: str) -> tuple[float, bool]:
    """A hook that misses its deadline ends in time all the same, but says nothing."""
    event, fields, _, _ = CASES[case]
    began = time.perf_counter()
    answer = observer.run_hook(event, project, **fields)
    return time.perf_counter() - began, bool(answer)


def _deadline(measure: str, calls: list[tuple[float, bool]]) -> Row:
    times, answered = [time for time, _ in calls], sum(spoke for _, spoke in calls)
    ours = f"{ms(statistics.median(times))}, at worst {ms(max(times))}"
    return Row(measure, ours, "", f"{answered} of {len(calls)} answered in time", "all", answered == len(calls))


def _growth(name: str, large: float, usual: float, shown: Callable[[float], str] = ms) -> Row:
    ratio = large / usual
    return Row(f"{name}, 1,000,000", shown(large), f"100,000: {shown(usual)}", f"{ratio:.1f}×", "10×", ratio <= 10)


def _as_one_session(bench: Bench) -> str:
    """All the transcripts, one after another, with a mark wherever a repeat must differ."""
    lines = []
    for path in bench.transcripts:
        for record in records(path):
            record.update(sessionId="long", cwd=str(bench.project), uuid=f"{_ROUND}-{len(lines)}")
            record["parentUuid"] = f"{_ROUND}-{len(lines) - 1}"  # or each first prompt would rewind all before it
            record["timestamp"] = (to_iso(len(lines) + 1) or "").replace("1970", _ROUND, 1)
            lines.append(json.dumps(record, separators=(",", ":")).replace('"toolu_', f'"toolu_{_ROUND}') + "\n")
    return "".join(lines)


def _repeated(session: str, rounds: int, path: Path) -> Path:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(session.replace(_ROUND, str(2001 + number)) for number in range(rounds))
    return path
