"""Claude Code's hooks, MCP server, skill and permissions. With the plugin, which brings the rest, only the last."""

from observer.agents.wiring import PERMITTED_TOOLS, SERVER, Entry, Part, Site, grouped_hooks, mcp_server, skill

EVENTS = (
    "SessionStart",
    "SubagentStart",
    "UserPromptSubmit",
    "PostToolUse",
    "PostToolUseFailure",
    "SubagentStop",
    "Stop",
    "SessionEnd",
)


def entries(site: Site) -> list[Entry]:
    settings = site.folder / "settings.json"
    server = f"plugin_observer_{SERVER}" if site.has_plugin else SERVER
    permissions = [
        Entry(Part.PERMISSIONS, str(settings), ("permissions", "allow"), name, in_list=True, permits=True)
        for name in (f"mcp__{server}__{tool}" for tool in PERMITTED_TOOLS)
    ]
    if site.has_plugin:
        return permissions
    state = (site.folder if site.environ.get("CLAUDE_CONFIG_DIR") else site.folder.parent) / ".claude.json"
    return [*grouped_hooks(site, settings, EVENTS), mcp_server(site, state, type="stdio"), skill(site), *permissions]
