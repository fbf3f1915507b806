"""ingest, backfill and replay. The rules read history at once; the model sees it only after an estimate and a yes."""

from typing import Annotated

import typer

from observer.cli.common import can_ask, confirm, print_json, say, show, styled, warn_if_no_folder, with_memory
from observer.cli.options import JsonOption, YesOption
from observer.cli.printing import estimated_cost
from observer.cli.progress import progress_bar
from observer.records.codec import Json
from observer.records.wording import counted

MOST_PROJECTS_NAMED = 5


def ingest(
    paths: Annotated[list[str], typer.Argument(metavar="PATH", help="Transcripts, also .gz, or folders of them.")],
    project: Annotated[str | None, typer.Option(metavar="DIR", help="Overrides where they say that they ran.")] = None,
    yes: YesOption = False,
    as_json: JsonOption = False,
) -> None:
    """Read transcripts of any agent, and return once they are searchable. Reading one again adds nothing.

    If a model is chosen, you are shown what it would cost and asked; --yes agrees.
    """
    warn_if_no_folder(project)
    with progress_bar() as progress:
        report = with_memory(lambda memory: memory.ingest(paths, project=project, progress=progress))
    _finish(report, yes, as_json)


def backfill(
    since: Annotated[str, typer.Option(metavar="WHEN", help="How far back: 30d, 2026-12-01, ...")] = "30d",
    yes: YesOption = False,
    as_json: JsonOption = False,
) -> None:
    """Read what your agents did before observer watched, and this repository's commits.

    If a model is chosen, you are shown what it would cost and asked; --yes agrees.
    """
    with progress_bar() as progress:
        report = with_memory(lambda memory: memory.backfill(since, progress=progress))
    _finish(report, yes, as_json)


def replay(as_json: JsonOption = False) -> None:
    with progress_bar() as progress:
        outcome = with_memory(lambda memory: memory.run_job("replay", progress))
    if as_json:
        print_json(outcome)
    _tell_of_model(outcome)


def _finish(report: Json, yes: bool, as_json: bool) -> None:
    for line in report["skipped"]:
        say(f"Skipped {line}")
    for line in report["failed"]:
        say(f"observer: {line}")
    if not as_json and (report["files"] or not report["failed"]):
        _print_report(report)
    unasked = report.pop("unasked")
    if report["estimate"] and report["estimate"]["calls"] and _consents(report["estimate"], yes):
        with progress_bar() as progress:
            report["model"] = with_memory(lambda memory: memory.ask_model(unasked, progress=progress))
        _tell_of_model(report["model"])
    if as_json:
        print_json(report)
    if report["failed"]:
        raise typer.Exit(1)


def _print_report(report: Json) -> None:
    read = f"Read {counted(report['files'], 'file')} ({counted(report['sessions'], 'session')})"
    added = f"{counted(report['events'], 'new event')}, {counted(report['observations'], 'new observation')}"
    show(f"{read}: {added if report['events'] else 'nothing new'}.")
    if report.get("commits"):
        show(f"Kept {counted(report['commits'], 'commit')} with an explanation.")
    for path in report["projects"][:MOST_PROJECTS_NAMED]:
        show("  ", styled(path))
    if len(report["projects"]) > MOST_PROJECTS_NAMED:
        show(f"  and {len(report['projects']) - MOST_PROJECTS_NAMED} more; `observer projects` lists them")
    if report["withheld"]:
        say(f"{counted(report['withheld'], 'event')} from excluded projects or pauses stayed out.")
    if report["unplaced"]:
        say(f"{counted(report['unplaced'], 'session')} named no folder. Use `observer projects relink NAME DIR`.")


def _consents(estimate: Json, yes: bool) -> bool:
    tokens = counted(estimate["input_tokens"], "input token")
    cost = estimated_cost(estimate["cost_usd"])
    say(f"The model would take {counted(estimate['calls'], 'call')} and {tokens}, {cost}.")
    if not yes and not can_ask():
        say("Nothing was sent. Run this again with --yes to send it.")
        return False
    return confirm("Send this history to the model, within the daily budget?", yes)


def _tell_of_model(outcome: Json) -> None:
    for problem in outcome["problems"]:
        say(problem)
    if outcome["queued"]:
        say(f"{counted(outcome['queued'], 'episode')} still queued; the daemon sends them when it can.")
    elif not outcome["parked"]:
        say("The model has seen everything that was queued.")
