"""Reads Markdown as people and agents write it: front matter, headings and lists. No value is ever more than text."""

import re
import tomllib
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import yaml

from observer.records.problems import ObserverError
from observer.records.terminal import plain
from observer.records.times import LATEST_TIME
from observer.sharing.checking import MalformedError
from observer.store.files import read_text

MAX_NESTING = 10

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_OPENING = re.compile(
    r"\s*(---|\+\+\+)[ \t]*(?:yaml|toml)?\n(?=(?>(?:\s*+#.*\n)*)\s*+(?:[\"']?[\w -]++[\"']?\t*[:=]|\1))"
)
_CLOSING = re.compile(r"^(?:---|\+\+\+|\.\.\.)[ \t]*$", re.MULTILINE)
_FIELD = re.compile(r"^[ \t]*([\w-]+)[ \t]*[:=][ \t]*(?:[|>][+-]?[ \t]*((?:\n[ \t]+\S.*)+)|(\S.*))$", re.MULTILINE)
_FENCE = re.compile(r"\s*(`{3,}+(?!.*`)|~{3,})")
_BULLET = re.compile(r"(?:[-*+]|\d{1,3}[.)])\s+")
_CONFLICT = re.compile(r"^<{7} .*\n(?:.*\n){0,500}?>{7} ", re.MULTILINE)
_LEFTOVER = re.compile(r"^(?:<{7}|>{7}) ", re.MULTILINE)
_LEADING_COMMENTS = re.compile(r"(?>(?:\s*+<!--(?>.*?-->))*)", re.DOTALL)
_WORDED_DATES = ("%Y %m %d", "%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y")


def read(path: Path, most_bytes: int, *, strict: bool = False) -> tuple[dict[str, Any], str]:
    """The front matter, with its keys in lower case, and the rest. Raises MalformedError.

    Unless `strict`, front matter that is not valid is read as lines of `key: value`, as its writer meant it.
    """
    try:
        if not path.is_file():
            raise MalformedError("it is not an ordinary file")
        if path.stat().st_size > most_bytes:
            raise MalformedError(f"it is larger than {most_bytes // 1000:,} kB")
        text = read_text(path).lstrip("\ufeff")
    except OSError as error:
        raise MalformedError(f"it cannot be read ({error.strerror})") from None
    except MalformedError:
        raise
    except ObserverError as error:
        raise MalformedError(str(error).removeprefix(str(path)).strip(",:. ")) from None
    if "\0" in text:
        raise MalformedError("it is not a text file")
    if not strict:  # what pasting from a terminal or a web page leaves behind would hide keys and bullets
        text = plain(text).replace("\xa0", " ")
    if conflict := (_LEFTOVER if strict else _CONFLICT).search(text):
        raise MalformedError(f"line {text.count(chr(10), 0, conflict.start()) + 1} starts an unresolved merge conflict")
    comments = _LEADING_COMMENTS.match(text)  # a licence, or a linter's directive
    if not (opening := _OPENING.match(text, comments.end() if comments else 0)):
        return {}, text
    if not (closing := _CLOSING.search(text, opening.end())):
        raise MalformedError(f"its front matter is not closed by a line of {opening[1]}")
    head = text[opening.end() : closing.start()]
    try:
        fields = _toml(head) if opening[1] == "+++" else _yaml(head, text.count("\n", 0, opening.end()) + 1)
    except MalformedError:
        if strict:
            raise
        fields = {
            key: " ".join(block.split()) or line.strip().strip("\"'") for key, block, line in _FIELD.findall(head)
        }
    return {key.lower(): value for key, value in fields.items()}, text[closing.end() :]


def prose_and_items(text: str) -> tuple[str, list[str]]:
    """The paragraphs, and the items of the outermost lists with whatever is indented beneath them."""
    prose: list[str] = []
    items: list[list[str]] = []
    in_item = in_code = False
    for line in text.split("\n"):
        if not in_code and (bullet := _BULLET.match(line)):
            items.append([line[bullet.end() :]])
            in_item = True
        elif in_item and (not line.strip() or line[0].isspace()):
            items[-1].append(re.sub(r"^(?: {1,2}|\t)", "", line))
        else:
            in_item, in_code = False, in_code != bool(_FENCE.match(line))
            prose.append(line)
    return "\n".join(prose).strip(), [item for lines in items if (item := "\n".join(lines).strip())]


def item(text: str) -> str:
    """The reverse of what `prose_and_items` does to an item."""
    return "- " + text.strip().replace("\n", "\n  ")


def to_time(written: str) -> float | None:
    """None unless the date can be read in one way only. A day alone is taken at noon UTC, so it stays that day."""
    text = written.strip()
    try:
        moment = datetime.fromisoformat(text) if ":" in text else _noon(text)
        at = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return None
    return at if 0 <= at <= LATEST_TIME else None


def _noon(text: str) -> datetime:
    words = re.sub(r"(?<=\d)(?:st|nd|rd|th)\b|[-/.,]", " ", text).split()
    for form in _WORDED_DATES:
        try:
            return datetime.strptime(" ".join(words), form).replace(hour=12)
        except ValueError:
            continue
    raise ValueError(text)


def _toml(head: str) -> dict[str, Any]:
    try:
        return {
            key: value if isinstance(value, list | dict) else str(value) for key, value in tomllib.loads(head).items()
        }
    except (tomllib.TOMLDecodeError, RecursionError):
        raise MalformedError("its front matter is not valid TOML") from None


def _yaml(head: str, first_line: int) -> dict[str, Any]:
    try:
        depth = 0
        for event in yaml.parse(head, _LOADER):  # either would let a small file take all memory, or the stack
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_NESTING or isinstance(event, yaml.AliasEvent):
                raise MalformedError("its front matter uses YAML aliases or is nested too deeply")
        fields = yaml.load(head, _LOADER) or {}
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        line = f" at line {mark.line + first_line}" if mark else ""
        raise MalformedError(f"its front matter is not valid YAML{line} (a value with `: ` needs quotes)") from None
    if not isinstance(fields, dict):
        raise MalformedError("its front matter is not a list of `key: value` lines")
    return fields
