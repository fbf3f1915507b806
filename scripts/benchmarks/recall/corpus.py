"""The labelled corpus: which lessons observer keeps, whether questions find them, and whether it can stay silent."""

import json
import statistics
import sys
from collections import Counter
from pathlib import Path

from observer import Memory
from observer.recall import render
from observer.records.codec import Json, digest
from observer.records.events import Event, Kind
from observer.records.filters import EVERYWHERE
from observer.records.observations import Observation
from observer.records.tokens import count_tokens
from scripts.benchmarks import lessons
from scripts.benchmarks.counts import read_events
from scripts.benchmarks.recall.baselines import Bm25
from scripts.benchmarks.recall.stores import Bench
from scripts.benchmarks.recall.table import Row, share

TOP = 5
TURN_CHARACTERS = 2000
QUESTION = (
    "Below are a recorded dead end and the events that it cites. Was this approach really tried and then abandoned? "
    "A typo, a first red test, and a revert made only to prove that a test fails do not count."
)


async def measure(data: Path, bench: Bench, labelling: Path | None) -> list[Row]:
    labels = json.loads((data / "lessons.json").read_text(encoding="utf-8"))
    manifest = json.loads((data / "manifest.json").read_text(encoding="utf-8"))["files"]
    events = {entry["file"]: read_events(data / entry["file"]) for entry in manifest}
    sessions = {file: Counter(event.session for event in seen).most_common(1)[0][0] for file, seen in events.items()}
    folder = await bench.store("corpus", [(data / entry["file"], _project(entry["repo"])) for entry in manifest])
    async with Memory(folder) as memory:
        kept = {
            file: [hit.observation for hit in await memory.search(project=EVERYWHERE, session=session, limit=1000)]
            for file, session in sessions.items()
        }
        return [
            *await _lessons(memory, labels, events, kept, bench, labelling),
            *await _questions(memory, labels, events, sessions),
        ]


async def _lessons(
    memory: Memory,
    labels: Json,
    events: dict[str, list[Event]],
    kept: dict[str, list[Observation]],
    bench: Bench,
    labelling: Path | None,
) -> list[Row]:
    found = {file: [observation.to_json() for observation in each] for file, each in kept.items()}
    covered, dead_ends, real = ("90%", "80%", "90%") if bench.model else ("80%", "45%", "75%")
    size = lessons.size(found, sum(event.kind is Kind.CALL for seen in events.values() for event in seen))
    everything = [observation for each in kept.values() for observation in each]
    rows = [count_tokens(render.row(observation)) for observation in everything] or [0]
    records = [count_tokens(render.record(observation)) for observation in everything] or [0]
    verdicts = await _verdicts(memory, found, labelling / f"dead-ends-{bench.distiller}") if labelling else []
    return [
        Row(
            "Lessons covered",
            str(lessons.baseline(labels, events)),
            covered,
            str(lessons.lessons_covered(labels, found)),
        ),
        Row("Dead ends covered", "", dead_ends, str(lessons.dead_ends_covered(labels, found))),
        Row("Sampled dead ends that are real (model-labelled)", "", real, share(verdicts)),
        Row(
            "From sessions with nothing to remember: bugfixes, decisions, dead ends; others",
            "",
            "0; any",
            "; ".join(map(str, lessons.from_nothing(labels, found))),
        ),
        Row("Tool calls per observation", "", "12 or more", f"{size.calls_per_observation:.1f}"),
        Row(
            "Characters: mean; longest; longest title",
            "",
            "600; 1,200; 100",
            f"{size.mean_characters:.0f}; {size.longest:,}; {size.longest_title}",
        ),
        Row("Tokens: longest row; mean record", "", "30; 200", f"{max(rows)}; {statistics.mean(records):.0f}"),
    ]


async def _verdicts(memory: Memory, found: lessons.Found, folder: Path) -> list[bool]:
    """Writes each sampled dead end as NAME.md, and reads the "yes" or "no" that starts NAME.label: all or none."""
    folder.mkdir(parents=True, exist_ok=True)
    sample, verdicts = lessons.sample_dead_ends(found), []
    for _, sampled in sample:
        evidence = await memory.evidence(await memory.observation(sampled["id"], project=EVERYWHERE))
        cited = "\n\n".join(map(_describe, evidence))
        name = digest(lessons.text(sampled))
        (folder / f"{name}.md").write_text(f"{QUESTION}\n\n{lessons.text(sampled)}\n\n# Events\n\n{cited}\n", "utf-8")
        if (label := folder / f"{name}.label").is_file():
            verdict = label.read_text(encoding="utf-8-sig").strip().lower()
            if not verdict.startswith(("yes", "no")):
                raise SystemExit(f'{label}: a label begins with "yes" or "no".')
            verdicts.append(verdict.startswith("yes"))
    if len(verdicts) < len(sample):  # those left over from an earlier run are no fair sample
        print(f"{len(sample) - len(verdicts)} dead ends in {folder} have no label yet.", file=sys.stderr)
        return []
    return verdicts


async def _questions(
    memory: Memory, labels: Json, events: dict[str, list[Event]], sessions: dict[str, str]
) -> list[Row]:
    turns = [(file, event) for file, seen in events.items() for event in seen if event.kind is not Kind.THOUGHT]
    bm25 = Bm25(f"{event.input[:TURN_CHARACTERS]}\n{event.text[:TURN_CHARACTERS]}" for _, event in turns)
    rows = []
    for kind, aim in (("direct", "100%"), ("paraphrased", "85%")):
        plain, by_session, by_observation = [], [], []
        for lesson in labels["lessons"]:
            question, session = lesson["questions"][kind], sessions[lesson["file"]]
            plain.append(lesson["file"] in [turns[place][0] for place in list(bm25.scores(question))[:TOP]])
            by_session.append(session in [s.id for s in await memory.sessions(question, project=EVERYWHERE, limit=TOP)])
            hits = await memory.search(question, project=EVERYWHERE, limit=TOP)
            by_observation.append(session in [hit.observation.session for hit in hits])
        rows.append(Row(f"Session in the top 5 of `sessions`: {kind}", share(plain), aim, share(by_session)))
        rows.append(Row(f"Session in the top 5 of `search`: {kind}", share(plain), aim, share(by_observation)))

    silent, spoken = [], []
    for entry in labels["unanswerable"]:
        silent.append(not (await memory.context(entry["question"], project=_project(entry["project"]))).observations)
    for lesson in labels["lessons"]:
        given = await memory.context(lesson["questions"]["direct"], project=_project(lesson["project"]))
        spoken.append(sessions[lesson["file"]] in [observation.session for observation in given.observations])
    return [
        *rows,
        Row("Prompt recall is silent on unanswerable questions", "", "90%", share(silent)),
        Row("Prompt recall answers direct questions from the right session", "", "", share(spoken)),
    ]


def _describe(event: Event) -> str:
    edits = "".join(f"\n{e.path}\n--- removed\n{e.removed[:400]}\n+++ added\n{e.added[:400]}" for e in event.edits[:3])
    return f"[{event.kind} {event.outcome or ''}] {event.input[:400]}\n{event.text[:1200]}{edits}"


def _project(repository: str) -> str:
    return f"/benchmark/{repository}"
