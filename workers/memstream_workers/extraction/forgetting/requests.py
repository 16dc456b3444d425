"""Finding the request to forget in a message, by the note model and by its usual wordings."""

from collections.abc import Sequence
from dataclasses import dataclass

from memstream_workers.domain.chunks import Span
from memstream_workers.domain.memory import Memory
from memstream_workers.domain.speech import is_users
from memstream_workers.extraction import clauses
from memstream_workers.extraction.forgetting import cues
from memstream_workers.extraction.forgetting.wording import (
    Asked,
    Reach,
    asked_in,
    is_figure_of_speech,
)
from memstream_workers.extraction.reading import Reader
from memstream_workers.extraction.words import pattern, terms
from memstream_workers.text.sentences import sentence_spans
from memstream_workers.text.words import count_words

_ALL_ABOUT_ME = pattern(
    r"\b(?:(?:everything|all)\b.{0,30} about me|t[ou]do\b.{0,30} (?:de|sobre) m[ií]m?|tout\b.{0,30}"
    r" (?:de|sur) moi|alles\b.{0,30} (?:über mich|over mij)|tutto\b.{0,30} di me|вс[её]\b.{0,30}"
    r" обо мне)\b|我的(?:一切|所有)|私(?:のこと|について).{0,10}(?:全部|すべて)"
)
_BARE_WORDS = 6
"""An opt-out of no more words says nothing itself, and so points at the message before it."""


@dataclass(frozen=True, slots=True)
class Request:
    episode: Memory
    reach: frozenset[Reach]
    things: tuple[str, ...]
    spans: tuple[Span, ...]
    """The stretches of its own message that go. If there are none, all of it goes."""


def may_hold_request(episode: Memory) -> bool:
    return is_users(episode.content) and cues.is_worth_reading(episode.content.text)


def request_in(episode: Memory, reader: Reader) -> Request | None:
    """All that one message asks to have forgotten. Only a person can ask, in their own voice."""
    if not may_hold_request(episode):
        return None
    text = episode.content.text
    own = clauses.own_sentences(text)
    found = {}
    for index, sentence in enumerate(own):
        if asked := _asked(sentence, reader, alone=is_alone(own, index)):
            found[sentence] = asked
    # An opt-out also covers what it introduces: a pasted text, or an overlong sentence.
    opening = asked_in(text[: clauses.MAX_SENTENCE_CHARS].partition("\n")[0].replace("’", "'"))
    if not found and opening and opening.reach in ("this message", "next message"):
        return Request(episode, frozenset({"this message"}), (), ())
    if not found:
        return None

    reach = {asked.reach for asked in found.values()}
    things = tuple(thing for asked in found.values() for thing in asked.things)
    spans = [s for s in sentence_spans(text) if _is_among(text[slice(*s)], found)]
    before = text[: spans[0][0]] if spans else ""
    is_bare = not terms(clauses.without_filler(before + " "))
    if "last message" in reach and not is_bare:
        # "I'm pregnant. Forget I said that."
        reach = reach - {"last message"} | {"this message"}
    elif "this message" in reach and count_words(text) <= _BARE_WORDS and _says_nothing(text):
        reach.add("last message")
    elif "next message" in reach and len(own) > len(found):
        reach = reach - {"next message"} | {"this message"}
    whole = not reach.isdisjoint({"this message", "next message"}) or len(spans) < len(found)
    return Request(episode, frozenset(reach), things, () if whole else tuple(spans))


def is_alone(sentences: Sequence[str], index: int) -> bool:
    """False if the next sentence takes up another matter."""
    return not any(len(terms(later)) > 1 for later in sentences[index + 1 : index + 2])


def _asked(sentence: str, reader: Reader, *, alone: bool) -> Asked | None:
    if not cues.is_worth_reading(sentence):
        return None
    if asked := asked_in(sentence, alone=alone):
        return asked
    reading = reader.read(clauses.unglued(sentence))
    if reading.wish == "optout":
        return Asked("this message")
    # The model sees one sentence, and so cannot know that the message moves on.
    if reading.wish is None or is_figure_of_speech(sentence) or asked_in(sentence):
        return None
    if _ALL_ABOUT_ME.search(sentence):
        return Asked("everything")
    return Asked("named", reading.sense.things) if reading.sense.things else Asked("last message")


def _is_among(raw: str, found: dict[str, Asked]) -> bool:
    return any(each in found for each in clauses.sentences(raw))


_OF_AN_OPT_OUT = frozenset(
    terms("remember memorise memorize save store record keep note log write memory anywhere need")
)


def _says_nothing(text: str) -> bool:
    return set(terms(clauses.without_filler(text))) <= _OF_AN_OPT_OUT and "off" not in text.lower()
