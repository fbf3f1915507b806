"""Decides which project a folder belongs to, from its full path and git's own files. It runs no program.

A path from another system (`D:\\x`) is opaque: it is spelt one way and never looked up on this disk.
"""

import os
import posixpath
import re
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

from observer.records.events import Event

MAX_GIT_FILE = 8_000_000  # packed-refs can be large; nothing else comes near

_WINDOWS = re.compile(r"[A-Za-z]:(?:[\\/]|$)|\\\\|//[^/]+/[^/]")
_COMMIT = re.compile(r"[0-9a-f]{40}(?:[0-9a-f]{24})?")
_REMOTE = re.compile(r'^[ \t]*\[remote "([^"\n]+)"\][^\[]*?^[ \t]*url[ \t]*=[ \t]*(.+)', re.MULTILINE)
_WORKTREE = re.compile(r"^[ \t]*worktree[ \t]*=[ \t]*(.+)", re.MULTILINE)


@dataclass(frozen=True, slots=True, kw_only=True)
class Place:
    project: str  # the real path of the main worktree, or of the folder itself outside git
    worktree: str  # the checkout that the folder is in; outside git, the folder
    is_repository: bool = False
    exists: bool = False
    remote: str = ""  # host/path, without credentials
    branch: str = ""  # empty on a detached head
    commit: str = ""
    git: str = field(default="", compare=False)  # the git folder that its worktrees share, if it is on the disk


def locate(folder: str) -> Place:
    """A folder that is gone stands for itself: what is above it today may not be what it belonged to."""
    path = normalise(folder)
    if _WINDOWS.match(path) or not path or "\0" in path:
        return Place(project=path, worktree=path)
    try:
        path = os.path.realpath(path)
    except (OSError, ValueError):  # a relative path in a deleted folder, or a name that no file can have
        return Place(project=path, worktree=path)
    if not os.path.isdir(path):
        return Place(project=path, worktree=path)
    start = Path(path)
    for candidate in (start, *start.parents):
        if candidate != start and holds_home(candidate):
            break
        if git := git_folder(candidate):
            return _repository(candidate, git)
    return Place(project=path, worktree=path, exists=True)


def normalise(path: str) -> str:
    """One spelling for a path, without looking at the disk."""
    if _WINDOWS.match(path):
        return _slashed(path).lower()
    return posixpath.normpath(path) if path else ""


def normalise_remote(url: str) -> str:
    """The same for the SSH and HTTPS addresses of a repository."""
    url = url.strip().strip('"')
    _, has_scheme, address = url.partition("://")
    if has_scheme:
        host, _, path = address.rpartition("@")[2].partition("/")
    elif ":" in url.partition("/")[0] and not _WINDOWS.match(url):
        host, _, path = url.rpartition("@")[2].partition(":")
    else:
        return normalise(url).removesuffix(".git")
    return f"{host.partition(':')[0].lower()}/{path.partition('?')[0].strip('/').removesuffix('.git')}"


def is_within(path: str, folder: str) -> bool:
    """Whether `path` is `folder` or below it, by their spelling alone."""
    return bool(folder) and _below(normalise(path), normalise(folder)) is not None


def relative(path: str, cwd: str, worktree: str) -> str:
    """The path from the worktree's root; absolute if it lies outside."""
    if not path or not worktree or path.startswith("~"):
        return path
    is_absolute = path.startswith("/") or _WINDOWS.match(path)
    full = path if is_absolute else f"{(cwd or worktree).rstrip('/')}/{path}"
    if _WINDOWS.match(full):
        full = _slashed(full)
        inside = _below(full.lower(), normalise(worktree))
        # The file keeps its case, which matters once the observation is shared.
        return full if inside is None else full[len(full) - len(inside) :] or "."
    full = posixpath.normpath(full)
    for root in _spellings(cwd, worktree):
        if (inside := _below(full, root)) is not None:
            return inside or "."
    inside = _below(real_path(full), worktree)
    return full if inside is None else inside or "."


def relativise(event: Event, worktree: str) -> Event:
    """The event with repo-relative paths, in its command and output too, so that it reads the same in any checkout."""
    if not event.action or not worktree:
        return event
    prefix = _prefix(_spellings(event.cwd, worktree))
    return replace(
        event,
        input=_strip(prefix, event.input),
        text=_strip(prefix, event.text),
        files=tuple(dict.fromkeys(relative(path, event.cwd, worktree) for path in event.files)),
        edits=tuple(replace(edit, path=relative(edit.path, event.cwd, worktree)) for edit in event.edits),
    )


def _slashed(path: str) -> str:
    return posixpath.normpath(path.removeprefix("\\\\?\\").replace("\\", "/"))


