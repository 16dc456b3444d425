"""What a text offers to follow: the identifiers and names that it puts beside a subject."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from memstream_workers.text.identifiers import exact_pattern, identifiers
from memstream_workers.text.stopwords import STOP_WORDS

_MAX_CHARS = 20_000
_SHORT_CHARS = 400
_NEAR_CHARS = 600
_LIST_LENGTH = 3
"""This many identifiers of one shape are a list, whose members have nothing to do with another."""
_MAX_NAMES, _MAX_BESIDE = 3, 8

_JSON_KEY = re.compile(r"""(["'])[\w .-]{1,40}\1\s*:""")
_AMOUNT = re.compile(r"""(?:[$€£¥]|(?:amount|price|total|cost|balance)["']: ?)-?\d+""")
_JSON_WORD = re.compile(r'"[a-z_]+"')
_MEASURE = re.compile(r"\d{4}-\d\d-\d\d.*|\d+[.:]\d+|[\d.]+[A-Za-z]{1,3}|[A-Z]+|\w+/\w+(?<!\d)")
_CAPITALISED = re.compile(r"(?<![\w/@.-])[^\W\d_a-z][^\W\d_A-Z]{2,}(?![\w/@]|[.-]\w)")
_SENTENCE_START = re.compile(r"(?:^|[.!?:\n¿¡\"«(-])\s{0,3}$")
_CALENDAR = re.compile(
    r"(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day|January|February|March|April|May|June|July"
    r"|August|September|October|November|December"
)
_ID_KEY = re.compile(r"\w+(?:_id|_number|_no|Id|Number)")
_FIELD = re.compile(r"""(?P<q>["'])(?P<key>\w{1,40})(?P=q)\s*:\s*["']?(?P<value>[\w#.-]{1,80})""")
_BRACE = re.compile("[{}]")
_YEAR = re.compile(r"(?:19|20)\d\d")


class Beside(NamedTuple):
    identifiers: list[str]
    names: list[str]
    listed: list[str]
    """Identifiers that stand among several of their shape, or after very many others."""


def identifiers_in(text: str, most: int | None = _MAX_BESIDE) -> list[str]:
    """Without JSON's keys and enumerations, dates and amounts, which many strangers share."""
    plain = _JSON_WORD.sub(" ", _JSON_KEY.sub(" ", _AMOUNT.sub(" ", text[:_MAX_CHARS])))
    # A text of one word would count as an identifier.
    return [found for found in identifiers(f"{plain} .", most) if not _MEASURE.fullmatch(found)]


def names_in(text: str) -> list[str]:
    """Capitalised words that start no sentence. None if they abound, as in German or a title."""
    found = [
        match[0]
        for match in _CAPITALISED.finditer(text[:_NEAR_CHARS])
        if match[0][0].isupper() and match[0].lower() not in STOP_WORDS
        if not _SENTENCE_START.search(text, max(0, match.start() - 3), match.start())
        if not _CALENDAR.fullmatch(match[0])
    ]
    names = list(dict.fromkeys(found))
    return names if len(names) <= _MAX_NAMES else []


def full_names(text: str) -> list[str]:
    """As `names_in`, with neighbours joined. A text that is only a name starts no sentence."""
    words = text.split()
    is_name = 1 < len(words) <= _MAX_NAMES and all(map(_CAPITALISED.fullmatch, words))
    names = names_in(f"of {text}" if is_name else text)
    word = rf"\b(?:{'|'.join(map(re.escape, names))})\b"
    return list(dict.fromkeys(re.findall(rf"{word}(?: {word})*", text))) if names else []


def has_namesake(text: str, word: str) -> bool:
    """Whether the word stands in a longer name."""
    runs = re.findall(rf"(?=\b(\w+) {re.escape(word)}\b|\b{re.escape(word)} (\w+))", text)
    names = _CAPITALISED.findall(" ".join(map("".join, runs)))
    return any(name.lower() not in STOP_WORDS for name in names)


def id_fields(text: str) -> list[tuple[str, str]]:
    """JSON's keys that say what kind of identifier they hold, each with it in lower case."""
    found = _FIELD.finditer(text, 0, _MAX_CHARS) if "{" in text else ()
    return [(m["key"], m["value"].casefold()) for m in found if _ID_KEY.fullmatch(m["key"])]


def beside(text: str, subject: str | None, *, whole: bool = False) -> Beside:
    """What the text relates to its subject. With `whole`, all of the text is about it."""
    near = text[:_MAX_CHARS] if whole else " \n".join(_surroundings(text, subject))
    first = (every := identifiers_in(near, None))[:_MAX_BESIDE]
    kept = [e for e in first if e != subject and sum(map(Kind(e).holds, first)) < _LIST_LENGTH]
    names = [] if "{" in near else names_in(near)
    return Beside(kept, names, [each for each in every if each not in (subject, *kept)])


def _surroundings(text: str, subject: str | None) -> Iterator[str]:
    """A JSON record, or the lines of a long text, in which the subject stands."""
    matches = list(islice(exact_pattern(subject).finditer(text), 3)) if subject else []
    if not matches or (len(text) <= _SHORT_CHARS and text.count("{") < 2):
        yield text[:_NEAR_CHARS]
        return
    for match in matches:
        start, end = match.span()
        if (record := _record_around(text, start)) is not None:
            yield record
        else:
            first = max(text.rfind("\n", 0, start), start - _NEAR_CHARS // 2, 0)
            yield text[first:end] + text[end : end + _NEAR_CHARS // 2].partition("\n")[0]


def _record_around(text: str, at: int) -> str | None:
    opened: list[int] = []
    for brace in _BRACE.finditer(text, max(at - _MAX_CHARS, 0), at + _MAX_CHARS):
        if brace[0] == "{":
            opened.append(brace.start())
        elif opened and (start := opened.pop()) < at < brace.start():
            return text[start : brace.end()]
    return None


class Kind:
    """The identifiers that are shaped like one, as the numbers of other orders are."""

    def __init__(self, identifier: str) -> None:
        self._number = int(identifier) if identifier.isdecimal() else None
        shape = "(?!)"
        if re.fullmatch(r"(?=\d*+[A-Z]++\d++[A-Z])[A-Z\d]{6,}", identifier):
            shape = rf"(?-i:(?=[A-Z]*\d)(?=\d*[A-Z])[A-Z\d]{{{len(identifier)}}})"
        elif re.search(r"\d\d", identifier):
            shape = re.sub(r"\d", r"\\d", re.escape(identifier))
        self.exists = shape != "(?!)"
        self._pattern = re.compile(
            rf"(?<![A-Za-z\d_$€£])(?<!\w[-./]){shape}(?![A-Za-z\d_]|[-.]\d)", re.IGNORECASE
        )

    def holds(self, identifier: str) -> bool:
        return self.among(identifier) == {identifier.casefold()}

    def among(self, text: str) -> set[str]:
        """Those in the text, in lower case."""
        found = {each.casefold() for each in self._pattern.findall(text[:_MAX_CHARS])}
        if (number := self._number) is None:
            return found
        # Serial numbers lie close together, unlike the years and prices of the same length.
        return {n for n in found if number <= 2 * int(n) <= 4 * number and not _YEAR.fullmatch(n)}
