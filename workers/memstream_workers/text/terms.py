"""Text as keywords: folded, stemmed and hashed, so that a scope needs no dictionary."""

import re
import threading
import unicodedata
import zlib
from array import array
from collections.abc import Iterable, Iterator

import numpy as np
import Stemmer
from numpy.typing import NDArray

from memstream_workers.text.stopwords import STOP_WORDS
from memstream_workers.text.wordcache import WordCache

Terms = NDArray[np.uint32]

# Scripts that put no space between words: Thai, Lao, Myanmar, Khmer, kana and Han. Korean joins
# particles to its words, so it gains from the same treatment.
UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff"
    "\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003134f"
)
# Indic vowel signs are part of a word, though `\w` does not match them.
_INDIC = "\u0900-\u0963\u0966-\u0dff"
_PIECE = re.compile(f"([{UNSPACED}]+)|((?:[^\\W_{UNSPACED}]|[{_INDIC}])+)")
_ACCENTS = re.compile("(?!(?<=и)\u0306)[\u0300-\u036f\u0591-\u05bd\u064b-\u0652\u00ad]")
_PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
_CAMEL_HUMP = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z])")
_NUMBERED = re.compile(r"(?<![A-Za-z0-9])([A-Za-z]{1,8})(\d+)(?![A-Za-z0-9])")
_ESCAPED_SPACE = re.compile(r"\\[nrt]")
_STEMMED_SCRIPTS = (
    ("a", "z", "english"),
    ("\u0370", "\u03ff", "greek"),
    ("\u0400", "\u04ff", "russian"),
    ("\u0600", "\u06ff", "arabic"),
    ("\u0900", "\u097f", "hindi"),
)
_MAX_STEMMED_CHARS = 40

_stemmers = {language: Stemmer.Stemmer(language, 0) for _, _, language in _STEMMED_SCRIPTS}
_stemming = threading.Lock()


def terms(text: str) -> Terms:
    """The keywords of a stored text, with repeats."""
    return np.frombuffer(_stored.joined(text), np.uint32)


def terms_of_each(texts: Iterable[str]) -> tuple[Terms, list[int]]:
    """`terms` of each, end to end, and how many each has."""
    each = list(map(_stored.joined, texts))
    return np.frombuffer(b"".join(each), np.uint32), [len(own) // 4 for own in each]


def query_terms(text: str) -> Terms:
    """The keywords of a query. Whatever holds the text itself holds all of these."""
    return np.frombuffer(_asked.joined(text), np.uint32)


def fold(text: str) -> str:
    """Without case, accents or width."""
    if text.isascii():
        return text.lower()
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", bare).translate(_PLAIN_LETTERS)


def words(text: str) -> list[str]:
    """Folded runs of letters and digits."""
    return [unspaced or word for unspaced, word in _PIECE.findall(fold(text))]


def _keywords(word: str) -> Iterator[str]:
    for unspaced, piece in _PIECE.findall(fold(word)):
        if unspaced:
            yield from unspaced
            yield from (unspaced[at : at + 2] for at in range(len(unspaced) - 1))
        elif piece not in STOP_WORDS:
            yield _stem(piece)


def _stem(word: str) -> str:
    if len(word) <= _MAX_STEMMED_CHARS and not any(map(str.isdigit, word)):
        for first, last, language in _STEMMED_SCRIPTS:
            if first <= word[0] <= last:
                with _stemming:
                    return str(_stemmers[language].stemWord(word))
    return word


def _hashed(keywords: list[str]) -> bytes:
    return array("I", [zlib.crc32(keyword.encode()) for keyword in keywords]).tobytes()


def _stored_word(word: str) -> bytes:
    keywords = list(_keywords(word))
    # Code and JSON hide words: `retryCount` holds two, an escaped newline is no letter, and `v2`
    # or `INV5120` is a number with a label.
    opened = _NUMBERED.sub(r"\1 \2", _CAMEL_HUMP.sub(" ", _ESCAPED_SPACE.sub(" ", word)))
    if opened != word:
        known = set(keywords)
        keywords += [keyword for keyword in _keywords(opened) if keyword not in known]
    return _hashed(keywords)


_stored = WordCache(_stored_word)
_asked = WordCache(lambda word: _hashed(list(_keywords(word))))
