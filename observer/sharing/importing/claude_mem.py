"""A claude-mem database, of any schema version that has observations. It is only read, even while its worker runs.

Of its tool records, which hold raw and unredacted output, only the working directories are looked at.
Rows of the type `sensitive` stay behind, and so do the prompts and summaries of their sessions, which tell the same.
"""

import json
import os
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from observer.agents import AGENTS
from observer.agents.agent import user_folder
from observer.capture.redact import redact
from observer.distill.rules.prose import shorten
from observer.distill.rules.summary import MAX_ITEM, MAX_ITEMS
from observer.records.codec import digest
from observer.records.observations import Draft, ObservationType
from observer.records.problems import ObserverError
from observer.records.sessions import Session, Summary
from observer.records.times import LATEST_TIME
from observer.records.wording import counted
from observer.sharing import markdown
from observer.sharing.importing.findings import Finding, FoundSession, Reading, title_of
from observer.sharing.importing.folder_names import FolderNames, Stay, Traces, is_absolute
from observer.store.files import read_text
from observer.store.transfer import SharedPassage

DATABASE = "claude-mem.db"
MAX_TEXT = 20_000
MAX_PASSAGE = 4000
MAX_FILES = 50

Row = dict[str, Any]

_USUAL, _VARIABLE = ".claude-mem", "CLAUDE_MEM_DATA_DIR"
_MAGIC = b"SQLite format 3\0"
_WAL_FLAG = 18  # the header's byte that is 2 in WAL mode
_SUMMARY = ("request", "investigated", "learned", "completed", "next_steps", "notes")


def data_folder(environ: Mapping[str, str]) -> Path:
    """Where claude-mem itself would look: by its variable, then by its settings, then in the usual place."""
    try:
        settings = json.loads(read_text(user_folder(environ, "", _USUAL) / "settings.json"))
        chosen = _text(settings.get("env", settings).get(_VARIABLE))
    except (ObserverError, ValueError, AttributeError):
        chosen = ""
    return user_folder({**environ, _VARIABLE: environ.get(_VARIABLE) or chosen}, _VARIABLE, _USUAL)


def files(path: Path) -> list[Path]:
    if path.is_dir() and not (path / DATABASE).exists() and path == user_folder(os.environ, "", _USUAL):
        path = data_folder(os.environ)
    file = path / DATABASE if path.is_dir() else path
    return [file] if file.is_file() and _header(file).startswith(_MAGIC) else []


def count(path: Path) -> int:
    with _opened(path) as database:
        return sum(not _is_sensitive(kind) for (kind,) in database.execute("SELECT type FROM observations"))


def read(paths: list[Path], reading: Reading) -> Iterator[Finding | FoundSession]:
    for path in paths:
        with _opened(path) as database:
            yield from _Database(database, path, reading).items()


