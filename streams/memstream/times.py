"""Times and durations as people write them."""

import math
import re
import warnings
from datetime import UTC, datetime, time, timedelta, tzinfo
from email.utils import parsedate_to_datetime
from typing import Annotated
from zoneinfo import ZoneInfo

from dateutil import parser
from pydantic import BeforeValidator, PlainSerializer, WithJsonSchema

_UNITS_S = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_DURATION_PART = re.compile(r"(?<!\d)(\d++(?:\.\d++)?)\s*+(ms|s|m|h|d|w)\s*")
_NUMBER = re.compile(r"-?\d+(\.\d+)?([eE][+-]?\d+)?")
_YEAR_FIRST = re.compile(r"\d{4}\D")
_TIME_OF_DAY = re.compile(r":|\dT\d|\d\s*[ap]m\b", re.IGNORECASE)
_OFFSET = re.compile(r"[+-]\d\d:\d\d")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MAX_DURATION = timedelta(days=365_000)
_MAX_SPELLING = 100
# In seconds this is the year 5138, so anything larger is a finer unit.
_MAX_EPOCH_S = 1e11


def parse_time(value: object, zone: tzinfo = UTC) -> datetime:
    """Read a time as UTC. Raises ValueError rather than guess at an ambiguous or partial date.

    A time that has no offset is in `zone`.
    """
    try:
        moment = _read_time(value)
        moment = (moment if moment.tzinfo else moment.replace(tzinfo=zone)).astimezone(UTC)
    except OverflowError:
        raise ValueError("the time is out of range") from None
    if not 1 < moment.year < 9999:
        raise ValueError("the time is out of range")
    return moment


def parse_until(value: object, zone: tzinfo = UTC) -> datetime:
    """As `parse_time`, but a date alone stands for the last moment of its day."""
    moment = parse_time(value, zone)
    if isinstance(value, str) and not _TIME_OF_DAY.search(value):
        read = _read_time(value)
        if read.tzinfo is None and read.time() == time.min:
            return parse_time(datetime.combine(read, time.max), zone)
    return moment


def parse_zone(name: str | None) -> tzinfo:
    """Read `Europe/Lisbon` or `-07:00`. None is UTC. Raises ValueError."""
    if name is None:
        return UTC
    try:
        if _OFFSET.fullmatch(name):
            return time.fromisoformat(f"00:00{name}").tzinfo or UTC
        return ZoneInfo(name)
    except (ValueError, KeyError, OSError):
        raise ValueError(
            f"{name[:60]!r} is no time zone, such as Europe/Lisbon or -07:00"
        ) from None


def offset_of(value: object) -> str | None:
    """The offset that a time was written with, such as `-07:00`. Raises ValueError."""
    parse_time(value)
    moment = _read_time(value)
    written = f"{moment:%z}"
    return f"{written[:3]}:{written[3:5]}" if moment.utcoffset() else None


def from_epoch(seconds: float) -> datetime:
    return _EPOCH + timedelta(seconds=seconds)


def _read_time(value: object) -> datetime:
    if isinstance(value, datetime):
        return value
    if isinstance(value, int | float) and not isinstance(value, bool):
        return _read_epoch(float(value))
    if not isinstance(value, str) or len(value) > _MAX_SPELLING:
        raise ValueError("expected an RFC 3339 time, such as 2026-03-01T09:30:00Z, or an epoch")
    text = value.strip()
    if _NUMBER.fullmatch(text) and not (len(text) == 8 and text.isdigit()):
        return _read_epoch(float(text))
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return _read_spelled(text)


def _read_epoch(number: float) -> datetime:
    if not math.isfinite(number) or abs(number) >= _MAX_EPOCH_S * 1e9:
        raise ValueError("the time is out of range")
    while abs(number) >= _MAX_EPOCH_S:
        number /= 1000
    return from_epoch(number)


def _read_spelled(text: str) -> datetime:
    day_first = not _YEAR_FIRST.match(text)
    try:
        with warnings.catch_warnings(action="error"):
            # Two defaults expose a missing year, month or day; two orders expose 01/02/2024.
            readings = {
                parser.parse(text, default=datetime(2000, 1, 1)),  # noqa: DTZ001
                parser.parse(text, default=datetime(2004, 3, 3), dayfirst=day_first),  # noqa: DTZ001
            }
    except (ValueError, ArithmeticError, Warning):
        raise ValueError(f"{text!r} is not a time; write it as 2026-03-01T09:30:00Z") from None
    if len(readings) > 1:
        raise ValueError(f"{text!r} is ambiguous or partial; write it as 2026-03-01T09:30:00Z")
    return readings.pop()


def parse_duration(value: object) -> timedelta:
    """Read `90s`, `7d`, `1h30m` or a number of seconds."""
    if isinstance(value, timedelta):
        seconds = value.total_seconds()
    elif isinstance(value, int | float) and not isinstance(value, bool):
        seconds = value
    else:
        text = value.strip().lower() if isinstance(value, str) else ""
        if len(text) > _MAX_SPELLING or not text:
            raise ValueError("expected a duration, such as 90s or 7d")
        if _NUMBER.fullmatch(text):
            seconds = float(text)
        elif _DURATION_PART.sub("", text):
            raise ValueError(f"{text!r} is not a duration; use ms, s, m, h, d or w, as in 7d")
        else:
            seconds = sum(float(n) * _UNITS_S[unit] for n, unit in _DURATION_PART.findall(text))
    if not 0 <= seconds <= _MAX_DURATION.total_seconds():
        raise ValueError("a duration must be between 0 and 1,000 years")
    return timedelta(seconds=seconds)


def format_duration(duration: timedelta) -> str:
    seconds = duration.total_seconds()
    for unit in "dhm":
        if seconds and seconds % _UNITS_S[unit] == 0:
            return f"{int(seconds // _UNITS_S[unit])}{unit}"
    return f"{seconds:f}".rstrip("0").rstrip(".") + "s"


_TEXT_OR_NUMBER = WithJsonSchema({"type": ["string", "number"]}, mode="validation")

Time = Annotated[datetime, BeforeValidator(parse_time), _TEXT_OR_NUMBER]
Duration = Annotated[
    timedelta,
    BeforeValidator(parse_duration),
    PlainSerializer(format_duration, when_used="json"),
    _TEXT_OR_NUMBER,
]


def retry_after_s(header: str) -> float | None:
    """What a `Retry-After` header asks for: seconds, or a date, as a proxy may send."""
    if header.replace(".", "", 1).isdecimal():
        return float(header)
    try:
        when = parsedate_to_datetime(header).replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        return None
    return max(0, (when - datetime.now(UTC)).total_seconds())
