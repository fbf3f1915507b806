"""Copilot CLI's hooks, MCP server and skill. It has no user-wide setting that permits a tool."""

from observer.agents.copilot.hooks import EVENTS
from observer.agents.wiring import TIMEOUT_SECONDS, Entry, Part, Site, mcp_server, skill


def entries(site: Site) -> list[Entry]:
    hooks = [
        Entry(
            Part.HOOKS,
            str(site.folder / "hooks" / "observer.json"),
            ("hooks", event),
            {"type": "command", "bash": site.hook(event), "timeoutSec": TIMEOUT_SECONDS},
            in_list=True,
            blank='{\n  "version": 1\n}\n',
        )
        for event in EVENTS
    ]
    return [*hooks, mcp_server(site, site.folder / "mcp-config.json", type="local", tools=["*"]), skill(site)]
