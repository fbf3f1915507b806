"""Reads a repository's commits and what they changed. What a shallow or partial clone lacks is left out."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from observer.capture.git import ask_git
from observer.capture.scope import Place, read_git_file

SECONDS = 20

_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")
_LOG = ("--literal-pathspecs", "log", "-z", "--no-notes", "--ignore-missing")


@dataclass(frozen=True, slots=True)
class Commit:
    hash: str
    author: str  # name and address
    at: float  # when it was written, which a rebase leaves alone
    message: str
    files: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Hunk:
    old_path: str
    old_line: int
    path: str
    line: int
    removed: list[str] = field(default_factory=list)
    added: list[str] = field(default_factory=list)


def log(place: Place, *arguments: str) -> list[Commit]:
    """Newest first, without their files."""
    fields = ask_git(place.worktree, *_LOG, "--format=%H%x00%an <%ae>%x00%at%x00%B", *arguments, seconds=SECONDS)
    return [
        Commit(name, author, float(at or 0), message)
        for name, author, at, message in zip(*[iter(fields.split("\0"))] * 4, strict=False)
    ]


def with_files(place: Place, commits: Sequence[Commit]) -> list[Commit]:
    listing = ("diff-tree", "--stdin", "--root", "-r", "-z", "--name-only")
    files: dict[str, list[str]] = {commit.hash: [] for commit in commits}
    asked = "".join(f"{name}\n" for name in files.keys() - cut_off(place))
    current: list[str] = []
    for name in ask_git(place.worktree, *listing, stdin=asked, seconds=SECONDS).split("\0")[:-1] if asked else ():
        if name in files:
            current = files[name]
        else:
            current.append(name)
    return [replace(commit, files=tuple(files[commit.hash])) for commit in commits]


def cut_off(place: Place) -> set[str]:
    """The oldest commits of a shallow clone, which seem to have written every file."""
    return set(read_git_file(Path(place.git, "shallow")).split()) if place.git else set()


def hunks(worktree: str, commit: str, paths: Iterable[str] = ()) -> list[Hunk]:
    patch = ("-c", "core.quotePath=false", "--literal-pathspecs", "diff-tree", "-p", "-U0", "-M", "--no-prefix")
    found: list[Hunk] = []
    old, new, in_header = "", "", True
    for line in ask_git(worktree, *patch, "--root", commit, "--", *paths).split("\n"):
        if line.startswith("diff --git "):
            in_header = True
        elif start := _HUNK.match(line):
            found.append(Hunk(old, int(start[1]), new, int(start[2])))
            in_header = False
        elif in_header:
            old = line[4:].rstrip("\t") if line.startswith("--- ") else old
            new = line[4:].rstrip("\t") if line.startswith("+++ ") else new
        elif line.startswith(("+", "-")):
            (found[-1].added if line[0] == "+" else found[-1].removed).append(line[1:])
    return found
