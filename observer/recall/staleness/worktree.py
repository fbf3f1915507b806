"""Reads a working tree, and asks git about it. Never a path outside it, never a write, and never past the deadline."""

import functools
import os
import time
from pathlib import Path

from observer.capture.git import run_git
from observer.store.files import encoding_of

MAX_FILE_BYTES = 2_000_000
RENAME_COMMITS = 300  # how far back renames are followed
GIT_SHARE = 0.8  # of the time; a slow repository must leave some for the citations that only need a file read


class OutOfTime(Exception):
    """The question could not be answered before the deadline."""


class Worktree:
    """Remembers what it read, so make one for each question."""

    def __init__(self, folder: str, seconds: float) -> None:
        self.root = Path(os.path.realpath(folder))
        self._deadline = time.monotonic() + seconds
        self._git_deadline = time.monotonic() + seconds * GIT_SHARE
        self._answers: dict[tuple[str, ...], str] = {}
        self._texts: dict[str, str | None] = {}

    @functools.cached_property
    def is_repository(self) -> bool:
        return os.path.exists(self.root / ".git")

    def resolve(self, path: str) -> Path | None:
        """None for a path that leads out of the tree, also through a symlink."""
        try:
            real = Path(os.path.realpath(self.root / path))
        except (OSError, ValueError):
            return None
        return real if real.is_relative_to(self.root) else None

    def text(self, path: str) -> str | None:
        _seconds_until(self._deadline)
        if path not in self._texts:
            self._texts[path] = read_file(self.root, path)
        return self._texts[path]

    def files_with(self, word: str) -> list[str]:
        return self._git("grep", "-lzIF", "--untracked", "-e", word).split("\0")[:-1]

    def has_known(self, path: str) -> bool:
        """Whether git has this path in its index, or on any branch."""
        return bool(self._git("ls-files", "--", path) or self._git("rev-list", "-1", "--all", "--", path))

    def later_names(self, path: str) -> list[str]:
        """What git saw a file, or the files of a folder, renamed to."""
        names = [path]
        for old, new in reversed(self._renames):
            if old in names or (path.endswith("/") and old.startswith(path)):
                names.append(new)
        return names[1:]

    def earlier_names(self, path: str) -> list[str]:
        names = [path]
        for old, new in self._renames:
            if new in names and old not in names:
                names.append(old)
        return names[1:]

    def untracked(self) -> list[str]:
        return self._git("ls-files", "-z", "--others", "--exclude-standard").split("\0")[:-1]

    def staged_text(self, path: str) -> str:
        """Of a file, or of the first file of a folder."""
        first = self._git("ls-files", "-z", "--", path).partition("\0")[0]
        return first and self._git("cat-file", "blob", f":./{first}").replace("\r\n", "\n")

    @functools.cached_property
    def _renames(self) -> list[tuple[str, str]]:
        """Old and new name, newest first."""
        listing = ("-z", "-M", "--name-status", "--diff-filter=R")
        staged = self._git("diff", "--cached", *listing)
        committed = self._git("log", f"-{RENAME_COMMITS}", "--format=", *listing)
        fields = (staged + committed).split("\0")
        return list(zip(fields[1::3], fields[2::3], strict=False))

    def _git(self, *arguments: str) -> str:
        """Empty outside a repository, without git, or if git refuses."""
        if self.is_repository and arguments not in self._answers:
            self._answers[arguments] = self._run_git(arguments)
        return self._answers.get(arguments, "")

    def _run_git(self, arguments: tuple[str, ...]) -> str:
        try:
            return run_git(self.root, "--literal-pathspecs", *arguments, seconds=_seconds_until(self._git_deadline))
        except TimeoutError:
            raise OutOfTime from None


def _seconds_until(deadline: float) -> float:
    left = deadline - time.monotonic()
    if left <= 0:
        raise OutOfTime
    return left


def read_file(worktree: str | Path, path: str) -> str | None:
    """None unless it is an ordinary, readable file of a reasonable size inside the working tree."""
    try:
        file = Path(os.path.realpath(Path(worktree, path)))
        if not (worktree and file.is_relative_to(worktree) and file.is_file()) or file.stat().st_size > MAX_FILE_BYTES:
            return None
        data = file.read_bytes()
    except (OSError, ValueError):
        return None
    return data.decode(encoding_of(data), errors="replace").replace("\r\n", "\n")
