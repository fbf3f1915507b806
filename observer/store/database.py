"""Opens the store. Readers never wait for writers, and a write is all or nothing."""

import asyncio
import os
import sqlite3
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Self

import aiosqlite

from observer.store import loss, reindex
from observer.store.home import Home
from observer.store.lock import Lock
from observer.store.migrate import migrate, missing_steps
from observer.store.sql import Sql, StoreError, explained

OLDEST_SQLITE = (3, 35)  # for RETURNING, and upserts that name no column
BUSY_SECONDS = 10
MIGRATION_WAIT_SECONDS = 15

# A crash of the machine may cost the last commits but never splits one: their files are simply read again.
_PRAGMAS = """
    PRAGMA synchronous = NORMAL;
    PRAGMA foreign_keys = ON;
    PRAGMA secure_delete = ON;
    PRAGMA journal_size_limit = 8000000;
"""


class Database:
    read: Sql

    def __init__(self, home: Home, lock: Lock | None = None) -> None:
        """Pass the lock if you hold it. Otherwise it is taken for as long as a migration needs it."""
        self.home = home
        self._lock = lock or Lock(home)
        self._writing = asyncio.Lock()
        self._last_refusal: StoreError | None = None
        self._connections = AsyncExitStack()

    async def __aenter__(self) -> Self:
        if sqlite3.sqlite_version_info < OLDEST_SQLITE:
            raise StoreError(
                f"This Python has SQLite {sqlite3.sqlite_version}, and observer needs 3.35 or later. "
                "Install observer with `scripts/install`, which brings a Python that has it."
            )
        self.home.create()
        try:
            if not self.home.database.exists():
                # SQLite gives the WAL the database's permissions.
                os.close(os.open(self.home.database, os.O_CREAT | os.O_RDONLY, 0o600))
            self._file = self.home.database.stat()
            self._writer = await self._connect()
            await self._bring_up_to_date()
            loss.mark_database(self.home)
            self.read = await self._connect()
            await self.read.run("PRAGMA query_only = ON")
        except BaseException:
            await self._connections.aclose()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._connections.aclose()

    def is_in_place(self) -> bool:
        """False once the file was deleted or replaced: SQLite would go on writing to one that nobody can open."""
        try:
            return os.path.samestat(self._file, self.home.database.stat())
        except OSError:
            return False

    @asynccontextmanager
    async def write(self, *, dry_run: bool = False) -> AsyncIterator[Sql]:
        """A transaction. Keep it short, read through it while inside, and do not nest it. A dry run is rolled back."""
        refusal_before = self._last_refusal
        async with self._writing:
            if self._last_refusal is not refusal_before:  # or each writer in line would wait out a lock in turn
                raise StoreError(str(self._last_refusal))
            try:
                await self._begin()
                yield self._writer
                await self._writer.run("ROLLBACK" if dry_run else "COMMIT")
            except BaseException:
                await asyncio.shield(self._writer.connection.rollback())
                raise

    @asynccontextmanager
    async def maintain(self) -> AsyncIterator[Sql]:
        """The writing connection outside any transaction, for VACUUM, checkpoints and backups."""
        async with self._writing:
            yield self._writer

    async def _begin(self) -> None:
        try:
            await self._writer.run("BEGIN IMMEDIATE")
        except StoreError as refusal:
            self._last_refusal = refusal
            raise

    async def _connect(self) -> Sql:
        with explained(self.home.database):
            connection = await self._connections.enter_async_context(
                aiosqlite.connect(self.home.database, isolation_level=None, timeout=BUSY_SECONDS)
            )
        connection.row_factory = sqlite3.Row
        sql = Sql(connection, self.home.database)
        await sql.script(_PRAGMAS)
        return sql

    async def _bring_up_to_date(self) -> None:
        borrowed = not self._lock.held
        deadline = time.monotonic() + MIGRATION_WAIT_SECONDS
        while await missing_steps(self._writer) or await reindex.is_due(self._writer):
            if self._lock.held or self._lock.take("command"):
                try:
                    if not await self._writer.value("SELECT count(*) FROM sqlite_schema"):
                        loss.before_new_database(self.home)
                    await self._writer.run("PRAGMA journal_mode = WAL")
                    await migrate(self._writer)
                    async with self.write() as tx:
                        await reindex.if_due(tx)
                finally:
                    if borrowed:
                        self._lock.release()
            elif time.monotonic() < deadline:
                await asyncio.sleep(0.05)
            else:
                raise StoreError(
                    "The database needs an upgrade, but an older observer is using it. Run `observer upgrade`."
                )
