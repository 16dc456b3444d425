from datetime import UTC, datetime

import pytest

from memstream_workers.text.upcoming import upcoming

WEDNESDAY = datetime(2026, 3, 11, 10, tzinfo=UTC).timestamp()


def days(text):
    return [
        tuple(f"{datetime.fromtimestamp(edge, UTC):%y-%m-%d}" for edge in period)
        for period in upcoming(text, WEDNESDAY)
    ]


@pytest.mark.parametrize(
    ("text", "start", "end"),
    [
        ("the dentist is tomorrow", "26-03-12", "26-03-13"),
        ("due on Friday", "26-03-13", "26-03-14"),
        ("see you next Wednesday", "26-03-18", "26-03-19"),
        ("Friday next week", "26-03-20", "26-03-21"),
        ("away next week", "26-03-16", "26-03-23"),
        ("by the end of the month", "26-03-01", "26-04-01"),
        ("over the weekend", "26-03-14", "26-03-16"),
        ("back in two weeks", "26-03-25", "26-03-26"),
        ("until the 9th", "26-04-09", "26-04-10"),
        ("my exam is in June", "26-06-01", "26-07-01"),
        ("we fly on January 3rd", "27-01-03", "27-01-04"),
        ("la boda es el 2 de mayo", "26-05-02", "26-05-03"),
        ("2026-08-01", "26-08-01", "26-08-02"),
    ],
)
def test_a_plans_date_lies_ahead(text, start, end):
    assert days(text) == [(start, end)]


@pytest.mark.parametrize(
    "text", ["I fell on 2 March", "on 31 June", "I may go", "on the 3rd floor", "1 May 2019"]
)
def test_the_past_and_what_is_no_date_give_nothing(text):
    assert days(text) == []
