"""The dates of a statement: what its "tomorrow" meant, and when it is over."""

from datetime import UTC, datetime, timedelta

from memstream_workers.domain.note import Sense, Statement
from memstream_workers.extraction.words import any_of, pattern
from memstream_workers.text.timephrases import Period
from memstream_workers.text.upcoming import upcoming

_DAY_S = 86_400
_PASSING_S = 30 * _DAY_S
_PASSING_DANGER_S = 270 * _DAY_S

# The longer phrases come first, since they hold the shorter ones.
_DAYS_AHEAD = {
    2: ("day_after_tomorrow pasado_mañana depois_de_amanhã après-demain übermorgen", "后天|明後日"),
    -2: ("day_before_yesterday anteayer anteontem avant-hier vorgestern позавчера", "前天|一昨日"),
    1: (
        r"tomorrow (?<!la\s)(?<!ta\s)(?<!da\s)mañana amanhã demain domani завтра"
        r" (?<!am\s)(?<!en\s)(?<!te\s)morgen",
        "明天|明日",
    ),
    -1: ("yesterday last_night ayer ontem gestern ieri вчера", "昨天|昨日"),
    0: ("today tonight hoy hoje aujourd'hui heute oggi сегодня", "今天|今日"),
}
_WORDS = [
    (days, pattern(rf"\b{any_of(spaced)}|{unspaced}"))
    for days, (spaced, unspaced) in _DAYS_AHEAD.items()
]


def anchored(text: str, said_at: float) -> str:
    """An event's time keeps no zone, so the date is UTC's, and says so."""
    said, rest, anchors = datetime.fromtimestamp(said_at, UTC).date(), text, []
    for days, words in _WORDS:
        if (found := words.search(rest)) and 1 < said.year < 9999:
            anchors.append(f"{found[0].lower()}: {said + timedelta(days)}")
            rest = words.sub("", rest)
    return f"{text} ({', '.join(anchors)} UTC)" if anchors else text


def unanchored(text: str) -> str:
    return text.rpartition(" (")[0] if text.endswith(" UTC)") else text


def dates_of(note: Statement) -> list[Period]:
    """The periods ahead that it named when it was said, in order."""
    return upcoming(anchored(unanchored(note.text), note.time), note.time)


def end_of_dates(named: list[Period]) -> float | None:
    """A day after the last, since the speaker's zone is not known."""
    return max(end for _, end in named) + _DAY_S if named else None


def end_of(text: str, sense: Sense, said_at: float, *, guess: bool) -> float | None:
    """When a passing state or a plan is over. Without `guess`, only if its anchored text says."""
    if not sense.temporary or sense.rule:
        return None
    if named := upcoming(text, said_at):
        return end_of_dates(named)
    return said_at + (_PASSING_DANGER_S if sense.safety else _PASSING_S) if guess else None
