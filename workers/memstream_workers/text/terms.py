"""Terms: a text's stems, hashed to numbers so that an index needs no dictionary."""

import re
import zlib
from array import array
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from memstream_workers.text.wordcache import WordCache
from memstream_workers.text.words import stems

Terms = NDArray[np.uint32]

_CAMEL_HUMP = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z])")
_NUMBERED = re.compile(r"(?<![A-Za-z0-9])([A-Za-z]{1,8})(\d+)(?![A-Za-z0-9])")
_ESCAPED_SPACE = re.compile(r"\\[nrt]")


def terms(text: str) -> Terms:
    """The terms of a stored text, with repeats."""
    return np.frombuffer(_stored.joined(text), np.uint32)


def terms_of_each(texts: Iterable[str]) -> tuple[Terms, list[int]]:
    """The terms of all the texts, end to end, and how many each text has."""
    each = list(map(_stored.joined, texts))
    return np.frombuffer(b"".join(each), np.uint32), [len(own) // 4 for own in each]


def query_terms(text: str) -> Terms:
    """The terms of a query. A stored text that contains the query has all of them."""
    return np.frombuffer(_asked.joined(text), np.uint32)


def _hashed(keywords: list[str]) -> bytes:
    return array("I", [zlib.crc32(keyword.encode()) for keyword in keywords]).tobytes()


def _stored_word(word: str) -> bytes:
    keywords = stems(word)
    # Code and JSON hide words: `retryCount` holds two, an escaped newline is no letter, and `v2`
    # or `INV5120` is a number with a label.
    opened = _NUMBERED.sub(r"\1 \2", _CAMEL_HUMP.sub(" ", _ESCAPED_SPACE.sub(" ", word)))
    if opened != word:
        known = set(keywords)
        keywords += [keyword for keyword in stems(opened) if keyword not in known]
    return _hashed(keywords)


_stored = WordCache(_stored_word)
_asked = WordCache(lambda word: _hashed(stems(word)))
