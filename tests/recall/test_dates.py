import os
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from observer.recall.search.dates import find_period, parse_when
from observer.records.problems import UsageError
from observer.records.times import HOUR, from_iso, to_iso

NOW = from_iso("2026-03-11T15:30:00Z")  # a Wednesday


@pytest.fixture(autouse=True)
def local_time(user_home):
    time.tzset()
    yield
    os.environ["TZ"] = "UTC"
    time.tzset()


@pytest.mark.parametrize(
    ("text", "start", "end"),
    [
        ("today", "2026-03-11T00", "2026-03-12T00"),
        (" Yesterday ", "2026-03-10T00", "2026-03-11T00"),
        ("7d", "2026-03-04T15:30", "2026-03-04T15:30"),
        ("2 hours ago", "2026-03-11T13:30", "2026-03-11T13:30"),
        ("last week", "2026-03-02T00", "2026-03-09T00"),
        ("last month", "2026-02-01T00", "2026-03-01T00"),
        ("monday", "2026-03-09T00", "2026-03-10T00"),
        ("last wednesday", "2026-03-04T00", "2026-03-05T00"),
        ("2025-12-01", "2025-12-01T00", "2025-12-02T00"),
        ("2024-02", "2024-02-01T00", "2024-03-01T00"),
        ("18 Dec", "2025-12-18T00", "2025-12-19T00"),
        ("March 3rd, 2024", "2024-03-03T00", "2024-03-04T00"),
        ("january", "2026-01-01T00", "2026-02-01T00"),
        ("2026-01-05T10:00:00+02:00", "2026-01-05T08", "2026-01-05T08"),
        ("1767225600000", "2026-01-01T00", "2026-01-01T00"),
    ],
)
def test_times_as_people_type_them(text, start, end):
    assert to_iso(parse_when(text, NOW)).startswith(start)
    assert to_iso(parse_when(text, NOW, end=True)).startswith(end)


@pytest.mark.parametrize("text", ["", "soon", "2026-02-30", "7 parsecs", "yesterday or so", "9999-12-31", "7"])
def test_anything_else_is_refused_with_examples(text):
    with pytest.raises(UsageError, match="yesterday, 7d"):
        parse_when(text, NOW)


@given(st.text("0123456789-:T dwy.+Z", max_size=25))
def test_a_time_is_either_usable_or_refused(text):
    try:
        at = parse_when(text, NOW)
    except UsageError:
        return
    assert "1970" <= to_iso(at) < "3001"


def test_a_day_is_local_even_when_the_clocks_change():
    os.environ["TZ"] = "EST5EDT,M3.2.0,M11.1.0"
    time.tzset()
    assert parse_when("2026-03-08", NOW, end=True) - parse_when("2026-03-08", NOW) == 23 * HOUR


def test_a_period_is_taken_out_of_a_question():
    period, rest = find_period("what broke since Monday in checkout", NOW)
    assert (to_iso(period.start)[:10], period.end, rest.split()) == (
        "2026-03-09",
        NOW,
        ["what", "broke", "in", "checkout"],
    )


@pytest.mark.parametrize("text", ["this may fail", "date.today() is naive", "logs/2026-03-01.txt", "last_week is None"])
def test_code_and_verbs_are_not_periods(text):
    assert find_period(text, NOW) == (None, text)
