"""`observer context` and `observer handbook`: what an agent would be given, or was last given."""

from typing import Annotated

import typer

from observer.cli.common import print_text, say, with_memory
from observer.cli.options import JsonOption, ProjectOption
from observer.records.problems import UsageError


def context(
    prompt: Annotated[
        str | None, typer.Option("--prompt", metavar="TEXT", help="What this prompt would bring, not the briefing.")
    ] = None,
    last: Annotated[bool, typer.Option("--last", help="What an agent was last given in this project.")] = False,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show exactly what an agent would be given at session start or for a prompt, or was last given."""
    if last and prompt is not None:
        raise UsageError("--last shows what was given, and --prompt what would be. Use one of them.")
    given = with_memory(lambda memory: memory.context(prompt=prompt, last=last, project=project))
    nothing = "Nothing has been given to an agent in this project yet." if last else "An agent would be given nothing."
    print_text(as_json, given.to_json(), given.text, nothing)
    if given.notice and not as_json:
        say(f"For the user: {given.notice}")


def handbook(project: ProjectOption = None, as_json: JsonOption = False) -> None:
    """Print the project's handbook: your standing rules, the commands that work here, and the traps."""

    book = with_memory(lambda memory: memory.handbook(project=project))
    nothing = "Nothing recurs here that AGENTS.md or CLAUDE.md do not say. `observer backfill` reads earlier sessions."
    print_text(as_json, book.to_json(), book.text, nothing)
