"""What the user chose to keep out: pauses, hubs that were left, trust, and what restrictions have reached, and when.

They are kept in a file beside the database, so that they hold when it is lost or replaced by an old backup. The file
is changed only inside a transaction, which keeps its writers apart.
"""

import uuid
from dataclasses import dataclass, replace
from pathlib import Path

from observer.records import codec
from observer.records.problems import ObserverError
from observer.store import meta, sync
from observer.store.files import read_text, write_atomically
from observer.store.projects import Sighting
from observer.store.sql import Sql, StoreError

FILE = "choices.json"


@dataclass(frozen=True, slots=True)
class Pause:
    start: float
    end: float | None = None


@dataclass(frozen=True, slots=True)
class Departure:
    uid: str
    name: str | None = None  # the hub's project, or None for the whole hub


@dataclass(frozen=True, slots=True)
class Exclusion:
    """While an entry was listed in `capture.exclude`."""

    entry: str
    start: float
    end: float | None = None


@dataclass(frozen=True, slots=True)
class Trust:
    """The user's latest answer about a repository."""

    uid: str
    project: str  # its uid, which a new database does not know
    repository: Sighting
    trusted: bool


@dataclass(frozen=True, slots=True)
class Choices:
    pauses: tuple[Pause, ...] = ()
    departures: tuple[Departure, ...] = ()
    exclusions: tuple[Exclusion, ...] = ()
    restricted: tuple[Sighting, ...] = ()
    trust: tuple[Trust, ...] = ()


def read(folder: Path) -> Choices:
    """`folder` is the data folder."""
    path = folder / FILE
    try:
        return codec.loads(Choices, read_text(path)) if path.exists() else Choices()
    except (ValueError, TypeError, AttributeError):
        raise ObserverError(
            f"{path} is damaged, so observer cannot tell what to keep out. Put back a copy, or delete it."
        ) from None


def write(tx: Sql, choices: Choices) -> None:
    if choices != read(tx.folder):
        try:
            write_atomically(tx.folder / FILE, codec.dumps(choices))
        except OSError as error:
            raise StoreError(f"{tx.folder / FILE}: {error.strerror}. Check the disk and its free space.") from error


async def set_paused(tx: Sql, paused: bool, now: float) -> None:
    await settle(tx)
    if not paused:
        await tx.run("UPDATE pauses SET ended_at = ? WHERE ended_at IS NULL", (now,))
    elif await meta.paused_since(tx) is None:
        await tx.run("INSERT INTO pauses (started_at) VALUES (?)", (now,))
    await settle(tx)


async def leave(tx: Sql, name: str | None) -> None:
    """Stops syncing the hub's project of that name, or with None all of them."""
    choices = read(tx.folder)
    write(tx, replace(choices, departures=(*choices.departures, Departure(uuid.uuid4().hex[:20], name))))
    await settle(tx)


async def are_settled(sql: Sql) -> bool:
    choices = read(sql.folder)
    return set(choices.pauses) == set(await _stored_pauses(sql)) and not await _missed(sql, choices)


async def settle(tx: Sql) -> None:
    """Gives the database what it lacks of the file, and the file the database's pauses."""
    choices = read(tx.folder)
    for departure in await _missed(tx, choices):
        await (sync.leave_all(tx) if departure.name is None else sync.leave(tx, departure.name))
        await meta.put(tx, f"left:{departure.uid}", True)
    by_start: dict[float, Pause] = {}
    for pause in (*choices.pauses, *await _stored_pauses(tx)):
        if pause.start not in by_start or by_start[pause.start].end is None:
            by_start[pause.start] = pause
    await tx.run("DELETE FROM pauses")
    await tx.many("INSERT INTO pauses VALUES (?, ?)", [(pause.start, pause.end) for pause in by_start.values()])
    write(tx, replace(choices, pauses=tuple(by_start.values())))


async def _stored_pauses(sql: Sql) -> list[Pause]:
    return [Pause(*row) for row in await sql.all("SELECT started_at, ended_at FROM pauses ORDER BY rowid")]


async def _missed(sql: Sql, choices: Choices) -> list[Departure]:
    return [departure for departure in choices.departures if not await meta.get(sql, f"left:{departure.uid}")]
