"""Measures hand-overs: how many are good, by blind grading, and how often a first prompt wrongly gets one.

    python -m scripts.benchmarks.handovers sample SHEET DATA...   writes shuffled hand-overs that have no grade yet
    python -m scripts.benchmarks.handovers grade ANSWERS          takes back lines such as "3f9a1c0b2d4e good"
    python -m scripts.benchmarks.handovers report DATA...
    python -m scripts.benchmarks.handovers prompts DATA...        puts each first prompt to the history before it

DATA is any data folder (see `precision ingest`); several joined by commas are sampled as one. Where a model has read
sessions, those are handed over whole. Otherwise a third are whole, a third end with some turn, and a third break off
after some call. Histories come without their repositories, so the working tree is not described.
"""

import argparse
import asyncio
import random
from dataclasses import replace
from pathlib import Path

from observer import Memory
from observer.recall.handover import signal
from observer.recall.handover.finding import Handovers
from observer.recall.handover.wording import Work, hand_over
from observer.recall.render import one_line
from observer.records.codec import digest
from observer.records.events import Event, Kind
from observer.records.filters import EVERYWHERE, Scope
from observer.records.sessions import Session, Summary
from scripts.benchmarks.grading import Grades, Items, sample

GRADES = Grades(Path(__file__).with_name("handover_grades.json"), ("good", "bad"))
MIN_CALLS = 5
END = 6000  # characters of the session's end that the grader sees


def cut_off(work: Work) -> Work:
    """At a place that depends on the session alone. What was learned later is not known."""
    dice = random.Random(work.session.id)
    kind = dice.choice([None, Kind.CALL, Kind.PROMPT])
    places = [place for place, e in enumerate(work.events) if e.kind is kind and not e.subagent and place > MIN_CALLS]
    if not places:
        return work
    events = work.events[: dice.choice(places) + (kind is Kind.CALL)]
    branch = next((event.branch for event in reversed(events) if event.branch and not event.subagent), "")
    return Work(session=replace(work.session, summary=Summary(), last_at=events[-1].at, branch=branch), events=events)


def shown(work: Work) -> str:
    said = [e for e in work.events if not e.subagent and e.kind in (Kind.PROMPT, Kind.MESSAGE, Kind.CALL)]
    end: list[str] = []
    while said and sum(map(len, end)) < END:
        end.insert(0, _line(said.pop(), 900 if end else 3500))
    asked = [event for event in said if event.kind is Kind.PROMPT]
    before = [_line(event, 700) for event in (*asked[:1], *asked[1:][-4:])]
    gap = [f"({len(said)} earlier events are left out, but for these requests)", *before, "(…)"] if said else []
    return "\n".join(["### The end of the session", *gap, *end, "### The hand-over", *hand_over(work)])


def _line(event: Event, room: int) -> str:
    if event.kind is Kind.CALL:
        return f"CALL {event.tool} {one_line(event.input, 160)} -> {event.outcome}: {one_line(event.text, 140)}"
    return f"{'USER' if event.kind is Kind.PROMPT else 'AGENT'}: {one_line(event.text, room)}"


def _handovers(memory: Memory, session: Session) -> Handovers:
    return Handovers(memory.db.read, memory.config, Scope(project_id=session.project_id, worktree=session.project))


async def draw(folders: str, size: int) -> Items:
    texts: dict[str, str] = {}
    for data in folders.split(","):
        async with Memory(data) as memory:
            found = [s for s in await memory.browse.sessions(EVERYWHERE, {}, -1) if s.tool_calls >= MIN_CALLS]
            read = [session for session in found if session.summary.recap]
            for session in sorted(filter(lambda s: s.prompts, read or found), key=lambda s: digest(s.id))[:size]:
                work = await _handovers(memory, session).work(session)
                texts[digest(session.id)] = shown(work if read else cut_off(work))
    return sample((texts[key] for key in sorted(texts)[:size]), size)


async def prompts(data: str) -> None:
    """Lists what the signal takes for going on. Whether that is right is for a reader to say."""
    async with Memory(data) as memory:
        count = 0
        for session in reversed(await memory.browse.sessions(EVERYWHERE, {}, -1)):
            _, events, _ = await memory.browse.session(session.row, 20, 0)
            for first in [event for event in events if event.kind is Kind.PROMPT][:1]:
                count += 1
                if (topic := signal.topic(first.text)) is not None:
                    found = await _handovers(memory, session).meant(first.text, topic, first.at, session.id)
                    print("handed over" if found else "nothing to hand over", one_line(first.text, 100), sep=": ")
        print(f"{data}: {count} first prompts")


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("step", choices=("sample", "grade", "report", "prompts"))
    parser.add_argument("paths", nargs="+")
    parser.add_argument("--size", type=int, default=40, help="hand-overs from each DATA (default: 40)")
    arguments = parser.parse_args(argv)
    first, *rest = arguments.paths
    if arguments.step == "sample":
        Path(first).write_text(GRADES.sheet(asyncio.run(draw(data, arguments.size)) for data in rest), "utf-8")
    elif arguments.step == "grade":
        print(f"{GRADES.take(map(Path, arguments.paths))} grades taken")
    elif arguments.step == "report":
        for data in arguments.paths:
            items = asyncio.run(draw(data, arguments.size))
            print(f"{data}: {GRADES.report(items, len(items), len(items))}")
    else:
        for data in arguments.paths:
            asyncio.run(prompts(data))


if __name__ == "__main__":
    main()
