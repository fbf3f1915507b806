"""Measures how many lessons are worth reading, by blind grading of a sample from whole histories.

    python -m scripts.benchmarks.precision ingest DATA HISTORY...    each HISTORY is a folder of one project's sessions
    python -m scripts.benchmarks.precision sample SHEET DATA...      writes shuffled lessons that have no grade yet
    python -m scripts.benchmarks.precision grade ANSWERS             takes back lines such as "3f9a1c0b2d4e useful"
    python -m scripts.benchmarks.precision report DATA...

DATA is any data folder, whichever distiller filled it. Give the grader the rubric and the sheet, and nothing else.
A lesson is named by a hash of what the grader sees, and only hashes and grades are kept. The sample is the lessons
with the lowest hashes, so it is random, repeatable, and the same for `sample` and `report`.
"""

import argparse
import asyncio
import json
import math
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from observer import Memory
from observer.records.codec import digest
from observer.records.filters import EVERYWHERE
from observer.records.observations import Observation
from observer.store.config import save_settings
from observer.store.home import Home

GRADES = ("useful", "idle", "junk")
KEPT = Path(__file__).with_name("precision_grades.json")
PAGE = 100

_ANSWER = re.compile(rf"\b([0-9a-f]{{12}})\b\W+({'|'.join(GRADES)})\b", re.I)


@dataclass(frozen=True)
class Sample:
    items: dict[str, str]  # what the grader sees, by hash
    lessons: int
    sessions: int


def shown(lesson: Observation) -> str:
    lines = [f"{lesson.type}: {lesson.title}", lesson.why, *lesson.facts]
    lines += [f"Tried: {attempt.what}: {attempt.outcome}" for attempt in lesson.tried]
    return "\n".join(filter(None, lines))


async def ingest(data: Path, histories: list[Path]) -> None:
    save_settings(Home.at(data), "search", {"embedding_model": "none"})
    async with Memory(data) as memory:
        for history in histories:
            project = data / "projects" / history.name
            project.mkdir(parents=True, exist_ok=True)
            result = await memory.ingest(sorted(history.glob("*.jsonl")), project=project)
            print(f"{history.name}: {result['files']} files", *result["failed"], sep="\n  ")


async def draw(data: Path, size: int) -> Sample:
    texts: list[str] = []
    async with Memory(data) as memory:
        while hits := await memory.search(project=EVERYWHERE, order="date_asc", limit=PAGE, offset=len(texts)):
            texts += [shown(hit.observation) for hit in hits]
        sessions = await memory.db.read.value("SELECT count(DISTINCT agent || id) FROM sessions")
    items = {digest(text)[:12]: text for text in texts}  # a lesson that is learned again word for word counts once
    return Sample(dict(sorted(items.items())[:size]), len(items), sessions)


def sheet(samples: list[Sample], grades: dict[str, str]) -> str:
    items = {name: text for sample in samples for name, text in sample.items.items() if name not in grades}
    head = f"Grade each lesson by the rubric. Answer with one line for each: its name, then {' or '.join(GRADES)}."
    # By the end of the hash, since a large store's sample has the lowest beginnings.
    return "\n\n".join([head, *(f"## {name}\n{items[name]}" for name in sorted(items, key=lambda name: name[::-1]))])


def report(sample: Sample, grades: dict[str, str]) -> str:
    counts = Counter(grades[name] for name in sample.items if name in grades)
    graded = counts.total()
    head = (
        f"{sample.lessons} lessons from {sample.sessions} sessions; {graded} of a sample of {len(sample.items)} graded"
    )
    if not graded:
        return head
    useful = counts["useful"] / graded
    margin = 1.96 * math.sqrt(useful * (1 - useful) / graded)
    shares = ", ".join(f"{counts[grade] / graded:.0%} {grade}" for grade in GRADES)
    per_hundred = 100 * useful * sample.lessons / max(sample.sessions, 1)
    return f"{head}: {shares} (useful ±{margin:.0%}); {per_hundred:.0f} useful per 100 sessions"


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("step", choices=("ingest", "sample", "grade", "report"))
    parser.add_argument("paths", nargs="+", type=Path)
    parser.add_argument("--size", type=int, default=120, help="lessons from each data folder (default: 120)")
    parser.add_argument("--grades", type=Path, default=KEPT, help="where hashes and grades are kept")
    arguments = parser.parse_args(argv)
    first, *rest = paths = [path.resolve() for path in arguments.paths]
    grades: dict[str, str] = json.loads(arguments.grades.read_text()) if arguments.grades.exists() else {}
    if arguments.step in ("ingest", "sample") and not rest:
        parser.error(f"{arguments.step} needs at least two paths")
    for folder in {"sample": rest, "report": paths}.get(arguments.step, []):
        if not Home.at(folder).database.exists():
            parser.error(f"{folder} is no data folder. Fill it with `ingest` first.")
    if arguments.step == "ingest":
        asyncio.run(ingest(first, rest))
    elif arguments.step == "sample":
        first.write_text(sheet([asyncio.run(draw(data, arguments.size)) for data in rest], grades) + "\n", "utf-8")
    elif arguments.step == "grade":
        answers = [answer for path in paths for answer in _ANSWER.findall(path.read_text("utf-8"))]
        grades |= {name.lower(): grade.lower() for name, grade in answers}
        arguments.grades.write_text(json.dumps(grades, indent=0, sort_keys=True) + "\n")
        print(f"{len(answers)} grades taken")
    else:
        for data in paths:
            print(f"{data.name}: {report(asyncio.run(draw(data, arguments.size)), grades)}")


if __name__ == "__main__":
    main()
