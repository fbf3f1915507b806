"""Whether an agent's settings, as they are today, still let it call `remember` without asking the user."""

from fnmatch import fnmatchcase
from pathlib import Path

from observer.agents.settings.file import SettingsFile, setting
from observer.agents.settings.record import Record, load_record
from observer.agents.values import mapping, strings
from observer.agents.wiring import SERVER, Entry
from observer.records.problems import ObserverError
from observer.store.home import Home

_CLAUDE_PROJECT_SETTINGS = (".claude/settings.json", ".claude/settings.local.json")
_CLAUDE_SERVERS = (f"mcp__{SERVER}", f"mcp__plugin_observer_{SERVER}")


def may_remember(home: Home, agent: str, worktree: str) -> bool:
    """Whether `install` permitted it, and the user has not removed or overruled that. Unreadable settings say no."""
    try:
        record = load_record(home) or Record()
        entries = [entry for entry in record.entries.get(agent, ()) if entry.permits]
        if agent not in record.may_remember or not all(map(_still_permits, entries)):
            return False
        files = {*(Path(entry.file) for entry in entries), *(Path(worktree, name) for name in _CLAUDE_PROJECT_SETTINGS)}
        return not (agent == "claude-code" and any(map(_overrules, files)))
    except ObserverError:
        return False


def _still_permits(entry: Entry) -> bool:
    if "remember" not in f"{entry.path}{entry.value}":
        return True
    file = SettingsFile(Path(entry.file))
    if not isinstance(entry.value, dict):
        return file.has(entry)
    return bool(file.document.get((*entry.path, "tools", "remember")) == entry.value.get("tools", {}).get("remember"))


def _overrules(file: Path) -> bool:
    """In Claude Code an `ask` or `deny` rule in any file, for the tool or for its whole server, beats our `allow`."""
    permissions = mapping(setting(file, "permissions"))
    rules = strings(permissions.get("ask")) + strings(permissions.get("deny"))
    return any(rule == name or fnmatchcase(f"{name}__remember", rule) for rule in rules for name in _CLAUDE_SERVERS)
