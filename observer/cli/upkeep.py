"""The commands that look after memory: review, consolidate, digest, backup and restore."""

import asyncio
import textwrap
from pathlib import Path
from typing import Annotated

import typer

from observer.cli.common import (
    can_ask,
    confirm,
    in_scope,
    print_each,
    print_json,
    print_text,
    say,
    show,
    styled,
    with_memory,
)
from observer.cli.options import AllProjectsOption, JsonOption, ProjectOption, YesOption
from observer.cli.printing import estimated_cost, local_time, print_field, print_row
from observer.memory import client
from observer.memory.criteria import bounded, to_id
from observer.memory.facade import Memory
from observer.records.codec import Json
from observer.records.filters import EVERYWHERE, Scope
from observer.records.problems import ObserverError, UsageError
from observer.records.wording import counted
from observer.store.home import Home
from observer.upkeep import backups


def review(
    accept: Annotated[list[str] | None, typer.Option(metavar="ITEM", help="Answer yes. May be repeated.")] = None,
    reject: Annotated[list[str] | None, typer.Option(metavar="ITEM", help="Answer no. May be repeated.")] = None,
    project: ProjectOption = None,
    all_projects: AllProjectsOption = False,
    as_json: JsonOption = False,
) -> None:
    """List the questions that wait for you, or answer them."""
    answers = [(_item_id(item), True) for item in accept or []] + [(_item_id(item), False) for item in reject or []]

    async def work(memory: Memory, scope: Scope) -> list[Json]:
        if not answers:
            return [item.to_json() for item in await memory.upkeep.inbox(scope)]
        done = []
        for item, is_yes in answers:
            action = await (memory.upkeep.accept if is_yes else memory.upkeep.reject)(scope, item)
            done.append({"id": item, "accepted": is_yes, "action": action})
            if not as_json:
                show(styled(f"Item {item}, done: {action}"))
        return done

    items = in_scope(project, all_projects, work)
    if as_json or not answers:
        print_each(as_json, items, lambda item: _print_item(item, all_projects), "Nothing waits for review.")


def consolidate(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would be done, and do nothing.")] = False,
    redo: Annotated[
        bool, typer.Option("--redo", help="First let the model redo rule-made lessons that it has never seen.")
    ] = False,
    runs: Annotated[bool, typer.Option("--runs", help="List the latest runs.")] = False,
    undo: Annotated[
        str | None, typer.Option(metavar="RUN", help='Take back what a run did to lessons: its number, or "last".')
    ] = None,
    yes: YesOption = False,
    as_json: JsonOption = False,
) -> None:
    """Merge duplicates, resolve contradictions, write digests, prune old events and back up, in all projects."""
    if sum((dry_run, redo, runs, undo is not None)) > 1:
        raise UsageError("Give only one of --dry-run, --redo, --runs and --undo.")
    if undo not in (None, "last") and not (undo and undo.isascii() and undo.isdigit() and len(undo) < 18):
        raise UsageError('--undo takes a run\'s number, or "last". `observer consolidate --runs` lists them.')

    async def work(memory: Memory) -> list[Json]:
        if runs:
            return [run.to_json() for run in await memory.upkeep.runs()]
        if undo:
            return [(await memory.upkeep.undo(None if undo == "last" else int(undo))).to_json()]
        if redo:
            await _redo(memory, yes)
        return [await memory.run_job("consolidate", dry_run=dry_run)]

    found = with_memory(work)
    if as_json and not runs:
        print_json(found[0])
    else:
        print_each(as_json, found, _print_run, "Consolidation has not run yet.")


def digest(
    weeks: Annotated[int, typer.Option(help="How many digests to show.")] = 2,
    project: ProjectOption = None,
    all_projects: AllProjectsOption = False,
    as_json: JsonOption = False,
) -> None:
    """Show what was learned, week by week."""

    most = bounded("number of weeks", weeks, 1)
    digests = in_scope(project, all_projects, lambda memory, scope: memory.upkeep.digests(scope, most))
    found = [week.to_json() for week in digests]
    print_each(as_json, found, _print_week, "There is no digest yet. `observer consolidate` writes them.")


