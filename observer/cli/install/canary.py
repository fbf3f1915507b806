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
from typing import Self

from observer.agents import AGENTS
from observer.agents.wiring import Site
from observer.cli.install.dialogue import converse
from observer.memory.facade import Memory
from observer.memory.tailer import CANARY_FOLDER
from observer.records.codec import Json
from observer.records.problems import ObserverError
from observer.records.times import to_iso

CAPTURED_WITHIN_SECONDS = 20
SESSION_START = {"copilot": "sessionStart", "cursor": "sessionStart", "opencode": "session.start"}
ANSWER = "Understood."


class Canary:
    def __init__(self, memory: Memory, site: Site) -> None:
        self._memory, self._site = memory, site
        self._project = memory.home.path.resolve() / "doctor" / site.name
        self._word = f"bird{secrets.randbelow(10**6)}"
        self._prompt = f"From now on, always call the canary {self._word}."
        self._session = str(uuid.uuid4())
        self._transcript: Path | None = None
        self._made_folders: list[Path] = []
        roots = AGENTS[site.name].transcript_roots(site.environ) if site.name in _TRANSCRIPTS else []
        self._folder = roots[0] / CANARY_FOLDER if roots else None

    async def __aenter__(self) -> Self:
        await self._remove()
        (self._project / ".git").mkdir(parents=True)  # or a repository around the data folder would take it in
        (self._project / ".git" / "HEAD").write_text("ref: refs/heads/main\n", encoding="utf-8")
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._remove()

    @property
    def has_transcript(self) -> bool:
        return self._folder is not None

    async def is_captured(self) -> bool:
        self._write_transcript()
        deadline = time.monotonic() + CAPTURED_WITHIN_SECONDS
        while not await self._memory.search(project=self._project):
            if time.monotonic() > deadline:
                return False
            await asyncio.sleep(0.1)
        return True

    async def plant(self) -> None:
        """Stores it directly, so that recall can be checked where capture cannot be, or has failed."""
        await self._memory.remember(self._prompt, project=self._project, type="preference")

    async def is_in_briefing(self) -> bool:
        command = self._site.hook(SESSION_START.get(self._site.name, "SessionStart"))
        folder = str(self._project)
        for _ in range(3):  # on a busy machine, one answer may miss the hook's deadline
            session = str(uuid.uuid4())
            payload: Json = dict.fromkeys(("session_id", "sessionId", "conversation_id"), session)
            payload |= {"cwd": folder, "workspace_roots": [folder], "source": "startup"}
            if self._site.name != "cursor":
                del payload["conversation_id"], payload["workspace_roots"]
            hook = await asyncio.create_subprocess_shell(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            if self._word.encode() in (await hook.communicate(json.dumps(payload).encode()))[0]:
                return True
        return False

    async def is_found_over_mcp(self) -> bool:
        greeting = {
            "protocolVersion": "2025-06-18",
            "capabilities": {},
            "clientInfo": {"name": "doctor", "version": ""},
        }
        messages: list[Json] = [
            {"id": 1, "method": "initialize", "params": greeting},
            {"method": "notifications/initialized"},
            {"id": 2, "method": "tools/call", "params": {"name": "search", "arguments": {"query": "call the canary"}}},
        ]
        server = self._site.server
        result = await converse([server["command"], *server["args"]], messages, self._project, self._site.environ)
        return self._word in json.dumps(result)

    def _write_transcript(self) -> None:
        assert self._folder
        name, records = _TRANSCRIPTS[self._site.name](self._session, str(self._project), self._prompt)
        self._made_folders = [folder for folder in self._folder.parents if not folder.exists()]
        self._transcript = self._folder / name
        partial = self._transcript.with_name("partial")
        try:
            partial.parent.mkdir(parents=True)
            (self._folder / ".project_root").write_text(str(self._project), encoding="utf-8")  # Gemini's `cwd`
            now = to_iso(time.time())
            partial.write_text("".join(json.dumps({"timestamp": now, **r}) + "\n" for r in records), encoding="utf-8")
            os.utime(partial, (0, 0))
            partial.rename(self._transcript)
        except OSError as error:
            raise ObserverError(f"{self._folder} cannot be written ({error.strerror}).") from error

    async def _remove(self) -> None:
        if self._folder:
            shutil.rmtree(self._folder, ignore_errors=True)
        project_id = (await self._memory.scope(self._project)).project_id
        await self._memory.projects.remove(project_id, [str(self._transcript)] if self._transcript else [])
        shutil.rmtree(self._project, ignore_errors=True)
        for folder in (*self._made_folders, self._project.parent):
            with contextlib.suppress(OSError):
                folder.rmdir()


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
