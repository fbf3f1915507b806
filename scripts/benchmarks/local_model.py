"""Has a real inference server answer real requests, and compares memory after that model with memory with none.

    hf download HuggingFaceTB/SmolLM2-135M-Instruct --include '*.json' --include '*.safetensors' --local-dir weights
    python -m scripts.benchmarks.local_model --weights weights [TRANSCRIPTS...]
    python -m scripts.benchmarks.local_model --name openai/any --base-url http://127.0.0.1:8080/v1 [TRANSCRIPTS...]

With --weights it starts an Ollama of its own, in a temporary folder. It prints each reply, then each lesson or recap
that the model took away (-), reworded (~) or added (+). It fails if no request was answered, or if a lesson was taken
away. Whether new words are better has to be read.
"""

import argparse
import asyncio
import contextlib
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

from observer import Memory
from observer.distill.llm.calls import Call, Reply
from observer.distill.llm.worker import Worker
from observer.records.codec import Json
from observer.records.observations import Observation
from observer.store.config import save_settings
from observer.store.home import Home
from tests.support import RECORDINGS
from tests.support.installed import eventually


@contextlib.contextmanager
def ollama(program: str, weights: Path, threads: int, folder: Path) -> Iterator[Json]:
    """Yields the settings for [model]."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), "OLLAMA_HOST": f"127.0.0.1:{port}", "OLLAMA_NO_CLOUD": "1"}
    recipe = folder / "Modelfile"
    # Without the penalty, so small a model goes round in circles until its context is full.
    options = {"num_thread": threads, "seed": 1, "repeat_penalty": 1.3}
    recipe.write_text("\n".join([f'FROM "{weights.resolve()}"', *(f"PARAMETER {k} {v}" for k, v in options.items())]))
    with subprocess.Popen([program, "serve"], env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            eventually(lambda: subprocess.run([program, "list"], env=env, capture_output=True).returncode == 0)
            made = subprocess.run(
                [program, "create", "small", "-q", "q8_0", "-f", recipe], env=env, capture_output=True
            )
            if made.returncode:
                sys.exit(f"Ollama cannot read {weights}: {made.stderr[-300:].decode(errors='replace')}")
            yield {"name": "ollama_chat/small", "base_url": f"http://127.0.0.1:{port}"}
        finally:
            server.terminate()


async def remembered(paths: list[Path], folder: Path, model: Json | None) -> dict[str, Observation]:
    save_settings(Home.at(folder), "search", {"embedding_model": "none"})
    save_settings(Home.at(folder), "model", {"provider": "litellm", **model} if model else {"provider": "none"})
    async with Memory(folder) as memory:
        if unasked := (await memory.ingest(paths))["unasked"]:
            print(await memory.ask_model(unasked))
        everywhere = await memory.scope(all_projects=True)
        for session in await memory.sessions(project=everywhere, limit=10_000):
            if session.summary.recap:
                print(f"+ {session.summary.recap}")
        return {hit.observation.uid: hit.observation for hit in await memory.search(project=everywhere, limit=10_000)}


async def compare(paths: list[Path], folder: Path, model: Json) -> bool:
    replies: list[Reply] = []
    run = Worker.run

    async def shown(worker: Worker, call: Call) -> Reply:
        start = time.monotonic()
        replies.append(reply := await run(worker, call))
        used = f"{reply.input_tokens} tokens in, {reply.output_tokens} out, {time.monotonic() - start:.0f} s"
        print(f"Reply {len(replies)}: {used}. {reply.detail}\n{reply.text[:6000]}\n", flush=True)
        return reply

    without = await remembered(paths, folder / "without", None)
    with mock.patch.object(Worker, "run", shown):
        after = await remembered(paths, folder / "with", model)
    for uid, lesson in (without | after).items():
        if uid not in after or uid not in without:
            print(f"{'+' if uid in after else '-'} [{lesson.type}] {lesson.title} | {lesson.why}")
        elif lesson.text != without[uid].text:
            print(f"~ [{lesson.type}] {without[uid].title} -> {lesson.title} | {lesson.why}")
    lost, answered = len(without.keys() - after.keys()), sum(bool(reply.text) for reply in replies)
    print(f"{answered} of {len(replies)} requests answered.")
    print(f"{len(without)} lessons with no model and {len(after)} with it; {lost} taken away.")
    return bool(answered) and not lost


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("transcripts", type=Path, nargs="*", default=[RECORDINGS / "claude-code" / "flaky_webhook"])
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--weights", type=Path, help="a folder of safetensors")
    source.add_argument("--name", help="a model of a server that is running, by its name in litellm")
    parser.add_argument("--base-url", default="")
    parser.add_argument("--ollama", default="ollama", help="the program")
    parser.add_argument("--threads", type=int, default=1)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as stack:
        model = {"name": given.name, "base_url": given.base_url}
        if given.weights:
            model = stack.enter_context(ollama(given.ollama, given.weights, given.threads, Path(name)))
        sys.exit(not asyncio.run(compare(given.transcripts, Path(name), model)))


if __name__ == "__main__":
    main()
