"""The rows in which observer and claude-mem get the same observations, hooks, questions and session."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from observer import Memory
from observer.recall.search.models import find_model
from observer.records.codec import Json
from observer.store.config import save_settings
from observer.store.home import Home
from scripts.benchmarks import hooks as hook_cases
from scripts.benchmarks.offline import OfflineModel
from scripts.benchmarks.search import MODEL
from scripts.benchmarks.speed.bench import Bench, Row, in_turns, mb, ms, records
from scripts.benchmarks.speed.claude_mem import ClaudeMem, bun
from scripts.benchmarks.speed.products import Observer, Product, resident
from scripts.benchmarks.spend import send_live

HOOK_RUNS = 15
SLOW_SEARCHES = 30
REST_SECONDS = 45
FURTHER_AGENTS = 4
SESSION_CALLS = 100
# The case, and how many times faster than claude-mem it was in version 0.1.
HOOKS = {
    "Tool hook": ("passing command", 43),
    "Prompt hook": ("prompt", 23),
    "Briefing, with the handbook": ("briefing", 44),
    "Prompt hook, with a hand-over": ("hand-over", 23),
}


def play_hook(product: Product, project: Path, name: str, _: object) -> None:
    case = hook_cases.CASES[name]
    answer = product.run_hook(case.event, project, **case.fields)
    if not (case.is_right(answer) if isinstance(product, Observer) else answer or not case.says):
        raise RuntimeError(f"The {case.event} hook said {answer!r}.")


def hooks(bench: Bench) -> Iterator[Row]:
    with bench.observer(100_000, in_use=True) as observer, bench.claude_mem(100_000) as peer:
        observer.get("search", q=bench.questions[0], project=bench.project)
        for name, (case, aim) in HOOKS.items():
            players = (partial(play_hook, product, bench.project, case) for product in (observer, peer))
            ours, theirs = in_turns(range(1 + HOOK_RUNS), *players)
            yield _faster(f"{name}, 100,000 observations", ours, theirs, aim)


def search(bench: Bench) -> Iterator[Row]:
    with (
        bench.observer(10_000) as observer,
        bench.claude_mem(10_000, chroma=True) as peer,
        observer.connect(bench.project) as agent,
        peer.connect(bench.project) as other,
    ):
        ours, theirs = in_turns(bench.questions[: 1 + SLOW_SEARCHES], agent.search, other.search)
        yield _faster("Hybrid search over MCP, 10,000", ours, theirs, 25)
    with (
        bench.observer(100_000) as observer,
        bench.claude_mem(100_000) as peer,
        observer.connect(bench.project) as agent,
        peer.connect(bench.project) as other,
    ):
        # Without Chroma it finds only an exact phrase, so it gets the question's first words.
        ours, theirs = in_turns(bench.questions, agent.search, lambda text: other.search(" ".join(text.split()[1:4])))
        yield Row(
            "Hybrid search over MCP, 100,000",
            ms(ours),
            f"claude-mem, keywords only: {ms(theirs)}",
            f"{ours / theirs:.1f}× its time",
            "1.5×",
            ours <= 1.5 * theirs,
        )


def memory(bench: Bench) -> Iterator[Row]:
    with bench.observer(10_000) as observer, bench.claude_mem(10_000, chroma=True) as peer, ExitStack() as agents:

        def weights(more_agents: int) -> list[int]:
            for product, connected in ((observer, ours), (peer, theirs)):
                for question in bench.questions[:more_agents]:
                    connected.append(agents.enter_context(product.connect(bench.project)))
                    product.run_hook("SessionStart", bench.project, source="startup")
                    connected[-1].search(question)
            time.sleep(REST_SECONDS)
            return [sum(resident(part.processes) for part in parts) for parts in (ours, theirs)]

        ours: list = [observer]
        theirs: list = [peer]
        one, their_one = weights(1)
        yield _smaller("Memory at rest, one agent", one, their_one, 0.46)
        each, their_each = (
            (after - before) / FURTHER_AGENTS
            for before, after in zip((one, their_one), weights(FURTHER_AGENTS), strict=True)
        )
        yield Row("Each further agent", mb(each), f"claude-mem: {mb(their_each)}", mb(each), "15 MB", each <= 15e6)


def disk(bench: Bench) -> Iterator[Row]:
    files, prepared = find_model(MODEL), bench.prepared
    assert files
    theirs = (prepared / part for part in ("node_modules/claude-mem", "plugin/node_modules", "chroma", "model"))
    ours = _weight(prepared / "observer", files.tokenizer, files.weights)
    yield _smaller("Disk, installed", ours, _weight(bun(prepared), *theirs), 0.42)


def tokens(bench: Bench) -> Iterator[Row]:
    path = min(bench.transcripts, key=lambda path: abs(len(_calls(path)) - SESSION_CALLS))
    with bench.scratch() as folder, OfflineModel() as model:
        save_settings(Home.at(folder), "model", model.settings())
        save_settings(Home.at(folder), "search", {"embedding_model": "none"})
        asyncio.run(_distil_live(folder, path))
        ours = sum(request.tokens for request in model.requests)
    with bench.claude_mem() as peer:
        _replay(peer, bench.project, path)
        sent = [[message["content"] for message in request.body["messages"]] for request in peer.model.requests]
    theirs = sum(len(text) for texts in sent for text in texts) // 4
    new = sum(len(texts[-1]) for texts in sent) // 4
    yield Row(
        f"Model input, a session of {len(_calls(path))} calls",
        f"{ours:,} tokens in {len(model.requests)} requests",
        f"claude-mem: {theirs:,} in {len(sent)}, {new:,} of them new",
        f"1/{theirs / ours:.0f}; 1/{new / ours:.0f} of the new",
        "25,000 tokens",
        ours <= 25_000,
    )


async def _distil_live(folder: Path, path: Path) -> None:
    async with Memory(folder) as store:
        await send_live(store, (await store.ingest([path]))["unasked"])


def _replay(peer: ClaudeMem, project: Path, path: Path) -> None:
    run = partial(peer.run_hook, cwd=project, session_id=path.stem, transcript_path=str(path))
    prompts = (record["message"]["content"] for record in records(path) if record["type"] == "user")
    run("UserPromptSubmit", prompt=next(text for text in prompts if isinstance(text, str)))
    for call in _calls(path):
        run("PostToolUse", **call)
    run("Stop")
    while peer.get("processing-status")["queueDepth"]:
        time.sleep(0.2)


def _calls(path: Path) -> list[Json]:
    """A Claude Code transcript's tool calls, as its hooks report them."""
    asked, calls = {}, []
    for record in records(path):
        content = record.get("message", {}).get("content")
        for block in content if isinstance(content, list) else ():
            if block["type"] == "tool_use":
                asked[block["id"]] = {"tool_name": block["name"], "tool_input": block["input"]}
            elif block.get("tool_use_id") in asked:
                response = record.get("toolUseResult", block["content"])
                calls.append(asked[block["tool_use_id"]] | {"tool_response": response})
    return calls


def _weight(*paths: Path) -> int:
    """Bytecode is left out, since only one of the installers writes it ahead of use."""
    files = (file for path in paths for file in (path.rglob("*") if path.is_dir() else [path.resolve()]))
    return sum(file.lstat().st_blocks * 512 for file in files if "__pycache__" not in file.parts)


def _faster(measure: str, ours: float, theirs: float, aim: int) -> Row:
    ratio = theirs / ours
    return Row(measure, ms(ours), f"claude-mem: {ms(theirs)}", f"{ratio:.0f}× faster", f"{aim}×", ratio >= aim)


def _smaller(measure: str, ours: int, theirs: int, aim: float) -> Row:
    share = round(ours / theirs, 2)
    return Row(measure, mb(ours), f"claude-mem: {mb(theirs)}", f"{share:.0%} of it", f"{aim:.0%}", share <= aim)