def _header(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(100)


@contextmanager
def _opened(path: Path) -> Iterator[sqlite3.Connection]:
    real = path.resolve()
    # Opening a WAL database that is at rest would leave -wal and -shm files beside it, even read-only.
    is_at_rest = _header(real)[_WAL_FLAG : _WAL_FLAG + 1] == b"\2" and not Path(f"{real}-wal").exists()
    try:
        address = f"{real.as_uri()}?mode=ro{'&immutable=1' if is_at_rest else ''}"
        with closing(sqlite3.connect(address, uri=True, isolation_level=None)) as database:
            database.row_factory = sqlite3.Row
            database.text_factory = lambda data: data.decode(errors="replace")
            database.execute("BEGIN")  # one view of all tables
            if not {"id", "project", "type"} <= _columns(database, "observations"):
                raise ObserverError(
                    f"{path} is an SQLite database, but not claude-mem's. For observer's own, use `observer restore`."
                )
            yield database
    except sqlite3.Error as error:
        raise ObserverError(f"{path} cannot be read ({error}). Stop claude-mem, and check or copy the file.") from None


def _columns(database: sqlite3.Connection, table: str) -> set[str]:
    return {row["name"] for row in database.execute("SELECT name FROM pragma_table_info(?)", (table,))}


class _Database:
    def __init__(self, database: sqlite3.Connection, path: Path, reading: Reading) -> None:
        self._database, self._path, self._reading = database, path, reading
        self._sessions = list(self._rows("sdk_sessions"))
        self._by_memory_id = {_memory_id(row): row for row in self._sessions if _memory_id(row)}
        self._by_id = {row.get("id"): row for row in self._sessions}
        self._traces: defaultdict[Stay, Traces] = defaultdict(Traces)
        self._calls: Counter[Stay] = Counter()
        self._gather()
        self._names = FolderNames(self._traces, reading.paths)

    def items(self) -> Iterator[Finding | FoundSession]:
        sensitive: Counter[str] = Counter()  # by session
        for row in self._rows("observations"):
            if _is_sensitive(row["type"]):
                sensitive[self._stay(row)[0]] += 1
            elif finding := self._finding(row):
                yield finding
        if sensitive:
            left_out = f"{counted(sensitive.total(), 'observation')} that claude-mem marks as sensitive"
            self._reading.notes.append(f"Left out {left_out}, and their sessions' records.")
        prompts, summaries = self._by_session("user_prompts"), self._by_session("session_summaries")
        for row in self._sessions:
            session = _session_id(row)
            if session not in sensitive and (found := self._found_session(row, prompts[session], summaries[session])):
                yield found

    def _rows(self, table: str, *wanted: str) -> Iterator[Row]:
        """With those of the wanted columns that this version has; by default with all."""
        present = _columns(self._database, table)
        if columns := [name for name in wanted if name in present] if wanted else present and ["*"]:
            yield from map(dict, self._database.execute(f"SELECT {', '.join(columns)} FROM {table}"))

    def _owner(self, row: Row) -> Row:
        """The session that a row of another table belongs to, or as much as the row itself says of it."""
        return self._by_id.get(row.get("session_db_id", -1)) or self._by_memory_id.get(_memory_id(row)) or row

    def _stay(self, row: Row) -> Stay:
        owner = self._owner(row)
        return _session_id(owner), _text(row.get("project") or owner.get("project"))

    def _by_session(self, table: str) -> defaultdict[str, list[Row]]:
        grouped = defaultdict(list)
        for row in self._rows(table):
            grouped[self._stay(row)[0]].append(row)
        return grouped

    def _gather(self) -> None:
        links = ("session_db_id", "memory_session_id", "sdk_session_id", "content_session_id", "project")
        for table in ("tool_uses", "pending_messages", "observations", "session_summaries"):
            for row in self._rows(table, *links, "cwd", "files_read", "files_modified", "files_edited"):
                stay = self._stay(row)
                self._calls[stay] += table == "tool_uses"
                traces = self._traces[stay]
                traces.cwds.update(filter(None, [_text(row.get("cwd"))]))
                traces.files.update(filter(is_absolute, _files(row)))
        for row in self._sessions:
            self._traces.setdefault(self._stay(row), Traces())
        for (session, _), traces in self._traces.items():
            if not traces.cwds and session in self._reading.sessions:
                traces.cwds.add(self._reading.sessions[session])

    def _finding(self, row: Row) -> Finding | None:
        stay, at, files = self._stay(row), _time(row, "created_at"), _files(row)
        story = _text(row.get("narrative")) or _text(row.get("text"))
        subtitle, facts = _text(row.get("subtitle")), _list(row.get("facts"))
        heading = _text(row.get("title")) or subtitle or story or next(iter(facts), "")
        if not heading or at is None:
            remarks, lack = (self._reading.skipped, "date") if heading else (self._reading.notes, "text")
            remarks.append(f"{self._path}, observation {row['id']}: it has no {lack}.")
            return None
        title, named = title_of(heading), _text(row["type"]).lower().replace("_", "-")
        kind = next((kind for kind in ObservationType if kind == named), None)
        whole = [text for text in (heading, subtitle) if text not in (title, story, *facts)]
        where = self._names.of(stay, files)
        draft = Draft(
            type=kind or ObservationType.DISCOVERY,
            title=title,
            why=_clipped(story, MAX_TEXT),
            facts=tuple(_clipped(fact, MAX_TEXT) for fact in dict.fromkeys((*facts, *whole)) if fact),
            files=self._spelt_once(files, stay)[:MAX_FILES],
            cues=(*_list(row.get("concepts")), *([] if kind or not named else [named])),
            valid_from=at,
        )
        return Finding(
            key=f"{row['id']}@{at}",  # ids alone repeat between two machines' databases
            folder=where.folder,
            checkout=where.checkout,
            draft=draft,
            agent=_agent(self._owner(row)),
            session=stay[0],
        )

    def _spelt_once(self, files: list[str], stay: Stay) -> tuple[str, ...]:
        """A list may name a file twice: in full, and from the working directory."""
        full = [file.replace("\\", "/") for file in files if is_absolute(file)]
        cwds = self._traces[stay].cwds
        start = f"{min(cwds)}/" if len(cwds) == 1 else ""
        short = [file for file in files if not is_absolute(file) and not any(f.endswith(f"/{file}") for f in full)]
        return (*full, *(file if file.startswith("~") else start + file for file in short))

    def _found_session(self, row: Row, prompts: list[Row], summaries: list[Row]) -> FoundSession | None:
        stay, began = self._stay(row), _time(row, "started_at")
        asked = [(_time(prompt, "created_at"), _text(prompt.get("prompt_text"))) for prompt in prompts]
        asked = [(at, text) for at, text in asked or [(began, _text(row.get("user_prompt")))] if text]
        told = [
            (_time(s, "created_at"), "\n".join(filter(None, (_text(s.get(key)) for key in _SUMMARY))))
            for s in summaries
        ]
        if began is None or not stay[0] or not (asked or told):
            return None
        where, agent, cwds = self._names.of(stay), _agent(row), self._traces[stay].cwds
        cwd = min(cwds) if len(cwds) == 1 else where.checkout
        requests = [text for _, text in asked] or [_text(summary.get("request")) for summary in summaries]
        summary = Summary(
            title=title_of(_text(row.get("custom_title")) or requests[0]),
            asked=_items(requests),
            done=_items(_text(summary.get("completed")) for summary in summaries),
            learned=_items(_text(summary.get("learned")) for summary in summaries),
            left_open=_items(_text(summary.get("next_steps")) for summary in summaries[-1:]),
        )
        said = [(at or began, text) for at, text in (*asked, *told) if text]
        session = Session(
            id=stay[0],
            agent=agent,
            project_id=0,
            cwd=cwd,
            started_at=began,
            last_at=max(began, _time(row, "completed_at") or 0, *(at for at, _ in said)),
            resume=AGENTS[agent].resume(stay[0], cwd) if agent in AGENTS else "",
            prompts=len(asked),
            tool_calls=self._calls[stay],
            summary=summary,
        )
        passages = [(at, _clipped(text, MAX_PASSAGE)) for at, text in said]
        return FoundSession(
            folder=where.folder,
            session=session,
            passages=tuple(SharedPassage(digest(stay[0], at, text), at, text) for at, text in passages),
        )


def _is_sensitive(kind: Any) -> bool:
    return _text(kind).lower() == "sensitive"


def _memory_id(row: Row) -> str:
    return _text(row.get("memory_session_id") or row.get("sdk_session_id"))


def _session_id(row: Row) -> str:
    return _text(row.get("content_session_id") or row.get("claude_session_id")) or _memory_id(row)


def _agent(session: Row) -> str:
    source = _text(session.get("platform_source")).lower() or "claude"
    return "claude-code" if source == "claude" else source.removesuffix("-cli")


def _text(value: Any) -> str:
    return "" if value is None else (value.decode(errors="replace") if isinstance(value, bytes) else str(value)).strip()


def _list(value: Any) -> list[str]:
    """A JSON array held as text. Early versions wrote a plain text instead."""
    try:
        items = json.loads(_text(value) or "[]")
    except (ValueError, RecursionError):
        items = value
    return list(filter(None, map(_text, items if isinstance(items, list) else [items])))


def _files(row: Row) -> list[str]:
    return [file for key in ("files_modified", "files_edited", "files_read") for file in _list(row.get(key))]


def _time(row: Row, name: str) -> float | None:
    milliseconds = row.get(f"{name}_epoch")
    if isinstance(milliseconds, int | float) and LATEST_TIME < milliseconds <= LATEST_TIME * 1000:
        return milliseconds / 1000
    return markdown.to_time(_text(row.get(name)))


def _clipped(text: str, most: int) -> str:
    return shorten(redact(text), most)


def _items(texts: Iterable[str]) -> tuple[str, ...]:
    items = list(dict.fromkeys(shorten(" ".join(redact(text).split()), MAX_ITEM) for text in texts if text))
    return tuple(items if len(items) <= MAX_ITEMS else [items[0], *items[1 - MAX_ITEMS :]])
