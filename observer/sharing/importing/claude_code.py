"""Claude Code's auto memory: `projects/<slug>/memory/`, with an index, MEMORY.md, and a file for each topic.

The slug stands for many paths (`/x/a-b`, `/x/a/b`), so it only ever confirms a path that is known in another way.
"""

import itertools
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath

from observer.agents.values import mappings, parse, string
from observer.capture.redact import redact
from observer.capture.scope import locate
from observer.capture.scope.projects import NOWHERE
from observer.records.observations import ObservationType
from observer.sharing import markdown
from observer.sharing.importing import findings
from observer.sharing.importing.findings import Finding, Page, Reading

AGENT = "claude-code"
INDEX = "MEMORY.md"
TYPES = {
    "user": ObservationType.PREFERENCE,
    "feedback": ObservationType.PREFERENCE,
    "project": ObservationType.DISCOVERY,
    "reference": ObservationType.DISCOVERY,
}
OPENING_LINES = 20  # of a transcript; one of them names its folder
MAX_LINE = 1_000_000

_INDEX_ENTRY = re.compile(r"^[ \t]*[-*] +\[[^\]\n]*\]\([^):\n]*\.md\).*$", re.MULTILINE)
_WHY = re.compile(r"^(?:\*\*)?Why(?::\*\*|\*\*:|:)\s*", re.IGNORECASE)


def files(path: Path) -> list[Path]:
    if path.is_file():
        return [path] if _is_memory(path.parent) or findings.peek(path).field("type").lower() in TYPES else []
    folders = [path, path / "memory", *sorted(path.glob("*/memory")), *sorted(path.glob("projects/*/memory"))]
    return [file for folder in filter(_is_memory, folders) for file in findings.markdown_files(folder)]


def read(paths: list[Path], reading: Reading) -> Iterator[Finding]:
    for folder, group in itertools.groupby(paths, key=_memory_folder):
        project = _project(folder.parent, reading)
        for page in reading.pages(group):
            yield from _findings(folder, project, page)


def _is_memory(folder: Path) -> bool:
    is_in_place = folder.name == "memory" and folder.parent.parent.name == "projects"
    return folder.is_dir() and (is_in_place or (folder / INDEX).is_file())


def _memory_folder(path: Path) -> Path:
    return next(filter(_is_memory, path.parents), path.parent)


def _findings(folder: Path, project: str, page: Page) -> Iterator[Finding]:
    dated = markdown.to_time(page.field("modified", "updated", "created", "date"))
    at = dated or page.path.stat().st_mtime
    if title := page.field("description", "name"):
        kind = TYPES.get(page.field("type").lower(), ObservationType.DISCOVERY)
        # A description too long for a title is kept whole.
        text = page.body if findings.title_of(title) == title else f"{redact(title)}\n\n{page.body}"
        cues = (page.field("name"),) if page.field("name") else ()
        drafts = [(part, replace(draft, cues=cues)) for part, draft in findings.drafts(kind, title, text, at)]
    else:
        drafts = list(findings.by_section(_INDEX_ENTRY.sub("", page.body), page.path.stem, at))
    for key, draft in drafts:
        paragraphs = draft.why.split("\n\n")
        if why := next(filter(_WHY.match, paragraphs), ""):
            others = (paragraph.strip() for paragraph in paragraphs if paragraph != why and paragraph.strip())
            draft = replace(draft, why=_WHY.sub("", why), facts=(*others, *draft.facts))
        yield Finding(
            key=f"{folder.parent.name}/{page.path.relative_to(folder)}#{key}",
            folder=project,
            draft=draft,
            agent=AGENT,
            session=page.field("originsessionid"),
        )


def _project(folder: Path, reading: Reading) -> str:
    """Transcripts beside the memory say most; failing those, the paths that observer has seen."""
    cwds = {cwd for transcript in folder.glob("*.jsonl") if (cwd := _cwd(transcript))}
    above = {str(parent) for cwd in cwds for parent in PurePosixPath(cwd).parents}
    for paths in (cwds | above, reading.paths):
        if projects := {locate(path).project for path in paths if _slug(path) == folder.name.lower()}:
            break
    return projects.pop() if len(projects) == 1 else f"{NOWHERE}{AGENT}/{folder.name}"


def _slug(path: str) -> str:
    return re.sub("[^a-zA-Z0-9]", "-", path).lower()


def _cwd(transcript: Path) -> str:
    try:
        with transcript.open("rb") as file:
            lines = [file.readline(MAX_LINE) for _ in range(OPENING_LINES)]
    except OSError:
        return ""
    records = mappings([record for line in lines for record in parse(line)[0]])
    return next(filter(None, (string(record.get("cwd")) for record in records)), "")
