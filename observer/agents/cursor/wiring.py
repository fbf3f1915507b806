"""Cursor's hooks, MCP server and command. Its hooks are also its record, so they cover messages and edits too."""

from observer.agents.cursor.hooks import EVENTS
from observer.agents.wiring import (
    TIMEOUT_SECONDS,
    VERSIONED,
    Entry,
    Site,
    hook_entries,
    markdown_command,
    mcp_server,
)


def entries(site: Site) -> list[Entry]:
    commands = {event: {"command": site.hook(event), "timeout": TIMEOUT_SECONDS} for event in EVENTS}
    hooks = hook_entries(site.folder / "hooks.json", commands, VERSIONED)
    command = markdown_command(site.folder / "commands" / "mem-search.md", site.skill_body)
    return [*hooks, mcp_server(site, site.folder / "mcp.json"), command]
