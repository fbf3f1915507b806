"""Follows edits line by line, to know whether a change still stands, and names the part of the code that changed."""

import os
import re
import zlib
from collections.abc import Iterable
from dataclasses import replace
from enum import Enum, auto
from functools import lru_cache
from pathlib import PurePosixPath

from observer.distill.citations import is_inside
from observer.distill.trail import Attempt, Change
from observer.records.events import Edit

MAX_LINES = 60
MAX_EDITS = 3
MAX_EDIT = 500
MAX_CHANGES = 12
MAX_CODE = 48  # characters of code in a name
MOSTLY = 0.7

_SCRATCH = re.compile(r"(?:^|[/_.-])(?:tmp|temp|scratch|repro\w*|debug|probe)(?:[/_.\d-]|$)", re.I)
_TEST = re.compile(r"(?:^|/)(?:tests?|testing|spec|__tests__)/|(?:^|/)test_[^/]*$|[._](?:test|spec)\.\w+$")
_PROSE = re.compile(r"\.(?:mdx?|rst|adoc)$")
_COMMENT = re.compile(r"#(?!\w)|//|/\*|\*[\s/]|\"{3}")
_IMPORT = re.compile(r"(?:import|from|use|#include) ")
_PRINTS = re.compile(r"\b(?:F?print(?:ln|f)?|console\.\w+|dbg|breakpoint|debugger|puts|Logf?|debug)\b", re.I)
_TOKEN = re.compile(r"[\w.]+|\s+|.")
_DEFINES = re.compile(
    r"^\s*(?:export |pub |async |default )*(?:def|class|function|func(?: \([^)]*\))?|fn|interface|struct)\s+(\w{3,})",
    re.M,
)


class Effect(Enum):
    """What later edits did to a change."""

    NONE = auto()
    UNDONE = auto()
    OVERWRITTEN = auto()  # by something else
    REFINED = auto()  # by something that keeps its idea
    RESTORED = auto()


def record(attempt: Attempt, edit: Edit) -> None:
    change = next((change for change in attempt.changes if change.path == edit.path), None)
    if change is None:
        if len(attempt.changes) == MAX_CHANGES:
            return
        change = Change(edit.path, created=edit.whole_file and bool(edit.added) and not edit.removed)
        attempt.changes.append(change)
    added, removed = _difference(edit)
    change.removed = [*change.removed, *(line for line in removed if line not in change.added)][:MAX_LINES]
    change.added = [*(line for line in change.added if line not in removed), *added][:MAX_LINES]
    change.standing, change.gone = list(change.added), False
    if not change.name or not any(_code(old.added) or _code(old.removed) for old in change.edits):
        change.name = _name(edit, created=change.created)
        change.gist = _gist(edit) or change.name
    if len(change.edits) < MAX_EDITS:
        change.edits.append(
            replace(edit, removed=_head(edit.removed), added=_head(edit.added), context=_head(edit.context))
        )


def follow(change: Change, edits: list[Edit]) -> Effect:
    """Applies one call's edits of the same file."""
    differences = [_difference(edit) for edit in edits]
    added = {line for lines, _ in differences for line in lines}
    removed = {line for _, lines in differences for line in lines}
    if change.gone:
        if not (_mostly(change.added, added) if change.added else _mostly(change.removed, removed)):
            return Effect.NONE
        change.gone, change.standing = False, list(change.added)
        return Effect.RESTORED
    if any(edit.whole_file and not (edit.added and edit.removed) for edit in edits):
        removed = set(change.standing) - added
    hit = removed.intersection(change.standing) or added.intersection(change.removed)
    change.standing = [line for line in change.standing if line not in removed]
    gone = len(change.standing) <= (1 - MOSTLY) * len(change.added) if change.added else _mostly(change.removed, added)
    if not (hit and gone):
        return Effect.NONE
    change.gone = True
    if not added or _mostly(list(added), set(change.removed)):
        return Effect.UNDONE
    idea = {word for edit in change.edits for word in _words(edit.added) - _words(edit.removed)}
    kept = {word for edit in edits for word in _words(edit.added)}
    return Effect.REFINED if _mostly(list(idea), kept) else Effect.OVERWRITTEN


def meant(attempt: Attempt) -> list[Change]:
    """Code before tests, without docs, scratch files and lines that only print."""
    real = (change for change in attempt.changes if not _is_scratch(change) and not _PROSE.search(change.path))
    return sorted(real, key=lambda change: is_test(change.path))


def standing_edits(kept: Iterable[Change]) -> list[Edit]:
    """An edit whose lines have since changed is reduced to its file, so that nobody looks for them."""
    return [
        edit if set(_difference(edit)[0]) <= set(change.standing) else Edit(edit.path)
        for change in kept
        for edit in change.edits
    ]


def is_test(path: str) -> bool:
    return bool(_TEST.search(path))


def is_named(path: str, named: Iterable[str]) -> bool:
    """Whether a command's arguments, which may be absolute or start from a subfolder, take in this file."""
    return any(
        name == path or path.endswith(f"/{name}") or name.endswith(f"/{path}") or path.startswith(f"{name}/")
        for name in (name.removeprefix("./").rstrip("/") for name in named)
    )


def symbols(edits: Iterable[Edit]) -> list[str]:
    texts = (text for edit in edits for text in (edit.added, edit.removed, edit.context))
    return list(dict.fromkeys(name for text in texts for name in _DEFINES.findall(text)))


def _name(edit: Edit, *, created: bool) -> str:
    file = PurePosixPath(edit.path).name
    before, after = _code(edit.removed), _code(edit.added)
    old, new = [line for line in before if line not in after], [line for line in after if line not in before]
    if created or not (old or new):
        return f"{'adding' if created else 'changing'} {file}"
    if defined := [name for name in _DEFINES.findall(edit.added) if name not in edit.removed]:
        return f"adding `{defined[0]}` in {file}"
    if not (old and new):
        return f"{'adding' if new else 'removing'} `{_excerpt(_TOKEN.findall((new or old)[0]), 0)}` in {file}"
    was, now = _TOKEN.findall(old[0]), _TOKEN.findall(new[0])
    same = len(os.path.commonprefix([was, now]))  # noqa: RUF071
    return f"`{_excerpt(now, same)}` instead of `{_excerpt(was, same)}` in {file}"


def _gist(edit: Edit) -> str:
    before, after = (re.findall(r"\w[\w.]*", " ".join(_code(text))) for text in (edit.removed, edit.added))
    new = list(dict.fromkeys(word for word in after if word not in before))
    names = [word for word in new if re.search(r"[._\d]|.[A-Z]", word)]
    return f"using {', '.join(names[:2])} in {PurePosixPath(edit.path).name}" if names and not edit.whole_file else ""


def _excerpt(tokens: list[str], at: int) -> str:
    """The line, or as much of it as fits around the first token that changed."""
    start, end = min(at, len(tokens) - 1), min(at + 1, len(tokens))
    while start and len("".join(tokens[start - 1 : end])) <= MAX_CODE // 2:
        start -= 1
    while end < len(tokens) and len("".join(tokens[start : end + 1])) <= MAX_CODE:
        end += 1
    while start and len("".join(tokens[start - 1 : end])) <= MAX_CODE:
        start -= 1
    text = "".join(tokens[start:end]).strip().replace("`", "'")[: 2 * MAX_CODE]
    return f"{'…' * bool(start)}{text}{'…' * (end < len(tokens))}"


def _is_scratch(change: Change) -> bool:
    if change.created:
        return not is_inside(change.path) or bool(_SCRATCH.search(change.path))
    lines = [line for edit in change.edits for line in _code(edit.added)]
    return not change.removed and bool(lines) and sum(bool(_PRINTS.search(line)) for line in lines) * 2 >= len(lines)


def _code(text: str) -> list[str]:
    lines = (line.strip() for line in text.splitlines())
    return [line for line in lines if len(line) > 2 and not _COMMENT.match(line) and not _IMPORT.match(line)]


def _difference(edit: Edit) -> tuple[list[int], list[int]]:
    added, removed = _checksums(edit.added), _checksums(edit.removed)
    return [line for line in added if line not in removed], [line for line in removed if line not in added]


@lru_cache(maxsize=16)  # an edit is compared with every earlier change to its file
def _checksums(text: str) -> dict[int, None]:
    """Brackets, imports and comments come and go, so they count only where there is nothing else."""
    lines = _code(text) or filter(None, map(str.strip, text.splitlines()))
    return dict.fromkeys(zlib.crc32(line.encode(errors="replace")) for line in lines)


def _words(code: str) -> set[str]:
    return {word for line in _code(code) for word in re.findall(r"[\d.]*\d|\w+", line)}


def _mostly(items: list[int] | list[str], among: set[int] | set[str]) -> bool:
    return bool(items) and sum(item in among for item in items) >= MOSTLY * len(items)


def _head(text: str) -> str:
    return text if len(text) <= MAX_EDIT else text[:MAX_EDIT].rpartition("\n")[0] or text[: MAX_EDIT - 1] + "…"
