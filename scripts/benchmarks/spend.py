"""What the model path sends for real sessions, counted at a loopback server behind the real SDK.

    python -m scripts.benchmarks.spend TRANSCRIPTS... [--provider litellm]

"history" is an ingest. "live" queues each episode at the time when it really ended, so a pause sends a small batch.
"""

import argparse
import asyncio
import json
import os
import shutil
import tempfile
from pathlib import Path

from observer import Memory
from observer.distill.model_stage import ModelStage
from observer.store import episodes
from observer.store.config import save_settings
from observer.store.home import Home
from scripts.benchmarks.offline import OfflineModel
from tests.support.model_server import Request

MOST_TOKENS_PER_TOOL_CALL = 400
FEWEST_TOOL_CALLS_PER_REQUEST = 10


async def send_live(memory: Memory, episode_ids: list[int]) -> None:
    stage = ModelStage(memory.db, memory.gate, memory.home, memory.config)
    thread = None
    for episode in await episodes.by_id(memory.db.read, episode_ids):
        while await stage.step(episode.started_at, flush=thread != (episode.session_row, episode.subagent)):
            pass
        thread = (episode.session_row, episode.subagent)
        async with memory.db.write() as tx:
            change = "UPDATE episodes SET state = 'queued', live = 1, closed_at = ended_at WHERE id = ?"
            await tx.run(change, (episode.id,))
        while await stage.step(episode.ended_at):
            pass
    while await stage.step(0, flush=True):
        pass


def report(label: str, requests: list[Request], tool_calls: int) -> bool:
    os.environ.update(LITELLM_MODE="PRODUCTION", LITELLM_LOCAL_MODEL_COST_MAP="True")
    import litellm  # it ships the cl100k tokenizer

    texts = [request.system + request.user + json.dumps(request.schema, separators=(",", ":")) for request in requests]
    estimated = sum(request.tokens for request in requests) / tool_calls
    tokenized = sum(len(litellm.encode(model="gpt-4", text=text)) for text in texts) / tool_calls
    print(
        f"{label:8} {len(requests)} requests, one per {tool_calls / len(requests):.1f} tool calls; input tokens per "
        f"tool call: {estimated:.0f} (characters / 4), {tokenized:.0f} (cl100k); "
        f"largest request: {max(request.tokens for request in requests)}"
    )
    few = tool_calls / len(requests) >= FEWEST_TOOL_CALLS_PER_REQUEST
    return few and max(estimated, tokenized) <= MOST_TOKENS_PER_TOOL_CALL


async def measure(paths: list[Path], provider: str, folder: Path) -> bool:
    history, live = Home.at(folder / "history"), Home.at(folder / "live")
    with OfflineModel() as model:
        save_settings(history, "model", model.settings(provider))
        save_settings(history, "search", {"embedding_model": "none"})
        async with Memory(history) as memory:
            ingested = await memory.ingest(paths)
            tool_calls = await memory.db.read.value("SELECT sum(tool_calls) FROM sessions")
        print(f"{ingested['files']} files, {tool_calls} tool calls; estimate: {ingested['estimate']}")
        shutil.copytree(history.path, live.path)
        async with Memory(history) as memory:
            await memory.ask_model(ingested["unasked"])
        within = report("history", model.requests, tool_calls)
        model.requests.clear()
        async with Memory(live) as memory:
            await send_live(memory, ingested["unasked"])
        return report("live", model.requests, tool_calls) and within


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("transcripts", type=Path, nargs="+")
    parser.add_argument("--provider", choices=("anthropic", "litellm"), default="anthropic")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if not asyncio.run(measure(arguments.transcripts, arguments.provider, Path(folder))):
            raise SystemExit("Over the limit of 400 input tokens a tool call, or of one request in 10 tool calls.")


if __name__ == "__main__":
    main()
