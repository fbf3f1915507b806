"""Times are seconds since the epoch inside observer, and ISO 8601 outside it."""

from datetime import UTC, datetime
from typing import overload

MINUTE = 60
HOUR = 60 * MINUTE
DAY = 24 * HOUR
LATEST_TIME = 32_503_680_000  # the year 3000; milliseconds given for seconds lie beyond it


@overload
def to_iso(at: float) -> str: ...
@overload
def to_iso(at: None) -> None: ...
def to_iso(at: float | None) -> str | None:
    if at is None:
        return None
    return datetime.fromtimestamp(at, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def from_iso(text: str) -> float:
    """Raises ValueError. A time with no zone is local time."""
    return datetime.fromisoformat(text).timestamp()


def to_day(at: float) -> str:
    """The local calendar date, as 2026-12-25."""
    return datetime.fromtimestamp(at).date().isoformat()
