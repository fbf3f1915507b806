"""Asks the caller's working tree what is being worked on, and whether a fix or an attempt is there.

Git gets a hard deadline. Whatever cannot be found out in time counts as nothing.
"""

import asyncio
import os
import time
from collections.abc import Iterable, Iterator

from observer.capture.git import ask_git, without_filters
from observer.recall.staleness.worktree import read_file
from observer.records.events import Edit

GIT_SECONDS = 0.25
MAX_COMMITS = 30
MAX_FILES = 60
MIN_LINE = 8  # a shorter line could be anywhere
TRUNKS = ("main", "master", "trunk", "develop")


async def changed_files(worktree: str, branch: str = "") -> list[str]:
    """Tracked files with uncommitted changes, then those of the commits that the trunk does not have."""
    if not worktree or not os.path.exists(os.path.join(worktree, ".git")):
        return []
    deadline = time.monotonic() + GIT_SECONDS
    questions = (uncommitted,) if branch in TRUNKS else (uncommitted, _on_branch)
    asked = [asyncio.create_task(asyncio.to_thread(ask, worktree, deadline)) for ask in questions]
    done, _ = await asyncio.wait(asked, timeout=GIT_SECONDS)
    return list(dict.fromkeys(path for task in asked if task in done for path in task.result()))[:MAX_FILES]


def uncommitted(worktree: str, deadline: float, untracked: str = "no") -> list[str]:
    off = without_filters(worktree, deadline - time.monotonic())
    status = (
        "status",
        "--porcelain",
        "-z",
        f"--untracked-files={untracked}",
        "--ignore-submodules=all",
        "--no-renames",
    )
    entries = _names(ask_git(worktree, *status, seconds=deadline - time.monotonic(), settings=off))
    return [entry[3:] for entry in entries]


def _on_branch(worktree: str, deadline: float) -> list[str]:
    trunks = ("refs/remotes/origin/HEAD", *(f"refs/heads/{name}" for name in TRUNKS))
    walk = ("rev-list", "--ignore-missing", "--no-merges", f"--max-count={MAX_COMMITS}", "HEAD", "--not", *trunks, "--")
    commits = ask_git(worktree, *walk, seconds=deadline - time.monotonic())
    listing = ("diff-tree", "--no-commit-id", "--stdin", "-r", "-z", "--name-only")
    return _names(commits and ask_git(worktree, *listing, seconds=deadline - time.monotonic(), stdin=f"{commits}\n"))


def _names(output: str) -> list[str]:
    return [name for name in output.split("\0") if name]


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
