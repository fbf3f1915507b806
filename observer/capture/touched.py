"""The paths that a tool call touched, as far as the call and its output show."""

import os
import posixpath
import re
from collections.abc import Iterator

from observer.records.command_line import steps
from observer.records.events import Action, Event

_WORD = re.compile(r"""[^\s"'=,;()\[\]{}]+""")
_QUOTED_FILE = re.compile(r"^([^\s:]*/[^\s:]+):", re.MULTILINE)  # as grep and compilers begin a line
_ABSOLUTE = re.compile(r"/|[A-Za-z]:[\\/]")
_HOME = re.compile(r"^\$(?:HOME\b|\{HOME\})")


def touched(event: Event) -> set[str]:
    """Full paths."""
    certain = {_full(path, event.cwd) for path in (*event.files, *(edit.path for edit in event.edits))}
    return certain | {
        path
        for word in _mentioned(event)
        if (path := _full(word, event.cwd)) and ("/" in word or os.path.lexists(path))
    }


def _mentioned(event: Event) -> Iterator[str]:
    if event.action is Action.SHELL:
        for step in steps(event.input):
            yield step.folder
            for word in (*step.words, step.writes):
                yield step.path(word.rpartition("=")[2]) if word else ""
    elif event.action in (Action.SEARCH, Action.OTHER):
        yield from _WORD.findall(event.input)
    if event.action in (Action.SHELL, Action.SEARCH):
        yield from _QUOTED_FILE.findall(event.text)


def _full(path: str, cwd: str) -> str:
    path = _HOME.sub("~", path.replace("\0", ""))
    path = os.path.expanduser(path) if path.startswith("~/") else path
    if _ABSOLUTE.match(path):
        return path
    return posixpath.normpath(f"{cwd}/{path}") if path and cwd else ""
