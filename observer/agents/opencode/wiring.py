"""OpenCode's plugin, which stands in for hooks, and its MCP server, command and permissions."""

import json
from pathlib import Path

from observer.agents.wiring import (
    HOOK_LAUNCHER,
    MCP_LAUNCHER,
    PERMITTED_TOOLS,
    SERVER,
    SIGNATURE,
    Entry,
    Part,
    Site,
    markdown_command,
)


def entries(site: Site) -> list[Entry]:
    with_comments = site.folder / "opencode.jsonc"
    settings = str(with_comments if with_comments.exists() else site.folder / "opencode.json")
    source = Path(__file__).with_name("plugin.js").read_text(encoding="utf-8")
    plugin = f"// {SIGNATURE}\nconst HOOK = {json.dumps(str(site.launchers / HOOK_LAUNCHER))};\n\n{source}"
    server = {"type": "local", "command": [str(site.launchers / MCP_LAUNCHER), site.name]}
    command = f"---\ndescription: {site.skill_description}\n---\n\n{site.skill_body}\n\nThe question: $ARGUMENTS"
    return [
        Entry(Part.HOOKS, str(site.folder / "plugins" / "observer.js"), (), plugin),
        Entry(Part.MCP, settings, ("mcp", SERVER), server),
        markdown_command(site.folder / "commands" / "mem-search.md", command),
        *(
            Entry(Part.PERMISSIONS, settings, ("permission", f"{SERVER}_{tool}"), "allow", permits=True)
            for tool in PERMITTED_TOOLS
        ),
    ]
