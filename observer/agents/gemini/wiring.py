"""Gemini CLI's hooks, MCP server, command and policy."""

import json

from observer.agents.gemini.hooks import EVENTS
from observer.agents.wiring import (
    PERMITTED_TOOLS,
    SERVER,
    SIGNATURE,
    TIMEOUT_SECONDS,
    Entry,
    Part,
    Site,
    grouped_hooks,
    mcp_server,
)


def entries(site: Site) -> list[Entry]:
    settings = site.folder / "settings.json"
    command = _toml(description=site.skill_description, prompt=site.skill_body + "\n\nThe question: {{args}}")
    # A low priority, so that any rule of the user's outranks these.
    rules = [_toml(mcpName=SERVER, toolName=tool, decision="allow", priority=1) for tool in PERMITTED_TOOLS]
    policy = f"# {SIGNATURE}\n" + "".join(f"\n[[rule]]\n{rule}" for rule in rules)
    return [
        *grouped_hooks(site, settings, EVENTS, timeout=TIMEOUT_SECONDS * 1000),
        mcp_server(site, settings),
        Entry(Part.COMMAND, str(site.folder / "commands" / "mem-search.toml"), (), f"# {SIGNATURE}\n{command}"),
        Entry(Part.PERMISSIONS, str(site.folder / "policies" / "observer.toml"), (), policy, permits=True),
    ]


def _toml(**values: str | int) -> str:
    return "".join(f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in values.items())
