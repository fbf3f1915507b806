"""What readers of other tools' memory yield, and the wording that they share."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from observer.capture.git import ask_git
from observer.capture.redact import redact
from observer.distill.rules.prose import shorten
from observer.records.observations import MAX_TITLE, Closure, Draft, ObservationType
from observer.records.sessions import Session
from observer.sharing import markdown
from observer.sharing.checking import MalformedError
from observer.sharing.importing import outline
from observer.store.transfer import SharedPassage
from observer.upkeep.notes import MAX_NOTE

MAX_FILE_BYTES = 2_000_000

_DECISION = re.compile(r"\bdecisions?\b", re.IGNORECASE)
_LINK = re.compile(r"\[([^\[\]]+)\]\([^()]*\)")


@dataclass(frozen=True, slots=True, kw_only=True)
class Finding:
    key: str  # names it within its source, so that the same key again is a revision
    folder: str  # its project's path, or a name that starts with NOWHERE
    draft: Draft  # its files may be absolute
    checkout: str = ""  # where its absolute files are from, if that is not `folder`
    agent: str = ""
    session: str = ""
    closure: Closure | None = None  # its successor is a key


@dataclass(frozen=True, slots=True, kw_only=True)
class FoundSession:
    folder: str
    session: Session
    passages: tuple[SharedPassage, ...]


@dataclass(frozen=True, slots=True)
class Page:
    path: Path
    front: dict[str, Any]
    body: str

    def field(self, *names: str) -> str:
        """The first that has a value, at the top of the front matter or under `metadata`."""
        nested = self.front.get("metadata")
        fields = {key.lower(): value for key, value in nested.items()} if isinstance(nested, dict) else {}
        values = (self.front.get(name) or fields.get(name) for name in names)
        items = (item for value in values for item in (value if isinstance(value, list) else [value]))
        return next((item.strip() for item in items if isinstance(item, str) and item.strip()), "")


@dataclass(frozen=True, slots=True)
class Reading:
    """What the store knows that helps a reader to tell where things happened, and where it says what it passed over."""

    paths: Set[str] = frozenset()  # of projects and their checkouts
    sessions: Mapping[str, str] = field(default_factory=dict)  # the folder that each began in
    notes: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)  # what could not be read

    def pages(self, files: Iterable[Path]) -> Iterator[Page]:
        """A file that cannot be read is named, and the others go on. Each is redacted whole, before it is cut up."""
        for path in files:
            try:
                front, body = markdown.read(path, MAX_FILE_BYTES)
            except MalformedError as error:
                self.skipped.append(f"{path}: {error}.")
            else:
                yield Page(path, front, redact(body))


def peek(path: Path) -> Page:
    """For detection: a file that cannot be read is empty."""
    try:
        return Page(path, *markdown.read(path, MAX_FILE_BYTES))
    except MalformedError:
        return Page(path, {}, "")


def markdown_files(folder: Path) -> list[Path]:
    found = (path for path in folder.rglob("*") if path.suffix.lower() in (".md", ".markdown") and not path.is_dir())
    return sorted(path for path in found if not any(part.startswith(".") for part in path.relative_to(folder).parts))


def name_in(folder: str, path: Path) -> str:
    """The same in every checkout of a repository."""
    real = path.parent.resolve() / path.name
    return str(real.relative_to(folder)) if real.is_relative_to(folder) else path.name


def title_of(text: str) -> str:
    """Redacted before it is cut, since half a secret is not recognised."""
    line = _LINK.sub(r"\1", redact(text).strip().partition("\n")[0][:2000]).replace("**", "")
    return shorten(" ".join(line.split()), MAX_TITLE)


def drafts(kind: ObservationType, title: str, text: str, at: float) -> Iterator[tuple[str, Draft]]:
    """Text of any length as observations that fit a context, each with what to add to its key."""
    for number, part in enumerate(_parts(text), 1):
        why, facts = markdown.prose_and_items(part)
        shown = title_of(title) if number == 1 else f"{shorten(title_of(title), MAX_TITLE - 12)} (part {number})"
        yield f"#{number}", Draft(type=kind, title=shown, why=why, facts=tuple(facts), valid_from=at)


def by_section(body: str, subject: str, at: float) -> Iterator[tuple[str, Draft]]:
    """An observation for each heading that has text, with a key within the file."""
    above: dict[int, str] = {}
    seen: dict[str, int] = {}
    for section in outline.sections(body):
        above = {level: text for level, text in above.items() if level < section.level}
        above[section.level] = section.heading
        headings = [text for text in above.values() if text]
        key = "/".join(headings[1:] if 1 in above else headings).lower()
        if section.text:
            seen[key] = seen.get(key, 0) + 1
            named = headings if 1 in above else [subject, *headings]
            kind = ObservationType.DECISION if _DECISION.search(" ".join(headings)) else ObservationType.DISCOVERY
            for part, draft in drafts(kind, ": ".join(named[-2:]), section.text, at):
                yield f"{key}#{seen[key]}{part}", draft


def committed_at(path: Path, *, first: bool = False) -> float:
    """When git first or last saw the file change. A checkout's own file times only say when it was cloned."""
    output = ask_git(path.parent, "--literal-pathspecs", "log", "--format=%at", "--", path.name)
    times = [float(line) for line in output.splitlines() if line.isdecimal()]
    return (min if first else max)(times, default=path.stat().st_mtime)


def _parts(text: str) -> list[str]:
    parts = [""]
    for line in text.strip().split("\n"):
        for piece in textwrap.wrap(line, MAX_NOTE) if len(line) > MAX_NOTE else [line]:
            if parts[-1] and len(parts[-1]) + len(piece) > MAX_NOTE:
                parts.append("")
            parts[-1] += f"{piece}\n"
    return parts
