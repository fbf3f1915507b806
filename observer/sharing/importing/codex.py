"""Codex's memories: MEMORY.md, where each task group lists its tasks and then what was learned from them.

Each item of what was learned is an observation. The other files there are raw material for that one, or a digest of it.
"""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from observer.capture.scope.projects import NOWHERE
from observer.records.observations import ObservationType
from observer.sharing import markdown
from observer.sharing.importing import findings, outline
from observer.sharing.importing.findings import Finding, Reading
from observer.sharing.importing.folder_names import is_absolute
from observer.sharing.importing.outline import Section

AGENT = "codex"
HANDBOOK = "MEMORY.md"
MAX_CUES = 20

_GROUP = re.compile(r"task group\s*:\s*(.*)", re.IGNORECASE)
_TASK = re.compile(r"task\s+(\d+)\b", re.IGNORECASE)
_REFERENCE = re.compile(r" ?\[Task (\d+)\]", re.IGNORECASE)
_APPLIES_TO = re.compile(r"^applies_to:\s*cwd=([^;\n]*)", re.MULTILINE)
_ANNOTATION = re.compile(r"\b(cwd|updated_at|thread_id)=(.*?)(?=, |\)\s*$|$)", re.MULTILINE)


@dataclass(slots=True)
class _Task:
    annotations: list[tuple[str, str]] = field(default_factory=list)  # of the sessions behind it
    keywords: list[str] = field(default_factory=list)


def files(path: Path) -> list[Path]:
    candidates = [path] if path.is_file() else [path / HANDBOOK, path / "memories" / HANDBOOK]
    return [file for file in candidates if _is_handbook(file)]


def read(paths: list[Path], reading: Reading) -> Iterator[Finding]:
    for page in reading.pages(paths):
        groups: list[list[Section]] = []
        for section in outline.sections(page.body):
            if _GROUP.match(section.heading):
                groups.append([section])
            elif groups:
                groups[-1].append(section)
        if page.body.strip() and not groups:
            reading.skipped.append(f"{page.path}: it has no `# Task Group:` heading, as Codex writes them.")
        for group in groups:
            yield from _of_group(group, page.path.stat().st_mtime)


def _is_handbook(path: Path) -> bool:
    if path.name == HANDBOOK and path.parent.name == "memories":
        return path.is_file()
    return any(_GROUP.match(section.heading) for section in outline.sections(findings.peek(path).body))


def _of_group(group: list[Section], written_at: float) -> Iterator[Finding]:
    tasks: dict[str, _Task] = {}
    task = _Task()
    learned: list[Section] = []
    for section in group[1:]:
        if numbered := _TASK.match(section.heading):
            task = tasks.setdefault(numbered[1], _Task())
        elif section.heading.lower().startswith("rollout"):
            task.annotations += [(key, value.strip("` ")) for key, value in _ANNOTATION.findall(section.text)]
        elif section.heading.lower() == "keywords":
            task.keywords += filter(None, (word.strip("-* `") for word in re.split("[,\n]", section.text)))
        else:
            learned.append(section)
    for section in learned:
        kind = ObservationType.PREFERENCE if "preference" in section.heading.lower() else ObservationType.DISCOVERY
        prose, items = markdown.prose_and_items(section.text)
        for item in filter(None, (prose, *items)):
            behind = [tasks[number] for number in _REFERENCE.findall(item) if number in tasks] or list(tasks.values())
            text = _REFERENCE.sub("", item).strip()
            folder, threads = _folder(group[0], behind), _values(behind, "thread_id")
            at = max(filter(None, map(markdown.to_time, _values(behind, "updated_at"))), default=written_at)
            cues = tuple(dict.fromkeys(word for task in behind for word in task.keywords))[:MAX_CUES]
            for part, draft in findings.drafts(kind, text, "" if findings.title_of(text) == text else text, at):
                yield Finding(
                    key=f"{folder}#{' '.join(text.split())}{part}",
                    folder=folder,
                    draft=replace(draft, cues=cues),
                    agent=AGENT,
                    session=min(threads) if len(threads) == 1 else "",
                )


def _values(tasks: list[_Task], wanted: str) -> set[str]:
    return {value for task in tasks for key, value in task.annotations if key == wanted}


def _folder(heading: Section, tasks: list[_Task]) -> str:
    """`applies_to` may be a family of folders, in words. It counts only if it is plainly one."""
    cwds = {cwd for cwd in _values(tasks, "cwd") if is_absolute(cwd)}
    if len(cwds) == 1:
        return cwds.pop()
    stated = next(iter(_APPLIES_TO.findall(heading.text)), "").strip("` ")
    is_one = is_absolute(stated) and (stated in cwds or os.path.isdir(stated) or not re.search(r"[\s,*{<|]", stated))
    if is_one and all(f"{cwd}/".startswith(f"{stated.rstrip('/')}/") for cwd in cwds):
        return str(stated)
    name = "-".join(re.findall(r"\w+", heading.heading.partition(":")[2].lower()))[:60]
    return f"{NOWHERE}{AGENT}/{name}"