def _below(path: str, folder: str) -> str | None:
    if path == folder:
        return ""
    prefix = folder.rstrip("/") + "/"
    return path[len(prefix) :] if path.startswith(prefix) else None


def real_path(path: str) -> str:
    """Without symlinks. A path that is not a full one of this system stays as it is."""
    try:
        return os.path.realpath(path) if path.startswith("/") else path
    except (OSError, ValueError):
        return path


@lru_cache(maxsize=256)
def _spellings(cwd: str, worktree: str) -> tuple[str, ...]:
    """The worktree's own path, and the one through a symlink by which the agent reached it."""
    if cwd.startswith("/") and not is_within(cwd, worktree):
        for folder in (Path(cwd), *Path(cwd).parents):
            if real_path(str(folder)) == worktree:
                return str(folder), worktree
    return (normalise(worktree),)


@lru_cache(maxsize=256)
def _prefix(roots: tuple[str, ...]) -> re.Pattern[str]:
    spelt = "|".join(map(re.escape, roots))
    if _WINDOWS.match(roots[0]):
        spelt = spelt.replace("/", r"[/\\]")
        return re.compile(rf"(?i:{spelt})([/\\](?=[\w.])|(?=[\s\"';&]|$))")
    return re.compile(rf"(?:{spelt})(/(?=[\w.])|(?=/?(?:[\s\"';&)]|$)))")


def _strip(prefix: re.Pattern[str], text: str) -> str:
    def shorten(match: re.Match[str]) -> str:
        before = text[match.start() - 1 : match.start()]
        if before.isalnum() or before in ("/", ".", "-", "_", "~") or len(match[0]) < 3:
            return match[0]  # the end of some longer path
        return "" if match[1] else "."

    return prefix.sub(shorten, text)


def holds_home(folder: Path) -> bool:
    """A repository at home or above it keeps dotfiles; the folders below it are not part of that work."""
    return folder == folder.parent or is_within(real_path(os.path.expanduser("~")), str(folder))


def read_git_file(path: Path) -> str:
    try:
        if not path.is_file():
            return ""
        with path.open("rb") as file:
            return os.fsdecode(file.read(MAX_GIT_FILE)).replace("\0", "").strip()
    except OSError:
        return ""


def git_folder(worktree: Path) -> Path | None:
    entry = worktree / ".git"
    if os.path.isfile(entry / "HEAD"):
        return entry
    pointer = read_git_file(entry)
    return (
        Path(real_path(str(worktree / pointer.removeprefix("gitdir:").strip())))
        if pointer.startswith("gitdir:")
        else None
    )


def _repository(worktree: Path, git: Path) -> Place:
    common = git
    if shared := read_git_file(git / "commondir"):
        common = Path(real_path(str(git / shared)))
    elif git.parent.name == "worktrees" and not os.path.isdir(git) and os.path.isfile(git.parent.parent / "HEAD"):
        common = git.parent.parent  # a linked worktree whose record was pruned
    config = read_git_file(common / "config")
    remotes = dict(_REMOTE.findall(config))
    remote = remotes.get("origin") or next(iter(remotes.values()), "")
    head = read_git_file(git / "HEAD")
    ref = head.removeprefix("ref:").strip() if head.startswith("ref:") else ""
    commit = _resolve(common, ref) if ref else head
    return Place(
        project=str(worktree if common == git else _main_worktree(common, config)),
        worktree=str(worktree),
        is_repository=True,
        exists=True,
        remote=normalise_remote(remote) if remote else "",
        branch="" if ref.endswith("/.invalid") else ref.removeprefix("refs/heads/"),  # reftable keeps HEAD elsewhere
        commit=commit if _COMMIT.fullmatch(commit) else "",
        git=str(common),
    )


def _main_worktree(common: Path, config: str) -> Path:
    if named := _WORKTREE.search(config):  # a submodule
        return Path(real_path(str(common / named[1].strip().strip('"'))))
    # A bare repository has no main worktree and stands for itself, unless it is a folder's `.git`.
    return common.parent if common.name == ".git" or git_folder(common.parent) == common else common


def _resolve(common: Path, ref: str) -> str:
    if loose := read_git_file(common / ref):
        return loose
    try:
        status = (common / "packed-refs").stat()
    except OSError:
        return ""
    return _packed(common / "packed-refs", ref, (status.st_ino, status.st_ctime_ns, status.st_size))


@lru_cache(maxsize=64)
def _packed(file: Path, ref: str, _version: tuple[int, int, int]) -> str:
    """The file can hold megabytes, and every hook asks."""
    before, found, _ = (read_git_file(file) + "\n").partition(f" {ref}\n")
    return before.rpartition("\n")[2] if found else ""
