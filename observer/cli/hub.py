"""`observer hub`: using a hub from this machine. The commands that run one are in `hub_operator`."""

import os
import sys
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import Annotated, TypeVar

import typer

from observer.capture.scope import Place
from observer.cli import hub_operator
from observer.cli.common import can_ask, conclude, confirm, print_json, say, show, styled, with_memory
from observer.cli.options import JsonOption, ProjectOption, YesOption
from observer.cli.printing import local_time, print_field
from observer.cli.sync import print_round, with_environment
from observer.memory.facade import Memory
from observer.records.codec import Json
from observer.records.problems import UsageError
from observer.records.times import to_iso
from observer.records.wording import counted
from observer.sharing.hub.audit import newest
from observer.sharing.sync import connection
from observer.sharing.sync.connection import Connection, Sessions
from observer.sharing.sync.membership import Membership
from observer.sharing.sync.protocol import AuditLine
from observer.store.home import Home

T = TypeVar("T")

app = typer.Typer(help="Join a hub, or run one.", no_args_is_help=True)

NameArgument = Annotated[
    str,
    typer.Argument(metavar="NAME", help="The project's name on the hub; by default its remote.", show_default=False),
]

_SESSIONS = {
    Sessions.JOINED: "of joined projects go to your other machines",
    Sessions.ALL: "of all projects, except those that are local only, go to your other machines",
    Sessions.NONE: "stay on this machine",
}


