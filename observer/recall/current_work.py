"""Asks the caller's working tree what is being worked on, and whether a fix or an attempt is there.

Git gets a hard deadline. Whatever cannot be found out in time counts as nothing.
"""

import time
from collections.abc import Iterable, Iterator

from observer.capture.git import ask_git, without_filters
from observer.recall.staleness.worktree import read_file
from observer.records.events import Edit

MIN_LINE = 8  # a shorter line could be anywhere


def uncommitted(worktree: str, deadline: float) -> list[str]:
    off = without_filters(worktree, deadline - time.monotonic())
    options = ("--porcelain", "-z", "--untracked-files=normal", "--ignore-submodules=all", "--no-renames")
    entries = ask_git(worktree, "status", *options, seconds=deadline - time.monotonic(), settings=off)
    return [entry[3:] for entry in entries.split("\0") if entry]


def is_undone(fix: Iterable[Edit], worktree: str) -> bool:
    """Whether, in some file, the lines that the fix wrote are all gone and those that it removed are all back."""
    return any(removed <= now and written.isdisjoint(now) for written, removed, now in _compared(fix, worktree))


def is_in_place(edits: Iterable[Edit], worktree: str, besides: Iterable[Edit] = ()) -> bool:
    """Whether, in some file, the lines that they wrote are all there and those that they removed are not all back."""
    recent = _lines("\n".join(edit.added for edit in besides))
    return any(
        written and written <= now - recent and not (removed and removed <= now)
        for written, removed, now in _compared(edits, worktree)
    )


def _compared(edits: Iterable[Edit], worktree: str) -> Iterator[tuple[set[str], set[str], set[str]]]:
    """For each file: the lines that the edits wrote, those that they removed, and those that it has now."""
    changes: dict[str, tuple[set[str], set[str]]] = {}
    for edit in edits:
        written, removed = changes.setdefault(edit.path, (set(), set()))
        before, after = _lines(edit.removed), _lines(edit.added)
        # Later edits may take back earlier ones.
        new, gone = after - before, before - after
        changes[edit.path] = (written - gone) | (new - removed), (removed - new) | (gone - written)
    for path, (written, removed) in changes.items():
        if (written or removed) and (text := read_file(worktree, path)) is not None:
            yield written, removed, _lines(text)


def _lines(text: str) -> set[str]:
    return {squeezed for line in text.splitlines() if len(squeezed := "".join(line.split())) >= MIN_LINE}
