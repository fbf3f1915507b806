"""One observation as a Markdown file for a repository: its wording to review, and in front what the guard needs.

A file can say nothing about scope, pins, closures or sessions, and so reading one cannot claim any of that.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml

from observer.capture.redact import redact, redact_draft
from observer.recall.render import one_line
from observer.records.codec import digest, to_plain
from observer.records.failures import signatures
from observer.records.observations import Draft, Observation, ObservationType, Revision
from observer.records.times import DAY, to_iso
from observer.sharing import exchange, markdown
from observer.sharing.checking import MalformedError, checked

FOLDER = ".observer/lessons"
MAX_BYTES = 64_000
MAX_TITLE = 300
MAX_KEYS = 100  # files, signatures or citations: each is a way to be injected
MAX_EDIT = 2000  # characters of an undone edit; a larger one is no longer something to review

_TYPES = [kind.value for kind in ObservationType if kind is not ObservationType.PREFERENCE]
_TEXTS = ("commit", "symptom", "backing")
_LISTS = ("files", "signatures", "cues", "citations", "undone")
_PART = re.compile(r"^##\s+(facts|tried)[ \t]*$", re.IGNORECASE | re.MULTILINE)
_OUTCOME = re.compile(r"^[ \t]*[-*+] +Outcome:", re.IGNORECASE | re.MULTILINE)
# Lines of an observation's own text that would be read as structure get a backslash, as in any Markdown.
_STRUCTURE = r"\\*(?:##\s+(?:facts|tried)[ \t]*$|[ \t]*[-*+] +Outcome:|<{7} |>{7} )"
_TO_ESCAPE = re.compile(rf"^(?={_STRUCTURE})", re.IGNORECASE | re.MULTILINE)
_ESCAPE = re.compile(rf"^\\(?={_STRUCTURE})", re.IGNORECASE | re.MULTILINE)


@dataclass(frozen=True, slots=True, kw_only=True)
class Shared:
    id: str = ""  # the uid that it has for its author; a file written by hand needs none
    author: str = ""
    agent: str = ""
    until: float | None = None
    draft: Draft


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", data, style="|" if "\n" in data else None)


_Dumper.add_representer(str, _Dumper.represent_str)


def ending(observation: Observation) -> str:
    """How its file's name ends, whatever its title becomes."""
    return f"{digest(observation.uid)[:8]}.md"


def name(observation: Observation) -> str:
    words = re.findall("[a-z0-9]+", redact(observation.title).lower())
    return f"{'-'.join(words[:7])[:60].strip('-') or observation.type}-{ending(observation)}"


def render(observation: Observation) -> str:
    one = exchange.confined(redact_draft(observation))
    undone = tuple(edit for edit in one.undone if len(edit.removed + edit.added + edit.context) <= MAX_EDIT)
    plain = to_plain(replace(one, undone=undone))
    front = {
        "observer": exchange.VERSION,
        "id": one.uid,
        "type": one.type.value,
        "author": one.author,
        "date": _written(one.valid_from),
        "until": one.until and _written(one.until),
        "agent": one.agent,
        **{key: plain.get(key) for key in _TEXTS},
        **{key: plain.get(key, [])[:MAX_KEYS] for key in _LISTS},
    }
    head = yaml.dump(
        {key: value for key, value in front.items() if value},
        Dumper=_Dumper,
        sort_keys=False,
        allow_unicode=True,
        width=MAX_BYTES,
    ).removesuffix("...\n")
    return f"---\n{head}---\n\n# {one_line(one.title, MAX_TITLE)}\n\n{wording(one)}".rstrip() + "\n"


def wording(observation: Draft, heading: str = "##") -> str:
    """All but the title."""
    facts = [markdown.item(_escaped(fact)) for fact in observation.facts]
    tried = [
        markdown.item(_escaped(attempt.what) + (attempt.outcome and f"\n- Outcome: {_escaped(attempt.outcome)}"))
        for attempt in observation.tried
    ]
    lists = [
        f"{heading} {label}\n\n" + "\n".join(items) for label, items in (("Facts", facts), ("Tried", tried)) if items
    ]
    return "\n\n".join(filter(None, (_escaped(observation.why), *lists)))


