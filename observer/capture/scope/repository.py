"""Tells one repository from another, whatever their paths, and finds the one that a removed worktree belonged to."""

import contextlib
import os
import re
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from observer.capture.git import ask_git
from observer.capture.scope import Place, holds_home, locate, read_git_file
from observer.store.projects import Sighting

_NESTED_WORKTREE = re.compile(r".*?/\.?worktrees/[^/]+")
_SHARED_BRANCHES = ("", "main", "master", "develop", "HEAD")  # which say nothing of whose they are


def sight(place: Place, earlier: Sighting | None = None) -> Sighting:
    """The repository as it is now, with what only an `earlier` sighting of it can still tell."""
    earlier = earlier or Sighting(path=place.project)
    first, latest = earlier.commits[:1], (place.commit,) if place.commit else earlier.commits[1:]
    return Sighting(
        path=place.project,
        birth=_birth(place)[0],
        remote=place.remote,
        commits=tuple(dict.fromkeys((*first, *latest))),
        worktrees=tuple(sorted({*earlier.worktrees, *worktrees(place)})),
    )


def born_at(place: Place) -> float:
    return _birth(place)[1]


def is_same(seen: Sighting, place: Place, *, by_history: bool = True) -> bool:
    """The same `.git` folder; else the same remote; else, where one of them has no remote, a commit in common."""
    if not place.git:
        return False
    if seen.birth == _birth(place)[0] or place.remote == seen.path:
        return True
    if seen.remote and place.remote:
        return seen.remote == place.remote
    return not seen.birth or (by_history and _has_any(place.git, place.commit, seen.commits))


def worktrees(place: Place) -> list[str]:
    """The linked worktrees that git has on record. That outlasts their folders, until it is pruned."""
    records = Path(place.git, "worktrees").glob("*/gitdir")
    return [os.path.realpath(file.parent / os.path.dirname(text)) for file in records if (text := read_git_file(file))]


def above(gone: str) -> Place | None:
    """The repository that a folder which is gone lay within."""
    nearest = next((folder for folder in Path(gone).parents if os.path.isdir(folder)), None)
    if not gone.startswith("/") or nearest is None:
        return None
    place = replace(locate(str(nearest)), exists=False)
    return within(place, gone) if place.is_repository and not holds_home(Path(place.worktree)) else None


def within(place: Place, gone: str) -> Place:
    """The place of a folder that is gone from this checkout. Agents keep their worktrees inside it."""
    nested = _NESTED_WORKTREE.match(gone.removeprefix(place.worktree))
    if nested is None or os.path.isdir(place.worktree + nested[0]):
        return place
    return replace(place, worktree=place.worktree + nested[0], branch="", commit="")


def owner(gone: str, branch: str, known: Iterable[str]) -> Place | None:
    """Of the `known` repositories and those beside it, the only one that this folder can have been a worktree of.

    Either git still says so, or the folder is named after the repository, and that has the session's branch.
    """
    nearest = next((folder for folder in Path(gone).parents if os.path.isdir(folder)), None)
    if not gone.startswith("/") or nearest is None:
        return None
    beside = [str(git.parent) for git in nearest.glob("*/.git")]
    places = {place.project: place for place in map(locate, {*known, *beside}) if place.git}.values()
    for place in places:
        for worktree in worktrees(place):
            if f"{gone}/".startswith(f"{worktree}/"):
                return replace(place, worktree=worktree, exists=False, branch=branch, commit="")
    fitting = [place for place in places if _is_named_after(gone, place) and _had_branch(place, branch)]
    return replace(fitting[0], worktree=gone, exists=False, branch=branch, commit="") if len(fitting) == 1 else None


def _is_named_after(gone: str, place: Place) -> bool:
    own_part = gone.removeprefix(os.path.commonpath([gone, place.project]))
    return bool(re.search(rf"/{re.escape(os.path.basename(place.project))}(?:[-_./]|$)", own_part))


def _had_branch(place: Place, branch: str) -> bool:
    if branch in _SHARED_BRANCHES:
        return False
    git = Path(place.git)
    return (
        os.path.isfile(git / "refs/heads" / branch)
        or f" refs/heads/{branch}\n" in read_git_file(git / "packed-refs") + "\n"
        or f"\tmerge {branch}:" in read_git_file(git / "logs/HEAD")
    )


def _birth(place: Place) -> tuple[str, float]:
    """A mark of the `.git` folder that outlasts a rename, and when it was made. Inodes alone are used again at once."""
    inode, made = 0, 0
    with contextlib.suppress(OSError):
        inode = os.stat(place.git).st_ino
        made = os.stat(f"{place.git}/description").st_mtime_ns  # git writes it once
    return f"{inode}:{made}", made / 1e9


@lru_cache(maxsize=256)
def _has_any(git: str, _head: str, commits: tuple[str, ...]) -> bool:
    asked = "".join(f"{commit}\n" for commit in commits)
    return " commit " in ask_git(git, f"--git-dir={git}", "cat-file", "--batch-check", stdin=asked)
