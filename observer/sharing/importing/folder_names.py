"""Recovers full paths for claude-mem's projects, which are only folder names: `shop`, or `shop/hotfix` for a worktree.

A name is given a path only where the paths in its records leave one choice. The folders need not exist.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import NamedTuple

from observer.capture.scope import is_within, locate, normalise
from observer.capture.scope.projects import NOWHERE

_ABSOLUTE = re.compile(r"/|[A-Za-z]:[\\/]|\\\\")
# A folder of the project's name in one of these is its cache, its settings or an installed copy.
_NO_CHECKOUT = re.compile(r"/(?:\.cache|\.config|\.local|site-packages|node_modules|Library)/")

Stay = tuple[str, str]  # a session, and the name that claude-mem filed its work under


class Whereabouts(NamedTuple):
    folder: str  # the project's path, or a name that starts with NOWHERE
    checkout: str = ""


@dataclass(slots=True)
class Traces:
    cwds: set[str] = field(default_factory=set)
    files: set[str] = field(default_factory=set)


def is_absolute(path: str) -> bool:
    return bool(_ABSOLUTE.match(path))


class FolderNames:
    def __init__(self, traces: Mapping[Stay, Traces], known: Set[str]) -> None:
        self._known = known
        choices = {stay: _choices(stay[1], found) for stay, found in traces.items()}
        # `/srv/shop/shop/cart.py` leaves two choices, which the disk or another record may settle.
        self._certain: defaultdict[str, set[str]] = defaultdict(set)
        for (_, name), chains in choices.items():
            self._certain[name].update(root for chain in chains if (root := self._proven(chain)))
        self._roots = {stay: {self._settled(stay[1], chain) for chain in chains} for stay, chains in choices.items()}
        self._by_name: defaultdict[str, set[str]] = defaultdict(set)
        for (_, name), roots in self._roots.items():
            self._by_name[name] |= roots
        self._placed: dict[tuple[str, str], Whereabouts] = {}

    def of(self, stay: Stay, files: Iterable[str] = ()) -> Whereabouts:
        """`files` are one row's own, for a session that worked in two folders of that name."""
        name = stay[1]
        roots = self._roots.get(stay) or self._by_name[name]
        if len(roots) > 1:
            roots = {root for root in roots if any(is_within(file, root) for file in files)}
        root = min(roots) if len(roots) == 1 else ""
        if (name, root) not in self._placed:
            project = root and (self._main_checkout(name, root) if "/" in name else root)
            self._placed[name, root] = Whereabouts(project or f"{NOWHERE}claude-mem/{name}", root)
        return self._placed[name, root]

    def _proven(self, chain: tuple[str, ...]) -> str:
        if len(chain) == 1:
            return chain[0]
        places = {root: locate(root) for root in chain}
        roots = [root for root, place in places.items() if place.is_repository and place.worktree == root]
        roots = roots or [root for root in chain if root in self._known]
        return roots[0] if len(roots) == 1 else ""

    def _settled(self, name: str, chain: tuple[str, ...]) -> str:
        """Empty if it stays open."""
        roots = [root for root in chain if root in self._certain[name]]
        return self._proven(chain) or (roots[0] if len(roots) == 1 else "")

    def _main_checkout(self, name: str, worktree: str) -> str:
        """Of several repositories with the parent's name, the one that the worktree lies in, or else right beside."""
        if worktree in self._known or locate(worktree).is_repository:
            return worktree
        parent = name.rpartition("/")[0]
        named = self._by_name[parent] | {path for path in self._known if posixpath.basename(path) == parent}
        named = {path for path in named if not path.startswith(NOWHERE)}
        around = {path for path in named if is_within(worktree, path)}
        beside = {path for path in named if posixpath.dirname(path) == posixpath.dirname(worktree)}
        choices = around or beside or named
        return min(choices) if len(choices) == 1 else ""


def _choices(name: str, traces: Traces) -> set[tuple[str, ...]]:
    """For each path, the folders on it that have the name. Files count only if no working directory does."""
    leaf = name.rpartition("/")[2]
    folders = {posixpath.dirname(normalise(file)) for file in traces.files if not _NO_CHECKOUT.search(file)}
    for paths in (traces.cwds, folders):
        if chains := {chain for path in paths if is_absolute(path) and (chain := _named(leaf, path))}:
            return chains
    # It ran somewhere that does not bear the name, so other sessions of that name say nothing about it.
    return {()} if traces.cwds else set()


def _named(leaf: str, path: str) -> tuple[str, ...]:
    folder = PurePosixPath(normalise(path))
    names = {leaf} if path.startswith("/") else {leaf.lower()}  # a Windows path is spelt in lower case
    return tuple(str(above) for above in (folder, *folder.parents) if above.name in names)
