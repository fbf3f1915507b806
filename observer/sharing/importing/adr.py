"""Architecture decision records, in Nygard's form or MADR's. Each is one decision, which its status may close."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from observer.capture.scope import locate
from observer.distill.rules.prose import shorten
from observer.records.observations import Draft, Ending, ObservationType
from observer.scoping import NOWHERE
from observer.sharing import markdown
from observer.sharing.importing import findings
from observer.sharing.importing.findings import Clues, Ended, Finding, Item, Page, Remark
from observer.sharing.markdown import Section
from observer.upkeep.notes import MAX_NOTE

NAMES = ("adr", "adrs", "decisions", "decision-records", "architecture-decisions")
PARENTS = ("", "doc", "docs", "doc/architecture", "docs/architecture", "architecture")

_NO_RECORD = re.compile(r"(?:readme|index|toc)$|(?:[\d_-]*adr[_-]|[\d_-]*)template", re.IGNORECASE)
_NUMBER = re.compile(r"\[?(?:adr[\s_-]*\d+\]?\s*[.:\u2013\u2014-]?|\d+\s*[.:\u2013\u2014-]|0\d+)\s+", re.IGNORECASE)
_LABELLED = re.compile(r"^[-*| \t]*(status|date)[* \t]*[:|][*| \t]*(\S.*)$", re.IGNORECASE | re.MULTILINE)
_SUPERSEDED = re.compile(r"\b(?:super[sc]eded|replaced)\b", re.IGNORECASE)
_WITHDRAWN = re.compile(r"\W*(?:deprecated|obsolete|withdrawn|retired)\b", re.IGNORECASE)
_UNDECIDED = re.compile(r"\W*(?:proposed|draft|pending|under review)\b(?!.*accepted)", re.IGNORECASE | re.DOTALL)
_REJECTED = re.compile(r"\W*rejected\b", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class _Record:
    finding: Finding
    path: Path
    status: str


def files(path: Path) -> list[Path]:
    if path.is_file():
        return [path] if path.parent.name.lower() in NAMES or _is_record(path) else []
    usual = [folder for parent in PARENTS for name in NAMES if (folder := path / parent / name).is_dir()]
    if path.name.lower() in NAMES or not usual:
        usual = [path] if path.name.lower() in NAMES or any(map(_is_record, path.glob("*.md"))) else []
    return [file for folder in usual for file in findings.markdown_files(folder) if not _NO_RECORD.match(file.stem)]


def read(paths: list[Path], clues: Clues) -> Iterator[Item]:
    records: list[_Record] = []

    def collect(page: Page) -> Iterator[Item]:
        sections = markdown.sections(page.body)
        status, date = _stated(page, sections, "status"), _stated(page, sections, "date")
        if _UNDECIDED.match(status) and not _SUPERSEDED.search(status):
            yield Remark(f"{page.path}: left out, since it is not decided yet.")
            return
        at = markdown.to_time(date)
        if date and at is None:
            yield Remark(f"{page.path}: its date can be read in several ways, or none. Write it like 2026-12-25.")
        draft = _draft(page, sections, at or findings.committed_at(page.path, first=True))
        if not (draft.why or draft.facts):
            yield Remark(f"{page.path}: it has no text.", is_loss=True)
            return
        if _REJECTED.match(status):
            draft = replace(draft, type=ObservationType.DEAD_END, title=findings.title_of(f"Rejected: {draft.title}"))
        place = locate(str(page.path.parent))
        folder = place.worktree if place.is_repository else f"{NOWHERE}adr{page.path.parent}"
        finding = Finding(key=findings.name_in(folder, page.path), folder=folder, draft=draft)
        records.append(_Record(finding, page.path, status))

    yield from findings.each_page(paths, collect)
    for record in records:
        yield replace(record.finding, ended=_ended(record, records))


def _is_record(path: Path) -> bool:
    page = findings.peek(path)
    sections = markdown.sections(page.body)
    return bool(_stated(page, sections, "status")) and any(s.heading.lower().startswith("decision") for s in sections)


def _stated(page: Page, sections: list[Section], name: str) -> str:
    """From the front matter, a section of its own, or a labelled line."""
    own = (section.text for section in sections if _label(section) == name)
    labelled = (value.strip("*| ") for label, value in _LABELLED.findall(page.body) if label.lower() == name)
    in_heading = (s.heading.partition(":")[2].strip() for s in sections if s.heading.lower().startswith(f"{name}:"))
    return next(filter(None, (page.field(name), *own, *labelled, *in_heading)), "")


def _label(section: Section) -> str:
    return section.heading.strip("*: ").lower()


def _draft(page: Page, sections: list[Section], at: float) -> Draft:
    """The decision comes first, then the other sections while there is room. The file has the rest."""
    top = next((section for section in sections if section.level == 1), None)
    title = page.field("title") or (top.heading if top else "") or re.sub("[-_]+", " ", page.path.stem)
    title = title[numbered.end() :] if (numbered := _NUMBER.match(title)) else title
    said = [replace(s, text=_LABELLED.sub("", s.text).strip()) for s in sections if _label(s) not in ("status", "date")]
    said = [section for section in said if section.text]
    decision = next((s for s in said if _label(s) in ("decision", "decision outcome", "decisions")), None)
    why = shorten(decision.text, MAX_NOTE // 2) if decision else ""
    others = [section for section in said if section is not decision]
    facts, room = [], MAX_NOTE - len(why)
    for section in others:
        text = section.text if section.level <= 1 else f"{section.heading}: {section.text}"
        if room > MAX_NOTE // 20:
            facts.append(shorten(text, min(room, MAX_NOTE // 3)))
            room -= len(facts[-1])
    return Draft(
        type=ObservationType.DECISION,
        title=findings.title_of(title),
        why=why,
        facts=tuple(facts),
        files=(str(page.path.resolve()),),
        valid_from=at,
    )


def _ended(record: _Record, records: list[_Record]) -> Ended | None:
    at = record.finding.draft.valid_from
    if superseded := _SUPERSEDED.search(record.status):
        said = record.status[superseded.start() :].partition("\n")[0]
        successor = _named_in(said, [r for r in records if r is not record and r.path.parent == record.path.parent])
        return Ended(
            ending=Ending.SUPERSEDED,
            at=max(at, successor.draft.valid_from if successor else findings.committed_at(record.path)),
            reason=findings.title_of(said),
            successor=successor.key if successor else "",
        )
    if _WITHDRAWN.match(record.status):
        ended_at = max(at, findings.committed_at(record.path))
        return Ended(ending=Ending.INVALID, at=ended_at, reason=findings.title_of(record.status))
    return None


def _named_in(status: str, others: list[_Record]) -> Finding | None:
    """By a link to its file, or else by its number."""
    linked = [other for other in others if re.search(rf"(?<![\w-]){re.escape(other.path.name)}", status)]
    numbered = [
        other for other in others if _first_number(status) and _first_number(status) == _first_number(other.path.stem)
    ]
    found = linked or numbered
    return found[0].finding if len(found) == 1 else None


def _first_number(text: str) -> str:
    return str(next(iter(re.findall("[0-9]+", text)), "")).lstrip("0")
