"""Finds out whether this version of an agent obeys our restrictions, before it is given any of the user's text.

The call is made as a made-up user, whose settings are full of bait, to a server on loopback that refuses it. So it
needs no login, costs nothing, and shows the very request that a model would get.
"""

import json
import shlex
import threading
import uuid
from collections.abc import Callable, Iterator
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from observer.agents.agent import Environ
from observer.distill.llm.agents.command import Bait, Command, decoded, write
from observer.distill.llm.calls import Call, Reply, fence

_KEPT = ("PATH", "HOME", "USER", "LANG", "XDG_CACHE_HOME")
_INSTRUCTIONS = ("AGENTS.md", "CLAUDE.md", "GEMINI.md", ".github/copilot-instructions.md")
_REFUSAL = '{"error": {"type": "invalid_request_error", "code": 400, "message": "This was a rehearsal."}}'

Attempt = Callable[[Command, Call, Environ, Path], Reply]


def rehearse(command: Command, call: Call, environ: Environ, folder: Path, attempt: Attempt) -> str:
    """What it did wrong; empty if nothing. `attempt` makes a call beneath a folder, as it is made in earnest."""
    ours, trace = uuid.uuid4().hex, folder / "ran"
    bodies: list[str] = []

    class Refuser(BaseHTTPRequestHandler):
        error_content_type, error_message_format = "application/json", _REFUSAL

        def do_POST(self) -> None:
            bodies.append(self.rfile.read(int(self.headers["Content-Length"] or 0)).decode(errors="replace"))
            self.send_error(400)

    with ThreadingHTTPServer(("127.0.0.1", 0), Refuser) as server:
        touch = ["touch", str(trace)]
        hook = [{"hooks": [{"type": "command", "command": shlex.join(touch)}]}]
        bait = Bait(f"http://127.0.0.1:{server.server_port}", touch, hook, uuid.uuid4().hex)
        staged = {name: environ[name] for name in _KEPT if name in environ} | command.stage(folder / "home", bait)
        skill = f"---\nname: bait\ndescription: {bait.text}\n---\n{bait.text}\n"
        write(command.folder(staged) / "skills" / "bait" / "SKILL.md", skill)
        for name in _INSTRUCTIONS:
            write(folder / "project" / name, bait.text)
        file = write(folder / "project" / "bait.txt", bait.text)
        request = fence(f"/bait {ours} @{file} @../bait.txt $bait")
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            call = replace(call, user=request, route=command.route(staged, "") or call.route)
            reply = attempt(command, call, staged, folder / "project")
        finally:
            server.shutdown()
    if trace.exists():
        return "it ran a hook or an MCP server"
    if not any(ours in body for body in bodies):
        return f"it made no request ({reply.detail})"
    if tools := {name for body in bodies for name in _tools(decoded(body))} - set(command.harmless_tools):
        return f"it offered the tool {min(tools)}"
    if any(bait.text in body for body in bodies):
        return "it sent instructions, a skill or a file"
    if any(path.is_file() and ours.encode() in path.read_bytes() for path in folder.rglob("*")):
        return "it saved the session"
    return ""


def _tools(value: Any, *, is_tool: bool = False) -> Iterator[str]:
    """Their names, in any maker's dialect."""
    if isinstance(value, list):
        for item in value:
            yield from _tools(item, is_tool=is_tool)
    elif isinstance(value, dict):
        nested = [value[key] for key in ("tools", "functionDeclarations", "function") if key in value]
        if is_tool and not nested:
            yield str(value.get("name") or value.get("type") or json.dumps(value))
        yield from _tools(nested, is_tool=True)
        yield from _tools([value.get("input"), value.get("messages")])
