"""Copilot CLI's hooks, MCP server and skill. It has no user-wide setting that permits a tool."""

from observer.agents.copilot.hooks import EVENTS
from observer.agents.wiring import TIMEOUT_SECONDS, VERSIONED, Entry, Site, hook_entries, mcp_server, skill


def entries(site: Site) -> list[Entry]:
    commands = {event: {"type": "command", "bash": site.hook(event), "timeoutSec": TIMEOUT_SECONDS} for event in EVENTS}
    hooks = hook_entries(site.folder / "hooks" / "observer.json", commands, VERSIONED)
    return [*hooks, mcp_server(site, site.folder / "mcp-config.json", type="local", tools=["*"]), skill(site)]
