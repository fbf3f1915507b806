"""What commands share: opening the memory, asking and printing.

Text that came from users is never read as markup, and cannot carry control sequences to the terminal.
"""

import contextlib
import json
import os
import re
import sys
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, TypeVar

import typer

from observer.memory import client
from observer.records.problems import UsageError
from observer.store.home import Home

if TYPE_CHECKING:  # a search that the daemon answers needs neither
    from observer.memory.facade import Memory
    from observer.records.filters import Scope

T = TypeVar("T")

_LONGEST_URL_QUERY = 4000
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def with_memory(work: Callable[["Memory"], Awaitable[T]]) -> T:
    import asyncio

    from observer.memory.facade import Memory

    async def run() -> T:
        async with Memory() as memory:
            for problem in memory.losses():  # or an empty answer would pass for the truth
                say(f"observer: {problem}")
            return await work(memory)

    return asyncio.run(run())


def in_scope(project: str | None, all_projects: bool, work: Callable[["Memory", "Scope"], Awaitable[T]]) -> T:
    async def run(memory: "Memory") -> T:
        return await work(memory, await memory.scope(project, all_projects=all_projects))

    return with_memory(run)


def ask(question: str, project: str | None, all_projects: bool, **parameters: Any) -> Any:
    """Puts one of `memory.questions`: to a running daemon, which has the embedding model loaded, or else here."""
    home, given = Home.locate(), {name: value for name, value in parameters.items() if value is not None}
    if client.is_running(home) and len(str(given)) <= _LONGEST_URL_QUERY:
        folder = os.path.expanduser(project or ".")
        # Another system's path, or a project that is no folder, is named as it is listed.
        folder = folder if ":" in folder and not os.path.exists(folder) else os.path.abspath(folder)
        query = given | {"project": folder, "all_projects": all_projects}
        with contextlib.suppress(client.DaemonDownError):
            return client.request(home, "GET", f"/api/{question}", query=query, timeout=5)
    from observer.memory.questions import read_question

    return in_scope(project, all_projects, read_question(question, given).answer)


def from_here(path: str, project: str | None) -> str:
    """A path that exists from the current folder is meant from there; any other from the repository's root."""
    return os.path.realpath(path) if project is None and os.path.exists(path) else path


def styled(text: object, colour: str | None = None, *, bold: bool = False, dim: bool = False) -> str:
    """Text made safe for the terminal. Its styles are dropped when the output is not one."""
    plain = _CONTROL.sub("\ufffd", str(text))
    return typer.style(plain, fg=colour, bold=bold or None, dim=dim or None) if colour or bold or dim else plain


def show(*parts: str) -> None:
    """Prints a line of the result. Pass users' text through `styled` first."""
    typer.echo("".join(parts))


def say(message: object) -> None:
    """Prints a message that is not part of the result."""
    typer.echo(styled(message), err=True)


def warn_if_no_folder(project: str | None) -> None:
    """A project may outlive its folder, so this is no error; but more often it is a slip."""
    if project and not os.path.isdir(os.path.expanduser(project)):
        say(f"Note: there is no folder {project} on this machine. `observer projects` lists the known ones.")


def print_json(value: Any) -> None:
    typer.echo(json.dumps(value, ensure_ascii=False, indent=2))


def conclude(as_json: bool, result: Any, message: str) -> None:
    """Ends a command that changes something: with its result for a program, or a message for a person."""
    if as_json:
        print_json(result)
    else:
        say(message)


def print_text(as_json: bool, result: Any, text: object, if_empty: str = "") -> None:
    """Ends a command whose result is one text for a person."""
    if text and not as_json:
        show(styled(text))
    else:
        conclude(as_json, result, if_empty)


def print_each(as_json: bool, items: list[T], print_one: Callable[[T], None], if_empty: str) -> None:
    """Ends a command whose result is a list."""
    if as_json or not items:
        conclude(as_json, items, if_empty)
    else:
        for item in items:
            print_one(item)


def can_ask() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def confirm(question: str, yes: bool) -> bool:
    """With no terminal to ask on, only `--yes` will do."""
    if not yes and not can_ask():
        raise UsageError(f"{question} There is no terminal to ask on; pass --yes to go ahead.")
    return yes or typer.confirm(question, err=True)
