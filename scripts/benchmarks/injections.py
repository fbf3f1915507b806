"""Measures whether what agents are told helps them, by replaying whole histories and grading a sample blind.

    python -m scripts.benchmarks.injections run OUT HISTORY REPOSITORY... [--replies DIR]   replays, then as `report`
    python -m scripts.benchmarks.injections grade ANSWERS     takes back lines such as "3f9a1c0b2d4e helps"
    python -m scripts.benchmarks.injections report OUT        prints the figures, and writes OUT/sheet.md

Each HISTORY is a folder of one project's sessions, followed by its git REPOSITORY. With --replies (see `offline`), a
second memory has a model's lessons. Give the grader the rubric and the sheet, and nothing else.
"""

import argparse
import asyncio
import contextlib
import json
import re
import shutil
from collections import Counter
from dataclasses import asdict, dataclass, field
from pathlib import Path

from observer.capture.compact import clean
from observer.recall.injection.context import Context
from observer.records import failures, obstacles
from observer.records.events import Action, Outcome
from observer.records.hooks import Moment
from observer.store.config import SearchConfig
from observer.store.injections import Occasion
from scripts.benchmarks.grading import Grades, sample
from scripts.benchmarks.offline import OfflineModel
from scripts.benchmarks.replay import Checkout, Step, opened, replay

GRADES = ("helps", "idle", "harms")
KEPT = Path(__file__).with_name("injection_grades.json")
MODES = ("rules", "model")

_WRAPPING = re.compile(r"</?observer-memory[^>]*>\n?")
_MARKS = re.compile(r"(?m)^#\d+ ([\w-]+) \(([\d-]+),[^)]*\)")  # the source would tell the grader which memory spoke


@dataclass
class Tally:
    """What one memory told the sessions of one project."""

    sessions: int = 0
    told: list[tuple[str, str]] = field(default_factory=list)  # the occasion, and what the grader sees
    traps: dict[str, bool] = field(default_factory=dict)  # of each that recurred: whether the agent had been told
    unanswered: int = 0  # requests to the model


class Traps:
    """A trap is an error that plainly comes from the surroundings. It recurs when a second session meets it."""

    def __init__(self) -> None:
        self._first_met_by: dict[str, str] = {}
        self._heard: dict[tuple[int, str], set[str]] = {}  # by memory and session: the errors that it was told of

    def follow(self, step: Step, tallies: list[Tally]) -> None:
        call, session = step.event, step.event.session
        for place, answer in enumerate(step.answers):
            self._heard.setdefault((place, session), set()).update(*(o.signatures for o in answer.observations))
        if step.moment is not Moment.TOOL or call.action is not Action.SHELL or call.outcome is not Outcome.FAILED:
            return
        call = clean(call)
        if (trap := obstacles.find(call.text)) and self._first_met_by.setdefault(trap.name, session) != session:
            for place, tally in enumerate(tallies):
                tally.traps.setdefault(
                    trap.name, not self._heard[place, session].isdisjoint(obstacles.signatures(call))
                )


def shown(step: Step, answer: Context) -> str:
    event = clean(step.event)
    if step.moment is Moment.PROMPT:
        parts = {"The user's previous prompt": step.task[:300], "The prompt": event.text[:1500]}
    else:
        errors = [line for line in failures.error_lines(event.text)[:5] if line not in event.text[-600:]]
        edits = [f"--- removed\n{edit.removed[:400]}\n+++ added\n{edit.added[:400]}" for edit in event.edits[:2]]
        parts = {
            "The user's latest prompt": step.task[:400],
            f"The call ({event.outcome})": "\n".join([event.input[:500], *edits]),
            "The end of its output": "\n".join([*errors, event.text[-600:]]),
        }
    parts["The agent was told"] = _MARKS.sub(r"\1 (\2)", _WRAPPING.sub("", answer.text))
    return "\n".join(f"{label}:\n    " + text.strip().replace("\n", "\n    ") for label, text in parts.items() if text)


