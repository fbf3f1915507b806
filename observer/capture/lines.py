"""A transcript's lines as UTF-8, whether it is plain, compressed or UTF-16, in flat memory.

Offsets count those UTF-8 bytes. A place in the file is trusted only if the bytes before it are still the same.
"""

import codecs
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

MAX_LINE_BYTES = 32 * 2**20
DAMAGE = (EOFError, zlib.error, gzip.BadGzipFile, zstd.ZstdError)
_CHUNK_BYTES = 2**16
_SEAL_BYTES = 256
_MAX_PARKED = 4


@dataclass(frozen=True, slots=True)
class Bookmark:
    offset: int = 0
    line: int = 0  # lines before the offset
    seal: str = ""  # digest of the file's first bytes and of those just before the offset


class Lines:
    """Use `open_lines`, and end with `close` or `park`."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("rb")
        self._stream: io.BufferedIOBase = self._file
        self._identity = _identity(os.fstat(self._file.fileno()))
        self.offset = self.line = 0
        self._first = self._last = b""
        self.compression = ""
        try:
            if self._file.peek(4).startswith(b"\x28\xb5\x2f\xfd"):
                self.compression = "zstd"
                self._stream = io.BufferedReader(_Decoded(zstd.ZstdFile(self._file)), _CHUNK_BYTES)
            elif self._file.peek(2).startswith(b"\x1f\x8b"):
                self.compression = "gzip"
                self._stream = io.BufferedReader(_Decoded(gzip.GzipFile(fileobj=self._file)), _CHUNK_BYTES)
            elif not encoding_of(self._file.peek(4)).startswith("utf-8"):
                self._stream = io.BufferedReader(_Decoded(self._file), _CHUNK_BYTES)
        except OSError:
            self.close()
            raise

    @property
    def bookmark(self) -> Bookmark:
        return Bookmark(self.offset, self.line, digest(self._first, self._last) if self.offset else "")

    def peek(self) -> bytes:
        """Some of the bytes ahead; none at the end."""
        assert isinstance(self._stream, io.BufferedReader)
        return self._stream.peek(1)

    def read_line(self) -> bytes:
        """The next line, or as much of it as the limit allows. It counts as read only once it is accepted."""
        return self._stream.readline(MAX_LINE_BYTES)

    def read_rest(self, limit: int) -> bytes:
        return self._stream.read(limit)

    def accept(self, data: bytes) -> None:
        if self.offset < _SEAL_BYTES:
            self._first += data[: _SEAL_BYTES - self.offset]
        self._last = data[-_SEAL_BYTES:] if len(data) >= _SEAL_BYTES else (self._last + data)[-_SEAL_BYTES:]
        self.offset += len(data)
        self.line += data.endswith(b"\n")

    def skip_to(self, bookmark: Bookmark) -> bool:
        """Whether this is still the file that the bookmark was made in."""
        while self.offset < bookmark.offset:
            if self._stream is self._file and _SEAL_BYTES <= self.offset < bookmark.offset - _SEAL_BYTES:
                self.offset = self._file.seek(bookmark.offset - _SEAL_BYTES)
            data = self._stream.read(min(bookmark.offset - self.offset, _CHUNK_BYTES if self.offset else _SEAL_BYTES))
            if not data:
                return False
            self.accept(data)
        self.line = bookmark.line
        return self.bookmark == bookmark

    def park(self) -> None:
        """Keeps a stream that cannot seek open for the next batch, which would else decode it all again."""
        if self._stream is self._file:
            self.close()
            return
        with _parking:
            if twin := _parked.pop((self._identity, self.bookmark), None):
                twin.close()
            _parked[self._identity, self.bookmark] = self
            if len(_parked) > _MAX_PARKED:
                _parked.pop(next(iter(_parked))).close()

    def close(self) -> None:
        self._file.close()


_parked: dict[tuple[tuple[int, ...], Bookmark], Lines] = {}
_parking = threading.Lock()


def open_lines(path: Path, bookmark: Bookmark) -> Lines:
    """At the bookmark, or at the start if the file was truncated or replaced since. Raises OSError."""
    with _parking:
        parked = _parked.pop((_identity(path.stat()), bookmark), None)
    if parked:
        return parked
    lines, same = Lines(path), False
    try:
        same = lines.skip_to(bookmark)
    except DAMAGE:
        pass  # reading from the start meets it again, and reports it
    finally:
        if not same:
            lines.close()
    return lines if same else Lines(path)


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
