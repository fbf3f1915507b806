"""The programs that observer can be wired into: the agents, and clients that only get the MCP server."""

import shutil
import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from observer.agents import AGENTS
from observer.agents.agent import Environ, user_folder
from observer.agents.claude_code import wiring as claude_code
from observer.agents.codex import wiring as codex
from observer.agents.copilot import wiring as copilot
from observer.agents.cursor import wiring as cursor
from observer.agents.gemini import wiring as gemini
from observer.agents.opencode import wiring as opencode
from observer.agents.settings.file import SettingsFile
from observer.agents.wiring import PERMITTED_TOOLS, Entry, Site, mcp_server
from observer.cli.install import launchers
from observer.distill.llm.prompts import load_prompt
from observer.records.problems import ObserverError, UsageError
from observer.store.home import Home

TRUST_CODEX_HOOKS = "Start `codex` and trust observer's hooks when it offers to review them. Until then it skips them."
NAME_THE_PROJECT = (
    "If it starts MCP servers outside your repository, set cross_project = true under [recall] in config.toml, so that "
    "it can name the project."
)


@dataclass(frozen=True, slots=True)
class Client:
    name: str
    label: str
    folder: Callable[[Environ], Path]
    entries: Callable[[Site], list[Entry]]
    program: str = ""
    next_step: str = ""  # what only the user can do

    def find_program(self, environ: Environ) -> str | None:
        return shutil.which(self.program, path=environ.get("PATH")) if self.program else None

    def is_present(self, environ: Environ) -> bool:
        return self.folder(environ).is_dir() or self.find_program(environ) is not None

    def site(self, home: Home, environ: Environ) -> Site:
        folder = self.folder(environ).absolute()
        has_plugin = self.name == "claude-code" and _has_plugin(folder)
        return Site(self.name, folder, environ, launchers.folder(home), load_prompt("mem-search.md", home), has_plugin)


def _agent(name: str, entries: Callable[[Site], list[Entry]], program: str, next_step: str = "") -> Client:
    return Client(name, AGENTS[name].label, AGENTS[name].folder, entries, program, next_step)


def _has_plugin(claude_folder: Path) -> bool:
    try:
        plugins = SettingsFile(claude_folder / "settings.json").document.get(("enabledPlugins",))
    except ObserverError:
        return False  # reported when the file is edited
    return isinstance(plugins, Mapping) and plugins.get("observer@observer") is True


def _cline_folder(environ: Environ) -> Path:
    chosen = environ.get("CLINE_DATA_DIR")
    return Path(chosen) if chosen else user_folder(environ, "CLINE_DIR", ".cline") / "data"


def _cline_entries(site: Site) -> list[Entry]:
    file = site.folder / "settings" / "cline_mcp_settings.json"
    return [replace(mcp_server(site, file, autoApprove=list(PERMITTED_TOOLS)), permits=True)]


def _desktop_folder(environ: Environ) -> Path:
    if sys.platform == "darwin":
        return user_folder(environ, "", "Library/Application Support/Claude")
    return user_folder(environ, "XDG_CONFIG_HOME", ".config") / "Claude"


CLIENTS = {
    client.name: client
    for client in (
        _agent("claude-code", claude_code.entries, "claude"),
        _agent("codex", codex.entries, "codex", TRUST_CODEX_HOOKS),
        _agent("gemini", gemini.entries, "gemini"),
        _agent("copilot", copilot.entries, "copilot"),
        _agent("opencode", opencode.entries, "opencode"),
        _agent("cursor", cursor.entries, "cursor-agent"),
        Client("cline", "Cline", _cline_folder, _cline_entries, "cline", NAME_THE_PROJECT),
        Client(
            "windsurf",
            "Windsurf",
            lambda environ: user_folder(environ, "", ".codeium/windsurf"),
            lambda site: [mcp_server(site, site.folder / "mcp_config.json")],
            next_step=NAME_THE_PROJECT,
        ),
        Client(
            "claude-desktop",
            "Claude Desktop",
            _desktop_folder,
            lambda site: [mcp_server(site, site.folder / "claude_desktop_config.json")],
            next_step=NAME_THE_PROJECT,
        ),
    )
}


def named(names: Iterable[str]) -> list[Client]:
    wanted = {name.strip().lower() for name in names} - {"", "none"}
    if unknown := wanted - CLIENTS.keys():
        raise UsageError(f"There is no agent {min(unknown)!r}. Use any of: {', '.join(CLIENTS)}; or none.")
    return [client for client in CLIENTS.values() if client.name in wanted]
