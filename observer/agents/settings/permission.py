"""Whether an agent's settings, as they are today, still let it call `remember` without asking the user."""

from collections.abc import Iterable
from pathlib import Path

from observer.agents.claude_code.wiring import PROJECT_SETTINGS, overrules_remember
from observer.agents.settings.file import SettingsFile
from observer.agents.settings.record import Record, load_record
from observer.agents.wiring import Entry
from observer.records.problems import ObserverError
from observer.store.home import Home


def may_remember(home: Home, agent: str, worktree: str) -> bool:
    """Whether `install` permitted it, and the user has not removed or overruled that. Unreadable settings say no."""
    try:
        record = load_record(home) or Record()
        entries = [entry for entry in record.entries.get(agent, ()) if entry.permits]
        if agent not in record.may_remember or not all(map(_still_permits, entries)):
            return False
        files = {*(Path(entry.file) for entry in entries), *(Path(worktree, name) for name in PROJECT_SETTINGS)}
        return not (agent == "claude-code" and _is_overruled(files))
    except ObserverError:
        return False


def _still_permits(entry: Entry) -> bool:
    if "remember" not in f"{entry.path}{entry.value}":
        return True
    file = SettingsFile(Path(entry.file))
    if not isinstance(entry.value, dict):
        return file.has(entry)
    return bool(file.document.get((*entry.path, "tools", "remember")) == entry.value.get("tools", {}).get("remember"))


def _is_overruled(files: Iterable[Path]) -> bool:
    return any(overrules_remember(SettingsFile(file).document.get(("permissions",))) for file in files)
