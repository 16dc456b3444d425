"""The one tokeniser, for search and notes alike: a text's words, and their stems."""

import re
import threading
import unicodedata

import Stemmer

from memstream_workers.text.stopwords import STOP_WORDS

UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff"
    "\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003134f"
)
"""The scripts that put no space between words, as the ranges of a character class.

They are Thai, Lao, Myanmar, Khmer, kana and Han. Korean is among them because it joins particles
to its words, and so gains from the same treatment.
"""

# Accents and Indic vowel signs are part of a word, though `\w` does not match them.
_MARKS = "\u0300-\u036f\u0900-\u0963\u0966-\u0dff"
# In C++ and C#, the symbol is all that tells the name from another.
_SYMBOL_NAME = r"[A-Za-z](?:\+\+(?![A-Za-z+])|#(?![A-Za-z0-9#]))"
_WORD = re.compile(f"[{UNSPACED}]+|{_SYMBOL_NAME}|(?:[^\\W_{UNSPACED}]|[{_MARKS}])+")
_COUNTED_WORD = re.compile(f"[{UNSPACED}]{{1,2}}|[^\\s{UNSPACED}]+")
_UNSPACED_LETTER = re.compile(f"[{UNSPACED}]")
_ACCENTS = re.compile("(?!(?<=и)\u0306)[\u0300-\u036f\u0591-\u05bd\u064b-\u0652\u00ad]")
_PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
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


def fold(text: str) -> str:
    """The text without differences of case, accent or width."""
    if text.isascii():
        return text.lower()
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", bare).translate(_PLAIN_LETTERS)


def word_spans(text: str) -> list[tuple[int, int]]:
    """Where each word starts and ends. A run of an unspaced script counts as one word."""
    return [match.span() for match in _WORD.finditer(text)]


def words(text: str) -> list[str]:
    """The text's words, folded."""
    return _WORD.findall(fold(text))


def stems(text: str, *, keep_stop_words: bool = False) -> list[str]:
    """What the text is matched by, in order and with repeats.

    A run of an unspaced script gives each of its characters, and then each pair of them.
    """
    found: list[str] = []
    for word in words(text):
        if is_unspaced(word):
            found += [*word, *(word[at : at + 2] for at in range(len(word) - 1))]
        elif keep_stop_words or word not in STOP_WORDS:
            found.append(stem(word))
    return found


def stem(word: str) -> str:
    """The stem of a folded word. Its script chooses the stemmer."""
    if len(word) <= _MAX_STEMMED_CHARS and not any(map(str.isdigit, word)):
        for first, last, language in _STEMMED_SCRIPTS:
            if first <= word[:1] <= last:
                with _stemming:
                    return str(_stemmers[language].stemWord(word))
    return word


def is_unspaced(word: str) -> bool:
    return bool(_UNSPACED_LETTER.match(word))


def count_words(text: str) -> int:
    """The text's length as a reader would judge it. Two unspaced characters count as a word."""
    return len(_COUNTED_WORD.findall(text))
