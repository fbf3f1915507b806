"""Whether Codex will run observer's hooks. It skips those that the user has not trusted, and says nothing."""

import contextlib
import re

from observer import __version__
from observer.agents.codex.hooks import EVENTS
from observer.agents.settings.file import SettingsFile
from observer.agents.wiring import Site
from observer.cli.install.dialogue import converse
from observer.records.codec import Json
from observer.records.problems import ObserverError


async def untrusted_events(site: Site, program: str | None) -> list[str]:
    """Codex itself knows best, as it also spots a definition that changed. Without it, its settings tell."""
    if program:
        with contextlib.suppress(ObserverError, LookupError, TypeError):
            return await _ask_codex(site, program)
    return [event for event in EVENTS if not _has_saved_trust(site, event)]


async def _ask_codex(site: Site, program: str) -> list[str]:
    messages: list[Json] = [
        {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "observer", "version": __version__}}},
        {"method": "initialized"},
        {"id": 2, "method": "hooks/list", "params": {"cwds": [str(site.folder)]}},
    ]
    hooks = (await converse([program, "app-server"], messages, site.folder, site.environ))["data"][0]["hooks"]
    running = {hook.get("command") for hook in hooks if hook["trustStatus"] == "trusted" and hook["enabled"]}
    return [event for event in EVENTS if site.hook(event) not in running]


def _has_saved_trust(site: Site, event: str) -> bool:
    file = site.folder / "hooks.json"
    saved = SettingsFile(site.folder / "config.toml").document
    name = re.sub(r"(?<!^)(?=[A-Z])", "_", event).lower()
    return any(
        saved.get(("hooks", "state", f"{file}:{name}:{place}:{index}", "trusted_hash"))
        for place, group in enumerate(SettingsFile(file).document.get(("hooks", event)) or [])
        for index, hook in enumerate(group.get("hooks", []))
        if hook.get("command") == site.hook(event)
    )
