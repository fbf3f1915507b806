"""`observer projects` and its subcommands."""

import shlex
from typing import Annotated

import typer

from observer.cli.common import conclude, print_each, show, styled, with_memory
from observer.cli.options import JsonOption
from observer.cli.printing import local_time, print_field
from observer.memory.projects import Restriction
from observer.records.codec import Json
from observer.records.problems import UsageError
from observer.records.wording import counted

app = typer.Typer(help="List projects; or link, trust, exclude or restrict one.")

FolderArgument = Annotated[str, typer.Argument(metavar="DIR", help="A folder of the project.")]
UndoOption = Annotated[bool, typer.Option("--undo", help="Lift it again.")]


@app.callback(invoke_without_command=True)
def _default(context: typer.Context, as_json: JsonOption = False) -> None:
    if context.invoked_subcommand is None:
        list_projects(as_json)
    elif as_json:
        raise UsageError(f"Put --json after `{context.invoked_subcommand}`.")


@app.command("list")
def list_projects(as_json: JsonOption = False) -> None:
    """List the projects, with links that may be due."""
    report = with_memory(lambda memory: memory.projects.report())
    nothing = "No projects yet. One appears when an agent works in it; `observer backfill` reads earlier work."
    print_each(as_json, report, _print_project, nothing)


@app.command()
def relink(
    old: Annotated[str, typer.Argument(metavar="OLD", help="The path that the project had, as listed.")],
    new: Annotated[str, typer.Argument(metavar="NEW", help="Where it is now.")] = ".",
    as_json: JsonOption = False,
) -> None:
    """Bring a moved repository's memory to its new place."""
    _join(old, new, as_json, moved=True)


@app.command()
def link(
    clone: Annotated[str, typer.Argument(metavar="CLONE", help="A second clone.")],
    main: Annotated[str, typer.Argument(metavar="MAIN", help="The clone whose path names the project.")] = ".",
    as_json: JsonOption = False,
) -> None:
    """Give two clones one memory."""
    _join(clone, main, as_json, moved=False)


@app.command()
def unlink(
    clone: Annotated[str, typer.Argument(metavar="CLONE", help="The CLONE of a link, or the OLD of a relink.")],
    as_json: JsonOption = False,
) -> None:
    """Undo a link or a relink."""
    project = with_memory(lambda memory: memory.projects.unlink(clone))
    conclude(as_json, {"id": project.id, "path": project.path}, f"{project.path} has its own memory again.")


@app.command()
def trust(folder: FolderArgument = ".", undo: UndoOption = False, as_json: JsonOption = False) -> None:
    """Let the lessons that others commit to a repository reach your agents."""
    project = with_memory(lambda memory: memory.sharing.trust(folder, trusted=not undo))
    message = f"What is committed to {project.path} {'is kept from' if undo else 'may now reach'} your agents."
    conclude(as_json, {"path": project.path, "trusted": not undo}, message)


@app.command()
def exclude(folder: FolderArgument = ".", undo: UndoOption = False, as_json: JsonOption = False) -> None:
    """Capture and inject nothing in a project. `observer forget` erases what is already stored."""
    _restrict(folder, "exclude", not undo, as_json, "is observed again" if undo else "is no longer observed")


@app.command("local-only")
def local_only(folder: FolderArgument = ".", undo: UndoOption = False, as_json: JsonOption = False) -> None:
    """Keep a project's text on this machine: no remote model, no sharing."""
    _restrict(folder, "local_only", not undo, as_json, "is no longer local only" if undo else "stays on this machine")


def _join(source: str, target: str, as_json: bool, *, moved: bool) -> None:
    project = with_memory(lambda memory: memory.projects.link(source, target, moved=moved))
    conclude(as_json, {"id": project.id, "path": project.path}, f"{source} and {project.path} now have one memory.")


def _restrict(folder: str, restriction: Restriction, on: bool, as_json: bool, message: str) -> None:
    path = with_memory(lambda memory: memory.projects.restrict(folder, restriction, on=on))
    conclude(as_json, {"path": path, restriction: on}, f"{path} {message}.")


def _print_project(project: Json) -> None:
    marks = {
        "folder is gone": not project["exists"],
        "excluded": project["excluded"],
        "local only": project["local_only"],
        "trusted": project["trusted"],
    }
    show(
        styled(project["path"], bold=True), *(styled(f"  [{mark}]", "yellow") for mark, holds in marks.items() if holds)
    )
    last = f", last on {local_time(project['last_at'], '%Y-%m-%d')}" if project["last_at"] else ""
    print_field(
        "Memory", f"{counted(project['observations'], 'observation')}, {counted(project['sessions'], 'session')}{last}"
    )
    print_field("Also at", ", ".join(project["aliases"]))
    if project["waiting"]:
        command = shlex.join(["observer", "projects", "trust", project["path"]])
        print_field("Waiting", f"{counted(project['waiting'], 'lesson')} in .observer/lessons, until: {command}")
    if suggestion := project["suggestion"]:
        command = shlex.join(["observer", "projects", suggestion["action"], suggestion["source"], suggestion["target"]])
        print_field("Moved here?" if suggestion["action"] == "relink" else "A clone?", command)
