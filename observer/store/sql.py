"""Runs statements on one connection, and turns SQLite's faults into errors that name a remedy."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import aiosqlite

from observer.records import codec
from observer.records.problems import ObserverError

T = TypeVar("T")
Parameters = Sequence[Any]
Row = sqlite3.Row

# `x IN {EACH}` with a collection as its parameter: one statement for any number of values.
EACH = "(SELECT value FROM json_each(?))"

_RESTORE = "Run `observer restore` to go back to the last backup."
_FAULTS = {
    sqlite3.SQLITE_BUSY: "is locked by another program. Close that program; observer tries again by itself.",
    sqlite3.SQLITE_FULL: "cannot grow, because the disk is full. Free some space; observer then catches up.",
    sqlite3.SQLITE_IOERR: "cannot be read or written. Check the disk and its free space.",
    sqlite3.SQLITE_CANTOPEN: "cannot be opened. Check its folder's permissions and the disk's free space.",
    sqlite3.SQLITE_READONLY: "is read-only, or was moved. Check its permissions, then run `observer start`.",
    sqlite3.SQLITE_CORRUPT: f"is damaged. {_RESTORE}",
    sqlite3.SQLITE_NOTADB: f"is damaged or is not a database. {_RESTORE}",
}
# SQLite keeps no checksums, so damage within a long text shows only when that text is parsed.
_GARBLED = ("Could not decode to UTF-8", "malformed JSON")


class StoreError(ObserverError):
    """The database cannot be used as it is."""


def bound(parameters: Parameters) -> list[Any]:
    """A collection or an iterator is passed as a JSON array."""
    single = str | bytes | int | float | None
    return [each if isinstance(each, single) else json.dumps(list(each)) for each in parameters]


def parsed(kind: type[T], stored: str, /, **fields: Any) -> T:
    """A record from its stored JSON, as `codec.loads` gives it."""
    try:
        return codec.loads(kind, stored, **fields)
    except ValueError as error:
        raise StoreError(f"The database is damaged. {_RESTORE}") from error


@contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        code = sqlite3.SQLITE_CORRUPT if str(error).startswith(_GARBLED) else getattr(error, "sqlite_errorcode", 0)
        fault = _FAULTS.get(code & 0xFF)
        if fault is None:
            raise
        raise StoreError(f"The database {path} {fault}") from error


class Sql:
    def __init__(self, connection: aiosqlite.Connection, path: Path) -> None:
        self.connection = connection
        self.folder = path.parent  # the data folder
        self._path = path

    async def all(self, statement: str, parameters: Parameters = ()) -> list[Row]:
        with explained(self._path):
            return list(await self.connection.execute_fetchall(statement, bound(parameters)))

    async def records(self, kind: type[T], statement: str, parameters: Parameters = ()) -> list[T]:
        """The columns fill a named tuple in their order, and a dataclass by their names."""
        shape = tuple if issubclass(kind, tuple) else dict
        return [codec.from_plain(kind, shape(row)) for row in await self.all(statement, parameters)]

    async def record(self, kind: type[T], statement: str, parameters: Parameters = ()) -> T | None:
        return next(iter(await self.records(kind, statement, parameters)), None)

    async def one(self, statement: str, parameters: Parameters = ()) -> Row | None:
        rows = await self.all(statement, parameters)
        return rows[0] if rows else None

    async def value(self, statement: str, parameters: Parameters = ()) -> Any:
        """The first column of the first row, or None. With RETURNING, the way to get a new row's id."""
        row = await self.one(statement, parameters)
        return None if row is None else row[0]

    async def number(self, statement: str, parameters: Parameters = ()) -> int:
        """A count or an id. 0 if there is none."""
        return await self.value(statement, parameters) or 0

    async def tuples(self, statement: str, parameters: Parameters = ()) -> list[Any]:
        return [tuple(row) for row in await self.all(statement, parameters)]

    async def pairs(self, statement: str, parameters: Parameters = ()) -> dict[Any, Any]:
        """The second column by the first."""
        return dict(await self.tuples(statement, parameters))

    async def column(self, statement: str, parameters: Parameters = ()) -> list[Any]:
        return [row[0] for row in await self.all(statement, parameters)]

    async def run(self, statement: str, parameters: Parameters = ()) -> None:
        await self.all(statement, parameters)

    async def many(self, statement: str, rows: Iterable[Parameters]) -> None:
        if batch := list(rows):
            with explained(self._path):
                await self.connection.executemany(statement, batch)

    async def script(self, statements: str) -> None:
        with explained(self._path):
            await self.connection.executescript(statements)
