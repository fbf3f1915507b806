"""Codex CLI. A hook's definition must never change: Codex would stop trusting it."""

import shlex
from dataclasses import replace
from typing import ClassVar

from observer.agents import calls
from observer.agents.agent import Agent, event_of
from observer.agents.codex.results import finish, read_result
from observer.agents.codex.transcript import CodexReader, typed
from observer.agents.values import mapping, string
from observer.agents.wiring import PERMITTED_TOOLS, SERVER, Entry, Part, Site
from observer.records.codec import Json
from observer.records.events import Event, Kind
from observer.records.hooks import HookEvent, Moment


class Codex(Agent):
    name = CodexReader.agent
    label = "Codex"
    folder_at = ("CODEX_HOME", ".codex")
    program = "codex"
    next_step = "Start `codex` and trust observer's hooks when it offers to review them. Until then it skips them."
    reader = CodexReader
    transcripts_in = ("sessions", "archived_sessions")
    transcript_name = r"rollout-[^/]+\.jsonl(?:\.zst)?"
    resume_command = "codex resume"
    start_command = "codex"
    hooks: ClassVar = {
        "SessionStart": Moment.SESSION_START,
        "SubagentStart": Moment.SUBAGENT_START,
        "UserPromptSubmit": Moment.PROMPT,
        "PostToolUse": Moment.TOOL,
        "PostCompact": Moment.OTHER,
        "SubagentStop": Moment.TURN_END,
        "Stop": Moment.TURN_END,
        "SessionEnd": Moment.SESSION_END,
    }

    def entries(self, site: Site) -> list[Entry]:
        server = site.server | {"tools": {tool: {"approval_mode": "approve"} for tool in PERMITTED_TOOLS}}
        return [
            *site.grouped_hooks("hooks.json", self.hooks),
            site.entry(Part.MCP, "config.toml", ("mcp_servers", SERVER), server, permits=True),
            site.skill_file(),
        ]

    def _resume_moved(self, session: str, folder: str) -> str:
        return shlex.join(["codex", "--cd", folder, "resume", session])

    def _hook(self, name: str, moment: Moment, payload: Json) -> HookEvent:
        hook = super()._hook(name, moment, payload)
        return replace(hook, prompt=typed(hook.prompt), context_lost=hook.context_lost or name == "PostCompact")

    def _call(self, hook: HookEvent, payload: Json) -> Event:
        """The payload has no exit code, so a command's failure is read from its output."""
        event = event_of(hook, Kind.CALL, string(payload.get("tool_use_id")))
        call = calls.asked(event, string(payload.get("tool_name")), payload.get("tool_input"))
        response = payload.get("tool_response")
        return finish(call, read_result(mapping(response).get("content", response)))
