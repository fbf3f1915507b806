"""Every way agents state a change to a file, reduced to the stretches that differ, in whole lines where known."""

import difflib
import re
from collections.abc import Callable, Iterable
from dataclasses import replace

from observer.records.events import Edit

CONTEXT_LINES = 3
_MAX_COMPARED_LINES = 600  # difflib is quadratic; a longer change stays one stretch
_HUNK = re.compile(r"@@ -\d+(?:,\d+)? \+(\d{1,9})(?:,\d+)? @@")
_PATCHED_FILE = re.compile(r"^\*\*\* (Add|Update|Delete) File: (.+)$", re.MULTILINE)
_MOVE = re.compile(r"\n\*\*\* Move to: (.+)")


def written(path: str, content: str) -> Edit:
    # Nothing added would mean that the file was deleted.
    return Edit(path, added="\n".join(_lines(content)) or "\n", line=1, whole_file=True)


def deleted(path: str) -> Edit:
    return Edit(path, whole_file=True)


def between(path: str, before: str, after: str, line: int | None = None) -> list[Edit]:
    """What differs between two texts that start at `line` of the file."""
    old, new = _lines(before), _lines(after)
    shorter = min(len(old), len(new))
    head = next((index for index in range(shorter) if old[index] != new[index]), shorter)
    tail = next((index for index in range(shorter - head) if old[-1 - index] != new[-1 - index]), shorter - head)
    removed, added = old[head : len(old) - tail], new[head : len(new) - tail]
    spans = [(0, len(removed), 0, len(added))] if removed or added else []
    if min(len(removed), len(added)) > 2 and len(removed) + len(added) <= _MAX_COMPARED_LINES:
        # Blank lines and lone brackets match by chance, and would cut one change into crumbs.
        matcher = difflib.SequenceMatcher(lambda text: len(text.strip()) < 3, removed, added, autojunk=False)
        spans = [(i, j, k, m) for tag, i, j, k, m in matcher.get_opcodes() if tag != "equal"]
    marked, done = [" " + text for text in new[max(head - CONTEXT_LINES, 0) : head]], 0
    start = None if line is None else line + head - len(marked)
    for i, j, k, m in spans:
        marked += [" " + text for text in added[done:k]]
        marked += ["-" + text for text in removed[i:j]] + ["+" + text for text in added[k:m]]
        done = m
    marked += [" " + text for text in new[head + done : len(new) - tail + CONTEXT_LINES]]
    return from_hunk(path, marked, start)


def replaced(path: str, original: str, old: str, new: str, *, everywhere: bool = False) -> list[Edit]:
    """A replacement in a file whose earlier text is known; empty if `old` is not in it."""
    found = original.find(old) if old else -1
    if found < 0:
        return []
    if everywhere:
        return between(path, original, original.replace(old, new), 1)
    start, end = found, found + len(old)
    for _ in range(CONTEXT_LINES + 1):
        start = max(original.rfind("\n", 0, start), 0)
        end = original.find("\n", end) + 1 or len(original)
    lead, rest = original[start:found], original[found + len(old) : end]
    if start:
        lead, start = lead[1:], start + 1
    return between(path, lead + old + rest, lead + new + rest, original.count("\n", 0, start) + 1)


def from_hunk(path: str, lines: Iterable[str], line: int | None) -> list[Edit]:
    """From lines marked with "+", "-" or a space, the first of which is `line` of the new file."""
    kept: list[list[str]] = [[]]
    changes: list[tuple[list[str], list[str], int]] = []
    passed = 0
    for marked in lines:
        mark, text = marked[:1], marked[1:]
        if mark in ("+", "-"):
            if kept[-1] or not changes:
                changes.append(([], [], passed))
                kept.append([])
            removed, added, _ = changes[-1]
            (added if mark == "+" else removed).append(text)
            passed += mark == "+"
        elif mark in (" ", ""):
            kept[-1].append(text)
            passed += 1
    return [
        Edit(
            path,
            removed="\n".join(removed),
            added="\n".join(added),
            line=None if line is None else line + offset,
            context="\n".join(kept[index][-CONTEXT_LINES:] + kept[index + 1][:CONTEXT_LINES]),
        )
        for index, (removed, added, offset) in enumerate(changes)
    ]


def from_diff(path: str, diff: str) -> list[Edit]:
    """From the hunks of one file's unified diff, with or without line numbers."""
    hunks: list[tuple[int | None, list[str]]] = []
    for text in _lines(diff):
        if text.startswith("@@"):
            header = _HUNK.match(text)
            hunks.append((max(int(header[1]), 1) if header else None, []))
        elif hunks:
            hunks[-1][1].append(text)
    return [edit for line, lines in hunks for edit in from_hunk(path, lines, line)]


def from_patch(patch: str, locate: Callable[[str], str] = str) -> list[Edit]:
    """From the `*** Begin Patch` form of apply_patch. `locate` turns a name in it into a path."""
    edits: list[Edit] = []
    parts = _PATCHED_FILE.split(patch.partition("\n*** End Patch")[0])
    for verb, name, body in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        path = locate(name.strip())
        if verb == "Add":
            edits.append(written(path, "\n".join(text[1:] for text in _lines(body) if text.startswith("+"))))
        elif verb == "Delete":
            edits.append(deleted(path))
        else:
            move = _MOVE.match(body)
            for edit in from_diff(locate(move[1].strip()) if move else path, "@@" + body):
                edits += _narrowed(edit)
    return edits


def _narrowed(edit: Edit) -> list[Edit]:
    """Models write patches by hand, and often remove and add a line that does not change."""
    if not (edit.removed and edit.added):
        return [edit]
    parts = between(edit.path, edit.removed, edit.added)
    return [replace(part, context=part.context or edit.context) for part in parts]


def _lines(text: str) -> list[str]:
    """Unlike str.splitlines, this splits only where an editor would."""
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []
