"""Turns what a user or an agent typed into a draft: checked for size, redacted, with its files made repo-relative."""

import os
import re
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import replace

from observer.capture.redact import redact
from observer.capture.scope import relative
from observer.distill.citations import cite, is_inside
from observer.recall.staleness.worktree import Worktree
from observer.records.events import Edit
from observer.records.observations import MAX_TITLE, Attempt, Citation, Draft, ObservationType
from observer.records.problems import UsageError

MAX_NOTE = 4000  # characters of text, reason and attempts together
MAX_FILES = 20
MAX_PATH = 1000
READ_SECONDS = 5

_PLACE = re.compile(r"(?P<path>.+?)(?::(?P<first>\d{1,9})(?:-(?P<last>\d{1,9}))?)?", re.DOTALL)
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def check_size(*texts: str) -> None:
    if (size := sum(map(len, texts))) > MAX_NOTE:
        raise UsageError(f"That is {size:,} characters, and the limit is {MAX_NOTE:,}. Keep to the conclusion.")


def cleaned(text: str) -> str:
    return redact(_CONTROL.sub("", text)).strip()


def cleaned_attempts(tried: Iterable[Attempt]) -> tuple[Attempt, ...]:
    return tuple(Attempt(what, cleaned(attempt.outcome)) for attempt in tried if (what := cleaned(attempt.what)))


def draft(kind: ObservationType, text: str, why: str, tried: Sequence[Attempt]) -> Draft:
    """A text too long for a title is kept whole as a fact."""
    check_size(text, why, *(attempt.what + attempt.outcome for attempt in tried))
    text = cleaned(text)
    if not text:
        raise UsageError("There is nothing to remember. Give the lesson as text.")
    title = text.splitlines()[0].strip()
    if len(title) > MAX_TITLE:
        sentence = re.split(r"(?<=[.!?])\s", title)[0]
        title = sentence if len(sentence) <= MAX_TITLE else textwrap.wrap(title, MAX_TITLE - 1)[0] + "…"
    rest = text.removeprefix(title).strip()
    return Draft(type=kind, title=title, why=cleaned(why), facts=(rest,) if rest else (), tried=cleaned_attempts(tried))


def split_place(place: str) -> tuple[str, int | None, int | None]:
    """`FILE`, `FILE:LINE` or `FILE:FIRST-LAST`, as the file and its first and last line."""
    match = _PLACE.fullmatch(place)
    if match is None or len(place) > MAX_PATH or _CONTROL.search(place):
        raise UsageError(f"{place[:80]!r} is not a path. Give FILE or FILE:LINE.")
    first = int(match["first"]) if match["first"] else None
    return match["path"], first, int(match["last"]) if match["last"] else first


def repo_path(path: str, worktree: str) -> str:
    """`path` is absolute or repo-relative. A folder comes back ending in "/", and the whole project as ""."""
    inside = os.path.normpath(relative(path, worktree, worktree) if worktree else path)
    if inside == ".":
        return ""
    if inside == ".." or not is_inside(inside):
        raise UsageError(f"{path} is outside the project. Name a file in it, or choose another with --project.")
    is_folder = path.endswith("/") or (bool(worktree) and os.path.isdir(os.path.join(worktree, inside)))
    return f"{inside}/" if is_folder else inside


def with_files(note: Draft, places: Sequence[str], worktree: str) -> Draft:
    """Attaches the note to these places. Lines are cited as they stand now, since that is what the writer sees."""
    if len(places) > MAX_FILES:
        raise UsageError(f"That is {len(places)} files, and the limit is {MAX_FILES}. Name their folder.")
    tree = Worktree(worktree, READ_SECONDS) if worktree else None
    files, citations = [], []
    for place in places:
        written, first, last = split_place(place)
        if not (path := repo_path(written, worktree)):
            continue
        files.append(path)
        if tree is None or not (real := tree.resolve(path)) or not os.path.exists(real):
            continue
        if first is None or last is None:
            citations.append(Citation(path))
            continue
        rows = redact(tree.text(path) or "").removesuffix("\n").split("\n")
        if not 1 <= first <= min(last, len(rows)):
            raise UsageError(f"{place}: the file has {len(rows)} lines. Name lines within it, the first one first.")
        citations += cite([Edit(path, added="\n".join(rows[first - 1 : last]), line=first)], undone=False)
    return replace(note, files=tuple(dict.fromkeys(files)), citations=tuple(dict.fromkeys(citations)))