@app.command()
def connect(
    url: Annotated[str, typer.Argument(metavar="URL", help="The hub's address.", show_default=False)] = "",
    sessions: Annotated[
        Sessions | None, typer.Option(help="Whose session records go to your other machines; at first, joined.")
    ] = None,
    ca_file: Annotated[str | None, typer.Option(metavar="FILE", help="Trust this certificate authority.")] = None,
    plain_http: Annotated[bool, typer.Option("--plain-http", help="Insist on plain HTTP beyond loopback.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Give this machine its hub and token, or change them.

    The token is read from OBSERVER_HUB_TOKEN, the terminal or standard input; an empty one keeps the present token.
    """
    wanted = _wanted(url, plain_http, ca_file)
    wanted = replace(wanted, sessions=sessions or wanted.sessions, sandbox=False)
    access = with_memory(lambda memory: memory.sync.membership.connect(wanted))
    rights = {grant.name: grant.right.value for grant in access.grants if grant.name}
    if as_json:
        print_json(
            {"url": wanted.url, "person": access.person, "expires_at": to_iso(access.expires_at), "projects": rights}
        )
        return
    say(f"Connected to {wanted.url} as {access.person}, until {local_time(to_iso(access.expires_at), '%Y-%m-%d')}.")
    if access.to(""):
        say(f"Your global lessons follow you. Session records {_SESSIONS[wanted.sessions]}.")
    for name, right in rights.items():
        say(f"In its clone, `observer hub join {name}` joins as {right}.")


@app.command()
def join(
    name: NameArgument = "",
    url: Annotated[str, typer.Option(help="Connect to this hub first.", show_default=False)] = "",
    project: ProjectOption = None,
    yes: YesOption = False,
    as_json: JsonOption = False,
) -> None:
    """Share this project's lessons, and pull the team's."""
    wanted = _wanted(url) if url or connection.load(Home.locate()) is None else None
    proposal = _in_project(project, lambda membership, place: membership.propose(place, name, wanted))
    sending = f"Its {counted(proposal.observations, 'lesson')} and all later ones go to the team, with their history."
    question = f"Join {proposal.place.project} as {proposal.grant.name}? "
    question += "The token may only read." if proposal.grant.right == "reader" else sending
    if wanted:
        question += f" Your global lessons follow you, and session records {_SESSIONS[wanted.sessions]}."
    if not (proposal.is_joined or confirm(styled(question), yes)):
        raise typer.Exit(1)

    async def join_and_sync(memory: Memory) -> Json:
        await memory.sync.membership.join(proposal)
        return await memory.run_job("sync")

    print_round(with_memory(join_and_sync), as_json)


@app.command()
def leave(project: ProjectOption = None, as_json: JsonOption = False) -> None:
    """Stop syncing this project. What was pulled stays here, and what was pushed stays on the hub."""
    name = _in_project(project, Membership.leave)
    conclude(as_json, {"name": name}, f"{name} is no longer synced.")


@app.command()
def disconnect(as_json: JsonOption = False) -> None:
    """Leave every project, and delete the token from this machine."""
    existed = with_memory(lambda memory: memory.sync.membership.disconnect())
    message = "Disconnected. The token holds until it is revoked or expires." if existed else "This machine has no hub."
    conclude(as_json, {"disconnected": existed}, message)


@app.command()
def status(as_json: JsonOption = False) -> None:
    """Show this machine's hub and joined projects. The hub is not asked."""
    report = with_memory(lambda memory: memory.sync.status())
    if as_json:
        print_json(report)
    elif not report["url"]:
        say("This machine has no hub. `observer hub connect URL` gives it one.")
    else:
        show(styled(report["url"], bold=True), styled(f" as {report['person']}{', a sandbox' * report['sandbox']}"))
        print_field("Sessions", _SESSIONS[report["sessions"]])
        for each in report["projects"]:
            print_field("Joined", f"{each['project']} as {each['name']}")
        for problem in report["problems"]:
            print_field("Problem", problem)


@app.command()
def audit(
    name: NameArgument = "",
    limit: Annotated[int, typer.Option(min=1, max=10**9, help="How many of the newest lines.")] = 100,
    database_url: hub_operator.DatabaseOption = "",
    as_json: JsonOption = False,
) -> None:
    """List who wrote what. A project's admin sees that project; the database's URL opens the whole hub."""

    async def ask(membership: Membership, place: Place) -> Sequence[AuditLine]:
        async with membership.remote() as remote:
            return await remote.audit(name or await membership.name_of(place), limit)

    if database_url:
        lines = hub_operator.with_database(database_url, lambda postgres: newest(postgres, limit, name or None))
    else:
        lines = list(_in_project(None, ask))
    if as_json:
        fields = ("number", "person", "token", "action", "project", "detail")
        print_json([{"at": to_iso(line.at)} | {key: getattr(line, key) or None for key in fields} for line in lines])
    for line in () if as_json else lines:
        who = f"{line.person} ({line.token})" if line.person else "operator"
        when = local_time(to_iso(line.at), "%Y-%m-%d %H:%M:%S")
        show(styled("  ".join((when, who, line.project or "-", line.action, line.detail))))


@app.command()
def expel(
    person: Annotated[str, typer.Argument(metavar="PERSON", help="As their tokens name them.")],
    name: NameArgument = "",
    yes: YesOption = False,
    as_json: JsonOption = False,
) -> None:
    """As a project's admin, take it from all of a person's tokens."""

    async def ask(memory: Memory) -> int:
        async with memory.sync.membership.remote() as remote:
            return await remote.expel(name, person)

    name = name or _in_project(None, Membership.name_of)
    if not confirm(styled(f"Take {name} from {person}? Only a new token gives it back."), yes):
        raise typer.Exit(1)
    tokens = with_memory(ask)
    message = f"{counted(tokens, 'token')} lost {name}. What was pulled with them stays where it is."
    conclude(as_json, {"tokens": tokens}, message)


app.command()(hub_operator.serve)
app.add_typer(hub_operator.token, name="token")


def _in_project(project: str | None, work: Callable[[Membership, Place], Awaitable[T]]) -> T:
    async def run(memory: Memory) -> T:
        return await work(memory.sync.membership, await memory.place(project))

    return with_memory(run)


def _wanted(url: str, plain_http: bool = False, ca_file: str | None = None) -> Connection:
    before = connection.load(Home.locate()) or Connection(url="")
    if not (url := url or os.environ.get(connection.URL_VARIABLE) or before.url):
        raise UsageError("This machine has no hub yet. Give its address: `observer hub connect URL`.")
    wanted = with_environment(before, url)
    wanted = replace(
        wanted,
        plain_http=plain_http or wanted.plain_http,
        ca_file=os.path.abspath(ca_file) if ca_file else wanted.ca_file,
    )
    connection.check_url(wanted)
    # The saved token goes to no other address than its own.
    if not (token := _read_token() or (before.token if before.url == wanted.url else "")):
        raise UsageError(f"There is no token. Put it in {connection.TOKEN_VARIABLE}, or on standard input.")
    return replace(wanted, token=token)


def _read_token() -> str:
    if token := os.environ.get(connection.TOKEN_VARIABLE):
        return token.strip()
    if can_ask():
        return str(typer.prompt("Token", default="", show_default=False, hide_input=True, err=True)).strip()
    return sys.stdin.buffer.readline(1000).decode(errors="replace").strip() if sys.stdin else ""
