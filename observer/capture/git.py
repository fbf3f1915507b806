"""The one place that runs git. It takes no lock, fetches nothing, runs no program that a configuration names, and
answers the same whatever the user or the repository has configured."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

GIT_SECONDS = 5

# Overridden one by one: the user's files also hold what must count, which is `safe.directory`, ignores and their name.
_SETTINGS = (
    *("core.fsmonitor=false", f"core.hooksPath={os.devnull}", "submodule.recurse=false"),
    *(f"color.{part}=never" for part in ("ui", "diff", "grep", "status")),
    *("grep.fullName=false", "grep.lineNumber=false", "grep.column=false", "status.branch=false"),
    *("diff.relative=false", "diff.renames=true", "diff.renameLimit=1000", f"diff.orderFile={os.devnull}"),
    *("log.showSignature=false", "log.follow=false", "log.showRoot=true", "i18n.logOutputEncoding=UTF-8"),
)
# The other variables may name another repository, or carry settings.
_INHERITED = ("PATH", "HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM")
# With no protocol allowed, a partial clone cannot go and fetch what it lacks.
_ENVIRONMENT = {"GIT_OPTIONAL_LOCKS": "0", "GIT_ALLOW_PROTOCOL": "none", "GIT_NO_LAZY_FETCH": "1"}
_FILTER_OFF = {"clean": "", "smudge": "", "process": "", "required": "false"}


def run_git(
    folder: str | Path, *arguments: str, seconds: float, settings: Mapping[str, str] | None = None, stdin: str = ""
) -> str:
    """What git prints: nothing outside a repository, without git, or if it refuses. Raises TimeoutError."""
    if seconds <= 0:
        raise TimeoutError
    environment = {name: os.environ[name] for name in _INHERITED if name in os.environ} | _ENVIRONMENT
    for number, (key, value) in enumerate((settings or {}).items()):  # `-c` cannot take a key that holds "="
        environment |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        environment["GIT_CONFIG_COUNT"] = str(number + 1)
    command = ["git", "-C", str(folder), *(word for setting in _SETTINGS for word in ("-c", setting)), *arguments]
    try:
        done = subprocess.run(command, input=stdin.encode(), env=environment, capture_output=True, timeout=seconds)
    except subprocess.TimeoutExpired:
        raise TimeoutError from None
    except (OSError, ValueError):
        return ""
    return done.stdout.decode(errors="replace")


def ask_git(folder: str | Path, *arguments: str, seconds: float = GIT_SECONDS, **options: Any) -> str:
    """For what the caller can do without: an answer that comes too late is empty. The last line break is left off."""
    try:
        return run_git(folder, *arguments, seconds=seconds, **options).removesuffix("\n")
    except TimeoutError:
        return ""


def without_filters(folder: str | Path, seconds: float = GIT_SECONDS) -> dict[str, str]:
    """Settings for reading the working tree. Git would run a file's clean filter, and no option turns them all off."""
    keys = ask_git(folder, "config", "-z", "--name-only", "--get-regexp", r"^filter\.", seconds=seconds).split("\0")
    return {f"{key.rpartition('.')[0]}.{name}": value for key in keys if key for name, value in _FILTER_OFF.items()}
