"""Exact identifiers in a query: error codes, paths, order numbers and the like."""

import re

import numpy as np

from memstream_workers.text.terms import Terms, query_terms
from memstream_workers.text.words import UNSPACED

_LETTER = rf"[^\W{UNSPACED}]"
_TOKEN = re.compile(rf"#?{_LETTER}+(?:[-./\\:@]+{_LETTER}+)*")
_SYMBOL_NAME = re.compile(r"\w(?:\+|#)|^\s*\.\w")
_IDENTIFIER = re.compile(
    r"""
      \w_+\w | \w@\w | \#\w*\d | ::       # ERR_4012, an address, #17, a::b
    | [/\\].*[/\\.] | \w\w\.[a-z]\w*$     # a path, a file or a host
    | [^\W\d]\W*\d | \d\W*[^\W\d]         # letters with digits
    | \d{4} | \d\.\d+\.\d                 # a long number, a version
    | ^[A-Z]{6,}$ | ^[a-z]{2,}[A-Z][a-z]  # a booking code, camelCase
    """,
    re.VERBOSE,
)
_ORDINARY = re.compile(
    r"""
      (?:mid-)?(?:19|20)\d\ds? | \d{4}[-/]\d\d?[-/]\d\d?  # a year or a date
    | \d[\d:.-]{0,4}(?:[a-z]{1,3}|[AP]M|[DK])              # 3rd, 9:30am, 5K
    | \d+(?:-\d+)?(?:-[a-z]+)+                             # 10-year-old
    """,
    re.VERBOSE,
)
_NUMBER = re.compile(r"(?:v(?=\d+\.\d+\.\d))?(\d{4,}|\d+(?:\.\d+)+)", re.IGNORECASE)
_LABELLED = re.compile(r"([A-Za-z]{2,8})[-_]?(\d+)")
_SLASHES = re.compile(r"[/\\]+")
_MAX_IDENTIFIERS = 8
_MAX_CHARS = 300
_LOOKUP_WORDS = 4


def identifiers(text: str, most: int | None = _MAX_IDENTIFIERS) -> list[str]:
    tokens = [token for token in _TOKEN.findall(text) if len(token) <= _MAX_CHARS]
    if len(tokens) == 1 == len(text.split()) and not _SYMBOL_NAME.search(text):
        found = tokens  # Whoever searches for one word means that word, but C++ is not C.
    else:
        found = list(filter(_is_identifier, tokens))
    return list(dict.fromkeys(token.lstrip("#") for token in found))[:most]


def is_lookup(text: str) -> bool:
    """Whether the query is little more than an identifier, as in "booking ZFA04Y"."""
    tokens = _TOKEN.findall(text) if len(text) <= _MAX_CHARS else []
    return len(tokens) <= _LOOKUP_WORDS and any(map(_is_identifier, tokens))


def _is_identifier(token: str) -> bool:
    return bool(_IDENTIFIER.search(token)) and not _ORDINARY.fullmatch(token)


def exact_pattern(identifier: str) -> re.Pattern[str]:
    """Matches it in any case and dress, but not as the start or end of a longer one."""
    start = r"(?:(?<![A-Za-z0-9_])|(?<=\\[nrt]))"
    return re.compile(rf"{start}{_undressed(identifier)[1]}(?![A-Za-z0-9_]|[-.]\d)", re.IGNORECASE)


def _undressed(identifier: str) -> tuple[str, str]:
    """The words that all its spellings share, and a pattern for those spellings."""
    if number := _NUMBER.fullmatch(identifier):  # 2.4.1 is v2.4.1, and 5120 is INV5120.
        return number[1], rf"(?<!\d\.)(?:[A-Za-z]{{1,8}}_?)?{re.escape(number[1])}"
    if labelled := _LABELLED.fullmatch(identifier):  # PO77 is PO-77.
        return f"{labelled[1]} {labelled[2]}", f"{labelled[1]}[-_#]?{labelled[2]}"
    return identifier, _SLASHES.pattern.join(map(re.escape, _SLASHES.split(identifier)))


def identifier_terms(identifier: str) -> Terms:
    """Whatever holds it holds all of these."""
    return np.unique(query_terms(_undressed(identifier)[0]))
