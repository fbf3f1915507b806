"""A `claude` command that asks a ModelServer. It starts at once, so tests that are not about an SDK use it.

install()
config = server.config("claude-cli")
"""

import os
import sys
from pathlib import Path

_FORWARD = """
import urllib.error, urllib.request
option = lambda name: sys.argv[sys.argv.index(name) + 1]
body = {"system": option("--system-prompt"), "messages": [{"role": "user", "content": sys.stdin.read()}],
        "output_format": {"schema": json.loads(option("--json-schema"))},
        "argv": sys.argv[1:], "environ": dict(os.environ), "cwd": os.getcwd(), "worker": os.getppid(), **more}
try:
    message = json.load(urllib.request.urlopen(os.environ["ANTHROPIC_BASE_URL"], json.dumps(body).encode()))
    emit(type="result", subtype="success", result=message["content"][0]["text"], usage=message["usage"])
except urllib.error.HTTPError as error:
    emit(type="result", is_error=True, api_error_status=error.code, result=json.load(error)["error"]["message"])
"""
_START = """
import io, json, os, sys, time
emit, more = lambda **record: print(json.dumps(record), flush=True), {}
if "-p" not in sys.argv:
    sys.exit(print(VERSION if "--version" in sys.argv else '{"loggedIn": true, "authMethod": "claude.ai"}'))
"""


def install(before="", *, forward=True, version="1.0"):
    """`before` is Python that runs first; `emit(**record)` prints one line of the command's event stream."""
    command = Path.home() / "bin" / "claude"
    command.parent.mkdir(exist_ok=True)
    command.write_text(f"#!{sys.executable} -S\nVERSION = {version!r}{_START}{before}\n{_FORWARD if forward else ''}")
    command.chmod(0o755)
    os.environ["PATH"] = f"{command.parent}{os.pathsep}{os.environ['PATH']}"
