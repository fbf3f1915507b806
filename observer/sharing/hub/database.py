"""Reaches PostgreSQL and brings its schema up to date. Any number of replicas may do both at once.

No message repeats the database's URL, which may hold a password.
"""

import contextlib
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.rows import TupleRow
from psycopg_pool import AsyncConnectionPool

from observer.records.problems import ObserverError, UsageError

STEPS = Path(__file__).with_name("migrations")
MAX_CONNECTIONS = 10  # of one replica
WAIT_SECONDS = 5

_MIGRATION_LOCK = 0x6F62736572766572  # "observer"


class Postgres(psycopg.AsyncConnection[TupleRow]):
    async def rows(self, query: str, *parameters: object) -> list[TupleRow]:
        return await (await self.execute(query, parameters)).fetchall()

    async def column(self, query: str, *parameters: object) -> list[Any]:
        return [row[0] for row in await self.rows(query, *parameters)]

    @contextlib.asynccontextmanager
    async def writing(self) -> AsyncIterator[None]:
        """A transaction that is on disk when it ends, whatever the server's defaults."""
        async with self.transaction():
            await self.execute(
                """SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
                   SET LOCAL idle_in_transaction_session_timeout = '30s';
                   SELECT set_config('synchronous_commit', 'on', true)
                   WHERE current_setting('synchronous_commit') = 'off'""",
                prepare=False,
            )
            yield


Pool = AsyncConnectionPool[Postgres]


@contextlib.asynccontextmanager
async def connect(url: str) -> AsyncIterator[Postgres]:
    """One connection to a database that is up to date."""
    try:
        async with await Postgres.connect(_settings(url), autocommit=True) as postgres:
            await _migrate(postgres)
            yield postgres
    except psycopg.Error as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise ObserverError(
            f"PostgreSQL: {cause}. Check that it runs, and that the URL names a database of the hub's own."
        ) from None


def pool(url: str) -> Pool:
    """Not yet open. It outlives restarts of the database."""
    return AsyncConnectionPool(
        _settings(url),
        connection_class=Postgres,
        kwargs={"autocommit": True},
        min_size=1,
        max_size=MAX_CONNECTIONS,
        timeout=WAIT_SECONDS,
        reconnect_timeout=2,  # then the next request tries afresh, instead of waiting out a long backoff
        open=False,
    )


def _settings(url: str) -> str:
    try:
        given = conninfo_to_dict(url)
    except psycopg.Error:
        raise UsageError("That is not a database URL. Give one such as postgresql://user@host/observer.") from None
    usual = {"connect_timeout": WAIT_SECONDS, "application_name": "observer-hub", "tcp_user_timeout": 30_000}
    settings = {**usual, **given, "client_encoding": "UTF8"}
    return make_conninfo("", **{name: str(value) for name, value in settings.items()})


async def _migrate(postgres: Postgres) -> None:
    if postgres.info.parameter_status("server_encoding") not in ("UTF8", "SQL_ASCII"):
        raise ObserverError("The hub's database cannot hold all text. Create it with ENCODING 'UTF8'.")
    steps = sorted(STEPS.glob("*.sql"))
    async with postgres.writing():
        await postgres.execute("SELECT pg_advisory_xact_lock(%s)", (_MIGRATION_LOCK,))
        await postgres.execute("CREATE TABLE IF NOT EXISTS hub_migrations (name text PRIMARY KEY)")
        applied = set(await postgres.column("SELECT name FROM hub_migrations"))
        if unknown := applied - {step.stem for step in steps}:
            raise ObserverError(
                f"The hub's database was written by a newer observer (step {max(unknown)}), and is left as it is. "
                "Install the newer version."
            )
        for step in steps:
            if step.stem not in applied:
                await postgres.execute(step.read_bytes())
                await postgres.execute("INSERT INTO hub_migrations VALUES (%s)", (step.stem,))
