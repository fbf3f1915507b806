"""A made-up session, sent the way that real ones go: transcript, observation, installed hook, MCP server.

It has a project of its own, which is removed without a trace together with its transcript, also if an earlier run was
killed. Its transcript is dated as history, so no model is asked about it.
"""

import asyncio
import contextlib
import json
import os
import secrets
import shutil
import subprocess
import time
import uuid
from pathlib import Path

from observer.agents import AGENTS
from observer.agents.wiring import Site
from observer.cli.install.dialogue import converse
from observer.memory.facade import Memory
from observer.memory.tailer import CANARY_FOLDER
from observer.records.codec import Json
from observer.records.hooks import Moment
from observer.records.problems import ObserverError
from observer.records.times import to_iso

CAPTURED_WITHIN_SECONDS = 20
ANSWER = "Understood."
_GREETING = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "doctor", "version": ""}}
_SEARCH: list[Json] = [
    {"id": 1, "method": "initialize", "params": _GREETING},
    {"method": "notifications/initialized"},
    {"id": 2, "method": "tools/call", "params": {"name": "search", "arguments": {"query": "call the canary"}}},
]


async def round_trip(memory: Memory, site: Site, *, may_capture: bool) -> list[str]:
    """The stages that it passed. Raises ObserverError at one that fails."""
    project, word = memory.home.path.resolve() / "doctor" / site.name, f"bird{secrets.randbelow(10**6)}"
    prompt = f"From now on, always call the canary {word}."
    root = AGENTS[site.name].transcript_roots(site.environ)[0] if site.name in _TRANSCRIPTS else None
    folder = (root or project) / CANARY_FOLDER
    made = [*(each for each in folder.parents if not each.exists()), project.parent]
    await _remove(memory, project, folder)
    try:
        (project / ".git").mkdir(parents=True)  # or a repository around the data folder would take it in
        (project / ".git" / "HEAD").write_text("ref: refs/heads/main\n", encoding="utf-8")
        if root and may_capture:
            _write_transcript(site.name, folder, project, prompt)
            if not await _is_captured(memory, project):
                raise ObserverError(f"A transcript in {root} gave no observation.")
            passed = ["transcript", "observation"]
        else:  # so that recall can be checked where capture cannot be
            await memory.remember(prompt, project=project, type="preference")
            passed = ["observation"]
        if site.name in AGENTS and memory.config.recall.briefing:
            if not await _is_in_briefing(site, project, word):
                raise ObserverError("The session-start hook brought no briefing.")
            passed.append("hook")
        found = await converse([site.server["command"], *site.server["args"]], _SEARCH, project, site.environ)
        if word not in json.dumps(found):
            raise ObserverError("The MCP server did not find the observation.")
        return [*passed, "MCP"]
    finally:
        await _remove(memory, project, folder)
        for each in made:
            with contextlib.suppress(OSError):
                each.rmdir()


async def _is_captured(memory: Memory, project: Path) -> bool:
    deadline = time.monotonic() + CAPTURED_WITHIN_SECONDS
    while not (found := await memory.search(project=project)) and time.monotonic() < deadline:
        await asyncio.sleep(0.1)
    return bool(found)


async def _is_in_briefing(site: Site, project: Path, word: str) -> bool:
    event = next(name for name, moment in AGENTS[site.name].hooks.items() if moment is Moment.SESSION_START)
    for _ in range(3):  # on a busy machine, one answer may miss the hook's deadline
        payload = {"session_id": str(uuid.uuid4()), "cwd": str(project), "workspace_roots": [str(project)]}
        hook = await asyncio.create_subprocess_shell(site.hook(event), stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        if word.encode() in (await hook.communicate(json.dumps(payload).encode()))[0]:
            return True
    return False


async def _remove(memory: Memory, project: Path, folder: Path) -> None:
    transcripts = [str(file) for file in folder.rglob("*.jsonl")]
    shutil.rmtree(folder, ignore_errors=True)
    await memory.projects.remove((await memory.scope(project)).project_id, transcripts)
    shutil.rmtree(project, ignore_errors=True)


def _write_transcript(agent: str, folder: Path, project: Path, prompt: str) -> None:
    name, records = _TRANSCRIPTS[agent](str(uuid.uuid4()), str(project), prompt)
    partial, now = (folder / name).with_name("partial"), to_iso(time.time())
    try:
        partial.parent.mkdir(parents=True)
        (folder / ".project_root").write_text(str(project), encoding="utf-8")  # Gemini's `cwd`
        partial.write_text("".join(json.dumps({"timestamp": now, **r}) + "\n" for r in records), encoding="utf-8")
        os.utime(partial, (0, 0))
        partial.rename(folder / name)
    except OSError as error:
        raise ObserverError(f"{folder} cannot be written ({error.strerror}).") from error


def _claude_code(session: str, cwd: str, prompt: str) -> tuple[str, list[Json]]:
    answer = {"role": "assistant", "content": [{"type": "text", "text": ANSWER}], "stop_reason": "end_turn"}
    return f"{session}.jsonl", [
        {"type": message["role"], "uuid": str(uuid.uuid4()), "sessionId": session, "cwd": cwd, "message": message}
        for message in ({"role": "user", "content": prompt}, answer)
    ]


def _codex(session: str, cwd: str, prompt: str) -> tuple[str, list[Json]]:
    payloads = [
        {"type": "task_started", "turn_id": session},
        {"type": "item_completed", "item": {"type": "UserMessage", "content": [{"type": "text", "text": prompt}]}},
        {"type": "item_completed", "item": {"type": "AgentMessage", "content": [{"type": "Text", "text": ANSWER}]}},
        {"type": "task_complete", "turn_id": session},
    ]
    head = {"type": "session_meta", "payload": {"id": session, "cwd": cwd}}
    return f"rollout-{session}.jsonl", [head, *({"type": "event_msg", "payload": each} for each in payloads)]


def _gemini(session: str, cwd: str, prompt: str) -> tuple[str, list[Json]]:
    said = [("user", prompt), ("gemini", ANSWER), ("user", "Thanks.")]  # only the next prompt ends a turn
    messages = [{"id": str(uuid.uuid4()), "type": speaker, "content": text} for speaker, text in said]
    return f"chats/session-{session}.jsonl", [{"sessionId": session, "projectHash": ""}, *messages]


def _copilot(session: str, cwd: str, prompt: str) -> tuple[str, list[Json]]:
    data = {
        "session.start": {"sessionId": session, "context": {"cwd": cwd}},
        "user.message": {"content": prompt},
        "assistant.message": {"content": ANSWER},
        "assistant.turn_end": {},
    }
    return "events.jsonl", [{"type": kind, "id": str(uuid.uuid4()), "data": each} for kind, each in data.items()]


# OpenCode's record is a database of its own, which observer never writes to, and Cursor keeps none.
_TRANSCRIPTS = {"claude-code": _claude_code, "codex": _codex, "gemini": _gemini, "copilot": _copilot}
