"""`observer sync`, and what `observer install` does in a sandbox that is given a hub."""

import os
from dataclasses import replace
from typing import Annotated

import typer

from observer.cli.common import print_json, say, show, styled, with_memory
from observer.cli.options import JsonOption
from observer.memory.facade import Memory
from observer.records.codec import Json
from observer.records.problems import ObserverError, UsageError
from observer.records.wording import counted
from observer.sharing.sync import connection
from observer.sharing.sync.connection import Connection


def sync(
    final: Annotated[
        bool, typer.Option("--final", help="First distil the turns that are still open, as before a sandbox ends.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Push to the hub and pull from it now. The daemon does so by itself every few seconds."""
    print_round(with_memory(lambda memory: memory.run_job("sync", final=final)), as_json)


def print_round(report: Json, as_json: bool) -> None:
    """Ends the command with a failure if a log could not be synced."""
    if as_json:
        print_json(report)
    for log in [] if as_json else report["logs"]:
        if not log["error"]:
            show(styled(log["name"] or "personal", bold=True), f": {_summary(log)}")
        for line in log["skipped"]:
            say(line)
    _raise_errors(report)


def join_from_environment() -> str:
    """Joins the current folder's project and pulls only that. Returns a line about it; empty if no hub is named."""
    url, token = (os.environ.get(name, "").strip() for name in (connection.URL_VARIABLE, connection.TOKEN_VARIABLE))
    if not (url or token):
        return ""
    if not (url and token):
        raise UsageError(f"A hub needs both {connection.URL_VARIABLE} and {connection.TOKEN_VARIABLE}. Set the other.")

    async def join(memory: Memory) -> str:
        membership, place = memory.sync.membership, await memory.place(None)
        before = connection.load(memory.home) or Connection(url=url, sandbox=True)
        wanted = with_environment(replace(before, token=token), url)
        proposal = await membership.propose(place, os.environ.get(connection.PROJECT_VARIABLE, ""), wanted)
        await membership.join(proposal)
        _raise_errors(await memory.run_job("sync"))
        return f"{place.project} has joined the hub's project {proposal.grant.name} as {proposal.grant.right}."

    return with_memory(join)


def with_environment(before: Connection, url: str) -> Connection:
    """At that address. What the user allowed for one address is not carried over to another."""
    url, ca_file = url.strip().rstrip("/"), os.environ.get(connection.CA_VARIABLE)
    is_same = url == before.url
    return replace(
        before,
        url=url,
        plain_http=(is_same and before.plain_http) or os.environ.get(connection.PLAIN_HTTP_VARIABLE) == "1",
        ca_file=os.path.abspath(ca_file) if ca_file else before.ca_file if is_same else "",
    )


def _raise_errors(report: Json) -> None:
    if errors := [log["error"] for log in report["logs"] if log["error"]]:
        raise ObserverError(styled(" ".join(errors)))


def _summary(log: Json) -> str:
    if log["restricted"]:
        return "local only or excluded, so only erasures are sent."
    parts = [f"{log['pulled']:,} pulled", "read only" if log["right"] == "reader" else f"{log['pushed']:,} pushed"]
    parts += [f"{log['forgotten']:,} forgotten"] * bool(log["forgotten"])
    parts += [f"{counted(log['conflicts'], 'conflict')} for `observer review`"] * bool(log["conflicts"])
    return f"{', '.join(parts)}.{' The hub had lost entries, and was refilled.' * log['refilled']}"
