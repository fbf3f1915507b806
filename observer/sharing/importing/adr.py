"""Architecture decision records, in Nygard's form or MADR's. Each is one decision, which its status may close."""

import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from observer.capture.scope import locate
from observer.capture.scope.projects import NOWHERE
from observer.distill.rules.prose import shorten
from observer.records.observations import Closure, Draft, Ending, ObservationType, Source
from observer.sharing import markdown
from observer.sharing.importing import findings, outline
from observer.sharing.importing.findings import Finding, Page, Reading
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


def read(paths: list[Path], reading: Reading) -> Iterator[Finding]:
    records: list[_Record] = []
    for page in reading.pages(paths):
        if page.path.suffix.lower() in _OTHER_MARKUP:
            reading.skipped.append(f"{page.path}: only Markdown is read. Convert it first.")
            continue
        sections, stated = _parsed(page)
        status, at = _STRUCK.sub("", stated["status"]).strip(), markdown.to_time(stated["date"])
        if _state(status) in _UNDECIDED and not _SUPERSEDED.search(status):
            reading.notes.append(f"{page.path}: left out, since it is not decided yet.")
            continue
        if stated["date"] and at is None:
            reading.notes.append(
                f"{page.path}: its date can be read in several ways, or none. Write it like 2026-12-25."
            )
        draft = _draft(page, sections, at or findings.committed_at(page.path, first=True))
        if not (draft.why or draft.facts):
            reading.skipped.append(f"{page.path}: it has no text.")
            continue
        if _state(status) == "rejected":
            draft = replace(draft, type=ObservationType.DEAD_END, title=findings.title_of(f"Rejected: {draft.title}"))
        place = locate(str(page.path.parent))
        folder = place.worktree if place.is_repository else f"{NOWHERE}adr{page.path.parent}"
        finding = Finding(key=findings.name_in(folder, page.path), folder=folder, draft=draft)
        records.append(_Record(finding, page.path, status))
    for record in records:
        yield replace(record.finding, closure=_closure(record, records))


def _is_record(path: Path) -> bool:
    sections, stated = _parsed(findings.peek(path))
    return bool(stated["status"]) and any(section.heading.lower().startswith("decision") for section in sections)


def _parsed(page: Page) -> tuple[list[Section], dict[str, str]]:
    """Its sections without comments and without the lines that give the status or the date, and those two."""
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
    sections = list(map(without_labels, outline.sections(body)))
    return sections, {name: _stated(page, sections, labelled, name) for name in ("status", "date")}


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


def _closure(record: _Record, records: list[_Record]) -> Closure | None:
    if superseded := _SUPERSEDED.search(record.status):
        ending, said = Ending.SUPERSEDED, record.status[superseded.start() :].partition("\n")[0]
        successor = _named_in(said, [r for r in records if r is not record and r.path.parent == record.path.parent])
    elif _state(record.status) in _WITHDRAWN:
        ending, said, successor = Ending.INVALID, record.status, None
    else:
        return None
    at = successor.draft.valid_from if successor else findings.committed_at(record.path)
    return Closure(
        ending=ending,
        valid_to=max(at, record.finding.draft.valid_from),
        closed_at=time.time(),
        source=Source.IMPORT,
        reason=findings.title_of(said),
        successor=successor.key if successor else "",
    )


def _named_in(status: str, others: list[_Record]) -> Finding | None:
    """By a link to its file, or else by its number."""
    linked = [other for other in others if re.search(rf"(?<![\w-]){re.escape(other.path.name)}", status)]
    number = _first_number(status)
    found = linked or [other for other in others if number and number == _first_number(other.path.stem)]
    return found[0].finding if len(found) == 1 else None


def _first_number(text: str) -> str:
    return str(next(iter(re.findall("[0-9]+", text)), "")).lstrip("0")
