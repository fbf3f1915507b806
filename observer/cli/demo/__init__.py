"""Sample sessions, put through the real pipeline in a folder of their own."""

import contextlib
import json
import os
import site
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from observer.agents import AGENTS
from observer.cli.demo.sessions import PROJECTS, write_transcript
from observer.memory import client
from observer.memory.facade import Memory
from observer.recall.search.models import find_model
from observer.records.codec import Json
from observer.records.filters import Scope
from observer.records.times import DAY, from_iso, to_iso
from observer.store.config import SearchConfig, save_settings
from observer.store.home import Home

SESSION = Path(__file__).with_name("flaky_webhook.jsonl")
RECORDED_IN = f"{PROJECTS}/shop"
PROMPT = "Why does hydration fail for the cart badge?"

_PASSED_ON = ("PATH", "LANG", "LC_ALL", "TZ", "PYTHONPATH")


def prepare(folder: Path) -> tuple[Home, Path]:
    """A data folder inside `folder`, and the transcript as if it had been written three days ago."""
    home = Home.at(folder / "observer")
    # The demo downloads nothing, and takes no port that the real daemon may want.
    if find_model(SearchConfig().embedding_model) is None:
        save_settings(home, "search", {"embedding_model": "none"})
    save_settings(home, "viewer", {"port": 0})
    records = _records()
    shift = time.time() - 3 * DAY - from_iso(records[0]["timestamp"])
    transcript = folder / "monday.jsonl"
    lines = (json.dumps(record | {"timestamp": to_iso(from_iso(record["timestamp"]) + shift)}) for record in records)
    transcript.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return home, transcript


async def check_out(memory: Memory) -> Scope:
    """The sample's project, with a working tree that holds its files as the session found them: the bug is back."""
    tree = memory.home.path.parent / "shop"
    for result in (record.get("toolUseResult") for record in _records()):
        if isinstance(result, dict) and "originalFile" in result:
            file = tree / Path(result["filePath"]).relative_to(RECORDED_IN)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(result["originalFile"], encoding="utf-8")
    return replace(await memory.scope(RECORDED_IN), worktree=str(tree))


async def meet_the_failure_again(memory: Memory, scope: Scope) -> str:
    """What Codex is told when it runs the test that failed in the sample session, and gets the same output."""
    blocks = [block for record in _records() for block in record["message"]["content"] if isinstance(block, dict)]
    result = next(block for block in blocks if block.get("is_error"))
    call = next(block for block in blocks if block.get("id") == result["tool_use_id"])
    payload = {"session_id": "thursday", "cwd": RECORDED_IN, "tool_name": "Bash", "tool_use_id": "call"}
    hook = AGENTS["codex"].read_hook(
        "PostToolUse", payload | {"tool_input": call["input"], "tool_response": result["content"]}
    )
    return (await memory.recall.answer(hook, scope)).text if hook else ""


async def carry_on(memory: Memory, scope: Scope) -> str:
    """What Gemini is told when its user types "continue", after a session of Claude Code's broke off."""
    await memory.ingest([write_transcript(memory.home.path.parent / "unfinished.jsonl", "unfinished")])
    payload = {"session_id": "afterwards", "cwd": RECORDED_IN, "prompt": "continue"}
    hook = AGENTS["gemini"].read_hook("BeforeAgent", payload)
    return (await memory.recall.answer(hook, scope)).text if hook else ""


async def furnish(memory: Memory) -> None:
    """Adds a week of other work, so that every view has something to show."""
    await memory.ingest([write_transcript(memory.home.path.parent / "week.jsonl")])
    await memory.run_job("consolidate")
    payload = {"session_id": "today", "cwd": f"{PROJECTS}/storefront", "prompt": PROMPT}
    if hook := AGENTS["claude-code"].read_hook("UserPromptSubmit", payload):
        await memory.answer_hook(hook)


@contextlib.contextmanager
def serving(home: Home, folder: Path) -> Iterator[None]:
    """Runs a daemon that takes `folder` for the user's home, so that it finds no agents and no key."""
    from huggingface_hub.constants import HF_HUB_CACHE

    environ = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
    elsewhere = {"PYTHONUSERBASE": site.getuserbase(), "HF_HUB_CACHE": HF_HUB_CACHE, "HF_HUB_OFFLINE": "1"}
    try:
        client.start_daemon(home, environ | elsewhere | {"HOME": str(folder)})
        yield
    finally:
        client.stop_daemon(home)


def _records() -> list[Json]:
    return [json.loads(line) for line in SESSION.read_bytes().splitlines()]
