"""A transcript's lines as UTF-8, whether it is plain, compressed or UTF-16, in flat memory.

Offsets count those UTF-8 bytes. A place in the file is trusted only if the bytes before it are still the same.
"""

import codecs
import contextlib
import gzip
import io
import os
import sys
import threading
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from observer.records.codec import digest
from observer.store.files import encoding_of

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

DAMAGE = (EOFError, zlib.error, gzip.BadGzipFile, zstd.ZstdError)
_GZIP, _ZSTD = b"\x1f\x8b", b"\x28\xb5\x2f\xfd"
_UNPACKERS: dict[str, Any] = {"gzip": gzip.open, "zstd": zstd.open}
_CHUNK_BYTES = 2**16
_SEAL_BYTES = 256
_MAX_PARKED = 4


@dataclass(frozen=True, slots=True)
class Bookmark:
    offset: int = 0
    line: int = 0  # lines before the offset
    seal: str = ""  # digest of the file's first bytes and of those just before the offset


class Lines:
    """Use `open_lines`. What is taken from `stream` counts as read only once it is accepted."""

    def __init__(self, path: Path) -> None:
        self.stream = self._file = path.open("rb")
        self.identity = _identity(os.fstat(self._file.fileno()))
        self.offset = self.line = 0
        self.will_go_on = False  # whether another batch follows at once
        self._first = self._last = b""
        head = self._file.peek(4)
        self.compression = "zstd" if head.startswith(_ZSTD) else "gzip" if head.startswith(_GZIP) else ""
        if self.compression or not encoding_of(head).startswith("utf-8"):
            source = _UNPACKERS[self.compression](self._file) if self.compression else self._file
            self.stream = io.BufferedReader(_Decoded(source), _CHUNK_BYTES)

    @property
    def bookmark(self) -> Bookmark:
        return Bookmark(self.offset, self.line, digest(self._first, self._last) if self.offset else "")

    def accept(self, data: bytes) -> None:
        if self.offset < _SEAL_BYTES:
            self._first += data[: _SEAL_BYTES - self.offset]
        self._last = (self._last + data[-_SEAL_BYTES:])[-_SEAL_BYTES:]
        self.offset += len(data)
        self.line += data.endswith(b"\n")

    def skip_to(self, bookmark: Bookmark) -> bool:
        """Whether this is still the file that the bookmark was made in."""
        while self.offset < bookmark.offset:
            if self.stream is self._file and _SEAL_BYTES <= self.offset < bookmark.offset - _SEAL_BYTES:
                self.offset = self._file.seek(bookmark.offset - _SEAL_BYTES)
            data = self.stream.read(min(bookmark.offset - self.offset, _CHUNK_BYTES if self.offset else _SEAL_BYTES))
            if not data:
                return False
            self.accept(data)
        self.line = bookmark.line
        return self.bookmark == bookmark

    def close(self) -> None:
        """A stream that cannot seek stays open for the next batch, which would else decode it all again."""
        if not self.will_go_on or self.stream is self._file:
            self._file.close()
            return
        self.will_go_on = False
        with _parking:
            _parked.append(self)
            if len(_parked) > _MAX_PARKED:
                _parked.pop(0).close()


_parked: list[Lines] = []
_parking = threading.Lock()


def open_lines(path: Path, bookmark: Bookmark) -> Lines:
    """At the bookmark, or at the start if the file was truncated or replaced since. Raises OSError."""
    with _parking:
        for lines in _parked:
            if (lines.identity, lines.bookmark) == (_identity(path.stat()), bookmark):
                _parked.remove(lines)
                return lines
    lines = Lines(path)
    with contextlib.suppress(*DAMAGE):  # reading from the start meets it again, and reports it
        if lines.skip_to(bookmark):
            return lines
    lines.close()
    return Lines(path)


def _identity(status: os.stat_result) -> tuple[int, ...]:
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


class _Decoded(io.RawIOBase):
    """Another stream's text as UTF-8, in whichever encoding its first bytes announce."""

    def __init__(self, source: io.BufferedIOBase) -> None:
        self._source = source
        self._decoder: codecs.IncrementalDecoder | None = None
        self._ready = b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._ready and (data := self._source.read1(_CHUNK_BYTES)):
            self._decoder = self._decoder or codecs.getincrementaldecoder(encoding_of(data))("replace")
            self._ready = self._decoder.decode(data).encode(errors="replace")
        size = min(len(buffer), len(self._ready))
        buffer[:size], self._ready = self._ready[:size], self._ready[size:]
        return size
