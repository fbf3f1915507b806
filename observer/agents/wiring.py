"""Which entries connect an agent to observer, as plain values. `observer.cli.install` writes and removes them."""

import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

SERVER = "observer"
HOOK_LAUNCHER, MCP_LAUNCHER = "observer-hook", "observer-mcp"
SIGNATURE = "Written by `observer install`, and removed by `observer uninstall`."
PERMITTED_TOOLS = ("search", "timeline", "get_observations", "why", "find_sessions", "remember")
# Only a backstop: the hook keeps a shorter deadline itself. Codex stops trusting a hook whose timeout changes.
TIMEOUT_SECONDS = 3
VERSIONED = '{\n  "version": 1\n}\n'  # an empty file of hooks, for Copilot CLI and Cursor


class Part(StrEnum):
    HOOKS = "hooks"
    MCP = "MCP server"
    COMMAND = "mem-search"
    PERMISSIONS = "tool permissions"


@dataclass(frozen=True, slots=True)
class Entry:
    part: Part
    file: str
    path: tuple[str, ...]  # keys into a JSON or TOML file; none if the whole file is ours and `value` is its text
    value: Any
    in_list: bool = False  # whether `value` is one item of the list at `path`
    permits: bool = False  # whether `remember` raises a prompt without it
    blank: str = ""  # what the file holds when it has to be created


@dataclass(frozen=True, slots=True)
class Site:
    """One agent on this machine."""

    name: str
    folder: Path
    environ: Mapping[str, str]
    launchers: Path
    skill: str  # the text of prompts/mem-search.md
    has_plugin: bool = False  # whether the agent's own plugin system already brings in observer

    def hook(self, event: str) -> str:
        """A shell command that succeeds even once observer is deleted: to most agents, a failing hook means "block"."""
        return f"{shlex.quote(str(self.launchers / HOOK_LAUNCHER))} {self.name} {event} 2>/dev/null || true"

    @property
    def server(self) -> dict[str, Any]:
        return {"command": str(self.launchers / MCP_LAUNCHER), "args": [self.name]}

    @property
    def skill_description(self) -> str:
        return self.skill.partition("description:")[2].partition("\n")[0].strip()

    @property
    def skill_body(self) -> str:
        return self.skill.rpartition("\n---\n")[2].strip()


def hook_entries(file: Path, definitions: Mapping[str, Any], blank: str = "") -> list[Entry]:
    """`definitions` are by event."""
    return [
        Entry(Part.HOOKS, str(file), ("hooks", event), definition, in_list=True, blank=blank)
        for event, definition in definitions.items()
    ]


def grouped_hooks(site: Site, file: Path, events: Iterable[str], timeout: int = TIMEOUT_SECONDS) -> list[Entry]:
    """Hooks in the layout that Claude Code, Codex and Gemini CLI share."""
    commands = {event: {"type": "command", "command": site.hook(event), "timeout": timeout} for event in events}
    return hook_entries(file, {event: {"hooks": [command]} for event, command in commands.items()})


def mcp_server(site: Site, file: Path, **more: Any) -> Entry:
    return Entry(Part.MCP, str(file), ("mcpServers", SERVER), site.server | more)


def markdown_command(file: Path, text: str) -> Entry:
    return Entry(Part.COMMAND, str(file), (), f"{text}\n\n<!-- {SIGNATURE} -->\n")


def skill(site: Site) -> Entry:
    return markdown_command(site.folder / "skills" / "mem-search" / "SKILL.md", site.skill)
