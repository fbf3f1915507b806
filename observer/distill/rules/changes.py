"""Follows edits line by line, to know whether a change still stands, was replaced by another or was undone."""

import re
import zlib
from collections.abc import Iterable
from functools import lru_cache
from pathlib import PurePosixPath

from observer.distill.citations import is_inside
from observer.distill.note import Change, Fate, Task, Trial
from observer.distill.rules import prose
from observer.records.copying import replace
from observer.records.events import Edit

MAX_LINES = 60
MAX_EDITS = 3
MAX_EDIT = 500
MAX_CHANGES = 12
MOSTLY = 0.7

_SCRATCH = re.compile(r"(?:^|[/_.-])(?:tmp|temp|scratch|repro\w*|debug|verify|demo|probe|try)(?:[/_.\d-]|$)", re.I)
_TEST = re.compile(r"(?:^|/)(?:tests?|testing|spec|__tests__)/|(?:^|/)test_[^/]*$|[._](?:test|spec)\.\w+$")
_PROSE = re.compile(r"\.(?:mdx?|rst|adoc)$|(?:^|/)(?:LICEN[SC]E|NOTICE)$|(?:^|/)(?!requirements|CMake)[^/]*\.txt$")
_COMMENT = re.compile(r"#(?!\w)|//\s|/\*|\*[\s/]|\"{3}")
_PRINTS = re.compile(r"\b(?:print(?:ln|f)?!?|console\.\w+|dbg!|breakpoint|set_trace|debugger|puts|Print\w*|debug)\b")
_DEFINES = re.compile(
    r"^\s*(?:export |pub |async |default )*"
    r"(?:def|class|function|func(?: \([^)]*\))?|fn|interface|struct|type|const)\s+(\w{3,})|"
    r"^([A-Z][A-Z_\d]{2,})\s*[:=]|^(\w{3,})\(\) *\{",
    re.M,
)


def record(trial: Trial, edit: Edit, what: str) -> None:
    change = next((change for change in trial.changes if change.path == edit.path), None)
    if change is None:
        if len(trial.changes) == MAX_CHANGES:
            return
        change = Change(edit.path, what, created=edit.whole_file and bool(edit.added) and not edit.removed)
        trial.changes.append(change)
    added, removed = _difference(edit)
    change.removed = [*change.removed, *(line for line in removed if line not in change.added)][:MAX_LINES]
    change.added = [*(line for line in change.added if line not in removed), *added][:MAX_LINES]
    change.standing, change.fate = list(change.added), Fate.STANDS
    if len(change.edits) < MAX_EDITS:
        change.edits.append(shortened(edit))


def follow(change: Change, edits: list[Edit]) -> bool:
    """Applies one call's edits of the same file. True if all that they did was to take it back or to restore it."""
    if any(edit.whole_file and not edit.added for edit in edits):
        change.fate, change.standing = Fate.UNDONE if change.created else Fate.REPLACED, []
        return change.created
    differences = [_difference(edit) for edit in edits]
    added = {line for lines, _ in differences for line in lines}
    removed = {line for _, lines in differences for line in lines}
    if change.fate is not Fate.STANDS:
        if _mostly(change.added, added) if change.added else _mostly(change.removed, removed):
            change.fate, change.standing = Fate.STANDS, list(change.added)
            return True
        if change.fate is Fate.UNDONE:
            return False
    if any(edit.whole_file and not edit.removed for edit in edits):
        removed = set(change.standing) - added
    hit = removed.intersection(change.standing) or added.intersection(change.removed)
    change.standing = [line for line in change.standing if line not in removed]
    nothing_new = not added or _mostly(list(added), set(change.removed))
    gone = len(change.standing) <= (1 - MOSTLY) * len(change.added) if change.added else _mostly(change.removed, added)
    if hit and gone:
        change.fate = Fate.UNDONE if nothing_new else Fate.REPLACED
    return bool(hit) and nothing_new


def is_gutted(change: Change) -> bool:
    """Enough of it has gone that, with a verdict against it, it counts as replaced."""
    return len(change.standing) <= MOSTLY * len(change.added)


def is_kept_in(first: list[Change], later: list[Change]) -> bool:
    """Whether the words that the first changes brought into a file are nearly all brought in again by later ones."""

    tried = [edit for change in first if not is_scratch(change) and not is_test(change.path) for edit in change.edits]
    idea = {(edit.path, word) for edit in tried for word in _words(edit.added) - _words(edit.removed)}
    kept = {(edit.path, word) for change in later for edit in change.edits for word in _words(edit.added)}
    return bool(idea) and len(idea & kept) >= 0.8 * len(idea)


def shortened(edit: Edit) -> Edit:
    return replace(edit, removed=_head(edit.removed), added=_head(edit.added), context=_head(edit.context))


