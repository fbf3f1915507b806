"""`observer import` and `observer export`."""

import os
import shlex
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, TextIO

import typer

from observer.cli.common import in_scope, print_json, say, show, styled, with_memory
from observer.cli.options import AllProjectsOption, JsonOption, ProjectOption
from observer.cli.progress import progress_bar
from observer.memory.facade import Memory
from observer.records.filters import Scope
from observer.records.problems import NotFoundError, ObserverError, UsageError
from observer.records.wording import counted
from observer.sharing.exporting import Exported
from observer.sharing.importing.destination import Report
from observer.sharing.importing.sources import KINDS, find_sources

MAX_MESSAGES = 20


def import_(
    path: Annotated[
        str | None, typer.Argument(metavar="PATH", help="A file or folder. Without it, list what this machine has.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would be added, and add nothing.")] = False,
    project: Annotated[
        str | None,
        typer.Option(
            "--project", metavar="DIR", help="The project of a source about one project, or of rows that have none."
        ),
    ] = None,
    maps: Annotated[
        list[str] | None,
        typer.Option("--map", metavar="OLD=NEW", help="Send a project, as it is listed, to a folder here. Repeatable."),
    ] = None,
    kind: Annotated[
        str | None, typer.Option("--kind", metavar="KIND", help=f"If it is not detected: {', '.join(KINDS)}.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Bring in claude-mem, Claude Code or Codex memories, a Cline memory bank, ADRs, or an export.

    The source is only read. Importing it again adds only what has changed.
    """
    if path is None:
        _list_sources(as_json)
        return
    mapping = dict(map(_pair, maps or ()))

    async def read(memory: Memory) -> Report:
        with progress_bar() as progress:
            report = await memory.sharing.import_(
                path, kind=kind, project=project, mapping=mapping, dry_run=dry_run, progress=progress
            )
            if not dry_run:
                await memory.run_job("index", progress)
            return report

    report = with_memory(read)
    if as_json:
        print_json(report.to_json())
    else:
        print_report(report)
    _say_some(report.notes)
    _say_some([f"Skipped {message}" for message in report.skipped])
    if report.skipped:
        raise typer.Exit(1)


def print_report(report: Report) -> None:
    counts = (
        f"{'Would add' if report.dry_run else 'Added'} {counted(report.added, 'observation')}",
        report.sessions and counted(report.sessions, "session"),
        report.revised and f"{report.revised:,} revised",
        report.unchanged and f"{report.unchanged:,} already here",
        report.forgotten and f"{report.forgotten:,} left out as forgotten",
        report.excluded and f"{report.excluded:,} left out as excluded",
    )
    show(styled(f"{KINDS[report.kind]}: {', '.join(str(count) for count in counts if count)}."))
    gone = {name for name in report.projects if os.path.isabs(name) and not os.path.isdir(name)}
    for name, count in sorted(report.projects.items()):
        show(f"{count:>7,}  ", styled(name), styled("  (no such folder here)", dim=True) if name in gone else "")
    if report.unplaced:
        say("The source does not tell which folder these belong to, so no agent is given them. To place them:")
        for name in report.unplaced[:MAX_MESSAGES]:
            say(f"  observer import {shlex.quote(report.path)} --map {shlex.quote(name)}=DIR")
    if gone:
        remedy = "add --map OLD=NEW" if report.dry_run else "run `observer projects relink OLD NEW`"
        say(f"If a project is in another folder on this machine, {remedy}.")


def export(
    file: Annotated[Path | None, typer.Argument(metavar="FILE", help="By default, standard output.")] = None,
    form: Annotated[
        str | None,
        typer.Option("--format", metavar="FORMAT", help="jsonl (lossless), or markdown (the default for a .md file)."),
    ] = None,
    project: ProjectOption = None,
    all_projects: AllProjectsOption = False,
    as_json: Annotated[bool, typer.Option("--json", help="With FILE, print what was written as JSON.")] = False,
) -> None:
    """Write observations with their history, and session records, as JSON Lines or Markdown."""
    file = None if file is None or str(file) == "-" else file.expanduser()
    if file and file.is_dir():
        raise UsageError(f"{file} is a folder. Name a file, such as {file / 'memory.jsonl'}.")
    if form not in (None, "jsonl", "markdown", "md"):
        raise UsageError(f"There is no format {form!r}. Use jsonl or markdown.")
    markdown = form != "jsonl" if form else file is not None and file.suffix.lower() == ".md"

    async def write(memory: Memory, scope: Scope) -> Exported:
        if scope.project_id is None and not all_projects:
            raise NotFoundError("Nothing is remembered of this folder. Use --project DIR or --all-projects.")
        if file and file.resolve().parent == memory.home.path.resolve() and file.exists():
            raise UsageError(f"{file} is in observer's data folder. Export to another place.")
        with _opened(file) as out:
            return await memory.sharing.export(scope, out, markdown=markdown)

    exported = in_scope(project, all_projects, write)
    if as_json and file:
        print_json({"path": str(file.absolute())} | asdict(exported))
    else:
        say(f"Exported {counted(exported.observations, 'observation')} and {counted(exported.sessions, 'session')}.")


@contextmanager
def _opened(file: Path | None) -> Iterator[TextIO]:
    """A file is private to its owner, and takes the place of an earlier one only when it is complete."""
    if file is None:
        yield sys.stdout
    elif file.exists() and not file.is_file():  # a pipe or a device
        with file.open("w", encoding="utf-8") as out:
            yield out
    else:
        target = file.resolve()
        try:
            descriptor, temporary = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name}.")
        except OSError as error:
            raise ObserverError(f"{file} cannot be written ({error.strerror}). Choose another place.") from None
        try:
            with open(descriptor, "w", encoding="utf-8", newline="\n") as out:
                yield out
            os.replace(temporary, target)
        finally:
            Path(temporary).unlink(missing_ok=True)


def _pair(text: str) -> tuple[str, str]:
    old, _, new = text.partition("=")
    if not old or not new:
        raise UsageError(f"--map takes OLD=NEW, not {text!r}. `--dry-run` lists the names for OLD.")
    return old, new


def _list_sources(as_json: bool) -> None:
    found = find_sources(os.environ, Path.cwd())
    if as_json:
        print_json([source.to_json() for source in found])
        return
    for source in found:
        show(styled(f"observer import {shlex.quote(str(source.path))}"), f"  # {source.label}, {source.count:,}")
    if not found:
        say("Found no other memory on this machine or in this repository. Name a file or folder to import.")


def _say_some(messages: list[str]) -> None:
    for message in messages[:MAX_MESSAGES]:
        say(message)
    if messages[MAX_MESSAGES:]:
        say(f"And {len(messages) - MAX_MESSAGES:,} more; --json lists them all.")
