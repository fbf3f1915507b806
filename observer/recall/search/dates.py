"""Dates as people type them, alone or inside a question. Days, weeks (from Monday) and months are local."""

import calendar
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta

from observer.records.problems import UsageError
from observer.records.times import DAY, HOUR, MINUTE

_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_SECONDS = {"minute": MINUTE, "hour": HOUR, "day": DAY, "week": 7 * DAY, "month": 30 * DAY, "year": 365 * DAY}
_SHORT_UNITS = {"m": "minute", "min": "minute", "h": "hour", "d": "day", "w": "week", "mo": "month", "y": "year"}
_NUMBERS = {"a": 1, "an": 1, "one": 1, "two": 2, "a couple of": 2, "three": 3, "a few": 3, "few": 3, "four": 4}
_YEARS = range(1970, 3000)

_MONTH = rf"(?P<month>{'|'.join(f'{name[:3]}(?:{name[3:]})?' for name in _MONTHS)}|sept)\b\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?:,? (?P<year>\d{4}))?"
_AMOUNT = rf"(?P<amount>\d{{1,5}}|{'|'.join(_NUMBERS)}) (?P<unit>{'|'.join(_SECONDS)})s?"
_DURATION = re.compile(rf"(\d+(?:\.\d+)?) ?({'|'.join([*_SECONDS, *_SHORT_UNITS])})s?(?: ago)?")


@dataclass(frozen=True, slots=True)
class Period:
    start: float
    end: float  # exclusive


def parse_when(text: str, now: float, *, end: bool = False) -> float:
    """The start of the time that the text names, or its end: `--until yesterday` takes in all of yesterday."""
    try:
        period = _whole(" ".join(text.lower().split()), now)
        if period and datetime.fromtimestamp(max(0, period.start)).year in _YEARS:
            return max(0, period.end if end else period.start)
    except (ValueError, OverflowError, OSError):
        pass
    raise UsageError(f"Cannot read {text[:60]!r} as a time. Write it like yesterday, 7d, last week or 2026-12-01.")


def is_span(text: str) -> bool:
    return bool(_DURATION.fullmatch(" ".join(text.lower().split()))) and "ago" not in text.lower()


def find_period(text: str, now: float) -> tuple[Period | None, str]:
    """The period that a question speaks of, if any, and the question without those words."""
    for wording, read in _WORDINGS if _MAY_NAME_A_TIME.search(text.lower()) else ():
        if found := re.search(f"{_LEAD}{wording}{_END}", text, re.IGNORECASE):
            parts = {name: (part or "").lower() for name, part in found.groupdict().items()}
            try:
                period = read(parts, datetime.fromtimestamp(now))
            except (ValueError, OverflowError, OSError):
                continue
            if (lead := parts["lead"]) in ("since", "after"):
                period = Period(period.start, max(now, period.end))
            elif lead in ("before", "until"):
                period = Period(0, period.start if lead == "before" else period.end)
            return period, f"{text[: found.start()]} {text[found.end() :]}".strip()
    return None, text


def _whole(text: str, now: float) -> Period | None:
    if text == "now":
        return Period(now, now)
    if found := _DURATION.fullmatch(text):
        at = now - float(found[1]) * _SECONDS[_SHORT_UNITS.get(found[2], found[2])]
        return Period(at, at)
    if re.fullmatch(r"\d{10}(\.\d+)?|\d{13}", text):  # seconds or milliseconds since the epoch
        at = float(text) / (1000 if text.isdigit() and len(text) == 13 else 1)
        return Period(at, at)
    if re.match(r"\d{4}-\d\d-\d\d[t ]\d", text):
        at = datetime.fromisoformat(text.upper()).timestamp()
        return Period(at, at)
    if found := re.fullmatch(r"(\d{4})(?:-(\d\d))?", text):
        return _unit("month" if found[2] else "year", datetime(int(found[1]), int(found[2] or 1), 1))
    for wording in (text, f"in {text}"):
        period, rest = find_period(wording, now)
        if period and not rest:
            return period
    return None