def is_scratch(change: Change) -> bool:
    """A file made to try something out, or lines that only print."""
    if change.created:
        if change.run and (change.fate is Fate.UNDONE or "/" not in change.path):
            return True
        return not is_inside(change.path) or bool(_SCRATCH.search(change.path)) or _is_loose_test(change.path)
    return not change.removed and _only_prints(*(edit.added for edit in change.edits))


def lasting(trials: Iterable[Trial]) -> list[Change]:
    """The changes that were meant to stay and were not taken back. Of work under objection, what still stands."""
    return [
        change
        for trial in trials
        for change in trial.changes
        if change.fate is Fate.STANDS or (change.fate is Fate.REPLACED and not trial.objection)
        if not is_scratch(change)
    ]


def worked(task: Task) -> bool:
    return task.scripted or bool(lasting(trial for trial in task.trials if not trial.objection))


def standing_edits(kept: list[Change]) -> list[Edit]:
    """Code before tests. An edit whose lines have since changed is reduced to its file, so nobody looks for them."""
    return [
        edit if set(_difference(edit)[0]) <= set(change.standing) else Edit(edit.path)
        for change in sorted(kept, key=lambda change: is_test(change.path))
        for edit in change.edits
    ]


def is_prose(path: str) -> bool:
    return bool(_PROSE.search(path))


def is_test(path: str) -> bool:
    return bool(_TEST.search(path))


def is_named(path: str, named: Iterable[str], *, folders: bool = True) -> bool:
    """Whether a command's arguments, which may be absolute or start from a subfolder, take in this file."""
    for name in (name.removeprefix("./").rstrip("/") for name in named):
        if name == path or path.endswith(f"/{name}") or name.endswith(f"/{path}"):
            return True
        if folders and path.startswith(f"{name}/"):
            return True
    return False


def symbols(edits: Iterable[Edit]) -> list[str]:
    texts = (text for edit in edits for text in (edit.added, edit.removed, edit.context))
    return list(dict.fromkeys(match[match.lastindex or 0] for text in texts for match in _DEFINES.finditer(text)))


def describe(changes: list[Change]) -> str:
    """For a trial that the agent did not put into words."""
    change = changes[0]
    name = PurePosixPath(change.path).name
    if change.created or not change.edits:
        return f"{'adding' if change.created else 'changing'} {name}"
    added = [edit.added for edit in change.edits if "\n" in edit.added]
    if defined := symbols(Edit(change.path, added=text) for text in added):
        return f"`{defined[0]}` in {name}"
    for verb, texts in (
        ("", [edit.added for edit in change.edits]),
        ("removing ", [edit.removed for edit in change.edits]),
    ):
        lines = (line.strip() for text in texts for line in text.splitlines())
        if line := next((line for line in lines if len(line) > 5 and not _COMMENT.match(line) and "`" not in line), ""):
            return f"{verb}`{prose.shorten(line.rstrip(',;{ '), 50)}` in {name}"
    return f"changing {name}"


@lru_cache(maxsize=128)  # asked about every change, at nearly every event
def _only_prints(*texts: str) -> bool:
    lines = [line for text in texts for line in text.splitlines() if line.strip()]
    return bool(lines) and sum(bool(_PRINTS.search(line)) for line in lines) * 2 >= len(lines)


def _is_loose_test(path: str) -> bool:
    return "/" not in path and path.startswith(("test_", "check_"))


def _difference(edit: Edit) -> tuple[list[int], list[int]]:
    added, removed = _checksums(edit.added), _checksums(edit.removed)
    return [line for line in added if line not in removed], [line for line in removed if line not in added]


@lru_cache(maxsize=16)  # an edit is compared with every earlier change to its file
def _checksums(text: str) -> dict[int, None]:
    """Lone brackets and comments come and go without meaning much, so they count only where there is nothing else."""
    lines = [stripped for line in text.splitlines() if len(stripped := line.strip()) > 2]
    code = [line for line in lines if not _COMMENT.match(line)]
    return dict.fromkeys(zlib.crc32(line.encode(errors="replace")) for line in code or lines)


def _words(code: str) -> set[str]:
    return {
        word
        for line in code.splitlines()
        if not _COMMENT.match(line.strip())
        for word in re.findall(r"[\d.]*\d|\w+", line)
    }


def _mostly(lines: list[int], among: set[int]) -> bool:
    return bool(lines) and sum(line in among for line in lines) >= MOSTLY * len(lines)


def _head(text: str) -> str:
    return text if len(text) <= MAX_EDIT else text[:MAX_EDIT].rpartition("\n")[0] or text[: MAX_EDIT - 1] + "…"
