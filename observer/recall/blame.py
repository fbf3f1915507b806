"""Finds the commits that wrote some lines, looking through commits that only moved or reformatted them."""

import difflib
import os
import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate, takewhile
from typing import NamedTuple

from observer.capture import history
from observer.capture.git import ask_git, without_filters
from observer.capture.history import Hunk
from observer.recall.staleness.citations import MOVED_WEIGHT
from observer.recall.staleness.lines import tokens

MOST_STEPS = 8
MOST_DEFINED = 200  # lines
AROUND = 2  # lines on each side that tell where a line came from
ALIKE = 0.7

_IGNORED = ".git-blame-ignore-revs"
_BLAMED = re.compile(r"^([0-9a-f]{40,64}) (\d+) \d+.*\n(?:[^\t].*\n)*?filename (.*)\n\t(.*)", re.M)
_KEYWORD = r"\b(?:def|class|func|function|fn|type|struct|enum|trait|interface|protocol|const|let|var|val|static|define)"
_IS_NOT_SOURCE = re.compile(r"(?:^|[/_.])(?:tests?|spec|docs?|vendor)[/_.]|\.(?:md|mdx|rst|txt|json)$", re.I)


class Origin(NamedTuple):
    """A line as a commit left it."""

    commit: str
    path: str
    line: int
    text: str


def blame(worktree: str, path: str, first: int, last: int, revision: str = "") -> list[Origin]:
    """For each line, in the working tree or that revision. A line that is not committed has a commit of zeros."""
    options = ("blame", "--line-porcelain", "-w", "--no-textconv", "--no-ignore-revs-file", f"-L{first},{last}")
    ignored = [f"--ignore-revs-file={_IGNORED}"] if os.path.isfile(os.path.join(worktree, _IGNORED)) else []
    place = [revision, "--", path] if revision else ["--", path]
    settings = {"core.quotePath": "false"} | ({} if revision else without_filters(worktree))
    blamed = ask_git(worktree, *options, *ignored, *place, settings=settings, seconds=history.SECONDS)
    return [Origin(commit, name, int(line), text) for commit, line, name, text in _BLAMED.findall(blamed)]


def writers(worktree: str, origin: Origin) -> Iterator[Origin]:
    """The commit that wrote the line, and then those that wrote what it was before."""
    for _ in range(MOST_STEPS):
        hunks = history.hunks(worktree, origin.commit)
        own = next((h for h in hunks if h.path == origin.path and 0 <= origin.line - h.line < len(h.added)), None)
        before = own and _unchanged(own, origin.line - own.line, hunks)
        if not before:
            yield origin
            alike = difflib.get_close_matches(origin.text, own.removed[:MOST_DEFINED], 1, ALIKE) if own else []
            if not (own and alike):
                return
            before = own, own.removed.index(alike[0])
        line = before[0].old_line + before[1]
        if not (earlier := blame(worktree, before[0].old_path, line, line, f"{origin.commit}^")):
            break
        origin = earlier[0]
    yield origin


def _unchanged(own: Hunk, at: int, hunks: list[Hunk]) -> tuple[Hunk, int] | None:
    """The hunk and line from which the commit took its line `at`, changing no more than a formatter would."""
    added = ["".join(tokens(line)) for line in own.added]
    sources = [(h, ["".join(tokens(line)) for line in h.removed]) for h in (own, *hunks) if h.removed]
    around = [(max(at - before, 0), at + 2 * AROUND + 1 - before) for before in (AROUND, 0, 2 * AROUND)]
    for start, end in [(0, len(added)), *around, (at, at + 1)]:
        passage = "".join(added[start:end])
        for hunk, removed in sources:
            whole = "".join(removed)
            is_telling = len(passage) >= MOVED_WEIGHT or (hunk is own and passage == whole)
            if is_telling and (found := whole.find(passage)) >= 0:
                offset = found + sum(map(len, added[start:at]))
                return hunk, min(bisect_right(list(accumulate(map(len, removed))), offset), len(removed) - 1)
    return None


def definitions(worktree: str, symbol: str) -> list[tuple[str, int]]:
    """The files and lines that look most like its definition. In `Type.member`, the type picks among files."""
    *owners, name = re.split(r"\.|::|#", symbol.removesuffix("()"))
    word = re.escape(name)
    shapes = (rf"{_KEYWORD}\s+(?:\([^)]*\)\s*|mut )?{word}\b", rf"^[\w\s*&<>\[\]]*\b{word}\s*(?:\(.*\{{\s*$|[:=]|\s\w)")

    def grep(*arguments: str) -> str:
        return ask_git(worktree, "grep", "-zIwF", "--no-textconv", *arguments)

    owning = grep("-l", "-e", owners[-1]).split("\0") if owners else None
    found: dict[tuple[int, bool], list[tuple[str, int]]] = {}
    for path, line, text in re.findall(r"([^\0\n]+)\0(\d+)\0(.{0,300}).*", grep("-n", "-e", name) if name else ""):
        if owning is None or path in owning:
            shape = next((rank for rank, shape in enumerate(shapes) if re.search(shape, text)), len(shapes))
            found.setdefault((shape, bool(_IS_NOT_SOURCE.search(path))), []).append((path, int(line)))
    return found[min(found)] if found else []


def end_of_block(lines: list[str], first: int) -> int:
    """The last line of what begins there, going by indentation."""
    indent = re.match(r"\s*", lines[first - 1])
    inside = re.compile(rf"{indent[0] if indent else ''}(?:\s|\).*[:{{]$)|\s*$")
    return first + len(list(takewhile(inside.match, lines[first : first + MOST_DEFINED])))
