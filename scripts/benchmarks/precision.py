"""Measures how many lessons are worth reading, by blind grading of a sample from whole histories.

    python -m scripts.benchmarks.precision ingest DATA HISTORY...    each HISTORY is a folder of one project's sessions
    python -m scripts.benchmarks.precision sample SHEET DATA...      writes shuffled lessons that have no grade yet
    python -m scripts.benchmarks.precision grade ANSWERS             takes back lines such as "3f9a1c0b2d4e useful"
    python -m scripts.benchmarks.precision report DATA...

DATA is any data folder, whichever distiller filled it. Give the grader the rubric and the sheet, and nothing else.
"""

import argparse
import asyncio
from dataclasses import dataclass
from pathlib import Path

from observer import Memory
from observer.records.filters import EVERYWHERE
from observer.records.observations import Observation
from observer.store.config import save_settings
from observer.store.home import Home
from scripts.benchmarks.grading import Grades, Items, sample

GRADES = ("useful", "idle", "junk")
KEPT = Path(__file__).with_name("precision_grades.json")
PAGE = 100


@dataclass(frozen=True)
class Sample:
    items: Items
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
    return Sample(sample(texts, size), len(set(texts)), sessions)  # what is learned again word for word counts once


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("step", choices=("ingest", "sample", "grade", "report"))
    parser.add_argument("paths", nargs="+", type=Path)
    parser.add_argument("--size", type=int, default=120, help="lessons from each data folder (default: 120)")
    parser.add_argument("--grades", type=Path, default=KEPT, help="where hashes and grades are kept")
    arguments = parser.parse_args(argv)
    first, *rest = paths = [path.resolve() for path in arguments.paths]
    grades = Grades(arguments.grades, GRADES)
    if arguments.step in ("ingest", "sample") and not rest:
        parser.error(f"{arguments.step} needs at least two paths")
    for folder in {"sample": rest, "report": paths}.get(arguments.step, []):
        if not Home.at(folder).database.exists():
            parser.error(f"{folder} is no data folder. Fill it with `ingest` first.")
    if arguments.step == "ingest":
        asyncio.run(ingest(first, rest))
    elif arguments.step == "sample":
        first.write_text(grades.sheet(asyncio.run(draw(data, arguments.size)).items for data in rest), "utf-8")
    elif arguments.step == "grade":
        print(f"{grades.take(paths)} grades taken")
    else:
        for data in paths:
            drawn = asyncio.run(draw(data, arguments.size))
            graded = grades.report(drawn.items, drawn.lessons, drawn.sessions)
            print(f"{data.name}: {drawn.lessons} lessons from {drawn.sessions} sessions; {graded}")


if __name__ == "__main__":
    main()
