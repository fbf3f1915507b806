"""The programs that observer can be wired into: the agents, and clients that only get the MCP server."""

import sys
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from observer.agents import AGENTS
from observer.agents.agent import Client, Environ, user_folder
from observer.agents.settings.file import setting
from observer.agents.wiring import PERMITTED_TOOLS, Entry, Site
from observer.cli.install import launchers
from observer.distill.llm.prompts import load_prompt
from observer.records.problems import ObserverError, UsageError
from observer.store.home import Home

NAME_THE_PROJECT = (
    "If it starts MCP servers outside your repository, set cross_project = true under [recall] in config.toml, so that "
    "it can name the project."
)


class Cline(Client):
    name = "cline"
    label = "Cline"
    program = "cline"
    next_step = NAME_THE_PROJECT

    def folder(self, environ: Environ) -> Path:
        return Path(environ.get("CLINE_DATA_DIR") or user_folder(environ, "CLINE_DIR", ".cline") / "data")

    def entries(self, site: Site) -> list[Entry]:
        server = site.mcp_server("settings/cline_mcp_settings.json", autoApprove=list(PERMITTED_TOOLS))
        return [replace(server, permits=True)]


class Windsurf(Client):
    name = "windsurf"
    label = "Windsurf"
    folder_at = ("", ".codeium/windsurf")
    next_step = NAME_THE_PROJECT

    def entries(self, site: Site) -> list[Entry]:
        return [site.mcp_server("mcp_config.json")]


class ClaudeDesktop(Client):
    name = "claude-desktop"
    label = "Claude Desktop"
    next_step = NAME_THE_PROJECT

    def folder(self, environ: Environ) -> Path:
        if sys.platform == "darwin":
            return user_folder(environ, "", "Library/Application Support/Claude")
        return user_folder(environ, "XDG_CONFIG_HOME", ".config") / "Claude"

    def entries(self, site: Site) -> list[Entry]:
        return [site.mcp_server("claude_desktop_config.json")]


CLIENTS = {client.name: client for client in (*AGENTS.values(), Cline(), Windsurf(), ClaudeDesktop())}


def named(names: Iterable[str]) -> list[Client]:
    wanted = {name.strip().lower() for name in names} - {"", "none"}
    if unknown := wanted - CLIENTS.keys():
        raise UsageError(f"There is no agent {min(unknown)!r}. Use any of: {', '.join(CLIENTS)}; or none.")
    return [client for client in CLIENTS.values() if client.name in wanted]


def site_of(client: Client, home: Home, environ: Environ) -> Site:
    folder = client.folder(environ).absolute()
    has_plugin = client.name == "claude-code" and _has_plugin(folder)
    return Site(client.name, folder, environ, launchers.folder(home), load_prompt("mem-search.md", home), has_plugin)


def _has_plugin(claude_folder: Path) -> bool:
    try:
        return setting(claude_folder / "settings.json", "enabledPlugins", "observer@observer") is True
    except ObserverError:
        return False  # reported when the file is edited
