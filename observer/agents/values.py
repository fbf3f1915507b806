"""Reading JSON that someone else wrote: a field of the wrong type reads as empty, and all text is fit to store."""

import json
import re
from typing import Any

from observer.records.codec import Json, map_texts
from observer.records.times import LATEST_TIME, from_iso

MAX_NESTING = 200
_DECODER = json.JSONDecoder(strict=False)
_UNFIT_ESCAPE = re.compile(r"\\u(?:[dD][89a-fA-F]|0000)")
_UNFIT = re.compile("[\0\ud800-\udfff]")
_GAP = re.compile(r"[\s\0\ufeff]*")


def parse(data: str | bytes) -> tuple[list[Any], str]:
    """The JSON values in the text, one after another, and why reading stopped early ("" if it did not)."""
    source = data if isinstance(data, str) else data.decode(errors="replace")
    values: list[Any] = []
    index = _after_gap(source, 0)
    while index < len(source):
        try:
            value, end = _DECODER.raw_decode(source, index)
        except json.JSONDecodeError as error:
            where = (
                f"line {error.lineno}, column {error.colno}" if "\n" in source.rstrip() else f"column {error.pos + 1}"
            )
            return values, f"not valid JSON ({error.msg.removesuffix(' at').lower()} at {where})"
        except RecursionError:
            return values, f"nested more than {MAX_NESTING} levels deep"
        except ValueError:
            return values, "holds a number too long to read"
        if source.count("{", index, end) + source.count("[", index, end) > MAX_NESTING and is_too_deep(value):
            return values, f"nested more than {MAX_NESTING} levels deep"
        unfit = _UNFIT_ESCAPE.search(source, index, end) or source.find("\0", index, end) >= 0
        values.append(mend(value) if unfit else value)
        index = _after_gap(source, end)
    return values, ""


def is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_NESTING + 1):
        containers = [item for item in level if isinstance(item, dict | list)]
        if not containers:
            return False
        level = [item for each in containers for item in (each.values() if isinstance(each, dict) else each)]
    return True


def mend(value: Any) -> Any:
    """Replaces lone surrogates and NUL, which JSON allows and SQLite does not."""
    return map_texts(value, lambda text: _UNFIT.sub("\ufffd", text))


def string(value: Any) -> str:
    return value if isinstance(value, str) else ""


def integer(value: Any) -> int | None:
    return int(value) if type(value) in (int, float) and abs(value) < 2**53 and value == int(value) else None


def mapping(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def mappings(value: Any) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def strings(value: Any) -> list[str]:
    return [item for item in value if isinstance(item, str)] if isinstance(value, list) else []


def embedded(value: Any) -> Json:
    """An object, given as such or as JSON text."""
    if isinstance(value, str) and value.startswith("{"):
        values, fault = parse(value)
        return {} if fault else mapping(values[0])
    return mapping(value)


def first(fields: Json, *names: str) -> str:
    """The first of these fields that holds text."""
    for name in names:
        value = fields.get(name)
        if value and isinstance(value, str):
            return value
    return ""


def prose(content: Any) -> str:
    """The text of a message, given as a string or as a list of blocks."""
    if isinstance(content, str):
        return content
    return "\n".join(text for block in mappings(content) if (text := string(block.get("text"))))


def seconds(value: Any) -> float | None:
    """A time given as ISO 8601, or as seconds or milliseconds since the epoch."""
    if isinstance(value, str):
        try:
            value = from_iso(value)
        except (ValueError, OverflowError, OSError):
            return None
    if type(value) not in (int, float) or not 0 < value < LATEST_TIME * 1000:
        return None
    return float(value if value < LATEST_TIME else value / 1000)


def _after_gap(source: str, index: int) -> int:
    gap = _GAP.match(source, index)
    return gap.end() if gap else index
