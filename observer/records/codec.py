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
_ENCODER = json.JSONEncoder(
    ensure_ascii=False,
    check_circular=False,
    separators=(",", ":"),
    default=lambda value: value.value if isinstance(value, Enum) else stated(value),
)


def to_plain(value: Any) -> Any:
    if type(value) in _SCALARS:
        return value
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, tuple | list):
        return [to_plain(item) for item in value]
    if isinstance(value, dict):
        return {key: to_plain(item) for key, item in value.items()}
    return {name: to_plain(item) for name, item in stated(value).items()}


def stated(record: Any) -> Json:
    """The fields that differ from their defaults, as they are."""
    return {name: item for name, default in _defaults(record.__class__) if (item := getattr(record, name)) != default}


def from_plain(kind: type[T], value: Any) -> T:
    """Trusts its input: for what observer wrote itself. Unknown keys are ignored."""
    return typing.cast(T, _decoder(typing.cast(Any, kind))(value))


def dumps(value: Any) -> str:
    """The JSON of `to_plain(value)`."""
    return _ENCODER.encode(value)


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
        return _same if present is _same else lambda value: None if value is None else present(value)
    if origin in (tuple, list):
        item = _decoder(arguments[0])
        return origin if item is _same else lambda value: origin(map(item, value))
    if origin is dict:
        item = _decoder(arguments[1])
        return lambda value: {key: item(entry) for key, entry in value.items()}
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        fields = {name: _decoder(hint) for name, hint in typing.get_type_hints(kind).items()}
        return lambda value: kind(
            **{
                name: item if decode is _same else decode(item)
                for name, item in value.items()
                if (decode := fields.get(name))
            }
        )
    if isinstance(kind, type) and issubclass(kind, Enum):
        return functools.cache(kind)
    return _same


def _same(value: Any) -> Any:
    return value
