"""Other languages' words for times, put into the English that `timephrases` reads.

dateparser was tried: it takes milliseconds a query, gives points where we need periods, and reads
an order's number as a year. Rules see folded text, without case or accents.
"""

from memstream_workers.text.timewords import cjk, european, phrasebook
from memstream_workers.text.timewords.english import MONTHS, WEEKDAYS
from memstream_workers.text.words import fold

__all__ = ["MONTHS", "WEEKDAYS", "in_english"]


def in_english(text: str) -> tuple[str, bool]:
    """The text folded, with its times in English, and whether it writes the day first."""
    text = fold(phrasebook.translate(" ".join(text.replace("’", "'").split())))
    if (reading := cjk.translate(text)) is not None:
        return " ".join(reading.split()), False
    # Where the words do not tell two languages apart, each has its say.
    readings = european.readings(text)
    return " ".join(" | ".join(readings or [text]).split()), bool(readings)
