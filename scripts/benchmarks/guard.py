"""How often the guard speaks, and how often that helps, when real sessions are replayed in order of time.

    python -m scripts.benchmarks.guard SWE_CONTEXT_FOLDER [--sample FOLDER]

Each session's calls go to the guard, which knows only the sessions before it; then the session is ingested, with the
rules alone. `--sample` writes firings there as NAME.md. To label one, put "helps" or "no" first in NAME.label and run
again. A name follows from the firing's text, so a label never outlives what it judged.
"""

import argparse
import asyncio
import json
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from observer.capture.scope import relativise
from observer.capture.tail import Position, find_transcripts, read_batch
from observer.memory.facade import Memory
from observer.records.codec import Json, digest
from observer.records.events import Event, Kind, Outcome
from observer.records.hooks import HookEvent, Moment
from observer.store.config import save_settings
from observer.store.home import Home
from observer.store.lock import Lock

SAMPLE = 40
QUESTION = (
    "An agent was given the task below, made this call, and was then told this. Would a developer in its place be "
    "glad of it: does it bear on the failure or on the code being changed, and could it save a step or a mistake?"
)


@dataclass(frozen=True, slots=True)
class Firing:
    occasion: str
    task: str
    call: Event
    text: str

    @property
    def name(self) -> str:
        return f"{self.occasion}-{digest(self.call.uid, self.text)[:10]}"

    def describe(self) -> str:
        edits = "\n".join(f"--- removed\n{edit.removed}\n+++ added\n{edit.added}" for edit in self.call.edits)
        call = f"{self.call.tool}: {self.call.input}\n{self.call.text}{edits}"
        return f"{QUESTION}\n\n# Task\n{self.task[:2500]}\n\n# Call\n{call}\n\n# Told\n{self.text}\n"


def measure(data: Path, sample: Path | None = None) -> Json:
    """`data` holds transcripts.tar.xz, or the transcripts themselves. The shares are None where nothing was counted."""
    with tempfile.TemporaryDirectory() as scratch:
        if (archive := data / "transcripts.tar.xz").is_file():
            shutil.unpack_archive(archive, data := Path(scratch, "data"))
        counts, firings = asyncio.run(_replay(find_transcripts(data), Home.at(Path(scratch, "home"))))
    occasions = Counter(firing.occasion for firing in firings)
    labels = _labels(firings, sample) if sample else []
    return {
        **counts,
        "firings": dict(occasions),
        "failed_calls_that_fire": occasions["failure"] / counts["failed_calls"] if counts["failed_calls"] else None,
        "labelled": len(labels),
        "firings_that_help": sum(labels) / len(labels) if labels else None,
    }


async def _replay(files: list[Path], home: Home) -> tuple[Counter[str], list[Firing]]:
    save_settings(home, "search", {"embedding_model": "none"})  # the guard uses no vectors
    began = {path: first.at for path in files if (first := next(_events(path), None))}
    counts, firings = Counter(sessions=len(began)), []
    lock = Lock(home)
    lock.take("command")
    try:
        async with Memory(home, lock=lock) as memory:
            for path in sorted(began, key=lambda path: (began[path], path)):
                firings += await _play(memory, list(_events(path)), counts)
                await memory.ingest([path])
    finally:
        lock.release()
    return counts, firings


async def _play(memory: Memory, events: list[Event], counts: Counter[str]) -> list[Firing]:
    scope = await memory.scope(events[0].cwd)
    task = next((event.text for event in events if event.kind is Kind.PROMPT), "")
    firings = []
    for event in events:
        if event.kind is not Kind.CALL or event.outcome not in (Outcome.OK, Outcome.FAILED):
            continue
        counts.update(calls=1, failed_calls=event.outcome is Outcome.FAILED)
        call = relativise(event, scope.worktree)
        who = {"agent": call.agent, "session": call.session, "subagent": call.subagent, "cwd": call.cwd}
        hook = HookEvent(name="PostToolUse", moment=Moment.TOOL, can_inject=True, call=call, **who)
        context = await memory.recall.answer(hook, scope)
        if context.given:
            firings.append(Firing(context.given.occasion.value, task, call, context.text))
    return firings


def _events(path: Path) -> Iterator[Event]:
    position, more = Position(), True
    while more:
        batch = read_batch(path, position, final=True)
        position, more = batch.position, batch.more
        yield from batch.events


def _labels(firings: list[Firing], folder: Path) -> list[bool]:
    """Writes the sample, which the hashes choose, and reads the labels that it has."""
    folder.mkdir(parents=True, exist_ok=True)
    labels = []
    for firing in sorted(firings, key=lambda firing: digest(firing.call.uid))[:SAMPLE]:
        (folder / f"{firing.name}.md").write_text(firing.describe(), encoding="utf-8")
        if (file := folder / f"{firing.name}.label").is_file():
            verdict = [word.strip(".,:;") for word in file.read_text(encoding="utf-8-sig").lower().split()[:1]]
            if verdict not in (["helps"], ["no"]):
                raise SystemExit(f'{file}: a label begins with "helps" or "no".')
            labels.append(verdict == ["helps"])
    return labels


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sample", type=Path, metavar="FOLDER")
    arguments = parser.parse_args()
    print(json.dumps(measure(arguments.data, arguments.sample), indent=2))


if __name__ == "__main__":
    main()
