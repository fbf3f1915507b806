"""Builds records from JSON that nobody vouches for. What comes out has the right types, and can be stored and shown.

Unknown keys are ignored, so that a field added later does no harm. A message names the field, never its value.
"""

import dataclasses
import json
import re
from typing import Any, TypeVar, cast

import msgspec

from observer.records.codec import Json
from observer.records.problems import UsageError
from observer.records.times import LATEST_TIME

T = TypeVar("T")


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
_CHECKED_LATER = (Any, tuple[Any, ...])
_SURROGATE = re.compile("[\ud800-\udfff]")


class MalformedError(UsageError):
    """Data from outside is not what it must be. The text is the cause; the caller adds where, and the remedy."""


def parse_object(text: str | bytes) -> Json:
    try:
        value = json.loads(text)
    except json.JSONDecodeError as error:
        raise MalformedError(f"not valid JSON ({error.msg}, at column {error.colno})") from None
    except (ValueError, RecursionError):
        raise MalformedError("not valid JSON (it is nested too deeply, or has bytes that are no text)") from None
    if not isinstance(value, dict):
        raise MalformedError("not a JSON object")
    return value


def checked(kind: type[T], value: Any, where: str) -> T:
    """`kind` is a record, or a type that records are made of. Every float is a time, and every int a count."""
    try:
        return cast(T, _within_limits(msgspec.convert(value, kind), "", where))
    except UnicodeError:
        raise MalformedError(f"{where or 'it'} has a name that is no text") from None
    except msgspec.ValidationError as error:
        raise MalformedError(_worded(str(error), where)) from None


def _worded(complaint: str, where: str) -> str:
    """msgspec's complaint, without the value that it quotes when that is none of the choices."""
    cause, *place = re.split(r" - at `\$([\w.\[\]]*)`$", complaint)
    cause = "not one of the choices" if cause.startswith("Invalid enum") else cause.lower()
    return f"{(where + ''.join(place)).lstrip('.') or 'it'} is wrong ({cause})"


def _within_limits(value: Any, name: str, where: str) -> Any:
    """The value of the field `name`, with its text fit to store."""
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        fields = {}
        for field in dataclasses.fields(value):
            item, place = getattr(value, field.name), f"{where}.{field.name}".lstrip(".")
            if item == "" and field.default is dataclasses.MISSING and field.name in _FORMS:
                raise MalformedError(f"{place} is missing")
            if field.type not in _CHECKED_LATER and item is not field.default:
                fields[field.name] = _within_limits(item, field.name, place)
        return dataclasses.replace(value, **fields)
    if type(value) is tuple:
        if len(value) > MAX_ITEMS:
            raise MalformedError(f"{where} must be a list of at most {MAX_ITEMS:,} items")
        return tuple(_within_limits(item, name, f"{where}[{number}]") for number, item in enumerate(value))
    if type(value) is str:
        if len(value) > MAX_TEXT:
            raise MalformedError(f"{where} must be text of at most {MAX_TEXT:,} characters")
        if value and name in _FORMS and not _FORMS[name][0].fullmatch(value):
            raise MalformedError(f"{where} must be {_FORMS[name][1]}")
        return _SURROGATE.sub("\ufffd", value)
    if type(value) is int and not 0 <= value <= MAX_COUNT:
        raise MalformedError(f"{where} must be a whole number, not negative")
    if type(value) is float and not 0 <= value <= LATEST_TIME:
        raise MalformedError(f"{where} must be a time, in seconds since 1970")
    return value
