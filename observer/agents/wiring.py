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
_VERSIONED = '{\n  "version": 1\n}\n'  # an empty file of hooks, for Copilot CLI and Cursor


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
    """One agent on this machine, and the entries that most agents have. Files are named from its `folder`."""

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

    def entry(self, part: Part, file: str | Path, path: tuple[str, ...], value: Any, **more: Any) -> Entry:
        return Entry(part, str(self.folder / file), path, value, **more)

    def grouped_hooks(self, file: str, events: Iterable[str], timeout: int = TIMEOUT_SECONDS) -> list[Entry]:
        """Hooks in the layout that Claude Code, Codex and Gemini CLI share."""
        hooks = {event: {"type": "command", "command": self.hook(event), "timeout": timeout} for event in events}
        return [self.entry(Part.HOOKS, file, ("hooks", on), {"hooks": [hooks[on]]}, in_list=True) for on in hooks]

    def plain_hooks(self, file: str, hooks: Mapping[str, Any]) -> list[Entry]:
        """Hooks, given by event, in the layout that Copilot CLI and Cursor share."""
        return [self.entry(Part.HOOKS, file, ("hooks", on), hooks[on], in_list=True, blank=_VERSIONED) for on in hooks]

    def mcp_server(self, file: str | Path, **more: Any) -> Entry:
        return self.entry(Part.MCP, file, ("mcpServers", SERVER), self.server | more)

    def markdown_command(self, text: str, file: str = "commands/mem-search.md") -> Entry:
        return self.entry(Part.COMMAND, file, (), f"{text}\n\n<!-- {SIGNATURE} -->\n")

    def skill_file(self) -> Entry:
        return self.markdown_command(self.skill, "skills/mem-search/SKILL.md")
