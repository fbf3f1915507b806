"""Cursor's hooks, MCP server and command. Its hooks are also its record, so they cover messages and edits too."""

from observer.agents.cursor.hooks import EVENTS
from observer.agents.wiring import TIMEOUT_SECONDS, Entry, Part, Site, markdown_command, mcp_server


def entries(site: Site) -> list[Entry]:
    hooks = [
        Entry(
            Part.HOOKS,
            str(site.folder / "hooks.json"),
            ("hooks", event),
            {"command": site.hook(event), "timeout": TIMEOUT_SECONDS},
            in_list=True,
            blank='{\n  "version": 1\n}\n',
        )
        for event in EVENTS
    ]
    command = markdown_command(site.folder / "commands" / "mem-search.md", site.skill_body)
    return [*hooks, mcp_server(site, site.folder / "mcp.json"), command]
