"""Times as files have them: a spreadsheet's day numbers, and dates in their column's order."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, TypeVar

from memstream.importers.columns import field_of

T = TypeVar("T")
DateOrder = Literal["dmy", "mdy"]

MAX_WAITING = 100_000
_NUMBER = re.compile(r"\d{1,14}(?:[.,]\d*)?")
_COMPACT = re.compile(r"((?:19|20)\d{6})(\d{6}|\d{4})?")
_SHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)
_SHEET_DAYS = range(25_569 + 366, 73_051)  # From 1971 to 2099.
_MIN_EPOCH_S = 365 * 86400
_YEAR_LAST = re.compile(r"\s*(\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?![\d:])\.?")
_MONTHS = "JanFebMarAprMayJunJulAugSepOctNovDec"


class NoDateError(ValueError):
    """A number that would mean 1970."""


def as_time(value: object) -> object:
    """What `parse_time` reads rightly. Raises ValueError."""
    if isinstance(value, str) and (date := _YEAR_LAST.match(value)) and _has_two_readings(date):
        raise ValueError(
            f"{date[0].strip()!r} is ambiguous; "
            "give --date-order dmy if the day comes first, or --date-order mdy"
        )
    if not isinstance(value, str | int | float) or not _NUMBER.fullmatch(str(value)):
        return value
    if compact := _COMPACT.fullmatch(str(value)):
        with suppress(ValueError):
            return datetime.fromisoformat(f"{compact[1]}T{compact[2] or '00'}Z")
    number = float(str(value).replace(",", "."))
    if int(number) in _SHEET_DAYS:
        return _SHEET_EPOCH + timedelta(seconds=round(number * 86400))
    if number < _MIN_EPOCH_S:
        raise NoDateError(f"{value} is no date; write it as 2026-03-01T09:30:00Z")
    return number


def in_column_order(
    items: Iterable[T], records: Callable[[T], Iterable[Any]], order: DateOrder | None
) -> Iterator[T]:
    """Rewrite each date like 02.04.2026 in the given order, or else as the other dates show.

    Without an order, items wait for the file's end from the first such date on. If the file shows
    no order, or both, the date stays as it is, and is refused later.
    """
    day_first = {order == "dmy"} if order else set()
    waiting: list[T] = []
    doubts: list[tuple[dict[str, Any], str, re.Match[str]]] = []

    def settle() -> Iterator[T]:
        for record, name, date in doubts if len(day_first) == 1 else ():
            day, month = map(int, date.group(1, 3) if True in day_first else date.group(3, 1))
            spelled = f"{day} {_MONTHS[3 * month - 3 : 3 * month]} {date[4]}"
            record[name] = spelled + date.string[date.end() :]
        yield from waiting
        waiting.clear()
        doubts.clear()

    for item in items:
        for record, name, date in _dates(records(item)):
            first, second = int(date[1]), int(date[3])
            if (first > 12) != (second > 12) and not order:
                day_first.add(first > 12)
            elif _has_two_readings(date):
                doubts.append((record, name, date))
        waiting.append(item)
        if order or not doubts or len(waiting) >= MAX_WAITING:
            yield from settle()
    yield from settle()


def _has_two_readings(date: re.Match[str]) -> bool:
    first, second = int(date[1]), int(date[3])
    return first != second and 0 < first <= 12 and 0 < second <= 12


def _dates(records: Iterable[Any]) -> Iterator[tuple[dict[str, Any], str, re.Match[str]]]:
    for record in records:
        for name, value in record.items() if isinstance(record, dict) else ():
            is_time = isinstance(value, str) and field_of(name) == "time"
            if is_time and (date := _YEAR_LAST.match(value)):
                yield record, name, date
