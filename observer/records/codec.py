"""Records to plain JSON values and back. Defaults are left out, so a field added later reads old data."""

import dataclasses
import functools
import hashlib
import json
import types
import typing
from collections.abc import Callable
from enum import Enum
from typing import Any, TypeVar

Json = dict[str, Any]
T = TypeVar("T")
_SCALARS = frozenset({str, int, float, bool, type(None)})


def to_plain(value: Any) -> Any:
    if type(value) in _SCALARS:
        return value
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, tuple | list):
        return [to_plain(item) for item in value]
    if isinstance(value, dict):
        return {key: to_plain(item) for key, item in value.items()}
    return {
        name: to_plain(item)
        for name, default in _defaults(value.__class__)
        if (item := getattr(value, name)) != default
    }


def from_plain(kind: type[T], value: Any) -> T:
    """Trusts its input: for what observer wrote itself. Unknown keys are ignored."""
    return typing.cast(T, _decoder(typing.cast(Any, kind))(value))


def dumps(value: Any) -> str:
    return json.dumps(to_plain(value), ensure_ascii=False, separators=(",", ":"))


def loads(kind: type[T], text: str, /, **fields: Any) -> T:
    """`fields` add plain values that were stored beside the text."""
    return from_plain(kind, json.loads(text) | fields if fields else json.loads(text))


def digest(*parts: object) -> str:
    """A short, stable name for whatever the parts identify."""
    text = "\0".join(map(str, parts))
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=10).hexdigest()


@functools.cache
def _defaults(kind: Any) -> tuple[tuple[str, Any], ...]:
    return tuple((field.name, field.default) for field in dataclasses.fields(kind))


@functools.cache
def _decoder(kind: Any) -> Callable[[Any], Any]:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):
        present = _decoder(next(argument for argument in arguments if argument is not type(None)))
        return lambda value: None if value is None else present(value)
    if origin in (tuple, list):
        item = _decoder(arguments[0])
        return lambda value: origin(map(item, value))
    if origin is dict:
        item = _decoder(arguments[1])
        return lambda value: {key: item(entry) for key, entry in value.items()}
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        fields = {name: _decoder(hint) for name, hint in typing.get_type_hints(kind).items()}
        return lambda value: kind(**{name: fields[name](item) for name, item in value.items() if name in fields})
    if isinstance(kind, type) and issubclass(kind, Enum):
        return kind
    return lambda value: value