def _unit(unit: str, inside: datetime) -> Period:
    """The calendar day, week, month or year around a moment."""
    start, days = datetime(inside.year, inside.month, inside.day), 1
    if unit == "week":
        start, days = start - timedelta(start.weekday()), 7
    elif unit == "month":
        start, days = start.replace(day=1), calendar.monthrange(start.year, start.month)[1]
    elif unit == "year":
        start, days = start.replace(month=1, day=1), 365 + calendar.isleap(start.year)
    return Period(start.timestamp(), (start + timedelta(days)).timestamp())


def _date(parts: dict[str, str], now: datetime) -> Period:
    """With no year, the last such date."""
    name, day = parts["month"], parts.get("day")
    month = int(name) if name.isdigit() else [full[:3] for full in _MONTHS].index(name[:3]) + 1
    year = int(parts["year"] or now.year - ((month, int(day or 1)) > (now.month, now.day)))
    return _unit("day" if day else "month", datetime(year, month, int(day or 1)))


def _near_day(parts: dict[str, str], now: datetime) -> Period:
    return _unit("day", now - timedelta(parts["name"] in ("yesterday", "last night")))


def _weekday(parts: dict[str, str], now: datetime) -> Period:
    back = (now.weekday() - _WEEKDAYS.index(parts["name"])) % 7
    return _unit("day", now - timedelta(back or (7 if parts["last"] else 0)))


def _this_or_last(parts: dict[str, str], now: datetime) -> Period:
    current = _unit(parts["unit"], now)
    return current if parts["which"] == "this" else _unit(parts["unit"], datetime.fromtimestamp(current.start - 1))


def _seconds(parts: dict[str, str]) -> int:
    amount = parts.get("amount", "one")
    return (_NUMBERS.get(amount) or int(amount)) * _SECONDS[parts["unit"]]


def _past(parts: dict[str, str], now: datetime) -> Period:
    return Period(now.timestamp() - _seconds(parts), now.timestamp())


def _ago(parts: dict[str, str], now: datetime) -> Period:
    return _unit(parts["unit"], now - timedelta(seconds=_seconds(parts)))


_WORDINGS: tuple[tuple[str, Callable[[dict[str, str], datetime], Period]], ...] = (
    (r"(?P<year>\d{4})[-/](?P<month>\d\d?)[-/](?P<day>\d\d?)", _date),
    (rf"{_DAY} (?:of )?{_MONTH}{_YEAR}", _date),
    (rf"{_MONTH} {_DAY}{_YEAR}", _date),
    (rf"{_MONTH},? (?P<year>\d{{4}})", _date),
    (rf"(?(lead)|(?!)){_MONTH}{_YEAR}", _date),  # a month alone needs its "in": "may" and "march" are verbs too
    (r"(?P<name>yesterday|last night|today|this morning|this afternoon)", _near_day),
    (rf"(?P<last>last )?(?P<name>{'|'.join(_WEEKDAYS)})", _weekday),
    (rf"(?:the )?(?:last|past) {_AMOUNT}", _past),
    (rf"(?:the last|(?:the )?past) (?P<unit>{'|'.join(_SECONDS)})", _past),
    (r"(?P<which>this|last) (?P<unit>week|month|year)", _this_or_last),
    (rf"{_AMOUNT} ago", _ago),
)
# Not inside a name, a path or quotes.
_LEAD = r"(?<![\w./\"`-])(?:(?P<lead>on|in|during|from|since|after|before|until) )?"
_END = r"(?![\w(/\"`-]|\.\w)"
# Spares most queries the compiling of all the patterns above.
_MAY_NAME_A_TIME = re.compile(rf"\d{{4}}|day|\b(?:last|past|this|ago|{'|'.join(name[:3] for name in _MONTHS)})")
