"""The OS lock that decides who may migrate, tail, distil and spend. It dies with its holder, so it is never stale."""

import contextlib
import fcntl
import os
from dataclasses import dataclass
from typing import Literal

from observer.records.problems import ObserverError
from observer.store.home import Home

Role = Literal["daemon", "command"]


@dataclass(frozen=True, slots=True)
class Holder:
    role: str  # empty in the instant between taking the lock and signing it
    pid: int


class Lock:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._descriptor: int | None = None

    def take(self, role: Role) -> bool:
        """Never waits."""
        self._home.create()
        descriptor = os.open(self._home.lock, os.O_RDWR | os.O_CREAT, 0o600)
        if not try_lock(descriptor):
            os.close(descriptor)
            return False
        try:
            # A fixed width overwrites in place, which works on a full disk too, except for the very first time.
            os.pwrite(descriptor, f"{role} {os.getpid()}".ljust(32).encode(), 0)
        except OSError as error:
            os.close(descriptor)
            raise ObserverError(f"{self._home.lock}: {error.strerror}. Check the disk and its free space.") from error
        self._descriptor = descriptor
        return True

    def release(self) -> None:
        if self._descriptor is not None:
            with contextlib.suppress(OSError):  # nobody reads the name in a lock that is free
                os.pwrite(self._descriptor, b" " * 32, 0)
            os.close(self._descriptor)
            self._descriptor = None

    @property
    def held(self) -> bool:
        return self._descriptor is not None

    def is_in_place(self) -> bool:
        """False once the data folder was deleted: the lock then keeps nobody out."""
        try:
            return self._descriptor is not None and os.path.samestat(os.fstat(self._descriptor), self._home.lock.stat())
        except OSError:
            return False


def holder(home: Home) -> Holder | None:
    """Who holds the lock now. Asking holds it for an instant, so those who want it try more than once."""
    with contextlib.suppress(FileNotFoundError, NotADirectoryError), home.lock.open("rb") as file:
        if not try_lock(file.fileno(), fcntl.LOCK_SH):
            role, _, pid = file.read().decode(errors="replace").strip().partition(" ")
            return Holder(role, int(pid) if pid.isdigit() else 0)
    return None


def try_lock(descriptor: int, kind: int = fcntl.LOCK_EX) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
