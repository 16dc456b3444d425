"""How closely a clause speaks of the thing that a request names, in any language."""

import re
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from memstream_workers.domain.memory import Vectors
from memstream_workers.text.stopwords import STOP_WORDS
from memstream_workers.text.words import fold, is_unspaced, stem, stems, word_spans

Encode = Callable[[str], Vectors]
"""A text's unit vector. Texts that mean the same are close, whatever their language."""

# What people call the things of which they have one at a time, by the note model's slots.
_SLOT_NAMES = {
    "home": ("address", "home address", "where I live", "location", "city"),
    "employer": ("employer", "where I work", "workplace", "job", "company", "work"),
    "job": ("job", "profession", "occupation", "job title", "work"),
    "name": ("name", "full name"),
    "age": ("age", "how old I am"),
    "birthday": ("birthday", "date of birth"),
    "origin": ("nationality", "where I am from"),
    "school": ("school", "university", "where I study"),
    "status": ("marital status", "relationship status"),
    "phone": ("phone number", "number"),
    "email": ("email", "email address"),
    "diet": ("diet", "dietary restrictions"),
}
_NUMBERED = ("number", "phone", "code", "PIN")
_ATTRIBUTES = (*_NUMBERED, "address", "name", "email", "age", "birthday")
"""Words that say which fact about a thing is meant, and leave its other facts alone."""
_FILLING = frozenset(
    stems("situation issue problem history status preference stuff thing matter story condition")
    + stems("information details data records")
)
# Possessives and articles. Shorter ones need no listing.
_POSSESSIVES = """mis del los las meu minha dos das mon mes les des une mio della mein meine
    meiner meinen meinem meines der von mijn het мои мой мою мое моем моей моего моих про"""
_SMALL_WORDS = frozenset(_POSSESSIVES.split())
_SAME_WORD = 0.8
"""Two words this close are translations or synonyms."""
_LONG_NUMBER = re.compile(r"\d(?:[ .-]?\d){2}")
_PREFIX_CHARS = 5
_INSTANCE, _INSTANCE_CHARS = 0.4, 7
"""A word this close to the thing, and too long to be an everyday one, gives the thing away."""
_MAX_INSTANCES, _MAX_NAMES = 100, 3


class Subject:
    """Without `encode`, only the words themselves are compared."""

    def __init__(self, thing: str, encode: Encode | None) -> None:
        self.thing = thing
        self._encode = encode
        named = content_words(thing)
        self.words = [word for word in named if _root(word) not in _FILLING] or named
        self.attributes = [word for word in self.words if self._is_one_of(word, _ATTRIBUTES)]
        self._numbered = [word for word in self.attributes if self._is_one_of(word, _NUMBERED)]
        self.slots = {slot for slot, names in _SLOT_NAMES.items() if self._is_called(names)}
        self.is_health = self._is_called(["health"]) or self.words == ["medical"]
        """It names a whole topic of the note model's."""
        self._beginnings = [_root(word)[:_PREFIX_CHARS].rstrip("i") for word in self.words]

    @property
    def is_bare(self) -> bool:
        """Such as "my address": the same words fit anyone's and anything's."""
        return bool(self.slots) or self.attributes == self.words

    def may_be_in(self, text: str) -> bool:
        """Quick, and true of every text that holds one of the words."""
        folded = fold(text)
        return any((is_unspaced(b) and b[:2] in folded) or b in folded for b in self._beginnings)

    def missing(self, text: str) -> list[str]:
        """Its words that the text lacks. A number itself stands for "number"."""
        held = set(stems(text))
        lacking = [word for word in self.words if not _is_among(word, held)]
        has_number = bool(self._numbered and _LONG_NUMBER.search(text))
        if has_number and len(lacking) < len(self.words):
            return [word for word in lacking if word not in self._numbered]
        return lacking

    def is_spelt_in(self, text: str) -> bool:
        """A long name may differ from what was said in a word or two."""
        return bool(self.words) and len(self.missing(text)) <= (len(self.words) - 1) // 3

    def names_in(self, texts: Iterable[str]) -> list[str]:
        """What the texts call it, if it is one word."""
        if len(self.words) != 1 or self.is_bare:
            return []
        naming = re.compile(
            rf"\b(?i:{re.escape(self.words[0])})(?:'s name)?(?:,| is| is called)? ([A-Z][a-z]+)\b"
        )
        found = (name for text in texts for name in naming.findall(text))
        return list(dict.fromkeys(filter(content_words, found)))[:_MAX_NAMES]

    def instances_in(self, text: str) -> list[str]:
        """The stems of the other words in the text that give it away."""
        long = [word for word in content_words(text) if len(word) >= _INSTANCE_CHARS]
        others = [word for word in long[:_MAX_INSTANCES] if self.missing(word) == self.words]
        return [_root(word) for word in others if self.nearness(word) >= _INSTANCE]

    def nearness(self, text: str) -> float:
        return self.cosine(self.thing, text)

    def score(self, text: str) -> float:
        """From 0 to 1. One word that nothing in the text answers to holds it down.

        So "my wife's number" does not fit "My wife is allergic to shellfish", close as they are.
        """
        said = [text, *content_words(text)]
        found = [max(self.cosine(word, each) for each in said) for word in self.missing(text)]
        lacks_attribute = any(word in self.attributes for word in self.missing(text))
        weakest = min(found, default=1.0)
        if lacks_attribute and weakest < _SAME_WORD:
            return 0
        return (2 * weakest + self.nearness(text)) / 3

    def cosine(self, one: str, other: str) -> float:
        return float(np.dot(self._encode(one), self._encode(other))) if self._encode else 0.0

    def _is_one_of(self, word: str, known: Sequence[str]) -> bool:
        return any(
            _root(word) == _root(each) or self.cosine(word.lower(), each) >= _SAME_WORD + 0.05
            for each in known
        )

    def _is_called(self, names: Sequence[str]) -> bool:
        own = " ".join(self.words)
        return any(
            stems(own) == stems(name)
            or (
                (not own.isascii() or len(self.words) <= len(stems(name)))
                and self.cosine(own.lower(), name) >= _SAME_WORD + 0.05
            )
            for name in names
        )


def content_words(text: str) -> list[str]:
    found = (text[start:end] for start, end in word_spans(text))
    return [
        word
        for word in dict.fromkeys(found)
        if fold(word) not in STOP_WORDS and fold(word) not in _SMALL_WORDS
        if len(word) > 2 or not word.islower() or word == "ex"
    ]


def _root(word: str) -> str:
    return stem(fold(word))


def _is_among(word: str, held: set[str]) -> bool:
    if is_unspaced(word):
        pairs = [each for each in stems(word) if len(each) == min(2, len(word))]
        return 3 * sum(pair in held for pair in pairs) >= 2 * len(pairs)
    root = _root(word)
    # The stemmer knows few languages, and keeps "allergy" from "allergic".
    return root in held or any(_begin_alike(root, each) for each in held if each[:1] == root[:1])


def _begin_alike(one: str, other: str) -> bool:
    shared = max(_PREFIX_CHARS, len(one) - 2, len(other) - 2)
    return one.isalpha() and len(one) >= shared and one[:shared] == other[:shared]
