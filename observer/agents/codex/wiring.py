"""Codex's hooks, MCP server and skill. A hook's definition must never change: Codex would stop trusting it."""

from observer.agents.codex.hooks import EVENTS
from observer.agents.wiring import PERMITTED_TOOLS, SERVER, Entry, Part, Site, grouped_hooks, skill


def entries(site: Site) -> list[Entry]:
    server = site.server | {"tools": {tool: {"approval_mode": "approve"} for tool in PERMITTED_TOOLS}}
    return [
        *grouped_hooks(site, site.folder / "hooks.json", EVENTS),
        Entry(Part.MCP, str(site.folder / "config.toml"), ("mcp_servers", SERVER), server, permits=True),
        skill(site),
    ]
