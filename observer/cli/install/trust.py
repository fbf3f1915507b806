"""Whether an agent will run the hooks that are in its settings. One that does not trust them says nothing."""

import contextlib
import re
from pathlib import Path

from observer import __version__
from observer.agents.codex import Codex
from observer.agents.settings.file import setting
from observer.agents.values import mapping
from observer.agents.wiring import Site
from observer.cli.install.dialogue import converse
from observer.records.codec import Json
from observer.records.problems import ObserverError


async def skipped_by_codex(site: Site) -> list[str]:
    """Codex itself knows best, as it also spots a definition that changed. Without it, its settings tell."""
    with contextlib.suppress(ObserverError, LookupError, TypeError):
        return await _ask_codex(site)
    return [event for event in Codex.hooks if not _has_saved_trust(site, event)]


def gemini_trusts(site: Site, folder: Path) -> bool | None:
    """None if the user has yet to say. Of the rules that cover the folder, the one with the longest path decides."""
    if (forced := site.environ.get("GEMINI_CLI_TRUST_WORKSPACE")) in ("true", "false"):
        return forced == "true"
    if setting(site.folder / "settings.json", "security", "folderTrust", "enabled") is False:
        return True
    file = Path(site.environ.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH") or site.folder / "trustedFolders.json")
    rules = mapping(setting(file))
    covering = [
        path
        for path, level in rules.items()
        if folder.resolve().is_relative_to((Path(path).parent if level == "TRUST_PARENT" else Path(path)).resolve())
    ]
    return rules[max(covering, key=len)] != "DO_NOT_TRUST" if covering else None


async def _ask_codex(site: Site) -> list[str]:
    messages: list[Json] = [
        {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "observer", "version": __version__}}},
        {"method": "initialized"},
        {"id": 2, "method": "hooks/list", "params": {"cwds": [str(site.folder)]}},
    ]
    hooks = (await converse([Codex.program, "app-server"], messages, site.folder, site.environ))["data"][0]["hooks"]
    running = {hook.get("command") for hook in hooks if hook["trustStatus"] == "trusted" and hook["enabled"]}
    return [event for event in Codex.hooks if site.hook(event) not in running]


def _has_saved_trust(site: Site, event: str) -> bool:
    file = site.folder / "hooks.json"
    name = re.sub(r"(?<!^)(?=[A-Z])", "_", event).lower()
    return any(
        setting(site.folder / "config.toml", "hooks", "state", f"{file}:{name}:{place}:{index}", "trusted_hash")
        for place, group in enumerate(setting(file, "hooks", event) or [])
        for index, hook in enumerate(group.get("hooks", []))
        if hook.get("command") == site.hook(event)
    )
