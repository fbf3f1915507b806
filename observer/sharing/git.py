"""Asks git for what sharing and importing can also do without, so that a failure is only an empty answer."""

import subprocess
from pathlib import Path

GIT_SECONDS = 5


def ask_git(folder: Path, *arguments: str) -> str:
    command = ["git", "-C", str(folder), *arguments]
    try:
        output = subprocess.run(command, capture_output=True, timeout=GIT_SECONDS, check=False).stdout
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return output.decode(errors="replace").strip()
