"""What an observation depends on, worked out from the edits in the transcript and never from today's disk.

A change that stayed is cited by the lines that it wrote. One that was undone is cited by the code it was tried on: the
lines that it replaced, or else those beside it. A version in a manifest is cited as a dependency.
"""

import re
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath, PureWindowsPath

from observer.records.events import Edit
from observer.records.observations import Citation

MAX_CITATIONS = 6
MAX_LINES = 8
MAX_LINE = 240  # longer lines are generated, or were cut when the event was compacted
MIN_CHARACTERS = 8  # a lone brace would be found anywhere

_VERSION = r"(?P<version>v?\d[\w.+-]*)"
_PYTHON = rf"(?P<name>[A-Za-z][\w.-]*)(?:\[[\w, -]*\])?\s*(?:===?|~=|>=|<=?)\s*{_VERSION}"
_JSON = rf'^\s*"(?P<name>[@\w./-]+)"\s*:\s*"[~^>=<\s]*{_VERSION}'
_TOML = rf'^\s*(?P<name>[\w.-]+)\s*=\s*(?:\{{.*?version\s*=\s*)?"[~^>=<\s]*{_VERSION}'
_MANIFESTS = {
    "package.json": [_JSON],
    "composer.json": [_JSON],
    "Cargo.toml": [_TOML],
    "Pipfile": [_TOML],
    "pyproject.toml": [_TOML, _PYTHON],
    "setup.py": [_PYTHON],
    "setup.cfg": [_PYTHON],
    "requirements.txt": [_PYTHON],
    "go.mod": [rf"^\s*(?:require\s+)?(?P<name>[\w.-]+/[\w./-]+)\s+{_VERSION}"],
    "Gemfile": [rf"""^\s*gem\s+["'](?P<name>[\w.-]+)["']\s*,\s*["'][~>=<\s]*{_VERSION}"""],
}
_NOT_DEPENDENCIES = {"version", "edition", "rust-version", "requires-python", "python_version", "python_requires"}


def cite(edits: Iterable[Edit], *, undone: bool) -> tuple[Citation, ...]:
    """`edits` are in order. With `undone`, they were all taken back again."""
    inside = [edit for edit in edits if is_inside(edit.path)]
    by_file: dict[str, list[Citation]] = {}
    for citation in _tried_on(inside) if undone else _written(inside):
        by_file.setdefault(citation.path, []).append(citation)
    ranked: list[tuple[int, Citation]] = []
    for found in by_file.values():
        exact = [citation for citation in found if citation.lines or citation.dependency]
        ranked += enumerate(dict.fromkeys(exact or found))
    # Every file gets one citation before any gets a second.
    return tuple(citation for _, citation in sorted(ranked, key=lambda pair: pair[0]))[:MAX_CITATIONS]


def is_inside(path: str) -> bool:
    """Capture leaves a path absolute only if it is outside the repository."""
    has_drive = (":" in path or "\\" in path) and PureWindowsPath(path).drive
    return bool(path) and not (path.startswith(("/", "~", "../", "$")) or has_drive)


def _written(edits: list[Edit]) -> Iterator[Citation]:
    for index, edit in enumerate(edits):
        later = [other for other in edits[index + 1 :] if other.path == edit.path]
        if (edit.whole_file and not edit.added) or any(other.whole_file for other in later):
            continue
        gone = lines_of(*(other.removed for other in later))
        if edit.whole_file:
            yield Citation(edit.path)
        else:
            yield from _dependencies(edit.path, edit.added, gone) or [_stretch(edit, edit.added, gone)]


def _tried_on(edits: list[Edit]) -> Iterator[Citation]:
    created = {edit.path for edit in edits if edit.whole_file and not edit.removed}
    for index, edit in enumerate(edits):
        if edit.path not in created:
            gone = lines_of(*(other.added for other in edits[:index] if other.path == edit.path))
            yield from _dependencies(edit.path, edit.removed, gone) or [_stretch(edit, edit.removed, gone)]


def _stretch(edit: Edit, text: str, gone: set[str]) -> Citation:
    if lines := _first_run(text, gone):
        line = edit.line and edit.line + text[: text.index(lines)].count("\n")
        return Citation(edit.path, lines, line)
    # The context may join the lines above the change to those below it, so only one line is sure to be unbroken.
    beside = [line for line in edit.context.splitlines() if _first_run(line, gone)]
    longest = max(beside, key=lambda line: len(line.strip()), default="")
    return Citation(edit.path, longest, edit.line if longest else None)


def _first_run(text: str, gone: set[str]) -> str:
    """The first consecutive lines that are still in the file and say enough to be found again."""
    run: list[str] = []
    for line in [*text.split("\n"), None]:
        usable = line is not None and line.strip() not in gone and len(line) <= MAX_LINE and not _is_altered(line)
        if line is not None and usable and len(run) < MAX_LINES:
            if run or line.strip():
                run.append(line)
        elif len("".join("".join(run).split())) >= MIN_CHARACTERS:
            return "\n".join(run).rstrip()
        else:
            run = []
    return ""


def _is_altered(line: str) -> bool:
    """Redacted or cut by capture, so that the file never held it in this form."""
    return any(mark in line for mark in ("…", "[...]", "[redacted]", "[private]"))


def _dependencies(path: str, text: str, gone: set[str]) -> list[Citation]:
    name = re.sub(r"^(?:requirements|constraints).*\.(?:txt|in)$", "requirements.txt", PurePosixPath(path).name)
    return [
        Citation(path, dependency=match["name"], version=match["version"])
        for pattern in _MANIFESTS.get(name, ())
        for line in text.splitlines()
        if line.strip() not in gone and len(line) <= MAX_LINE
        for match in re.finditer(pattern, line)
        if match["name"] not in _NOT_DEPENDENCIES and not match["name"].endswith(("-version", "_version"))
    ]


def lines_of(*texts: str) -> set[str]:
    return {stripped for text in texts for line in text.splitlines() if (stripped := line.strip())}
