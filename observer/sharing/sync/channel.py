"""One log during one round: where this store stands with it, the way to the hub, and what has been done so far."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import asdict, dataclass, field

from observer.records.codec import Json
from observer.sharing.sync.remote import Remote
from observer.store import sync
from observer.store.database import Database
from observer.store.sql import Sql


class LeftError(Exception):
    """The user left the log while it was being synced."""


@dataclass(slots=True)
class Outcome:
    """What one round did for one log."""

    name: str
    project: str | None  # its path here; None for the personal log
    right: str | None = None
    pushed: int = 0
    pulled: int = 0
    forgotten: int = 0
    conflicts: int = 0
    refilled: bool = False
    restricted: bool = False  # it is local_only or excluded, so only its erasures were sent
    skipped: list[str] = field(default_factory=list)  # entries that one side would not take, and why
    error: str | None = None

    def to_json(self) -> Json:
        return asdict(self) | {"name": self.name or None}


@dataclass(slots=True)
class Channel:
    db: Database
    remote: Remote
    log: sync.Log
    outcome: Outcome

    async def refresh(self, sql: Sql) -> None:
        if (log := await sync.log(sql, self.log.id)) is None:
            raise LeftError
        self.log = log

    @asynccontextmanager
    async def write(self) -> AsyncIterator[Sql]:
        """A transaction in which the log is still joined, and after which `log` is up to date."""
        async with self.db.write() as tx:
            await self.refresh(tx)
            yield tx
            await self.refresh(tx)
