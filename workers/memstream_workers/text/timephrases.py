"""The periods that a query names, such as "last month" or "before 8 May 2023"."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta, tzinfo
from functools import partial

from dateutil.relativedelta import relativedelta

from memstream.times import from_epoch
from memstream_workers.text.timewords import MONTHS, WEEKDAYS, in_english

Period = tuple[float, float]
"""Epoch seconds; the end is not included."""
FOREVER_S = 1e12
"""Stands for the open end of a range."""

Dates = tuple[datetime, datetime]
_Match = re.Match[str]
_Phrase = tuple[_Match, Callable[[_Match, datetime], Dates]]

_MONTHS = tuple(name[:3] for name in MONTHS)
_SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}
_COUNTS = {
    "a": 1, "an": 1, "one": 1, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6, "seven": 7,
    "eight": 8, "nine": 9, "ten": 10, "eleven": 11, "twelve": 12, "fourteen": 14, "fifteen": 15,
    "twenty": 20, "thirty": 30, "a couple of": 2, "couple of": 2, "a few": 3, "few": 3,
    "several": 4,
}  # fmt: skip
UNITS = {
    "minute": relativedelta(minutes=1),
    "hour": relativedelta(hours=1),
    "day": relativedelta(days=1),
    "week": relativedelta(weeks=1),
    "month": relativedelta(months=1),
    "year": relativedelta(years=1),
}
_DAY = timedelta(days=1)
_MAX_PERIODS = 8

MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
DAY_NUMBER = r"(?P<day>\d\d?)(?:st|nd|rd|th)?\b"
_ORDINAL = r"(?P<day>\d\d?)(?:st|nd|rd|th)"
YEAR = r"(?P<year>(?:19|20)\d\d)"
COUNT = rf"(?P<count>\d{{1,3}}|{'|'.join(sorted(_COUNTS, key=len, reverse=True))})"
_UNIT = rf"(?P<unit>{'|'.join(UNITS)})s?"
_SEASON = rf"(?P<season>{'|'.join(_SEASONS)})"
_WEEKDAY = rf"(?P<weekday>{'|'.join(WEEKDAYS)})"

_LEAD = re.compile(
    rf"\b(?:(?P<both>between|from)|(?:(?:{COUNT} )?"
    rf"(?P<unit>weekend|{'|'.join((*UNITS, *WEEKDAYS))})s? )?"
    r"(?P<word>before|after|since|until|till)) (?:(?:the|in|on) )?$"
)
_TO = re.compile(r" (?:to|until|till|through) (?:(?:the|in|on) )?| ?(?:[-–—~]|\.\.) ?")
_AND = re.compile(rf" and (?:(?:the|in|on) )?|{_TO.pattern}")
_NUMERIC = re.compile(
    r"(?P<led>\b(?:on|before|after|since|until|between|and) )?(?<![\w./-])(?P<one>\d\d?)"
    r"(?P<mark>[./-])(?P<other>\d\d?)(?:(?P=mark)(?P<year>(?:19|20)?\d\d))?(?![\w/]|[.-]\d)"
)
_A_MONTH, _A_DAY = MONTH.replace("?P<month>", ""), DAY_NUMBER.replace("?P<day>", "")
_OF_LAST_YEAR = re.compile(
    rf"\b(?P<before>{_A_MONTH}) (?:of )?last year|last year (?P<after>(?:in|\d\d?) {_A_MONTH})"
)
_RANGE = "before|after|since|until|till|between|from"
_BARE = rf"(?={_A_MONTH}(?! \d)|(?:19|20)\d\d\b(?![-/]))"
# Other ways to say a phrase, then what ranges leave unsaid, so that each end reads as a phrase.
_REWORDINGS = [
    (re.compile(rf"\b{pattern}"), fuller)
    for pattern, fuller in (
        (r"(?:no later than|up (?:to|until))\b", "until"),
        (r"(?:prior to|earlier than|older than)\b", "before"),
        (r"(?:later|newer) than\b", "after"),
        (r"(?:a )?fortnight", "2 weeks"),
        (r"half a year", "6 months"),
        (rf"{_A_DAY}-{_A_MONTH}-(?=\d{{4}})", r"\1 \2 "),
        (rf"(?:from |between )?{_A_DAY} ?[-–] ?{_A_DAY} (?=(?:of )?{_A_MONTH})", r"from \1 to \2 "),
        (rf"(?:from |between )?{_A_MONTH} {_A_DAY} ?[-–] ?{_A_DAY}(?![-:/]| {_A_MONTH})",
         r"from \1 \2 to \3"),
        (rf"(between|from) (?:the )?{_A_DAY} (and|to) (?:the )?{_A_DAY} (?:of )?{_A_MONTH}",
         r"\1 \2 \5 \3 \4 \5"),
        (rf"(between|from) {_A_MONTH} {_A_DAY} (and|to) {_A_DAY}(?! (?:of )?{_A_MONTH})",
         r"\1 \2 \3 \4 \2 \5"),
        (rf"(between|from) {_A_DAY} {_A_MONTH} (and|to) {_A_DAY}(?! (?:of )?{_A_MONTH})",
         r"\1 \2 \3 \4 \5 \3"),
        (rf"((?:between|from) \S+(?: \S+){{0,2}} (?:and|to)) {_BARE}", r"\1 in "),
        (rf"({_RANGE}) {_BARE}", r"\1 in "),
        (rf"({_RANGE}|(?<=day )(?:and|to)) (?={_WEEKDAY})", r"\1 on "),
    )
]  # fmt: skip


def periods(text: str, now: float, zone: tzinfo = UTC) -> list[Period]:
    """Days begin at midnight in `zone`, and weeks on Monday. A date without a year is past."""
    text, day_first = in_english(text)
    if not _HINT.search(text):
        return []
    text = _NUMERIC.sub(partial(_spelled, day_first=day_first), text)
    text = _OF_LAST_YEAR.sub(rf"\g<before>\g<after> {from_epoch(now).year - 1}", text)
    for pattern, fuller in _REWORDINGS:
        text = pattern.sub(fuller, text)
    phrases, found, last = _phrases(text), [], 0
    while phrases:
        phrase = phrases.pop(0)
        lead, last = _LEAD.search(text, last, phrase[0].start()), phrase[0].end()
        try:
            moment = from_epoch(now).astimezone(zone)
            joint = _AND if lead and lead["both"] else _TO
            if phrases and joint.fullmatch(text, last, phrases[0][0].start()):
                last = phrases[0][0].end()
                found.append(_between(phrase, phrases.pop(0), moment))
            else:
                found.append(_ranged(lead, phrase, moment))
        except (ValueError, OverflowError):
            continue  # No such date.
    return list(dict.fromkeys(found))[:_MAX_PERIODS]


def _phrases(text: str) -> list[_Phrase]:
    found: list[_Phrase] = []
    for pattern, read in _PHRASES:
        found += [(match, read) for match in pattern.finditer(text)]
        text = pattern.sub(lambda match: "|" * len(match[0]), text)
    return sorted(found, key=lambda phrase: phrase[0].start())[: 4 * _MAX_PERIODS]


def _ranged(lead: _Match | None, phrase: _Phrase, now: datetime) -> Period:
    match, read = phrase
    word = lead["word"] if lead else None
    # Nobody who says "before the 18th" on the 17th means last year's.
    ahead = _DAY * 31 * (read is calendar_date and word in ("before", "until", "till"))
    start, end = read(match, now + ahead)
    if lead and lead["unit"] and word in ("before", "after"):
        # Such a thing is often told on the day named.
        length = UNITS.get(lead["unit"], UNITS["week"]) * count_of(lead)
        start, end = (start - length, end) if word == "before" else (start, end + length)
    elif word in ("before", "until", "till"):
        return -FOREVER_S, (start if word == "before" else end).timestamp()
    elif word in ("after", "since"):
        return (end if word == "after" else start).timestamp(), FOREVER_S
    return start.timestamp(), end.timestamp()


def _between(first: _Phrase, second: _Phrase, now: datetime) -> Period:
    """A year that one end names is the other's too."""
    (one, read_one), (other, read_other) = first, second
    (start, _), (_, end) = read_one(one, now), read_other(other, now)
    if read_one is calendar_date and other.groupdict().get("year"):
        start, _ = read_one(one, end - _DAY)
    elif read_other is calendar_date:
        _, end = read_other(other, start + UNITS["year"] - _DAY)
    elif read_one is _weekday and end <= start:
        start -= 7 * _DAY
    return min(start, end).timestamp(), max(start, end).timestamp()


