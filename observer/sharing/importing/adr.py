"""Architecture decision records, in Nygard's form or MADR's. Each is one decision, which its status may close."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from observer.capture.scope import locate
from observer.capture.scope.projects import NOWHERE
from observer.distill.rules.prose import shorten
from observer.records.observations import Draft, Ending, ObservationType
from observer.sharing import markdown
from observer.sharing.importing import findings, outline
from observer.sharing.importing.findings import Clues, Ended, Finding, Item, Page, Remark
from observer.sharing.importing.outline import Section
from observer.upkeep.notes import MAX_NOTE

NAMES = ("adr", "adrs", "decisions", "decision-records", "architecture-decisions")
PARENTS = ("", "doc", "docs", "doc/architecture", "docs/architecture", "architecture")

_NO_RECORD = re.compile(r"(?:readme|index|toc)$|(?:[\d_-]*adr[_-]|[\d_-]*)template", re.IGNORECASE)
_NUMBER = re.compile(r"\[?(?:adr[\s_-]*\d+\]?\s*[.:\u2013\u2014-]?|\d+\s*[.:\u2013\u2014-]|0\d+)\s+", re.IGNORECASE)
_LABELLED = re.compile(r"^[-*| \t]*(status|date)[* \t]*[:|][*| \t]*(\S.*)$", re.IGNORECASE | re.MULTILINE)
_COMMENT = re.compile(r"(?<!`)<!--.{0,2000}?-->", re.DOTALL)  # a template's hints
_STRUCK = re.compile(r"~~[^~\n]+~~")
# One that "replaced ADR 1", or is superseded in part, still holds.
_SUPERSEDED = re.compile(
    r"(?<!partially )(?<!partly )\b(?:super[sc]eded\b(?! in part)|replaced(?= by\b| with\b|:|\W*$))", re.IGNORECASE
)
_WITHDRAWN = ("deprecated", "obsolete", "withdrawn", "retired")
_UNDECIDED = ("proposed", "draft", "pending", "under review")
_STATES = "|".join((*_WITHDRAWN, *_UNDECIDED, "accepted", "approved", "rejected", "super[sc]eded", "replaced"))
_FIRST_STATE = re.compile(rf"[\W\d_]*({_STATES})\b", re.IGNORECASE)
_LATER_STATE = re.compile(rf"\b({_STATES})(?=[ *_]*+(?:[^\w`\[]|\d|(?:on|in|by|as of)\b|$))", re.IGNORECASE)
_OTHER_MARKUP = (".adoc", ".asciidoc", ".rst")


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
    found = [file for folder in usual for file in findings.markdown_files(folder)]
    found += sorted(file for folder in usual for file in folder.iterdir() if file.suffix.lower() in _OTHER_MARKUP)
    return [file for file in found if not _NO_RECORD.match(file.stem)]


def read(paths: list[Path], clues: Clues) -> Iterator[Item]:
    records: list[_Record] = []

    def collect(page: Page) -> Iterator[Item]:
        if page.path.suffix.lower() in _OTHER_MARKUP:
            yield Remark(f"{page.path}: only Markdown is read. Convert it first.", is_loss=True)
            return
        sections, labelled = _sections(page)
        status = _STRUCK.sub("", _stated(page, sections, labelled, "status")).strip()
        date = _stated(page, sections, labelled, "date")
        if _state(status) in _UNDECIDED and not _SUPERSEDED.search(status):
            yield Remark(f"{page.path}: left out, since it is not decided yet.")
            return
        at = markdown.to_time(date)
        if date and at is None:
            yield Remark(f"{page.path}: its date can be read in several ways, or none. Write it like 2026-12-25.")
        draft = _draft(page, sections, at or findings.committed_at(page.path, first=True))
        if not (draft.why or draft.facts):
            yield Remark(f"{page.path}: it has no text.", is_loss=True)
            return
        if _state(status) == "rejected":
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
    sections, labelled = _sections(page)
    has_decision = any(section.heading.lower().startswith("decision") for section in sections)
    return has_decision and bool(_stated(page, sections, labelled, "status"))


def _sections(page: Page) -> tuple[list[Section], dict[str, str]]:
    """Without comments, and with the lines that give a status or a date taken out and returned by their label."""
    labelled: dict[str, str] = {}

    def without_labels(section: Section) -> Section:
        def take(line: re.Match[str]) -> str:
            name, value = line[1].lower(), line[2].strip("*| ")
            # Further down, such a line is mostly part of what was decided: a table's head, or a field.
            if section.level > 1 and not (_state(value) if name == "status" else markdown.to_time(value)):
                return line[0]
            labelled.setdefault(name, value)
            return ""

        return replace(section, text=outline.outside_code(section.text, partial(_LABELLED.sub, take)).strip())

    body = outline.outside_code(page.body, partial(_COMMENT.sub, ""))
    return list(map(without_labels, outline.sections(body))), labelled


def _state(status: str) -> str:
    """The word that it opens with, moved on by any history that follows: proposed, then decided, then withdrawn."""
    first = _FIRST_STATE.match(_STRUCK.sub("", status))
    if first is None:
        return ""
    later = [word.lower() for word in _LATER_STATE.findall(first.string, first.end())]
    state = first[1].lower()
    for word in later:
        if state in _UNDECIDED or (state in ("accepted", "approved") and word in _WITHDRAWN):
            state = word
    return "accepted" if state in _UNDECIDED and "accepted" in status.lower() else state


def _stated(page: Page, sections: list[Section], labelled: dict[str, str], name: str) -> str:
    """From the front matter, a section of its own, or a labelled line."""
    own = (section.text for section in sections if _label(section) == name)
    in_heading = (s.heading.partition(":")[2].strip() for s in sections if s.heading.lower().startswith(f"{name}:"))
    return next(filter(None, (page.field(name), *own, labelled.get(name), *in_heading)), "")


def _label(section: Section) -> str:
    return section.heading.strip("*: ").lower()


def _draft(page: Page, sections: list[Section], at: float) -> Draft:
    """The decision comes first, then the other sections while there is room. The file has the rest."""
    top = next((section for section in sections if section.level == 1), None)
    title = page.field("title") or (top.heading if top else "") or re.sub("[-_]+", " ", page.path.stem)
    title = title[numbered.end() :] if (numbered := _NUMBER.match(title)) else title
    said = [section for section in sections if section.text and _label(section) not in ("status", "date")]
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
    if _state(record.status) in _WITHDRAWN:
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