async def run(history: Path, repository: Path, out: Path, arguments: argparse.Namespace) -> None:
    folder = out / history.name
    shutil.rmtree(folder, ignore_errors=True)
    checkout, traps = Checkout(repository, folder / "checkout"), Traps()
    async with contextlib.AsyncExitStack() as stack:
        model = arguments.replies and stack.enter_context(OfflineModel(arguments.requests, arguments.replies))
        memories = [
            await stack.enter_async_context(opened(folder / mode, settings, arguments.embedding_model))
            for mode, settings in zip(MODES, [{}, model.settings()] if model else [{}], strict=False)
        ]
        tallies = [Tally() for _ in memories]
        async for step in replay(sorted(history.glob("*.jsonl")), checkout, memories):
            traps.follow(step, tallies)
            for tally, answer in zip(tallies, step.answers, strict=True):
                if step.moment is Moment.SESSION_START:
                    tally.sessions += 1
                elif answer.given:
                    tally.told.append((answer.given.occasion.value, shown(step, answer)))
        tallies[-1].unanswered = len(model.missing) if model else 0
    for mode, tally in zip(MODES, tallies, strict=False):
        (folder / f"{mode}.json").write_text(json.dumps(asdict(tally)), "utf-8")


def report(out: Path, grades: Grades, size: int) -> None:
    samples = []
    for mode in MODES:
        tallies = [Tally(**json.loads(path.read_text("utf-8"))) for path in sorted(out.glob(f"*/{mode}.json"))]
        if not tallies:
            continue
        # Hand-overs are measured apart: here a running session is not stored, so any prompt passes for its first.
        told = [each for tally in tallies for each in tally.told if each[0] != Occasion.HANDOVER]
        sessions, known = sum(t.sessions for t in tallies), [each for t in tallies for each in t.traps.values()]
        samples.append(items := sample((text for _, text in told), size))
        print(f"{mode}: {len(told)} injections in {sessions} sessions; {grades.report(items, len(told), sessions)}")
        for occasion, count in Counter(occasion for occasion, _ in told).most_common():
            texts = {text for each, text in told if each == occasion}
            own = {name: text for name, text in items.items() if text in texts}
            print(f"  {occasion}: {count}; {grades.report(own, count, sessions)}")
        print(f"  recurring traps in the briefing or told at their first recurrence: {sum(known)} of {len(known)}")
        if unanswered := sum(tally.unanswered for tally in tallies):
            print(f"  {unanswered} requests had no reply, so their sessions have the rules' lessons")
    if not samples:
        raise SystemExit(f"{out} holds no replay. Fill it with `run` first.")
    (out / "sheet.md").write_text(grades.sheet(samples), "utf-8")


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("step", choices=("run", "grade", "report"))
    parser.add_argument("paths", nargs="+", type=Path)
    parser.add_argument("--replies", type=Path, help="a model's replies, written offline")
    parser.add_argument("--requests", type=Path, help="where to write the requests to the model")
    parser.add_argument("--size", type=int, default=60, help="injections sampled from each memory (default: 60)")
    parser.add_argument("--embedding-model", default=SearchConfig().embedding_model)
    parser.add_argument("--grades", type=Path, default=KEPT, help="where hashes and grades are kept")
    arguments = parser.parse_args(argv)
    out, *rest = paths = [path.resolve() for path in arguments.paths]
    grades = Grades(arguments.grades, GRADES)
    if arguments.step == "grade":
        print(f"{grades.take(paths)} grades taken")
        return
    if arguments.step == "run":
        if not rest or len(rest) % 2 or not all(path.is_dir() for path in rest):
            parser.error("run needs OUT, then a folder of sessions and a repository for each project")
        for history, repository in zip(rest[::2], rest[1::2], strict=True):
            asyncio.run(run(history, repository, out, arguments))
    report(out, grades, arguments.size)


if __name__ == "__main__":
    main()
