"""Two shell scripts in the data folder that stand between agents' settings and this installation.

Settings name only the scripts, so they stay the same when observer or Python moves, and they carry the data folder
to agents that filter the environment.
"""

import shlex
import sys
from pathlib import Path

import observer
from observer.agents.wiring import HOOK_LAUNCHER, MCP_LAUNCHER, SIGNATURE
from observer.store.files import write_atomically
from observer.store.home import Home

# While this file exists, Claude Code's settings run observer, and the plugin (plugin/run) stands aside.
WIRED_DIRECTLY = "claude-code.wired"
_SCRIPTS = {HOOK_LAUNCHER: "hook.py", MCP_LAUNCHER: "relay.py"}


def folder(home: Home) -> Path:
    return home.path / "bin"


def write(home: Home) -> None:
    for name, script in _SCRIPTS.items():
        command = [sys.executable, "-I", "-S", str(Path(observer.__file__).with_name(script)), str(home.path)]
        write_atomically(folder(home) / name, f'#!/bin/sh\n# {SIGNATURE}\nexec {shlex.join(command)} "$@"\n', 0o700)


def is_wired_directly(home: Home) -> bool:
    return (folder(home) / WIRED_DIRECTLY).exists()


def mark_wired_directly(home: Home, is_so: bool) -> None:
    if is_so:
        (folder(home) / WIRED_DIRECTLY).touch(0o600)
    else:
        (folder(home) / WIRED_DIRECTLY).unlink(missing_ok=True)


def remove(home: Home) -> None:
    for name in (*_SCRIPTS, WIRED_DIRECTLY):
        (folder(home) / name).unlink(missing_ok=True)
    if folder(home).is_dir() and not any(folder(home).iterdir()):
        folder(home).rmdir()