def _spelled(match: _Match, *, day_first: bool) -> str:
    """A numeric date in words, if it has one reading. With dots, the day always comes first."""
    day, month, year = int(match["one"]), int(match["other"]), match["year"] or ""
    dotted, padded = match["mark"] == ".", len(match["one"] + match["other"]) == 4
    if len(year) < 4 and not (padded and (year or match["led"])):
        return match[0]  # Likelier a version, a price or a fraction.
    if month > 12 >= day and not dotted:
        day, month = month, day
    elif not (dotted or day_first or day > 12 or day == month):
        return "|"
    if not 1 <= month <= 12:
        return match[0]
    century = "20" if len(year) == 2 else ""
    return f"{match['led'] or ''}{day} {_MONTHS[month - 1]} {century}{year}".rstrip()


def _start_of(unit: str, moment: datetime) -> datetime:
    day = moment.replace(hour=0, minute=0, second=0, microsecond=0)
    if unit == "week":
        return day - day.weekday() * _DAY
    if unit == "day":
        return day
    return day.replace(day=1, month=1 if unit == "year" else day.month)


def whole(unit: str, moment: datetime) -> Dates:
    start = _start_of(unit, moment)
    return start, start + UNITS[unit]


def count_of(match: _Match) -> int:
    count = match["count"] or "one"
    return _COUNTS.get(count) or int(count)


