"""Notices that a database is gone. Its backups are set aside for good, and the loss is shown until it is settled.

A new database is still made, so that capture goes on meanwhile.
"""

import contextlib

from observer.records.problems import Problem
from observer.store.files import write_atomically
from observer.store.home import Home
from observer.store.sql import StoreError


def mark_database(home: Home) -> None:
    """Leaves the sign by which its absence is told from a first start."""
    if not home.made.exists():
        with contextlib.suppress(OSError):  # a full disk must not keep it from being read
            home.made.touch(0o600)


def before_new_database(home: Home) -> None:
    """For the holder of the lock. It can be cut short and repeated."""
    backups = [*home.backups.glob("*-scheduled.db"), *home.backups.glob("*-manual.db")]
    if not (backups or home.made.exists()):
        return
    renamed = {path: path.with_name(f"{path.name.rpartition('-')[0]}-lost.db") for path in backups}
    try:
        if not last_backup(home):  # after a second loss, the first is still the one to go back to
            write_atomically(home.lost, max((path.name for path in renamed.values()), default=""))
        for old, new in renamed.items():
            old.rename(new)
    except OSError as error:
        raise StoreError(
            f"The database {home.database} is gone, and its backups cannot be set aside ({error.strerror}). "
            "Check the folder's permissions and free space, then run `observer restore`."
        ) from error


def last_backup(home: Home) -> str:
    """The name of the lost database's newest backup. Empty if it had none, or nothing is lost."""
    try:
        return home.lost.read_text(encoding="ascii", errors="replace").strip()
    except FileNotFoundError:
        return ""


def problems(home: Home) -> list[Problem]:
    if not home.lost.exists():
        return []
    back = (
        "`observer restore` goes back to its last backup."
        if last_backup(home)
        else "It had no backup here: `observer restore FILE` takes one from elsewhere, and `observer backfill` learns "
        "from the transcripts again."
    )
    message = "The database was lost, and an empty one took its place."
    return [Problem("database:lost", message, f"{back} To go on with the new one, delete {home.lost}.")]
