"""Claude Code's hooks, MCP server, skill and permissions. With the plugin, which brings the rest, only the last."""

from fnmatch import fnmatchcase

from observer.agents.claude_code.hooks import EVENTS
from observer.agents.wiring import PERMITTED_TOOLS, SERVER, Entry, Part, Site, grouped_hooks, mcp_server, skill

PROJECT_SETTINGS = (".claude/settings.json", ".claude/settings.local.json")
_SERVERS = (f"mcp__{SERVER}", f"mcp__plugin_observer_{SERVER}")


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


def overrules_remember(permissions: object) -> bool:
    """An `ask` or `deny` rule in any settings file, for the tool or for its whole server, beats our `allow`."""
    lists = [permissions.get(verdict) for verdict in ("ask", "deny")] if isinstance(permissions, dict) else []
    rules = [str(rule) for rules in lists if isinstance(rules, list) for rule in rules]
    return any(rule == server or fnmatchcase(f"{server}__remember", rule) for rule in rules for server in _SERVERS)
