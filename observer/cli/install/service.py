"""A systemd user unit or a launchd agent, so that the daemon runs from login. Neither holds a key.

Both restart a daemon that failed, and leave one alone that was stopped or found another running.
"""

import os
import plistlib
import subprocess
import sys
from pathlib import Path

from observer.agents.agent import Environ, user_folder
from observer.agents.wiring import SIGNATURE
from observer.records.codec import digest
from observer.store.files import write_atomically
from observer.store.home import Home

MANAGER_TIMEOUT_SECONDS = 20


def set_up(home: Home, environ: Environ) -> Path | None:
    """Registers and starts the service, and returns its file. None if no service manager will have it."""
    command = [sys.executable, "-P", "-m", "observer", "daemon"]
    name = "observer" if home == Home.locate({}) else f"observer-{digest(home.path)[:8]}"
    if _succeeds("systemctl", "--user", "show-environment"):
        file = user_folder(environ, "XDG_CONFIG_HOME", ".config") / "systemd" / "user" / f"{name}.service"
        content = _unit(home, command).encode()
        steps = [["systemctl", "--user", "daemon-reload"]]
        steps += [["systemctl", "--user", verb, file.name] for verb in ("enable", "restart")]
    elif _succeeds("launchctl", "print", _domain()):
        file = user_folder(environ, "", "Library/LaunchAgents") / f"local.{name}.plist"
        content = _property_list(home, command, file.stem)
        _succeeds("launchctl", "bootout", f"{_domain()}/{file.stem}")
        steps = [["launchctl", "bootstrap", _domain(), str(file)]]
    else:
        return None
    try:
        write_atomically(file, content, 0o644)
    except OSError:
        return None
    if all(_succeeds(*step) for step in steps):
        return file
    remove(file)
    return None


def remove(file: Path) -> None:
    if file.suffix == ".service":
        _succeeds("systemctl", "--user", "disable", "--now", file.name)
        file.unlink(missing_ok=True)
        _succeeds("systemctl", "--user", "daemon-reload")
    else:
        _succeeds("launchctl", "bootout", f"{_domain()}/{file.stem}")
        file.unlink(missing_ok=True)


def _unit(home: Home, command: list[str]) -> str:
    return f"""# {SIGNATURE}
[Unit]
Description=observer: a memory of why for coding agents
StartLimitIntervalSec=300
StartLimitBurst=10

[Service]
ExecStart={" ".join(map(_quoted, command))}
Environment={_quoted(f"OBSERVER_HOME={home.path}")}
Restart=on-failure
RestartSec=5

[Install]
WantedBy=default.target
"""


def _quoted(word: str) -> str:
    escaped = word.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n").replace("%", "%%")
    return f'"{escaped}"'


def _property_list(home: Home, command: list[str], label: str) -> bytes:
    return plistlib.dumps(
        {
            "Label": label,
            "ProgramArguments": command,
            "EnvironmentVariables": {"OBSERVER_HOME": str(home.path)},
            "RunAtLoad": True,
            "KeepAlive": {"SuccessfulExit": False},
            "ThrottleInterval": 30,
            "StandardErrorPath": str(home.crash_log),
            "Umask": 0o077,
        }
    )


def _domain() -> str:
    return f"gui/{os.getuid()}"


def _succeeds(*command: str) -> bool:
    try:
        result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=MANAGER_TIMEOUT_SECONDS)
    except (OSError, subprocess.TimeoutExpired):
        return False
    return result.returncode == 0
