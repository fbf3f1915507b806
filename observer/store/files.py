"""Reading text as people save it, and writing files so that a crash leaves the old one or the new one."""

import json
import os
import tempfile
from pathlib import Path

from observer.records.problems import ObserverError


def encoding_of(head: bytes) -> str:
    """UTF-8, UTF-16 or UTF-32, by a file's first bytes. A log that was truncated under its writer starts with NULs."""
    return json.detect_encoding(head) if any(head[:2]) or head.startswith(b"\0\0\xfe\xff") else "utf-8"


def read_text(path: Path) -> str:
    """The file's text with LF line ends and no byte order mark."""
    try:
        data = path.read_bytes()
        return data.decode(encoding_of(data)).replace("\r\n", "\n").replace("\r", "\n")
    except OSError as error:
        raise ObserverError(
            f"{path}: cannot be read ({error.strerror}). Check the path and its permissions."
        ) from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ObserverError(f"{path}, line {line}: not valid {error.encoding.upper()}. Save it as UTF-8.") from error


def write_atomically(path: Path, content: str | bytes, mode: int = 0o600) -> None:
    """Writes through a symlink. An existing file keeps its permissions; a new one gets `mode`."""
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    descriptor, temporary = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name}.")
    try:
        with os.fdopen(descriptor, "wb") as file:
            os.fchmod(descriptor, target.stat().st_mode & 0o777 if target.exists() else mode)
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(descriptor)
        os.replace(temporary, target)
    except BaseException:
        os.unlink(temporary)
        raise
