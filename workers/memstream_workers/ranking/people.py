"""Which speaker a query asks about: an actor that it names, the user or the assistant."""

import re
from collections.abc import Collection
from difflib import get_close_matches
from functools import lru_cache

from memstream_workers.text.stopwords import STOP_WORDS
from memstream_workers.text.words import UNSPACED, fold, words

_MAX_GUESSED_ACTORS, _MAX_GUESSED_WORDS = 12, 4
_CAPITALISED = re.compile(r"(?<!\w)[^\W\d_a-z]\w+")
_UNSPACED_NAME = re.compile(f"[{UNSPACED}]{{2,}}")
_FIRST_PERSON = re.compile(r"\b(?:i|my|me|mine)\b", re.IGNORECASE)
_ASSISTANT_SAID = re.compile(
    r"\b(?:(?:did|had) you|you(?:'d|'ve)? (?:had |have |once |previously |just )?"
    r"(?:said|told|gave|wrote|made|sent|found|came up|(?!need\b)\w{2,}ed)"
    r"|your (?:\w+ )?(?:answer|advice|suggestion|recommendation|reply|response)s?)\b",
    re.IGNORECASE,
)


def named_actors(actors: Collection[str], text: str) -> list[str]:
    """Those whose whole name is in the text, or a capitalised part of it, or nearly one."""
    if not actors:
        return []
    said, capitalised = set(words(text)), set(_CAPITALISED.findall(text))
    named = []
    for actor in sorted(actors):
        whole, parts = _name_words(actor)
        unspaced = actor in text and _UNSPACED_NAME.fullmatch(actor)
        if (whole and whole <= said) or parts & capitalised or unspaced:
            named.append(actor)
    return named or _nearly_named(sorted(actors), _CAPITALISED.findall(text))


def _nearly_named(actors: list[str], capitalised: list[str]) -> list[str]:
    """People shorten and misspell each other's names. A word that fits two actors names none."""
    if len(actors) > _MAX_GUESSED_ACTORS:
        return []
    named: set[str] = set()
    for word in [fold(word) for word in capitalised if len(word) > 2][:_MAX_GUESSED_WORDS]:
        fits = [actor for actor in actors if _is_variant(word, _name_words(actor)[0])]
        named.update(fits if len(fits) == 1 and word not in STOP_WORDS else ())
    return sorted(named)


def _is_variant(word: str, parts: frozenset[str]) -> bool:
    """Mel for Melanie, Emily for Emi, and Mohamed for Mohammed; but not Mario for Maria."""
    return any(
        part.startswith(word)
        or (len(part) > 2 and word.startswith(part) and len(word) < len(part) + 3)
        for part in parts
    ) or bool(get_close_matches(word, parts, 1, 0.82))


def wanted_role(text: str) -> str | None:
    """The assistant for "What did you suggest?", and the user for "Where do I work?"."""
    if _ASSISTANT_SAID.search(text):
        return "assistant"
    return "user" if _FIRST_PERSON.search(text) else None


@lru_cache(maxsize=4096)
def _name_words(actor: str) -> tuple[frozenset[str], frozenset[str]]:
    parts = [part for part in _CAPITALISED.findall(actor) if part.lower() not in STOP_WORDS]
    return frozenset(words(actor)) - STOP_WORDS, frozenset(parts)
