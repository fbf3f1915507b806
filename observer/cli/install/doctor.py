"""Checks results rather than processes, and names a remedy for each failure. It changes no settings."""

import os
from collections.abc import AsyncIterator, Mapping
from dataclasses import replace
from pathlib import Path

from observer import __version__
from observer.agents.agent import Client
from observer.agents.settings.file import SettingsFile, setting
from observer.agents.settings.record import Record, load_record
from observer.agents.wiring import Entry, Part, Site
from observer.cli.install import environment, launchers, trust
from observer.cli.install.canary import round_trip
from observer.cli.install.clients import CLIENTS, site_of
from observer.cli.install.trial import Check, try_model
from observer.memory import client
from observer.memory.facade import Memory
from observer.records.problems import ObserverError
from observer.store.home import Home

DAEMON_ANSWERS_WITHIN_SECONDS = 10
REINSTALL = "Run `observer install`."
SEE_LOGS = "Run `observer upgrade`; if that does not help, `observer logs` shows why."
# Settings that turn off all of an agent's hooks.
_HOOKS_OFF = {"claude-code": (("disableAllHooks",), True), "gemini": (("hooksConfig", "enabled"), False)}


async def examine(home: Home) -> AsyncIterator[Check]:
    """For a process of its own: while the model is called, the environment is the daemon's."""
    environ = environment.with_saved(home, os.environ)
    record = load_record(home)
    if record is None:
        yield Check("installed", False, f"observer is not installed for {home.path}.", REINSTALL)
        return
    try:
        async with Memory(home) as memory:
            yield (daemon := _daemon(home))
            is_paused = await memory.is_paused()
            if is_paused:
                yield Check("capture", False, "Capture is paused.", "Run `observer resume`.")
            for each in CLIENTS.values():
                if each.name in record.entries:
                    site = site_of(each, home, environ)
                    if site.has_plugin and launchers.is_wired_directly(home):  # the plugin came second, and is idle
                        site = replace(site, has_plugin=False)
                    yield await _settings(each, site)
                    if daemon.ok:
                        yield await _canary(memory, site, may_capture=not is_paused)
            yield _coverage(record, environ)
            for check in (tried := await try_model(memory)):
                yield check
            for problem in (await memory.status())["problems"] if daemon.ok else ():
                if not any(problem["message"] in check.detail for check in tried):
                    yield Check(problem["key"].partition(":")[0], False, problem["message"], problem["remedy"])
    except ObserverError as error:
        yield Check("store and settings", False, str(error))


def _daemon(home: Home) -> Check:
    if not client.is_running(home) and home.stopped.exists():
        return Check("daemon", False, "It was stopped.", "Run `observer start`.")
    try:
        if not client.is_running(home):
            client.start_daemon(home, environment.of_daemon(home, os.environ))
        ready = client.request(home, "GET", "/api/ready", timeout=DAEMON_ANSWERS_WITHIN_SECONDS)
    except ObserverError as error:
        return Check("daemon", False, str(error))
    if ready["version"] != __version__:
        return Check(
            "daemon", False, f"It runs version {ready['version']}, not {__version__}.", "Run `observer upgrade`."
        )
    return Check("daemon", True, f"Version {__version__}, pid {ready['pid']}.")


async def _settings(each: Client, site: Site) -> Check:
    name = f"{each.name} settings"
    try:
        # Permissions are the user's to take back.
        needed = [entry for entry in each.entries(site) if entry.part is not Part.PERMISSIONS]
        if absent := [entry for entry in needed if _is_missing(entry)]:
            parts = ", ".join(dict.fromkeys(entry.part for entry in absent))
            return Check(name, False, f"Missing from {absent[0].file}: {parts}.", REINSTALL)
        if each.name in _HOOKS_OFF:
            (path, off), file = _HOOKS_OFF[each.name], site.folder / "settings.json"
            if setting(file, *path) is off:
                return Check(name, False, f"{'.'.join(path)} in {file} turns hooks off.", "Remove that setting.")
        if each.name == "codex" and (events := await trust.skipped_by_codex(site)):
            return Check(name, False, f"Codex does not trust these hooks: {', '.join(events)}.", each.next_step)
        if each.name == "gemini" and not (trusted := trust.gemini_trusts(site, Path.cwd())):
            detail = f"Gemini runs no hooks in {Path.cwd()} until it is trusted."
            return Check(name, trusted is None, detail, "Start `gemini` there and trust it, with /permissions.")
    except ObserverError as error:
        return Check(name, False, str(error))
    return Check(name, True, "Through the plugin." if site.has_plugin else "All entries are in place.")


def _is_missing(entry: Entry) -> bool:
    file = SettingsFile(Path(entry.file))
    return not (file.has(entry) or file.is_edited(entry))


async def _canary(memory: Memory, site: Site, *, may_capture: bool) -> Check:
    name = f"{site.name} canary"
    try:
        return Check(name, True, " → ".join(await round_trip(memory, site, may_capture=may_capture)))
    except ObserverError as error:
        return Check(name, False, str(error), SEE_LOGS)


def _coverage(record: Record, environ: Mapping[str, str]) -> Check:
    others = [each.name for each in CLIENTS.values() if each.name not in record.entries and each.is_present(environ)]
    if others:
        how = f"observer install --agents {','.join(others)}"
        return Check(
            "agents", record.only_named_agents, f"Present but not wired: {', '.join(others)}.", f"Run `{how}`."
        )
    if not record.entries:
        return Check(
            "agents", record.only_named_agents, "No agent was found.", "Install one, then run `observer install`."
        )
    return Check("agents", True, "All that are present are wired.")
