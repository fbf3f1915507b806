"""OpenCode. It has no hooks, so a plugin stands in for them, and what that sends and gets is observer's own form."""

import json
import shlex
from pathlib import Path
from typing import ClassVar

from observer.agents.agent import Agent, Environ, event_of, user_folder
from observer.agents.opencode.transcript import OpenCodeReader, ask, finish
from observer.agents.values import mapping, string
from observer.agents.wiring import HOOK_LAUNCHER, MCP_LAUNCHER, PERMITTED_TOOLS, SERVER, SIGNATURE, Entry, Part, Site
from observer.records.codec import Json
from observer.records.events import Event, Kind
from observer.records.hooks import HookEvent, Moment

_IN_SUBAGENT = {Moment.SESSION_START: Moment.SUBAGENT_START, Moment.PROMPT: Moment.OTHER}


class OpenCode(Agent):
    name = OpenCodeReader.agent
    label = "OpenCode"
    program = "opencode"
    reader = OpenCodeReader
    transcript_name = r"opencode[^/]*\.db"
    uses_subfolders = False
    resume_command = "opencode --session"
    start_command = "opencode --prompt"
    hooks: ClassVar = {
        "session.start": Moment.SESSION_START,
        "chat.message": Moment.PROMPT,
        "tool.execute.after": Moment.TOOL,
        "session.idle": Moment.TURN_END,
    }

    def folder(self, environ: Environ) -> Path:
        return user_folder(environ, "XDG_CONFIG_HOME", ".config") / "opencode"

    def transcript_roots(self, environ: Environ) -> list[Path]:
        return [user_folder(environ, "XDG_DATA_HOME", ".local/share") / "opencode"]

    def other_transcripts(self, environ: Environ) -> list[Path]:
        chosen = environ.get("OPENCODE_DB", "")
        return [] if chosen in ("", ":memory:") else [self.transcript_roots(environ)[0] / chosen]

    def entries(self, site: Site) -> list[Entry]:
        settings = "opencode.jsonc" if (site.folder / "opencode.jsonc").exists() else "opencode.json"
        source = Path(__file__).with_name("plugin.js").read_text(encoding="utf-8")
        plugin = f"// {SIGNATURE}\nconst HOOK = {json.dumps(str(site.launchers / HOOK_LAUNCHER))};\n\n{source}"
        server = {"type": "local", "command": [str(site.launchers / MCP_LAUNCHER), site.name]}
        command = f"---\ndescription: {site.skill_description}\n---\n\n{site.skill_body}\n\nThe question: $ARGUMENTS"
        return [
            site.entry(Part.HOOKS, "plugins/observer.js", (), plugin),
            site.entry(Part.MCP, settings, ("mcp", SERVER), server),
            site.markdown_command(command),
            *(
                site.entry(Part.PERMISSIONS, settings, ("permission", f"{SERVER}_{tool}"), "allow", permits=True)
                for tool in PERMITTED_TOOLS
            ),
        ]

    def _resume_moved(self, session: str, folder: str) -> str:
        """It fails on a session whose folder is gone, and an import puts that session in the current one."""
        copy = f'f=$(mktemp) && opencode export {shlex.quote(session)} > "$f" && opencode import "$f" && rm "$f"'
        return f"{copy} && {self.resume(session, '')}"

    def _hook(self, name: str, moment: Moment, payload: Json) -> HookEvent:
        if parent := string(payload.get("parent_id")):
            moment = _IN_SUBAGENT.get(moment, moment)
            payload = payload | {"session_id": parent, "agent_id": payload.get("session_id")}
        return super()._hook(name, moment, payload)

    def _call(self, hook: HookEvent, payload: Json) -> Event:
        event = event_of(hook, Kind.CALL, string(payload.get("call_id")))
        call = ask(event, string(payload.get("tool")), mapping(payload.get("args")))
        return finish(call, string(payload.get("output")), mapping(payload.get("metadata")), failed=False)

    def _answer(self, hook: HookEvent, context: str, notice: str) -> Json:
        return {"context": context, "notice": notice}
