"""Backups of the database, and going back to one. What was forgotten is in none of them, and returns with none.

A backup is one SQLite file. Restoring never needs the database that it replaces, and keeps that as a backup too.
"""

import asyncio
import os
import shutil
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal

from observer.records.problems import ObserverError, UsageError
from observer.store import erase, loss, snapshots
from observer.store.database import Database
from observer.store.home import Home
from observer.store.lock import Lock, try_lock
from observer.store.sql import StoreError
from observer.upkeep.forgetting import erasure

Occasion = Literal["scheduled", "manual", "replaced", "damaged"]

KEPT: dict[Occasion, int] = {"scheduled": 3, "manual": 5, "replaced": 2, "damaged": 2}
LOCK_TRIES = 40

_SIDE_FILES = ("-wal", "-shm", "-journal")


def available(home: Home) -> list[Path]:
    """What `restore` chooses from, newest first. A lost database's go before those of the one that took its place."""
    found = [path for kind in ("scheduled", "manual", "lost") for path in home.backups.glob(f"*-{kind}.db")]
    last = loss.last_backup(home)
    return sorted(found, key=lambda path: (path.stem.endswith("-lost") and path.name <= last, path), reverse=True)


async def backup(home: Home, target: Path | None = None, *, occasion: Occasion = "manual") -> Path:
    """Without a target it goes among observer's own, and the oldest of its kind makes room."""
    if target is not None and target.is_dir():
        target = target / f"observer-{_name(occasion, datetime.now(UTC))}"
    if target is not None and os.path.lexists(target):
        raise UsageError(f"{target} exists already. Name a new file, or a folder.")
    async with _workshop(home) as scratch:
        await asyncio.to_thread(snapshots.copy, home.database, scratch.database)
        if not await asyncio.to_thread(snapshots.is_sound, scratch.database):
            raise StoreError(f"The database {home.database} is damaged. Run `observer restore` to go back to a backup.")
        if target is None:
            return _shelve(home, scratch.database, occasion)
        with _explained(target):
            await asyncio.to_thread(shutil.move, scratch.database, target)
        return target.absolute()


async def restore(home: Home, path: Path | None = None) -> Path:
    """Replaces the database with this backup, or else the newest sound one. Returns the one that it used."""
    if path is not None and not path.is_file():
        raise ObserverError(f"{path}: no such file. Give a backup, or nothing for the newest in {home.backups}.")
    if path is not None and home.database.exists() and path.samefile(home.database):
        raise UsageError(f"{path} is the database itself. Give a backup, or nothing for the newest.")
    async with _sole_use(home), _workshop(home) as scratch:
        for candidate in [path] if path else available(home):
            if await _prepare(home, candidate, scratch):
                await asyncio.to_thread(_swap, home, scratch)
                return candidate
    if path:
        raise ObserverError(f"{path} is damaged, or is not a backup of observer. Nothing was changed; try another.")
    raise ObserverError(
        f"There is no sound backup in {home.backups}. Name one kept elsewhere, or move {home.database} away "
        "and run `observer backfill` to learn from the transcripts again."
    )


async def scrub(home: Home) -> None:
    """Erases what was forgotten from observer's own backups. One that cannot be read is deleted instead."""
    async with _workshop(home) as scratch:
        for path in sorted(home.backups.glob("*.db")):
            if await _prepare(home, path, scratch):
                os.replace(scratch.database, path)
            else:
                _remove(path)


async def _prepare(home: Home, path: Path, scratch: Home) -> bool:
    """Makes the scratch database a current, scrubbed copy of a backup. False if that is not sound."""
    _remove(scratch.database)
    with _explained(path):
        for suffix in ("", "-wal"):  # a plain copy of a data folder has its last commits in the WAL
            if not suffix or os.path.exists(f"{path}{suffix}"):
                await asyncio.to_thread(shutil.copyfile, f"{path}{suffix}", f"{scratch.database}{suffix}")
    scratch.database.chmod(0o600)
    if not await asyncio.to_thread(snapshots.is_sound, scratch.database):
        return False
    async with Database(scratch) as db:
        if await erasure.catch_up(db, home):
            async with db.maintain() as sql:
                await erase.compact(sql)
    return True


def _swap(home: Home, scratch: Home) -> None:
    if home.database.exists():
        snapshots.carry_pauses(home.database, scratch.database)
        previous = scratch.path / "previous.db"
        if snapshots.is_sound(home.database):
            snapshots.copy(home.database, previous)
            _shelve(home, previous, "replaced")
        else:
            shutil.copy(home.database, previous)
            _shelve(home, previous, "damaged")
    snapshots.use_wal(scratch.database)
    # Before the move: an old WAL beside the new file would damage it.
    for suffix in _SIDE_FILES:
        Path(f"{home.database}{suffix}").unlink(missing_ok=True)
    os.replace(scratch.database, home.database)
    home.lost.unlink(missing_ok=True)


def _shelve(home: Home, path: Path, occasion: Occasion) -> Path:
    now = datetime.now(UTC)
    target = home.backups / _name(occasion, now)
    # One named while the clock was ahead would pass for the newest ever after.
    ahead = sorted((old for old in home.backups.glob("[0-9]*Z-*.db") if old.name > target.name), reverse=True)
    for place, old in enumerate(ahead, 1):
        old.rename(home.backups / _name(old.stem.partition("-")[2], now - timedelta(microseconds=place)))
    os.replace(path, target)
    others = sorted(set(home.backups.glob(f"*-{occasion}.db")) - {target}, reverse=True)
    for old in others[KEPT[occasion] - 1 :]:
        _remove(old)
    return target


def _name(occasion: str, at: datetime) -> str:
    return f"{at:%Y%m%dT%H%M%S.%f}Z-{occasion}.db"


def _remove(database: Path) -> None:
    for suffix in ("", *_SIDE_FILES):
        Path(f"{database}{suffix}").unlink(missing_ok=True)


@asynccontextmanager
async def _workshop(home: Home) -> AsyncIterator[Home]:
    """An empty scratch folder, and the backups to oneself: one taken during a forget would escape its scrubbing."""
    home.create()
    scratch = Home(home.backups / ".scratch")
    with _explained(home.backups), ExitStack() as afterwards:
        home.backups.mkdir(mode=0o700, exist_ok=True)
        descriptor = os.open(home.backups, os.O_RDONLY)
        afterwards.callback(os.close, descriptor)
        while not try_lock(descriptor):
            await asyncio.sleep(0.05)
        shutil.rmtree(scratch.path, ignore_errors=True)  # left by a process that was killed
        afterwards.callback(shutil.rmtree, scratch.path, ignore_errors=True)
        scratch.create()
        yield scratch


@asynccontextmanager
async def _sole_use(home: Home) -> AsyncIterator[None]:
    lock = Lock(home)
    for _ in range(LOCK_TRIES):
        if lock.take("command"):
            break
        await asyncio.sleep(0.05)
    else:
        raise ObserverError("observer is using the database. Run `observer stop`, then restore.")
    try:
        yield
    finally:
        lock.release()


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ObserverError(f"{path}: {error.strerror}. Check the path, its permissions and the free space.") from error
