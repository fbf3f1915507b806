"""The journal of what was forgotten: ids, projects' paths and times, never text.

It is kept in a file beside the database, so that it holds even when a damaged database is replaced by an old backup.
"""

import os
import time
import uuid
from dataclasses import dataclass, field

from observer.records import codec
from observer.records.problems import ObserverError
from observer.store.home import Home


@dataclass(frozen=True, slots=True, kw_only=True)
class Forgetting:
    """What one act of forgetting covers."""

    observations: tuple[str, ...] = ()  # uids
    events: tuple[str, ...] = ()  # uids
    sessions: tuple[str, ...] = ()  # the agents' own ids
    projects: tuple[str, ...] = ()  # uids
    # Those projects' sessions. A database that never knew the projects would give them other uids.
    their_sessions: tuple[str, ...] = ()
    within: str = ""  # the uid of the one project whose sessions and events are meant; empty for any
    # How that project was known, for a database that knows it by another uid, as several projects, or not at all.
    # Without them, as in the first release's journal, sessions are kept out of every project.
    path: str = ""
    aliases: dict[str, str] = field(default_factory=dict)  # each path, and its kind
    folders: tuple[str, ...] = ()  # where those sessions ran whose records came from elsewhere
    at: float = field(default_factory=time.time)  # sessions and projects are forgotten up to this time
    # Those of the projects' sessions that a clock has dated later than that, and until when.
    ahead: dict[str, float] = field(default_factory=dict)
    uid: str = field(default_factory=lambda: uuid.uuid4().hex[:20])


def record(home: Home, forgetting: Forgetting) -> None:
    try:
        with open(os.open(home.journal, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "wb") as file:
            # Starting on a new line keeps a record that was cut off from spoiling this one.
            file.write(f"\n{codec.dumps(forgetting)}".encode())
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise ObserverError(f"{home.journal}: {error.strerror}, so nothing was forgotten. Check the disk.") from error


def recorded(home: Home) -> list[Forgetting]:
    if not home.journal.exists():
        return []
    found = []
    for line in home.journal.read_bytes().splitlines():
        try:
            found.append(codec.loads(Forgetting, line.decode()))
        except ValueError:  # blank, or cut off before anything was erased
            continue
    return found
