import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memstream.times import from_epoch
from memstream_workers.search.timephrases import periods
from search.samples import NOW


@pytest.mark.parametrize(
    ("phrase", "start", "end"),
    [
        ("today", "2026-03-18", "2026-03-19"),
        ("Yesterday's call", "2026-03-17", "2026-03-18"),
        ("the day before yesterday", "2026-03-16", "2026-03-17"),
        ("last week", "2026-03-09", "2026-03-16"),
        ("last weekend", "2026-03-14", "2026-03-16"),
        ("last month", "2026-02-01", "2026-03-01"),
        ("this year", "2026-01-01", "2027-01-01"),
        ("last Wednesday", "2026-03-11", "2026-03-12"),
        ("3 days ago", "2026-03-15", "2026-03-16"),
        ("two weeks ago", "2026-03-01", "2026-03-08"),
        ("in the past month", "2026-02-18", "2026-03-18"),
        ("last 10 days", "2026-03-08", "2026-03-18"),
        ("in May 2023", "2023-05-01", "2023-06-01"),
        ("in May", "2025-05-01", "2025-06-01"),
        ("last March", "2025-03-01", "2025-04-01"),
        ("on 8th of May, 2023", "2023-05-08", "2023-05-09"),
        ("on Feb. 3", "2026-02-03", "2026-02-04"),
        ("October 13, 2023", "2023-10-13", "2023-10-14"),
        ("2024-02-29", "2024-02-29", "2024-03-01"),
        ("the last week of August 2023", "2023-08-01", "2023-09-01"),
        ("during 2022", "2022-01-01", "2023-01-01"),
        ("last summer", "2025-06-01", "2025-09-01"),
    ],
)
def test_phrases(phrase, start, end):
    [period] = periods(f"what broke {phrase}?", NOW)
    assert [from_epoch(time).date().isoformat() for time in period] == [start, end]


@pytest.mark.parametrize("text", ["may I march on?", "order 2023", "2023-02-30", "my last name"])
def test_what_names_no_time(text):
    assert periods(text, NOW) == []


PIECES = ["last", "past", "the", "in", "0", "31", "999", "2023", "may", "feb", "years", "days"]
PIECES += ["ago", "a few", "winter", "monday", ",", "of"]


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(PIECES), max_size=8), st.floats(-6.2e10, 2.5e11))
def test_any_words_at_any_time_give_ordered_periods(pieces, now):
    assert all(start <= end for start, end in periods(" ".join(pieces), now))