def calendar_date(match: _Match, now: datetime) -> Dates:
    parts = match.groupdict()
    name = parts.get("month") or "1"
    month = int(name) if name.isdigit() else _MONTHS.index(name[:3]) + 1
    day = int(parts.get("day") or 1)
    unit = "day" if parts.get("day") else "month" if parts.get("month") else "year"
    ahead = (month, day) > (now.month, now.day)
    if parts.get("lead") == "last" and month == now.month:
        ahead = True
    year = int(parts.get("year") or now.year - ahead)
    return whole(unit, datetime(year, month, day, tzinfo=now.tzinfo))


def _season(match: _Match, now: datetime) -> Dates:
    parts = match.groupdict()
    start = datetime(
        int(parts.get("year") or now.year), _SEASONS[match["season"]], 1, tzinfo=now.tzinfo
    )
    length = relativedelta(months=3)
    if not parts.get("year"):
        while (start + length if parts["lead"] == "last" else start) > now:
            start -= UNITS["year"]
    return start, start + length


def _quarter(match: _Match, now: datetime) -> Dates:
    parts, length = match.groupdict(), relativedelta(months=3)
    number = int(parts.get("number") or (now.month + 2) // 3)
    start = datetime(int(parts.get("year") or now.year), 3 * number - 2, 1, tzinfo=now.tzinfo)
    if parts.get("lead") in ("last", "previous"):
        start -= length
    elif start > now and not parts.get("year"):
        start -= UNITS["year"]
    return start, start + length


def _day_of_month(match: _Match, now: datetime) -> Dates:
    day, lead = int(match["day"]), match.groupdict().get("lead")
    is_last = lead == "last" if lead else day > now.day
    return whole("day", (now - UNITS["month"] * is_last).replace(day=day))


def _ago(match: _Match, now: datetime) -> Dates:
    unit = UNITS[match["unit"]]
    moment = now - unit * count_of(match)
    if match["unit"] == "day" and not re.search("few|several|couple", match["count"]):
        return whole("day", moment)
    half = (now - (now - unit)) * (1.5 if re.search("few|several", match["count"]) else 0.5)
    return moment - half, moment + half


def _trailing(match: _Match, now: datetime) -> Dates:
    return now - UNITS[match["unit"]] * count_of(match), now


def _calendar(match: _Match, now: datetime) -> Dates:
    back = {"this": 0, "before last": 2}.get(match["lead"], 1)
    return whole(match["unit"], now - UNITS[match["unit"]] * back)


def _weekday(match: _Match, now: datetime) -> Dates:
    back = (now.weekday() - WEEKDAYS.index(match["weekday"])) % 7
    return whole("day", now - (back or 7) * _DAY)


def _weekday_of_last_week(match: _Match, now: datetime) -> Dates:
    return whole("day", _start_of("week", now) + (WEEKDAYS.index(match["weekday"]) - 7) * _DAY)


def _weekend(match: _Match, now: datetime) -> Dates:
    monday = _start_of("week", now)
    if match["lead"] != "last" and now.weekday() >= 5:
        monday += 7 * _DAY
    return monday - 2 * _DAY, monday


def _days_back(days: int) -> Callable[[_Match, datetime], Dates]:
    return lambda _, now: whole("day", now - days * _DAY)


# The most specific come first, and use up the words that they match.
_PHRASES = [
    (re.compile(rf"\b(?:{pattern})(?!\w)"), read)
    for pattern, read in (
        (rf"{YEAR}[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)", calendar_date),
        (rf"{DAY_NUMBER} (?:of )?{MONTH}(?:,? ?{YEAR})?", calendar_date),
        (rf"{MONTH} (?:the )?{DAY_NUMBER}(?:,? ?{YEAR})?", calendar_date),
        (rf"{MONTH},? (?:of )?{YEAR}", calendar_date),
        (rf"(?<![-/.]){YEAR}-(?P<month>0[1-9]|1[0-2])(?![-/.]\d)", calendar_date),
        (rf"(?<![-/.])(?P<month>0[1-9]|1[0-2])/{YEAR}(?![-/.]\d)", calendar_date),
        (rf"(?:(?:in|during) |(?=q\d (?:of )?\d{{4}}))q(?P<number>[1-4])(?: (?:of )?{YEAR})?",
         _quarter),
        (r"(?P<lead>last|this|previous) quarter(?! of\b)", _quarter),
        (rf"{_ORDINAL} of (?P<lead>last|this) month", _day_of_month),
        (rf"on the {_ORDINAL}(?=[?.!,]|$)", _day_of_month),
        (r"(?P<unit>week|month|year) (?P<lead>before last)(?! (?:week|month|year))", _calendar),
        (rf"{_SEASON},? (?:of )?{YEAR}", _season),
        (rf"(?P<lead>in|during|of|last|this|early|late|mid)[ -]{MONTH}", calendar_date),
        (rf"(?P<lead>last|this|(?:in|during|over) the) {_SEASON}", _season),
        (rf"(?:in|during|of) {YEAR}", calendar_date),
        (rf"{_WEEKDAY} (?:of )?last week", _weekday_of_last_week),
        (rf"{COUNT} {_UNIT} (?:ago|back)", _ago),
        (rf"(?:the last|past|last(?= {COUNT.replace('?P<count>', '?:')} )) "
         rf"(?:{COUNT} )?{_UNIT}(?! of\b)", _trailing),
        (r"(?P<lead>last|this|previous) (?P<unit>week|month|year)(?! of\b)", _calendar),
        (r"(?P<lead>last|this past|(?:over|at|on) the) weekend", _weekend),
        (rf"(?:last|on|past|this) {_WEEKDAY}", _weekday),
        (r"day before yesterday", _days_back(2)),
        (r"yesterday|last night", _days_back(1)),
        (r"today|this (?:morning|afternoon|evening)", _days_back(0)),
    )
]  # fmt: skip
# Most queries name no time, and one scan says so.
_HINT = re.compile(
    r"\d{4}|\d[./-]\d|\d(?:st|nd|rd|th)|q\d|quarter|night|morning|afternoon|evening|"
    + "|".join([*_MONTHS, *_SEASONS, *UNITS])
)
