"""Checks what observations cite against a working tree, quickly enough for a hook.

An observation is stale only if something that it cites is known to have changed. What cannot be told (the tree is gone,
the file is absent or unreadable, time ran out) is marked as not checked. The result is never stored, so it follows the
branch.
"""

import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import PurePosixPath

from observer.distill.citations import cite
from observer.recall.search.hits import NO_TIME, NO_TREE
from observer.recall.staleness import lines
from observer.recall.staleness.worktree import OutOfTime, Worktree
from observer.records.events import Edit
from observer.records.observations import Citation, Observation

HOOK_SECONDS = 0.25
MAX_CANDIDATES = 30  # other files read in search of lines that moved
MOVED_WEIGHT = 40  # shorter lines turn up in other files by chance, so they are followed only if their file is gone


class _Unknown(Exception):
    """Says why a citation could not be checked."""


def check(observations: Iterable[Observation], worktree: str, seconds: float = HOOK_SECONDS) -> list[Observation]:
    """The same observations in the same order, with `stale` saying what changed, or `unchecked` why that is unknown."""
    tree = Worktree(worktree, seconds) if worktree and os.path.isdir(worktree) else None
    checked = []
    for observation in observations:
        changes, unknown = examine(observation, tree) if observation.closure is None else ({}, {})
        stale = "; ".join(list(dict.fromkeys(changes.values()))[:2])
        unchecked = "" if stale else next(iter(unknown.values()), "")
        is_same = (stale, unchecked) == (observation.stale, observation.unchecked)
        checked.append(observation if is_same else replace(observation, stale=stale, unchecked=unchecked))
    return checked


def examine(observation: Observation, tree: Worktree | None) -> tuple[dict[Citation, str], dict[Citation, str]]:
    """The citations that no longer hold, with what became of each; and those that were not checked, with the cause."""
    if tree is None:
        return {}, dict.fromkeys(observation.citations, NO_TREE)
    cited = {citation.path for citation in observation.citations}
    changes, unknown = {}, {}
    for citation in observation.citations:
        try:
            if change := _change(citation, tree, cited):
                changes[citation] = change
        except OutOfTime:
            unknown[citation] = NO_TIME
        except _Unknown as cause:
            unknown[citation] = str(cause)
    return changes, unknown


def _change(citation: Citation, tree: Worktree, cited: set[str]) -> str:
    path = citation.path
    real = tree.resolve(path)
    if real is None:
        raise _Unknown(f"{path} is outside this working tree")
    if os.path.exists(real):
        change = _change_in(path, citation, tree)
        may_have_moved = change and lines.weight(citation.lines) >= MOVED_WEIGHT
        return "" if may_have_moved and _moved(citation, tree, cited) else change
    if not _was_here(path, tree):
        raise _Unknown(f"{path} is not in this working tree")
    if citation.lines and _moved(citation, tree, cited):
        return ""
    successor = _renamed(path, tree)
    return _change_in(successor, citation, tree) if successor else f"{path} no longer exists"


def _change_in(path: str, citation: Citation, tree: Worktree) -> str:
    if not (citation.lines or citation.dependency):
        return ""
    if (text := tree.text(path)) is None:
        raise _Unknown(f"{path} is unreadable or too large")
    if citation.dependency:
        return _version_change(path, citation, text)
    if not lines.weight(citation.lines) or lines.holds(citation.lines, text):
        return ""
    return f"the cited lines of {path} have changed"


def _version_change(path: str, citation: Citation, text: str) -> str:
    name = citation.dependency
    naming = [line for line in text.splitlines() if name.lower() in line.lower()]
    versions = [
        found.version
        for line in naming[:MAX_CANDIDATES]
        for found in cite([Edit(citation.path, added=line)], undone=False)
        if found.dependency.lower() == name.lower()
    ]
    if versions:
        return "" if citation.version in versions else f"{name} is now {versions[0]}, not {citation.version}"
    if any(citation.version in line for line in naming):  # laid out in a way that is not parsed
        return ""
    return f"{path} no longer asks for {name} {citation.version}"


def _was_here(path: str, tree: Worktree) -> bool:
    """A file that git never knew was a scratch file, or belongs to another checkout: its absence says nothing."""
    if tree.is_repository:
        return tree.has_known(path)
    try:
        return any((tree.root / path).parent.iterdir())
    except OSError:
        return False


def _moved(citation: Citation, tree: Worktree, cited: set[str]) -> bool:
    """Whether another file of the same kind has the lines now."""
    old = PurePosixPath(citation.path)
    candidates = [
        path
        for path in tree.files_with(max(lines.tokens(citation.lines), key=len, default=citation.lines))
        if path not in cited and (PurePosixPath(path).suffix == old.suffix or PurePosixPath(path).stem == old.stem)
    ]
    candidates.sort(key=lambda path: (PurePosixPath(path).stem != old.stem, PurePosixPath(path).parent != old.parent))
    return any(lines.holds(citation.lines, tree.text(path) or "") for path in candidates[:MAX_CANDIDATES])


def _renamed(path: str, tree: Worktree) -> str:
    for name in reversed(tree.later_names(path)):
        if (real := tree.resolve(name)) and os.path.exists(real):
            return name
    # Moved, but git has not been told yet.
    untracked = tree.untracked()[:MAX_CANDIDATES]
    before = tree.staged_text(path) if untracked else ""
    return next((name for name in untracked if before and tree.text(name) == before), "")
