"""SWE-ContextBench: given a new issue, find the earlier session that solved a related one, or say nothing."""

import json
import shutil
import tempfile
from pathlib import Path

from observer import Memory
from observer.capture.batches import find_transcripts
from observer.distill.episodes import answers
from observer.records.codec import Json
from observer.records.events import Kind
from observer.store.config import SearchConfig
from scripts.benchmarks.counts import read_events
from scripts.benchmarks.recall.baselines import Bm25, Cosines, hybrid
from scripts.benchmarks.recall.stores import Bench
from scripts.benchmarks.recall.table import Row, share

BASELINE_THRESHOLD = 0.6
_MEASURES = (
    ("SWE-ContextBench, `sessions`: hit@1", "75%"),
    ("SWE-ContextBench, `sessions`: hit@5", "92%"),
    ("Its prompts: a linked session's lesson is injected", "60%"),
    ("Its prompts, linked sessions removed: anything is injected", "15% or less"),
)

Outcome = tuple[bool, bool, bool, bool]  # of one query, for each of the measures


def unpacked(data: Path, cache: Path) -> Path:
    if not (archive := data / "transcripts.tar.xz").is_file():
        return data / "transcripts"
    if not (folder := cache / "swe-transcripts").exists():
        shutil.unpack_archive(archive, partial := folder.with_suffix(".partial"), filter="data")
        partial.rename(folder)
    return folder


async def measure(data: Path, bench: Bench) -> list[Row]:
    queries = json.loads((data / "queries.json").read_text(encoding="utf-8"))
    transcripts = unpacked(data, bench.cache)
    folder = await bench.store("swe", [(transcripts, None)])
    ours = [await _ask(folder, query) for query in queries]
    plain = _baseline(transcripts, queries)
    return [
        Row(name, share(outcome[place] for outcome in plain), aim, share(outcome[place] for outcome in ours))
        for place, (name, aim) in enumerate(_MEASURES)
    ]


async def _ask(folder: Path, query: Json) -> Outcome:
    """In a copy of the store, from which the linked sessions' lessons are then taken away."""
    text, project, linked = query["query"], query["project"], query["sessions"]
    with tempfile.TemporaryDirectory() as scratch:
        async with Memory(shutil.copytree(folder, Path(scratch, "home"))) as memory:
            found = [session.id in linked for session in await memory.sessions(text, project=project, limit=5)]
            given = (await memory.context(text, project=project)).observations
            for session in linked:
                for hit in await memory.search(project=project, session=session, limit=1000):
                    await memory.invalidate(hit.observation.id, "Removed for the benchmark.", project=project)
            instead = (await memory.context(text, project=project)).observations
    return any(found[:1]), any(found), any(observation.session in linked for observation in given), bool(instead)


def _baseline(transcripts: Path, queries: list[Json]) -> list[Outcome]:
    """Each session is its prompt and final answer. Ranking is hybrid; the nearest is injected above a cosine."""
    by_project: dict[str, dict[str, str]] = {query["project"]: {} for query in queries}
    for path in find_transcripts(transcripts):
        events = [event for event in read_events(path) if not event.subagent]
        prompt = next((event for event in events if event.kind is Kind.PROMPT), None)
        if prompt and prompt.cwd in by_project:
            by_project[prompt.cwd][prompt.session] = "\n".join(event.text for event in [prompt, *answers(events)[-1:]])
    embed = Cosines(SearchConfig().embedding_model)
    outcomes = []
    for project, texts in by_project.items():
        bm25, matrix = Bm25(texts.values()), embed.of(list(texts.values()))
        for query in (query for query in queries if query["project"] == project):
            is_linked = [session in query["sessions"] for session in texts]
            cosines = matrix @ embed.of([query["query"]])[0]
            found = [is_linked[place] for place in hybrid(bm25.scores(query["query"]), cosines)]
            near = [linked for linked, cosine in zip(is_linked, cosines, strict=True) if cosine >= BASELINE_THRESHOLD]
            outcomes.append((found[0], any(found[:5]), bool(near) and is_linked[cosines.argmax()], not all(near)))
    return outcomes