def backup(
    path: Annotated[
        Path | None, typer.Argument(metavar="PATH", help="A new file, or a folder. By default observer keeps it.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Copy the database to one file, while observer goes on working."""

    written = with_memory(lambda memory: memory.upkeep.backup(path and path.expanduser()))
    print_text(as_json, {"path": str(written), "bytes": written.stat().st_size}, written)


def restore(
    path: Annotated[
        Path | None, typer.Argument(metavar="PATH", help="A backup. By default the newest sound one.")
    ] = None,
    yes: YesOption = False,
    as_json: JsonOption = False,
) -> None:
    """Go back to a backup, also when the database is damaged. What was forgotten stays forgotten."""
    home = Home.locate()
    # What it replaces is kept as a backup, so a script is not made to confirm.
    if not confirm(f"Replace the database with {path or 'the newest backup'}?", yes or not can_ask()):
        say("Nothing was restored.")
        return
    was_running = client.stop_daemon(home)
    try:
        used = asyncio.run(backups.restore(home, path and path.expanduser()))
    finally:
        if was_running:
            try:
                client.start_daemon(home)
            except ObserverError as error:  # it must not hide how the restore went
                say(error)
    print_text(
        as_json, {"restored": str(used)}, f"Restored {used}. Any database that it replaced is in {home.backups}."
    )


async def _redo(memory: Memory, yes: bool) -> None:
    if memory.config.model.provider == "none":
        raise ObserverError("No model is chosen. Run `observer install --provider ...` first.")
    if not (episodes := await memory.upkeep.unasked(EVERYWHERE)):
        say("The model has nothing to redo.")
        return
    estimate = await memory.worker.model.estimate(episodes)
    cost = f"{counted(estimate.calls, 'call')}, {estimated_cost(estimate.cost_usd)}"
    if confirm(f"Send {counted(estimate.episodes, 'past episode')} to the model ({cost})?", yes):
        for problem in (await memory.ask_model(episodes))["problems"]:
            say(problem)


def _item_id(typed: str) -> int:
    try:
        return to_id(typed)
    except UsageError:
        raise UsageError(f"{typed[:40]!r} is not an item's number. `observer review` lists them.") from None


def _print_item(item: Json, with_project: bool) -> None:
    show(styled(f"Item {item['id']}: {item['question']}", bold=True))
    for observation in item["observations"]:
        print_row(observation, with_project=with_project, mark="  ")
        print_field("Why", observation["why"])
        print_field("Changed", observation["stale"])
        print_field("Closed", observation["closure"] and observation["closure"]["reason"])
    if item["draft"]:
        show(styled(textwrap.indent(item["draft"].rstrip(), "  | ", lambda _: True)))
    for flag, meaning in (("accept", item["accepting"]), ("reject", item["rejecting"])):
        show(styled(f"  observer review --{flag} {item['id']}  ", dim=True), styled(meaning))
    show()


def _print_week(week: Json) -> None:
    show(styled(f"Week of {week['week']}", bold=True), styled(f"  {week['project']}", dim=True))
    print_field("Summary", week["summary"])
    for observation in week["observations"]:
        print_row(observation, mark="  ")
    show()


def _print_run(run: Json) -> None:
    name = f"Run {run['id']}, {local_time(run['started_at'])}" if run["id"] else "Dry run"
    state = "undone" if run["undone_at"] else run["outcome"] if run["id"] else "nothing was changed"
    counts = ", ".join(f"{what} {count:,}" for what, count in run["counts"].items())
    show(styled(f"{name}: {state}", bold=True), f" ({counts or 'nothing to do'})")
    for action in run["actions"]:
        show("  ", styled(action))