def read(path: Path) -> Shared:
    """Redacted. Raises MalformedError."""
    front, body = markdown.read(path, MAX_BYTES, strict=True)
    if not front:
        raise MalformedError("it does not start with front matter that gives its type")
    version = str(front.get("observer", exchange.VERSION))
    exchange.check_version(int(version) if re.fullmatch("[0-9]{1,9}", version) else None)
    plain = {key: front[key] for key in _TEXTS if front.get(key)} | {key: _listed(front, key) for key in _LISTS}
    kind = str(front.get("type", "")).strip().lower().replace("_", "-").replace(" ", "-")
    if kind not in _TYPES:
        is_preference = kind == ObservationType.PREFERENCE
        refusal = "a repository cannot state your preferences; make it a decision"
        raise MalformedError(refusal if is_preference else f"type must be one of: {', '.join(_TYPES)}")
    draft = checked(Draft, plain | _parts(body) | {"type": kind, "valid_from": _time(front, "date")}, "")
    draft = replace(
        draft,
        files=tuple(file.removeprefix("./") for file in draft.files),
        citations=tuple(replace(cited, path=cited.path.removeprefix("./")) for cited in draft.citations),
    )
    if not draft.signatures and not front.get("id"):  # nobody can write signatures by hand
        draft = replace(draft, signatures=signatures(redact(draft.symptom)))
    exchange.check_paths(draft)
    who = {key: front.get(key, "") for key in ("id", "author", "agent")}
    shared = checked(Shared, who | {"until": _until(front), "draft": to_plain(redact_draft(draft))}, "")
    return replace(shared, author=one_line(redact(shared.author), 100), agent=one_line(redact(shared.agent), 100))


def is_worded_as(shared: Shared, history: Iterable[Revision]) -> bool:
    """Whether the file says what its observation said at some time, so that nobody has reworded it."""
    return any(shared.draft.text.split() == redact_draft(revision.state).text.split() for revision in history)


def _parts(body: str) -> dict[str, Any]:
    heading, _, rest = body.strip().partition("\n")
    title = one_line(heading.lstrip("#"))
    if not heading.startswith("#") or not 0 < len(title) <= MAX_TITLE:
        raise MalformedError(f"its text must start with a `# Title` of at most {MAX_TITLE} characters")
    why, *labelled = _PART.split(rest)
    paragraphs = [why.strip()]
    items: dict[str, list[str]] = {"facts": [], "tried": []}
    for label, text in zip(labelled[::2], labelled[1::2], strict=True):
        prose, found = markdown.prose_and_items(text)
        paragraphs.append(prose)
        items[label.lower()] += found
    attempts = ([*_OUTCOME.split(text, maxsplit=1), ""] for text in items["tried"])
    return {
        "title": title,
        "why": _unescaped("\n\n".join(filter(None, paragraphs))),
        "facts": list(map(_unescaped, items["facts"])),
        "tried": [{"what": _unescaped(what), "outcome": _unescaped(outcome)} for what, outcome, *_ in attempts],
    }


def _listed(front: dict[str, Any], key: str) -> list[Any]:
    value = front.get(key) or []
    items = value if isinstance(value, list) else [value]
    if len(items) > MAX_KEYS:
        raise MalformedError(f"it has more than {MAX_KEYS} {key}")
    return [_typed(entry) if isinstance(entry, dict) else entry for entry in items]


def _typed(entry: dict[str, Any]) -> dict[str, Any]:
    """Front matter is read as text, and a citation or an edit has a number and a flag."""
    line = str(entry.get("line", ""))
    return entry | {
        "line": int(line) if re.fullmatch("[0-9]{1,9}", line) else line or None,
        "whole_file": entry.get("whole_file") == "true",
    }


def _written(at: float) -> str:
    return to_iso(int(at)).replace(".000", "")


def _time(front: dict[str, Any], key: str) -> float:
    at = markdown.to_time(str(front[key])) if front.get(key) else 0.0
    if at is None:
        raise MalformedError(f"its {key} must be written like 2026-12-25")
    return at


def _until(front: dict[str, Any]) -> float | None:
    """A day alone is read as its noon, and counts to its end."""
    at = _time(front, "until")
    return at + (0 if ":" in str(front["until"]) else DAY / 2) if at else None


def _escaped(text: str) -> str:
    return _TO_ESCAPE.sub(r"\\", text.strip())


def _unescaped(text: str) -> str:
    return _ESCAPE.sub("", text.strip())
