from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memstream.times import format_duration, parse_duration, parse_time

SEEDED = settings(derandomize=True, max_examples=300, deadline=None)


@pytest.mark.parametrize(
    "spelling",
    [
        "2026-03-21T09:30:00Z",
        "2026-03-21t09:30:00z",
        "2026-03-21T10:30:00+01:00",
        " 2026-03-21 09:30 ",
        "2026-03-21 09:30:00 UTC",
        "2026/03/21 09:30",
        "21.03.2026 09:30",
        "03/21/2026 9:30 AM",
        "Sat, 21 Mar 2026 09:30:00 GMT",
        "March 21, 2026 09:30",
        1774085400,
        "1774085400.0",
        1774085400_000,
        1774085400_000_000_000,
    ],
)
def test_spellings_of_one_moment(spelling):
    assert parse_time(spelling) == datetime(2026, 3, 21, 9, 30, tzinfo=UTC)


@pytest.mark.parametrize(
    "spelling", ["01/02/2026", "March 2026", "09:30", "2026-03-21 09:30 XYZ", True, 1e300, "soon"]
)
def test_a_time_is_never_guessed(spelling):
    with pytest.raises(ValueError):
        parse_time(spelling)


@pytest.mark.parametrize(
    ("spelling", "seconds"), [("90s", 90), ("1h 30m", 5400), ("7D", 604800), (2.5, 2.5)]
)
def test_durations(spelling, seconds):
    assert parse_duration(spelling).total_seconds() == seconds


@SEEDED
@given(st.timedeltas(timedelta(0), timedelta(days=9999)))
def test_a_duration_survives_being_written(duration):
    assert parse_duration(format_duration(duration)) == duration


@SEEDED
@given(st.text("0123456789-/:.+ TZdhmse", max_size=30) | st.floats() | st.integers())
def test_any_input_gives_a_utc_time_or_a_value_error(value):
    with suppress(ValueError):
        assert parse_time(value).utcoffset() == timedelta(0)
    with suppress(ValueError):
        assert parse_duration(value) >= timedelta(0)
