"""The periods ahead that a plan names, such as "on Friday" or "in two weeks"."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta, tzinfo

from memstream.times import from_epoch
from memstream_workers.text.timephrases import (
    COUNT,
    DAY_NUMBER,
    MONTH,
    UNITS,
    YEAR,
    Dates,
    Period,
    calendar_date,
    count_of,
    whole,
)
from memstream_workers.text.timewords import WEEKDAYS, in_english

_DAY = timedelta(days=1)
_UNIT = "(?P<unit>day|week|month|year)s?"
_AHEAD = timedelta(days=300)
"""A date without a year is the latest such date before this much time has passed."""


def upcoming(text: str, now: float, zone: tzinfo = UTC) -> list[Period]:
    """Those that have not ended by `now`, in order. Days begin at midnight in `zone`."""
    text, found = in_english(text)[0], []
    for pattern, read in _PHRASES:
        for match in pattern.finditer(text):
            try:
                start, end = read(match, from_epoch(now).astimezone(zone))
                found.append((start.timestamp(), end.timestamp()))
            except (ValueError, OverflowError):
                continue  # No such date.
        text = pattern.sub("|", text)
    return sorted({period for period in found if period[1] > now})


def _date(match: re.Match[str], now: datetime) -> Dates:
    return calendar_date(match, now + _AHEAD)


def _in(match: re.Match[str], now: datetime) -> Dates:
    return whole("day", now + UNITS[match["unit"]] * count_of(match))


def _calendar(match: re.Match[str], now: datetime) -> Dates:
    return whole(match["unit"], now + UNITS[match["unit"]] * (match["lead"] == "next"))


def _weekday(match: re.Match[str], now: datetime) -> Dates:
    ahead = (WEEKDAYS.index(match["weekday"]) - now.weekday()) % 7
    return whole("day", now + (ahead or 7 * (match["lead"] != "this")) * _DAY)


def _weekday_of_next_week(match: re.Match[str], now: datetime) -> Dates:
    return whole("day", now + (7 + WEEKDAYS.index(match["weekday"]) - now.weekday()) * _DAY)


def _weekend(match: re.Match[str], now: datetime) -> Dates:
    _, monday = whole("week", now + 7 * _DAY * (match["lead"] == "next"))
    return monday - 2 * _DAY, monday


def _day_of_month(match: re.Match[str], now: datetime) -> Dates:
    day = int(match["day"])
    return whole("day", (now + UNITS["month"] * (day < now.day)).replace(day=day))


def _days_ahead(days: int) -> Callable[[re.Match[str], datetime], Dates]:
    return lambda _, now: whole("day", now + days * _DAY)


_WEEKDAY = f"(?P<weekday>{'|'.join(WEEKDAYS)})"
# The most specific come first, and use up the words that they match.
_PHRASES = [
    (re.compile(rf"\b(?:{pattern})(?!\w)"), read)
    for pattern, read in (
        (rf"{YEAR}-(?P<month>\d\d)-(?P<day>\d\d)", _date),
        (rf"{DAY_NUMBER} (?:of )?{MONTH}(?:,? ?{YEAR})?", _date),
        (rf"{MONTH} (?:the )?{DAY_NUMBER}(?:,? ?{YEAR})?", _date),
        (rf"(?:in|until|till|by|of|next|this|through) {MONTH}(?: {YEAR})?", _date),
        (r"(?:on|by|until|till) the (?P<day>\d\d?)(?:st|nd|rd|th)(?! \w*(?:floor|day|time))",
         _day_of_month),
        (rf"{_WEEKDAY} (?:of )?next week", _weekday_of_next_week),
        (rf"(?P<lead>next|this|on|by|until|till|is|due|before) {_WEEKDAY}", _weekday),
        (rf"(?:in|within|for (?:the next|another)) {COUNT} {_UNIT}", _in),
        (r"(?P<lead>next|this|(?:over|at|on) the) weekend", _weekend),
        (rf"(?P<lead>next|this|end of(?: the)?) {_UNIT}", _calendar),
        (r"day after tomorrow", _days_ahead(2)),
        (r"tomorrow", _days_ahead(1)),
    )
]  # fmt: skip
