"""Reads a transcript a batch at a time, from a position that can be stored with the batch's events.

- However the bytes arrive, the events are the same. Half a line waits for its end.
- A record that is broken, too long or too deeply nested is named in `skipped`, and reading goes on.
- A file that was truncated or replaced is read again from its start; its events keep their uids.
- Events are cleaned, and so is everything that a position holds.
"""

import math
import os
import re
import stat
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from observer.agents import READERS
from observer.agents.generic import GenericReader
from observer.agents.opencode import database
from observer.agents.opencode.transcript import OpenCodeReader
from observer.agents.reader import Reader, State
from observer.agents.values import parse
from observer.capture.compact import clean
from observer.capture.lines import DAMAGE, Bookmark, Lines, open_lines
from observer.records.events import Event, Rewind
from observer.records.problems import ObserverError, UsageError
from observer.store.files import encoding_of

BATCH_BYTES = 2**20
MAX_LINE_BYTES = 32 * 2**20
MAX_DOCUMENT_BYTES = 128 * 2**20
_MAX_SKIPPED = 1000  # a batch ends here, so that a file of rubbish cannot fill memory with complaints
_DOCUMENT = re.compile(rb'(?:\xef\xbb\xbf)?\s*(?:\{[ \t]*\r?\n\s*"|\[\s*\{\s*")')
_UNDECIDED = re.compile(rb"(?:\xef\xbb\xbf)?\s*[\[{]\s*\{?\s*")  # too little to tell a document from lines
_DOCUMENT_OPENING = re.compile(rb'"projectHash"|"observer_event"|\A[^"]*"info":\s*\{\s*"(?:id":\s*"ses_|directory")')
_SUFFIXES = (".jsonl", ".ndjson", ".json")


@dataclass(frozen=True, slots=True)
class Position:
    """How far a transcript has been read. `Position()` is its start."""

    agent: str = ""
    is_document: bool = False  # JSON laid out over many lines
    bookmark: Bookmark = field(default_factory=Bookmark)
    state: State = field(default_factory=State)

    @property
    def offset(self) -> int:
        return self.bookmark.offset

    @property
    def has_open_call(self) -> bool:
        return bool(self.state.open_calls)

    @property
    def ignored(self) -> bool:
        """Whether this is a tool's own session with a model, which rightly yields no events."""
        return self.state.session in self.state.ignored


@dataclass(frozen=True, slots=True)
class Batch:
    agent: str  # the format's name; "" until the file has shown it
    events: list[Event]
    position: Position
    more: bool = False
    skipped: list[str] = field(default_factory=list)
    bytes_read: int = 0
    rewinds: list[Rewind] = field(default_factory=list)  # to be applied after the events are stored


def read_batch(
    path: Path, position: Position, *, agent: str | None = None, final: bool = False, stop_at: int | None = None
) -> Batch:
    """The next events. Raises ObserverError for a file that is unreadable, or no transcript.

    `final` says that nothing more is coming: the last batch then adds an unended line and the open calls.
    No line is read that starts at or past the offset `stop_at`.
    """
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise ObserverError(f"{path}: not a regular file. Give a transcript, or a folder that holds some.")
        if database.is_database(path):
            return _Reading(path, position, None, final).read_database()
        with closing(open_lines(path, position.bookmark)) as lines:
            if not lines.offset:
                position = Position(state=State(at=status.st_mtime))
            return _Reading(path, position, agent, final).read(lines, math.inf if stop_at is None else stop_at)
    except OSError as error:
        raise ObserverError(
            f"{path}: cannot be read ({error.strerror}). Check the path and its permissions."
        ) from error


def read_posted(body: bytes) -> Batch:
    """Events in observer's own JSON Lines form, as sent over HTTP. Raises UsageError if none of them is usable."""
    batch = _Reading(Path("request"), Position(), GenericReader.agent, final=True).read_body(body)
    if batch.skipped and not batch.events:
        raise UsageError(f"{batch.skipped[0].rstrip('.')}. See docs/agents.md for the form of an event.")
    return batch


