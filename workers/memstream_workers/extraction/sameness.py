"""When two statements are worded the same, so that it takes no model to tell that they agree."""

import re
import unicodedata

from memstream_workers.extraction.words import expand
from memstream_workers.text.words import UNSPACED

# Unlike in a search, every symbol counts, and a number keeps its separators.
_TOKEN = re.compile(rf"\d+(?:[.,]\d+)*|[{UNSPACED}]|[^\W\d{UNSPACED}]+|[^\s,、，]")


def wording(text: str) -> tuple[str, ...]:
    """Signs, symbols, single letters, tone marks and word order count. So does a unit's case."""
    found = _TOKEN.findall(expand(unicodedata.normalize("NFC", text)).rstrip(" \n.!。！"))
    return tuple(
        word if before[-1:].isdigit() and len(word) <= 3 else word.lower()
        for before, word in zip(["", *found], found, strict=False)
    )
