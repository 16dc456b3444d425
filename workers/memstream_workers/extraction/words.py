"""Helpers for the rules that read statements, on top of the tokeniser in `text`."""

import re

from memstream_workers.text.stopwords import STOP_WORDS
from memstream_workers.text.words import is_unspaced, stems, word_spans, words

# These say how a thing is felt, asked for or timed, and not what the thing is.
_NO_SUBJECT = frozenset(
    stems(
        """like love enjoy prefer hate dislike want need use eat drink keep remember user allergic
        allergy days please never every mine really quite get got still always usually ever anymore
        longer lot bit thing stuff way"""
    )
)
_CONTRACTIONS = [
    (re.compile(rf"\b{short}\b", re.IGNORECASE), full)
    for short, full in (
        (r"can'?t|cannot", "can not"),
        (r"won't", "will not"),
        (r"(do|does|did|is|are|was|have|has|should|must|would|could)n'?t", r"\1 not"),
        (r"i'?m", "I am"),
        (r"(i|we|you)'ve", r"\1 have"),
        (r"(we|you|they)'re", r"\1 are"),
        (r"let's", "let us"),
        (r"(it|that|what|here|there|name)'s", r"\1 is"),
        (r"any more", "anymore"),
    )
]
_LABEL = re.compile(r"(?: (?:[A-HJ-Z]\d*|\d+)|[+#]+)(?![\w'’])")


def any_of(text: str) -> str:
    """A pattern for any of the words, in which `_` stands for a space."""
    return "(?:" + "|".join(word.replace("_", " ") for word in text.split()) + r")\b"


def pattern(source: str) -> re.Pattern[str]:
    return re.compile(source, re.IGNORECASE)


def expand(text: str) -> str:
    """Spell out contractions, so that each rule needs one form."""
    text = text.replace("’", "'")
    for short, full in _CONTRACTIONS:
        text = short.sub(full, text)
    return text


def terms(text: str) -> tuple[str, ...]:
    """The stems that say what a statement is about, each once.

    One character of an unspaced script says too little, unless there is nothing else.
    """
    found = [stem for stem in dict.fromkeys(stems(expand(text))) if stem not in _NO_SUBJECT]
    return tuple([stem for stem in found if len(stem) > 1 or not is_unspaced(stem)] or found)


def has_english_words(text: str) -> bool:
    """The shortest stop words do not count, since they are words of other languages too."""
    common = STOP_WORDS.intersection(words(text))
    return any(word.isascii() and (len(word) > 2 or word == "i") for word in common)


def all_stems(text: str) -> frozenset[str]:
    """Those of stop words too, since the A of "vitamin A" counts."""
    return frozenset(stems(text, keep_stop_words=True))


def names(text: str, thing: str) -> bool:
    """Whether the text holds every word of the thing."""
    return bool(wanted := all_stems(thing)) and wanted <= all_stems(text)


def whole_words(text: str, start: int, end: int) -> str:
    """The words that this stretch touches, and a letter or number that tells them apart."""
    spaced = (span for span in word_spans(text) if not is_unspaced(text[span[0]]))
    if touched := [span for span in spaced if span[0] < end and start < span[1]]:
        start, end = min(start, touched[0][0]), max(end, touched[-1][1])
    label = _LABEL.match(text, end)
    return text[start : label.end() if label else end]


def shorten(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    cut = text[: limit - 1]
    return (cut.rpartition(" ")[0] or cut).rstrip(",;: ") + "…"
