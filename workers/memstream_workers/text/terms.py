"""Terms: a text's stems, hashed to numbers so that an index needs no dictionary."""

import re
import zlib
from array import array
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from memstream_workers.text.escapes import unescaped
from memstream_workers.text.wordcache import WordCache
from memstream_workers.text.words import stems

Terms = NDArray[np.uint32]

_CAMEL_HUMP = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z])")
_NUMBERED = re.compile(r"(?<![A-Za-z0-9])([A-Za-z]{1,8})(\d+)(?![A-Za-z0-9])")
# Symbols that carry meaning and are no part of a word: as in A+, Notepad++ and .NET, and emoji.
_SYMBOLS = re.compile(
    r"\b[^\W\d_]{1,20}\+{1,2}(?![\w+])|(?<![^\s(\"'`])\.[A-Za-z]{2,20}\b"
    "|[\u2600-\u27bf\U0001f300-\U0001f3fa\U0001f400-\U0001faff]"
)


def terms(text: str) -> Terms:
    """The terms of a stored text, with repeats."""
    return np.frombuffer(_stored.joined(text), np.uint32)


def terms_of_each(texts: Iterable[str], more: Iterable[bytes]) -> tuple[Terms, list[int]]:
    """The terms of all the texts, end to end, and how many each has. Each gets `more`, packed."""
    each = [_stored.joined(text) + own for text, own in zip(texts, more, strict=True)]
    return np.frombuffer(b"".join(each), np.uint32), [len(own) // 4 for own in each]


def query_terms(text: str) -> Terms:
    """The terms of a query. A stored text that contains the query has all of them."""
    return np.frombuffer(_asked.joined(text), np.uint32)


def _hashed(keywords: list[str]) -> bytes:
    return array("I", [zlib.crc32(keyword.encode()) for keyword in keywords]).tobytes()


def _keywords(word: str) -> list[str]:
    keywords = stems(word)
    symbols = () if word.isalnum() else map(str.lower, _SYMBOLS.findall(word))
    return keywords + [symbol for symbol in symbols if symbol not in keywords]


def _stored_word(word: str) -> bytes:
    keywords = _keywords(word)
    # Code and JSON hide words: `retryCount` holds two, an escape stands for a character, and `v2`
    # or `INV5120` is a number with a label.
    opened = _NUMBERED.sub(r"\1 \2", _CAMEL_HUMP.sub(" ", unescaped(word)))
    if opened != word:
        known = set(keywords)
        keywords += [keyword for keyword in _keywords(opened) if keyword not in known]
    return _hashed(keywords)


_stored = WordCache(_stored_word)
_asked = WordCache(lambda word: _hashed(_keywords(word)))
