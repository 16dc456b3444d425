"""How much a value looks like a password, whatever stands around it."""

import re
from enum import IntEnum
from itertools import pairwise

from memstream import password_words as words

PLACEHOLDER = re.compile(
    r"\[masked:|\[?redacted|[*•.x_-]+$|\$[{(]|\$[a-z_]+$|\{|<|%[(s]|%\w+%$|(your|my)[_ -]"
    r"|(none|null|nil|true|false|undefined|string)$",
    re.IGNORECASE,
)
CODE = re.compile(r"[A-Za-z_][\w.]{0,200}[(\[<]|[A-Za-z_]+(\.[A-Za-z_]\w*)+[).]*$|[~.]{0,2}/\w+/")

MIN_CHARS = 4

PROSE = re.compile(r"(?:[^\W\d]|[ .,:?!'’()*`/-])*")
_NO_PASSWORD = re.compile(
    r"\w{1,16}://|www\.|[\w.+-]{1,64}@[\w-]{1,64}\.[a-z.]{2,20}$|[~.]{0,2}/|--?[a-z]"
    r"|[\w./-]{1,200}\.(?:[a-z]{2,4}|html)(?::\d+)?$|v?\d{1,4}(?:[.:/-]\d{1,4})+$"
    r"|[<>≥~]?\d{1,4}(?:[-–]\d{1,4})?[+%]?(?:-?[a-z]{2,12})?(?:-[a-z]{2,12})+$"
    r"|\d{1,3}(?:[+%]|[-–]\d{1,3}|st|nd|rd|th|ms|bits?|chars?|days?)$"
    rf"|(?:{words.TECHNICAL})(?:[-_/]?(?:{words.TECHNICAL}|\d{{1,4}}|[a-z]{{2,9}}ed))*+$",
    re.IGNORECASE,
)


class Look(IntEnum):
    """From the least likely to the most."""

    NOT = 0
    WORD = 1  # swordfish
    NUMBER = 2  # 773100
    MIXED = 3  # summer2024!
    RANDOM = 4  # Tq7vLm92xe


def look_of(value: str) -> Look:
    if not MIN_CHARS <= len(value) <= 256 or " " in value:
        return Look.NOT
    if value.isalpha():
        return Look.WORD if is_odd(value) else Look.NOT
    if PLACEHOLDER.match(value) or CODE.match(value) or _NO_PASSWORD.match(value):
        return Look.NOT
    if value.isdigit():
        return Look.NUMBER
    if PROSE.fullmatch(value):
        is_name = "_" in value or not value.replace("-", "").isalpha()
        return Look.WORD if not is_name and is_odd(value) else Look.NOT
    if not any(map(str.isalnum, value)) or not any(c.isdigit() or c in "!@#$%^&*+" for c in value):
        return Look.NOT
    if not any(map(str.islower, value)):
        return Look.NUMBER  # As the codes of tickets and bookings are.
    kinds = [
        "0" if c.isdigit() else "A" if c.isupper() else "a" if c.isalpha() else c for c in value
    ]
    changes = sum(a != b for a, b in pairwise(kinds))
    is_random = {"0", "A", "a"} <= set(kinds) and 2 * changes >= len(value) >= 8
    return Look.RANDOM if is_random and not {"_", "=", "/"} & set(kinds) else Look.MIXED


def is_odd(word: str) -> bool:
    """Whether it is none of the words with which people describe a password."""
    lower = words.lowered(word)
    return not (
        not words.ORDINARY.isdisjoint(lower.split("-"))
        or lower.endswith(words.ORDINARY_ENDINGS)
        or words.ANY_LABEL.search(lower)
    )
