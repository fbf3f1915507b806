"""Opens the daemon's two doors: the owner's Unix socket, and a port on loopback."""

import contextlib
import os
import socket
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path

from observer.records.codec import digest
from observer.store.home import Home

MAX_SOCKET_PATH = 100  # bytes; the kernel allows 104 on macOS and 108 on Linux
BACKLOG = 512


@contextlib.contextmanager
def unix_socket(home: Home) -> Iterator[socket.socket]:
    """Only for the holder of the lock, so whatever is found at the path was left by a daemon that died."""
    fits = len(os.fsencode(home.socket.parent.resolve() / home.socket.name)) <= MAX_SOCKET_PATH
    path = home.socket.parent.resolve() / home.socket.name if fits else _short_folder(home) / home.socket.name
    for stale in (home.socket, path):
        stale.unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))
        path.chmod(0o600)
        listener.listen(BACKLOG)
        if not fits:
            home.socket.symlink_to(path)
        ours = path.stat()
        try:
            yield listener
        finally:
            with contextlib.suppress(OSError):
                if os.path.samestat(path.stat(), ours):  # after a deleted data folder it may be the next daemon's
                    path.unlink()
                    if not fits:
                        path.parent.rmdir()
                        home.socket.unlink()


def loopback_socket(port: int) -> socket.socket | None:
    """On the wished-for port, or on any if that is taken. None where there is no loopback at all."""
    for candidate in (port, 0):
        with contextlib.suppress(OSError):
            return socket.create_server(("127.0.0.1", candidate), backlog=BACKLOG)
    return None


def _short_folder(home: Home) -> Path:
    folder = Path("/tmp").resolve() / f"observer-{os.getuid()}-{digest(home.path)}"
    with contextlib.suppress(OSError):
        folder.mkdir(mode=0o700, exist_ok=True)
        status = folder.lstat()
        if stat.S_ISDIR(status.st_mode) and status.st_uid == os.getuid() and not status.st_mode & 0o077:
            return folder
    return Path(tempfile.mkdtemp(prefix="observer-", dir=folder.parent))  # someone else has taken the name
