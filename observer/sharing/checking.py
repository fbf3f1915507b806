"""Builds records from JSON that nobody vouches for. What comes out has the right types, and can be stored and shown.

Unknown keys are ignored, so that a field added later does no harm. A message names the field, never its value.
"""

import dataclasses
import functools
import json
import re
import types
import typing
from collections.abc import Callable
from enum import Enum
from typing import Any, TypeVar

from observer.records.problems import UsageError
from observer.records.times import LATEST_TIME

T = TypeVar("T")
Check = Callable[[Any, str], Any]  # takes a value, and its place for messages

MAX_TEXT = 200_000
MAX_NAME = 4096
MAX_ITEMS = 20_000
MAX_COUNT = 2**40

_ID = (re.compile(r"\w[\w.:-]{0,127}", re.ASCII), "an id of letters, digits and dashes")
_COMMIT = (re.compile(r"\w[\w./-]{0,127}", re.ASCII), "a commit")
_NAME = (re.compile(rf"[^\x00-\x1f\x7f-\x9f]{{1,{MAX_NAME}}}"), f"one line of at most {MAX_NAME:,} characters")
# By field name. These reach git, terminals and indexes, and are not all redacted.
_FORMS = {
    **dict.fromkeys(("uid", "parent", "successor"), _ID),
    "commit": _COMMIT,
    **dict.fromkeys(("id", "agent", "session", "author", "machine", "origin", "branch", "evidence", "event"), _NAME),
}
_SURROGATE = re.compile("[\ud800-\udfff]")


class MalformedError(UsageError):
    """Data from outside is not what it must be. The text is the cause; the caller adds where, and the remedy."""


def parse_json(text: str | bytes) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise MalformedError(f"not valid JSON ({error.msg}, at column {error.colno})") from None
    except (ValueError, RecursionError):
        raise MalformedError("not valid JSON (it is nested too deeply, or has bytes that are no text)") from None


def checked(kind: type[T], value: Any, where: str) -> T:
    """`kind` is a record, or a type that records are made of. Every float is a time, and every int a count."""
    return typing.cast(T, _check(typing.cast(Any, kind), "")(value, where))


@functools.cache
def _check(kind: Any, name: str) -> Check:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):
        present = _check(next(argument for argument in arguments if argument is not type(None)), name)
        return lambda value, where: None if value is None else present(value, where)
    if origin is tuple:
        return functools.partial(_items, _check(arguments[0], name))
    if dataclasses.is_dataclass(kind):
        hints = typing.get_type_hints(kind)
        fields = [
            (f.name, _check(hints[f.name], f.name), f.default is dataclasses.MISSING) for f in dataclasses.fields(kind)
        ]
        return functools.partial(_record, kind, fields)
    if kind is str:
        return functools.partial(_text, name)
    if kind is Any:
        return lambda value, _: value
    if issubclass(kind, Enum):
        return functools.partial(_member, kind)
    return {bool: _flag, int: _count, float: _time}[kind]


def _record(kind: Any, fields: list[tuple[str, Check, bool]], value: Any, where: str) -> Any:
    if not isinstance(value, dict):
        raise MalformedError(f"{where or 'it'} must be an object")
    found = {}
    for name, check, is_required in fields:
        place = f"{where}.{name}" if where else name
        if is_required and (name not in value or (value[name] == "" and name in _FORMS)):
            raise MalformedError(f"{place} is missing")
        if name in value:
            found[name] = check(value[name], place)
    return kind(**found)


def _items(check: Check, value: Any, where: str) -> tuple[Any, ...]:
    if not isinstance(value, list) or len(value) > MAX_ITEMS:
        raise MalformedError(f"{where} must be a list of at most {MAX_ITEMS:,} items")
    return tuple(check(item, f"{where}[{number}]") for number, item in enumerate(value))


def _text(name: str, value: Any, where: str) -> str:
    if not isinstance(value, str) or len(value) > MAX_TEXT:
        raise MalformedError(f"{where} must be text of at most {MAX_TEXT:,} characters")
    if value and name in _FORMS and not _FORMS[name][0].fullmatch(value):
        raise MalformedError(f"{where} must be {_FORMS[name][1]}")
    return value if value.isascii() else _SURROGATE.sub("\ufffd", value)


def _member(kind: type[Enum], value: Any, where: str) -> Enum:
    for member in kind:
        if member.value == value:
            return member
    raise MalformedError(f"{where} must be one of: {', '.join(member.value for member in kind)}")


def _flag(value: Any, where: str) -> bool:
    if not isinstance(value, bool):
        raise MalformedError(f"{where} must be true or false")
    return value


def _count(value: Any, where: str) -> int:
    if type(value) is not int or not 0 <= value <= MAX_COUNT:
        raise MalformedError(f"{where} must be a whole number, not negative")
    return value


def _time(value: Any, where: str) -> float:
    if type(value) not in (int, float) or not 0 <= value <= LATEST_TIME:
        raise MalformedError(f"{where} must be a time, in seconds since 1970")
    return float(value)