def find_transcripts(path: Path) -> list[Path]:
    """A file itself, or the transcripts in and below a folder. Other programs' JSON is passed over."""
    if not path.is_dir():
        return [path]
    return sorted(file for file in map(Path, files_below(path)) if _may_be_transcript(file))


def files_below(root: Path, *, deep: bool = True) -> Iterator[str]:
    """Linked folders are entered too, each once, unless the link leads to a folder that the root is in."""
    top = Path(os.path.realpath(root))
    seen = {top, *top.parents}
    for folder, folders, names in os.walk(root, followlinks=True):
        yield from (f"{folder}/{name}" for name in names)
        for name in [name for name in folders if not deep or os.path.islink(f"{folder}/{name}")]:
            target = Path(os.path.realpath(f"{folder}/{name}"))
            if not deep or target in seen or target.is_relative_to(top):
                folders.remove(name)
            seen.add(target)


class _Reading:
    """One batch in the making."""

    def __init__(self, path: Path, position: Position, agent: str | None, final: bool) -> None:
        self.path, self.position, self.final = path, position, final
        self.reader: Reader | None = None
        self.skipped: list[str] = []
        if kind := READERS.get(position.agent or agent or ""):
            self._begin(kind)

    def read(self, lines: Lines, stop_at: float) -> Batch:
        start, more = lines.offset, False
        try:
            head = b"" if start else lines.stream.peek(1)
            if self.position.is_document or _DOCUMENT.match(head):
                self._read_document(lines)
            elif self.final or not _UNDECIDED.fullmatch(head):
                more = self._read_lines(lines, stop_at)
        except DAMAGE as error:
            if not self.reader:
                raise ObserverError(
                    f"{self.path}: damaged {lines.compression} data ({error}). Compress or copy it again."
                ) from error
            self._skip(lines.line + 1, f"damaged {lines.compression} data from here on ({error})")
        if self.reader:
            lines.will_go_on = more
            return self._batch(self.reader, lines.bookmark, more, lines.offset - start)
        if lines.line or self.final:
            self._refuse(lines)
        return Batch("", [], Position())

    def read_database(self) -> Batch:
        reader = OpenCodeReader(self.position.state.copy(), clean)
        waiting = reader.waiting()
        page = database.read_page(self.path, reader.state.marks, waiting, BATCH_BYTES)
        for record in page.records:
            reader.read(record)
        reader.state.marks |= page.cursors
        self.skipped += (f"{self.path}, {fault}" for fault in page.skipped)
        # A new part counts as a line, which is how a changed format is noticed.
        line = self.position.bookmark.line + max(len(page.records) + len(page.skipped) - len(waiting), 0)
        return self._batch(reader, Bookmark(self.position.offset + page.size, line=line), page.more, page.size)

    def read_body(self, body: bytes) -> Batch:
        assert self.reader
        text = body.decode(encoding_of(body), errors="replace")
        for number, part in enumerate([text] if _DOCUMENT.match(body) else text.split("\n"), 1):
            values, fault = parse(part)
            self._feed(_flat(values), number)
            if fault:
                self._skip(number, fault)
        return self._batch(self.reader, Bookmark(), False, len(body))

    def _read_lines(self, lines: Lines, stop_at: float) -> bool:
        stop = min(lines.offset + BATCH_BYTES, stop_at)
        while lines.offset < stop and len(self.skipped) < _MAX_SKIPPED:
            line, number = lines.stream.readline(MAX_LINE_BYTES), lines.line + 1
            ended = line.endswith(b"\n")
            if not ended and len(line) == MAX_LINE_BYTES:
                self._skip(number, f"longer than {MAX_LINE_BYTES // 2**20} MB")
                while line and lines.line < number:
                    lines.accept(line)
                    line = lines.stream.readline(MAX_LINE_BYTES) if lines.line < number else b""
                continue
            if not ended and not (line and self.final):
                return False
            records, fault = parse(line)
            self._feed(records, number)
            if fault:
                self._skip(number, fault if ended else "cut off before its end")
                if not ended:  # its writer may yet finish it
                    return False
            lines.accept(line)
        return lines.offset < stop_at and bool(lines.stream.peek(1))

    def _read_document(self, lines: Lines) -> None:
        """JSON laid out over many lines. Its writer replaces it whole, which the bookmark's seal notices."""
        data = lines.stream.read(MAX_DOCUMENT_BYTES + 1)
        if len(data) > MAX_DOCUMENT_BYTES:
            raise ObserverError(
                f"{self.path}: a JSON document of over {MAX_DOCUMENT_BYTES // 2**20} MB. Save it as JSON Lines."
            )
        values, fault = parse(data)
        if fault and self.final and not values:
            raise ObserverError(f"{self.path}: {fault}. Export or copy it again.")
        if fault and not self.final:  # it is being written
            return
        self._feed(_flat(values), 1)
        if fault:
            self.skipped.append(f"{self.path}: {fault}")
        lines.accept(data)
        self.position = replace(self.position, is_document=True)

    def _feed(self, records: list[Any], number: int) -> None:
        for record in records:
            if not isinstance(record, dict):
                self._skip(number, "not a JSON object")
                continue
            if not self.reader and (kind := _format_of(record)):
                self._begin(kind)
            if self.reader:
                try:
                    self.reader.read(record)
                except ObserverError as error:
                    self._skip(number, str(error))

    def _begin(self, kind: type[Reader]) -> None:
        state = self.position.state.copy()
        if not state.cwd:
            state.marks |= kind.sidecar(self.path)
        self.reader = kind(state, clean)

    def _batch(self, reader: Reader, bookmark: Bookmark, more: bool, bytes_read: int) -> Batch:
        events = reader.events + (reader.unfinished() if self.final and not more else [])
        position = replace(self.position, agent=reader.agent, bookmark=bookmark, state=reader.suspend())
        return Batch(reader.agent, events, position, more, self.skipped, bytes_read, reader.rewinds)

    def _skip(self, number: int, cause: str) -> None:
        if len(self.skipped) < _MAX_SKIPPED:
            self.skipped.append(f"{self.path}, line {number}: {cause}")

    def _refuse(self, lines: Lines) -> None:
        if not lines.offset and not self.skipped:
            raise ObserverError(f"{self.path}: the file is empty. Give a transcript that has records.")
        cause = f" ({self.skipped[0].removeprefix(f'{self.path}, ')})" if self.skipped else ""
        raise ObserverError(
            f"{self.path}: not a transcript of a known agent{cause}. See docs/agents.md for the formats that are read."
        )


def _flat(values: list[Any]) -> list[Any]:
    return [record for value in values for record in (value if isinstance(value, list) else [value])]


def _format_of(record: Any) -> type[Reader] | None:
    return next((kind for kind in READERS.values() if isinstance(record, dict) and kind.recognises(record)), None)


def _may_be_transcript(path: Path) -> bool:
    name = path.name.lower().removesuffix(".gz").removesuffix(".zst")
    if name.endswith(".db"):
        return name.startswith("opencode")
    if not name.endswith(_SUFFIXES) or not path.is_file():
        return False
    try:
        with closing(open_lines(path, Bookmark())) as lines:
            if name.endswith(".json"):
                return bool(_DOCUMENT_OPENING.search(lines.stream.read(1000)))
            is_json = False
            for record in (record for _ in range(20) for record in parse(lines.stream.readline(MAX_LINE_BYTES))[0]):
                if _format_of(record):
                    return True
                is_json = True
            return not is_json
    except (OSError, *DAMAGE):
        return True  # reading it will say what is wrong
