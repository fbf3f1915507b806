"""The commands of whoever runs a hub. They need its database and the extra `hub`, and no data folder."""

import asyncio
from collections.abc import Awaitable, Callable
from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from observer.cli.common import conclude, print_each, print_json, say, show, styled
from observer.cli.options import JsonOption
from observer.cli.printing import local_time, print_field
from observer.records.codec import Json
from observer.records.problems import ObserverError, UsageError
from observer.records.wording import counted
from observer.sharing.hub import tokens
from observer.sharing.sync.protocol import Right

if TYPE_CHECKING:
    from observer.sharing.hub.database import Postgres
T = TypeVar("T")

DATABASE_VARIABLE = "OBSERVER_HUB_DATABASE_URL"

DatabaseOption = Annotated[
    str,
    typer.Option(
        metavar="URL",
        envvar=DATABASE_VARIABLE,
        show_default=False,
        help="The hub's PostgreSQL database. Prefer the variable: other users can see arguments.",
    ),
]

token = typer.Typer(help="Create, list, revoke and confirm the hub's tokens.", no_args_is_help=True)


def serve(
    database_url: DatabaseOption = "",
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 47700,
    tls_cert: Annotated[str | None, typer.Option(metavar="FILE", help="Serve HTTPS with this certificate.")] = None,
    tls_key: Annotated[str | None, typer.Option(metavar="FILE", help="The certificate's key.")] = None,
    plain_http: Annotated[
        bool, typer.Option("--plain-http", help="Insist on plain HTTP beyond loopback, as behind a TLS proxy.")
    ] = False,
    requests_per_minute: Annotated[int, typer.Option(min=1, help="The limit for each token.")] = 1200,
) -> None:
    """Run a hub. Any number of them can serve one database."""
    _check(database_url)
    from observer.sharing.hub import server

    asyncio.run(server.serve(database_url, host, port, tls_cert, tls_key, plain_http, requests_per_minute))


@token.command()
def create(
    person: Annotated[
        str, typer.Argument(metavar="PERSON", help="Whose it is. Tokens with the same person share a personal log.")
    ],
    reader: Annotated[list[str] | None, typer.Option(metavar="NAME", help="A project that it may pull.")] = None,
    writer: Annotated[list[str] | None, typer.Option(metavar="NAME", help="One that it may also push to.")] = None,
    admin: Annotated[list[str] | None, typer.Option(metavar="NAME", help="One that it may also audit.")] = None,
    personal: Annotated[
        bool, typer.Option(help="Whether it reaches the person's session records and global lessons.")
    ] = True,
    days: Annotated[float, typer.Option(help="How long it lasts.")] = 90,
    label: Annotated[str, typer.Option(help="What it is for.", show_default=False)] = "",
    database_url: DatabaseOption = "",
    as_json: JsonOption = False,
) -> None:
    """Make a token, and print it this once. Name a project like its remote: github.com/acme/shop."""
    rights = {name: right for right, names in zip(Right, (reader, writer, admin), strict=True) for name in names or ()}
    token_id, secret = with_database(
        database_url,
        lambda postgres: tokens.create(postgres, person, rights, days=days, label=label, personal=personal),
    )
    if as_json:
        print_json({"id": token_id, "token": secret})
    else:
        say(f"Token {token_id} for {person}, valid for {days:g} days. It is not shown again.")
        show(secret)


@token.command("list")
def list_tokens(database_url: DatabaseOption = "", as_json: JsonOption = False) -> None:
    """List the tokens with their rights."""
    found = with_database(database_url, tokens.every)
    print_each(as_json, found, _print_token, "No tokens yet. `observer hub token create` makes one.")


@token.command()
def revoke(
    token_id: Annotated[str, typer.Argument(metavar="ID", help="As listed.", show_default=False)] = "",
    person: Annotated[str, typer.Option(help="Revoke all of this person's instead.", show_default=False)] = "",
    database_url: DatabaseOption = "",
    as_json: JsonOption = False,
) -> None:
    """Revoke a token, at once and on every replica."""
    if bool(token_id) == bool(person):
        raise UsageError("Say what to revoke: one token by its id, or all of a --person.")
    ids = with_database(database_url, lambda postgres: tokens.revoke(postgres, token_id=token_id, person=person))
    conclude(as_json, {"revoked": ids}, f"Revoked {counted(len(ids), 'token')}.")


@token.command()
def confirm(
    ids: Annotated[list[str] | None, typer.Argument(metavar="ID...", help="As listed.", show_default=False)] = None,
    person: Annotated[list[str] | None, typer.Option(help="All of this person's.", show_default=False)] = None,
    database_url: DatabaseOption = "",
    as_json: JsonOption = False,
) -> None:
    """Let tokens serve again after a restore, with the rights that they had in the dump."""
    if not (ids or person):
        raise UsageError("Say what to confirm: tokens by their ids, or all of a --person. `hub token list` shows them.")
    done = with_database(database_url, lambda postgres: tokens.confirm(postgres, ids or (), person or ()))
    conclude(as_json, {"confirmed": done}, f"Confirmed {counted(len(done), 'token')}.")


def _print_token(each: Json) -> None:
    show(styled(each["id"], bold=True), styled(f"  {each['person']}  {each['state']}  {each['label']}".rstrip()))
    rights = [f"{right} of {name}" for name, right in each["projects"].items()]
    print_field("Rights", ", ".join(rights + ["personal log"] * each["personal"]))
    print_field("Expires", local_time(each["expires_at"]))
    print_field("Used", local_time(each["used_at"]) if each["used_at"] else "")


def _check(database_url: str) -> None:
    if not (find_spec("psycopg") and find_spec("psycopg_pool")):
        raise ObserverError(
            "Running a hub needs PostgreSQL's driver. Run `scripts/install --hub`, "
            "or install the package as session-observer[hub]."
        )
    if not database_url:
        raise UsageError(f"The hub's database is not named. Set {DATABASE_VARIABLE} to a postgresql:// URL.")


def with_database(url: str, work: Callable[["Postgres"], Awaitable[T]]) -> T:
    _check(url)
    from observer.sharing.hub import database

    async def run() -> T:
        async with database.connect(url) as postgres:
            return await work(postgres)

    return asyncio.run(run())
