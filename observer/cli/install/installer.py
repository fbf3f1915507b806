"""Installs, upgrades and uninstalls. Each can be repeated, and a part that fails does not hold up the rest."""

import contextlib
import os
import shutil
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from observer import __version__
from observer.agents.agent import Client, Environ
from observer.agents.settings.record import Record, load_record, save_record
from observer.agents.wiring import Part
from observer.cli.install import environment, launchers, service
from observer.cli.install.clients import CLIENTS, site_of
from observer.cli.install.wire import Report, wire
from observer.memory import client
from observer.recall.search.models import fetch_model
from observer.records.problems import ObserverError
from observer.store.config import Config, load_config, save_settings
from observer.store.home import Home

SERVICE_START_SECONDS = 5
OWN_FILES = (
    *("config.toml", "environment.json", "installed.json", "hub.json", "token", "stopped", "greetings.json*"),
    *("observer.db*", "database.made", "database.lost", "forgotten.jsonl", "chroma", "chroma.attempts"),
    *("choices.json", "backups", "doctor", "prompts", "spool", "worker"),
    *("daemon.lock", "daemon.sock", "daemon.log*", "daemon.err", "daemon.starts"),
)


def install(
    home: Home,
    environ: Environ,
    *,
    agents: Sequence[Client] | None = None,
    model_settings: dict[str, str] | None = None,
    with_service: bool | None = None,
    look_for_agents: bool = True,
) -> Report:
    """Ends with a fresh daemon running. Whatever is None stays as the last install left it."""
    home.create()
    former = load_config(home).model
    environ = environment.with_saved(home, environ)
    record = load_record(home) or Record()
    record.version = __version__
    record.only_named_agents |= agents is not None
    record.wants_service = record.wants_service if with_service is None else with_service
    if agents is None:
        may_look = look_for_agents and not record.only_named_agents
        agents = [each for each in CLIENTS.values() if may_look and each.is_present(environ)]

    config = _choose_model(home, model_settings)
    environment.save_variables(home, config.model, environ, former=former)
    launchers.write(home)
    save_record(home, record)
    report = Report(provider=config.model.provider)
    for each in CLIENTS.values():
        if each in agents or each.name in record.entries:
            _connect(home, environ, record, each, report)
    try:
        fetch_model(config.search.embedding_model)
    except ObserverError as error:
        report.notes.append(f"{error} Until it is fetched, search runs on keywords.")
    _replace_daemon(home, environ, record)
    if "codex" in record.entries:  # it would not wait for the daemon to load its MCP server
        with contextlib.suppress(ObserverError):
            client.request(home, "POST", "/mcp", body={"jsonrpc": "2.0", "id": 1, "method": "ping"})
    report.service = record.service_file or None
    return report


def upgrade(home: Home, environ: Environ) -> Report:
    """Points what was installed at this version, and wires nothing new."""
    if load_record(home) is None:
        raise ObserverError(f"observer is not installed for {home.path}. Run `observer install`.")
    return install(home, environ, look_for_agents=False)


def uninstall(home: Home, environ: Environ, *, purge: bool = False) -> Report:
    """Memories stay unless `purge`. They also stay if an entry could not be removed, so that it can be tried again."""
    report, existed = Report(), home.path.exists()
    home.create()
    environ = environment.with_saved(home, environ)
    record = load_record(home) or Record()
    home.stopped.touch()
    if record.service_file:
        service.remove(Path(record.service_file))
        report.service, record.service_file = record.service_file, ""
    client.stop_daemon(home)
    for each in CLIENTS.values():
        if not record.version:  # the record is lost, but what names this data folder is still ours
            entries = each.entries(site_of(each, home, environ))
            if any(str(launchers.folder(home)) in _text_of(entry.file) for entry in entries):
                record.entries[each.name] = entries
        if each.name in record.entries:
            wire(home, record, each.name, [], report)
    launchers.remove(home)
    home.environment.unlink(missing_ok=True)
    if not report.failures:
        home.install_record.unlink(missing_ok=True)
        if purge or not existed:
            _purge(home, report)
    return report


def program_files() -> list[Path]:
    """The folder and the link that scripts/install made. Empty if a tool installer or the user placed the program."""
    folder = Path(sys.prefix).parent
    if folder.name != "session-observer" or not (folder / "extras").is_file():
        return []
    link = Path(os.environ.get("XDG_BIN_HOME") or Path.home() / ".local" / "bin") / "observer"
    return [folder, link] if link.resolve().is_relative_to(folder.resolve()) else [folder]


def _choose_model(home: Home, settings: dict[str, str] | None) -> Config:
    config = load_config(home)
    if settings is None:
        return config
    is_same = settings["provider"] == config.model.provider and "name" not in settings
    # Another provider's address must never be sent this one's key.
    cleared = {} if is_same or config.model.provider == "none" else dict.fromkeys(("name", "base_url", "api_key_env"))
    return save_settings(home, "model", {**cleared, **settings})


def _connect(home: Home, environ: Environ, record: Record, each: Client, report: Report) -> None:
    site, changed_before = site_of(each, home, environ), len(report.changed_files)
    wire(home, record, each.name, each.entries(site), report)
    if site.has_plugin:
        report.agents[each.name].insert(0, "plugin")
    if each.name == "claude-code":
        launchers.mark_wired_directly(home, Part.HOOKS in report.agents[each.name])
    if each.next_step and len(report.changed_files) > changed_before:
        report.notes.append(f"{each.label}: {each.next_step}")


def _replace_daemon(home: Home, environ: Environ, record: Record) -> None:
    client.stop_daemon(home)
    home.stopped.unlink(missing_ok=True)
    if record.wants_service:
        # Where the manager is out of reach (over SSH, say), an earlier service is still there.
        file = service.set_up(home, environ)
        record.service_file = str(file or record.service_file)
        save_record(home, record)
        deadline = time.monotonic() + SERVICE_START_SECONDS
        while file and not client.is_running(home) and time.monotonic() < deadline:
            time.sleep(0.05)
    elif record.service_file:
        service.remove(Path(record.service_file))
        record.service_file = ""
    save_record(home, record)
    # With the environment that it will have after a reboot, so that what works now works then.
    client.start_daemon(home, environment.of_daemon(home, environ))


def _text_of(file: str) -> str:
    try:
        return Path(file).read_text(encoding="utf-8", errors="replace")
    except OSError:
        return ""


def _is_own(path: Path) -> bool:
    """The second form is what an atomic write leaves when it is killed: a copy that may hold a key."""
    return any(path.match(pattern) or path.match(f".{pattern}.????????") for pattern in OWN_FILES)


def _purge(home: Home, report: Report) -> None:
    """A folder that OBSERVER_HOME names may hold other things too, so there it deletes by name."""
    is_usual = home == Home.locate({})
    for path in home.path.iterdir():
        if not is_usual and not _is_own(path):
            continue
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()
    if left := sorted(path.name for path in home.path.iterdir()):
        report.notes.append(f"{home.path} also holds {', '.join(left[:5])}, which observer did not put there.")
    elif not home.path.is_symlink():
        home.path.rmdir()
