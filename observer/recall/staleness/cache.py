"""Remembers for a minute which observations are stale, since finding that out may take several runs of git.

A finding is dropped as soon as a file that the observation cites changes, or git's index or head does. Only a change
elsewhere in the tree, such as the cited lines turning up in another file, is seen late.
"""

import os
import threading
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from cachetools import TTLCache

from observer.capture.scope import git_folder
from observer.recall.search.hits import NO_TIME, Check
from observer.records.observations import Citation, Observation

KEPT_SECONDS = 60
MAX_FINDINGS = 2000

_Finding = tuple[str, str]  # `stale` and `unchecked`
_Stamp = tuple[int, int, int] | None


class _Question(NamedTuple):
    worktree: str
    citations: tuple[Citation, ...]
    is_open: bool
    stamps: tuple[_Stamp, ...]


class CachedCheck:
    """A `Check` that asks another only what it does not know yet. It may be called from several threads."""

    def __init__(self, check: Check) -> None:
        self._check = check
        self._known: TTLCache[_Question, _Finding] = TTLCache(MAX_FINDINGS, KEPT_SECONDS)
        self._lock = threading.Lock()

    def __call__(self, observations: Iterable[Observation], worktree: str) -> list[Observation]:
        git = _stamps(str(git_folder(Path(worktree)) or worktree), ("index", "HEAD"))
        asked = [(o, _question(o, worktree, git)) for o in observations]
        with self._lock:
            known = {question: finding for _, question in asked if (finding := self._known.get(question))}
        if unknown := {question: o for o, question in asked if question not in known}:
            checked = self._check(list(unknown.values()), worktree)
            found = {question: (o.stale, o.unchecked) for question, o in zip(unknown, checked, strict=True)}
            known |= found
            with self._lock:
                self._known.update((question, finding) for question, finding in found.items() if finding[1] != NO_TIME)
        return [replace(o, stale=known[question][0], unchecked=known[question][1]) for o, question in asked]


def _question(o: Observation, worktree: str, git: tuple[_Stamp, ...]) -> _Question:
    cited = _stamps(worktree, dict.fromkeys(citation.path for citation in o.citations))
    return _Question(worktree, o.citations, o.closure is None, git + cited)


def _stamps(folder: str, paths: Iterable[str]) -> tuple[_Stamp, ...]:
    return tuple(_stamp(os.path.join(folder, path)) for path in paths)


def _stamp(path: str) -> _Stamp:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status.st_ino, status.st_size, status.st_ctime_ns
