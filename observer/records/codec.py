"""Records to plain JSON values and back. Defaults are left out, so a field added later reads old data."""

import dataclasses
import hashlib
import json
from collections.abc import Callable
from typing import Any, TypeVar

Json = dict[str, Any]
T = TypeVar("T")


def dumps(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=stated)


def loads(kind: type[T], text: str, /, **fields: Any) -> T:
    """`fields` add plain values that were stored beside the text."""
    return from_plain(kind, json.loads(text) | fields)


def to_plain(value: Any) -> Any:
    return json.loads(dumps(value))


def from_plain(kind: type[T], value: Any) -> T:
    """For what observer wrote itself. Unknown keys are ignored. Raises ValueError."""
    import msgspec  # the hook imports this module too, and has only the standard library

    return msgspec.convert(value, kind, strict=False)


def stated(record: Any) -> Json:
    """The fields that differ from their defaults, as they are."""
    return {f.name: value for f in dataclasses.fields(record) if (value := getattr(record, f.name)) != f.default}


def map_texts(value: Any, change: Callable[[str], str]) -> Any:
    """A plain value with each text in it changed, keys too."""
    if isinstance(value, dict):
        return {change(key): map_texts(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [map_texts(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def digest(*parts: object) -> str:
    """A short, stable name for whatever the parts identify."""
    text = "\0".join(map(str, parts))
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=10).hexdigest()
