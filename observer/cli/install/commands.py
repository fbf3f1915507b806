"""`observer install`, `upgrade`, `uninstall` and `doctor`."""

import asyncio
import os
import shlex
import time
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from observer import __version__
from observer.agents.settings.record import Record, load_record, save_record
from observer.cli import model_choice
from observer.cli.common import can_ask, confirm, print_json, say, show, styled, with_memory
from observer.cli.install import clients, environment, installer
from observer.cli.install.doctor import examine
from observer.cli.install.trial import Check
from observer.cli.install.wire import Report
from observer.cli.options import JsonOption, YesOption
from observer.cli.sync import join_from_environment
from observer.distill.llm.detect import detect
from observer.memory.tailer import recent_transcripts
from observer.recall.search.models import NO_MODEL, find_model, is_folder
from observer.records.problems import ObserverError
from observer.records.times import DAY
from observer.records.wording import counted
from observer.sharing.importing.sources import find_sources
from observer.store.config import PROVIDERS, load_config
from observer.store.home import Home

BACKFILL_DAYS = 7


def install(
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="Ask nothing. No model is chosen but by --provider.")
    ] = False,
    agents: Annotated[
        str | None, typer.Option(metavar="A,B", help="Wire these, or none; by default all that are present.")
    ] = None,
    provider: Annotated[
        str | None, typer.Option(metavar="P", help=f"The model's provider: {', '.join(PROVIDERS)}.")
    ] = None,
    service: Annotated[
        bool | None,
        typer.Option(
            "--service/--no-service", help="Run the daemon from login, or start it on demand.", show_default=False
        ),
    ] = None,
    no_backfill: Annotated[
        bool, typer.Option("--no-backfill", help=f"Do not read the last {BACKFILL_DAYS} days.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Connect observer to the agents on this machine and start observing."""
    home = Home.locate()
    chosen = None if agents is None else clients.named(agents.split(","))
    environ = environment.with_saved(home, os.environ)
    offers = detect(environ)
    may_ask = can_ask() and not yes and provider is None
    settings, history, since = None, "", time.time() - BACKFILL_DAYS * DAY
    if provider is not None:
        settings = model_choice.settings_for(provider, offers, home)
    elif may_ask and offers and load_config(home).model.provider == "none":
        if not no_backfill and (recent := recent_transcripts(environ, since)):
            history = f"the {counted(len(recent), 'transcript')} of the last {BACKFILL_DAYS} days"
        was_declined = (load_record(home) or Record()).declined_model
        settings = model_choice.ask(offers, environ, history, was_declined=was_declined)
    _announce_download(home)
    report = installer.install(home, os.environ, agents=chosen, model_settings=settings, with_service=service)
    model_choice.follow_up(home, report, offers, was_chosen=settings is not None)
    _join_hub(report)
    for source in find_sources(os.environ, Path.cwd()):
        command = shlex.join(["observer", "import", str(source.path)])
        report.notes.append(f"Found {source.label} ({source.count:,}). `{command}` brings it along.")
    record = load_record(home) or Record()
    reader = "agent" if history and report.provider == "agent" else None
    is_ordered = not no_backfill and bool(reader or not record.history_is_settled) and _order(report, since, reader)
    record.history_is_settled |= no_backfill or is_ordered
    record.declined_model = settings["provider"] == "none" if settings else record.declined_model
    save_record(home, record)
    if report.provider != "none" and not (reader or no_backfill) and (settings or is_ordered):
        backfill = f"observer backfill --since {BACKFILL_DAYS}d"
        report.notes.append(f"`{backfill}` has the model read recent history too, after an estimate.")
    _finish(report, as_json, reads_history=is_ordered)


def upgrade(as_json: JsonOption = False) -> None:
    """After installing a new version: refresh what was wired, and replace the running daemon."""
    _finish(installer.upgrade(Home.locate(), os.environ), as_json)


def uninstall(
    purge: Annotated[bool, typer.Option("--purge", help="Also delete all memories and settings.")] = False,
    yes: YesOption = False,
    as_json: JsonOption = False,
) -> None:
    """Stop the daemon and remove observer's entries from every agent."""
    home = Home.locate()
    if purge and not confirm(f"Delete all of observer's memories and settings in {home.path}?", yes):
        raise typer.Exit(1)
    had_memories = home.database.exists()
    report = installer.uninstall(home, os.environ, purge=purge)
    if as_json:
        print_json({key: value for key, value in asdict(report).items() if key != "provider"})
    else:
        for file in dict.fromkeys(report.changed_files):
            show("Removed observer from ", styled(file))
        if report.service:
            show("Removed ", styled(report.service))
        if home.database.exists():
            show("Your memories are still in ", styled(home.path), ". `observer uninstall --purge` deletes them.")
        elif had_memories:
            show("Deleted the memories and settings in ", styled(home.path))
        show("Some entries are still in place." if report.failures else "observer is uninstalled.")
        if not report.failures and (files := installer.program_files()):
            show("To remove the program itself: ", styled(shlex.join(["rm", "-r", *map(str, files)])))
    _end(report)


def doctor(as_json: JsonOption = False) -> None:
    """Check that capture, hooks, MCP and the model really work."""

    async def run() -> list[Check]:
        checks = []
        async for check in examine(Home.locate()):
            checks.append(check)
            if not as_json:
                mark = styled("ok  ", "green") if check.ok else styled("FAIL", "red", bold=True)
                show(mark, "  ", styled(f"{check.name:<22} {check.detail} {check.remedy}".rstrip()))
        return checks

    checks = asyncio.run(run())
    is_well = all(check.ok for check in checks)
    if as_json:
        print_json({"ok": is_well, "checks": [asdict(check) for check in checks]})
    raise typer.Exit(0 if is_well else 1)


def _announce_download(home: Home) -> None:
    """With no network, the hub's library tries for half a minute, and does not say what for."""
    name = load_config(home).search.embedding_model
    if name != NO_MODEL and not is_folder(name) and not find_model(name):
        say(f"Fetching the embedding model {name}, for search by meaning…")


def _join_hub(report: Report) -> None:
    """For a fresh sandbox, whose environment names a hub."""
    try:
        if joined := join_from_environment():
            report.notes.append(joined)
    except ObserverError as error:
        report.failures.append(str(error))


def _order(report: Report, since: float, reader: str | None) -> bool:
    try:
        with_memory(lambda memory: memory.run_job("order-history", since=since, folder=os.getcwd(), provider=reader))
    except ObserverError as error:
        report.notes.append(f"{error} `observer backfill --since {BACKFILL_DAYS}d` reads the history later.")
        return False
    return True


def _finish(report: Report, as_json: bool, *, reads_history: bool = False) -> None:
    if as_json:
        print_json({**asdict(report), "backfill": reads_history})
    else:
        rows = {name: ", ".join(parts) or "nothing" for name, parts in report.agents.items()}
        rows = rows or {"agents": "none wired; `observer install --agents A,B` wires them by name"}
        rows["daemon"] = (
            f"running; starts at login ({report.service})" if report.service else "running; starts on demand"
        )
        rows["model"] = "none (rules only)" if report.provider == "none" else report.provider
        if reads_history:
            rows["history"] = f"reading the last {BACKFILL_DAYS} days, newest first; `observer status` shows progress"
            rows["commits"] = "then those from here; `observer backfill` in another repository reads its own"
        show(styled(f"observer {__version__} is observing.", bold=True), " Its data is in ", styled(Home.locate().path))
        for name, text in rows.items():
            show("  ", styled(f"{name:<15}{text}"))
        if report.changed_files:
            earlier = Home.locate().backups / "settings"
            show("Changed these files", styled(f"; earlier versions are in {earlier}") if earlier.is_dir() else "", ":")
        for file in report.changed_files:
            show("  ", styled(file))
        show("Agents pick this up at their next start. `observer doctor` checks that it works.")
    _end(report)


def _end(report: Report) -> None:
    for line in (*report.notes, *report.failures):
        say(line)
    if report.failures:
        raise typer.Exit(1)
