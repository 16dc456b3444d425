"""Finding the request to forget in a message, by the note model and by its usual wordings."""

from collections.abc import Sequence
from dataclasses import dataclass

from memstream_workers.domain.chunks import Span
from memstream_workers.domain.memory import Memory
from memstream_workers.domain.speech import is_users
from memstream_workers.extraction import clauses
from memstream_workers.extraction.forgetting import cues, pointing
from memstream_workers.extraction.forgetting.wording import (
    Asked,
    Reach,
    asked_in,
    is_about_the_work,
    is_figure_of_speech,
    opens_with,
    pointed_at,
)
from memstream_workers.extraction.reading import Reader, Reading
from memstream_workers.extraction.words import pattern, terms
from memstream_workers.text.questions import is_question
from memstream_workers.text.sentences import sentence_spans
from memstream_workers.text.words import count_words

_ALL_ABOUT_ME = pattern(
    r"\b(?:(?:everything|all)\b.{0,30} about me|t[ou]do\b.{0,30} (?:de|sobre) m[ií]m?|tout\b.{0,30}"
    r" (?:de|sur) moi|alles\b.{0,30} (?:über mich|over mij)|tutto\b.{0,30} di me|вс[её]\b.{0,30}"
    r" обо мне)\b|我的(?:一切|所有)|私(?:のこと|について).{0,10}(?:全部|すべて)"
)
_PAUSE = pattern(r"[,:;–—，、：]")
_BARE_WORDS = 9
"""An opt-out in one clause of no more words tells nothing itself, and so points at other words."""
_COURTESY = pattern(r"\b(?:please|por favor|bitte|per favore|s'il \w+ plaît|пожалуйста|proszę)\b")


@dataclass(frozen=True, slots=True)
class Request:
    episode: Memory
    reach: frozenset[Reach]
    things: tuple[str, ...]
    spans: tuple[Span, ...]
    """The stretches of its own message that go. If there are none, all of it goes."""
    messages: int = 1
    """How many it means by the last message."""


def request_in(episode: Memory, reader: Reader) -> Request | None:
    """All that one message asks to have forgotten. Only a person can ask, in their own voice."""
    if not is_users(episode.content):
        return None
    text = episode.content.text
    own = clauses.own_sentences(text)
    found, cued, handed_over = {}, cues.may_ask(text), False
    for index, sentence in enumerate(own):
        before = " ".join(own[max(0, index - 3) : index])
        alone = is_alone(own, index)
        asked = asked_in(sentence, alone=alone, before=before) if cued else None
        if asked is None and not handed_over:
            reading = reader.read(clauses.unglued(sentence))
            asked = _as_read(sentence, reading, alone=alone, before=before)
            handed_over = reading.hands_over and not reading.lasts
        if asked:
            found[sentence] = asked
    if not found:
        asked = opens_with(text)
        return Request(episode, frozenset({asked.reach}), asked.things, ()) if asked else None

    reach = {asked.reach for asked in found.values()}
    things = tuple(dict.fromkeys(thing for asked in found.values() for thing in asked.things))
    spans = [s for s in sentence_spans(text) if _is_among(text[slice(*s)], found)]
    if "next message" in reach and len(own) > len(found):
        reach = reach - {"next message"} | {"this message"}
    whole = (
        not reach.isdisjoint({"this message", "next message"})
        or any(asked.whole for asked in found.values())
        or len(spans) < len(found)
    )
    messages = max(asked.messages for asked in found.values())
    return Request(episode, frozenset(reach), things, () if whole else tuple(spans), messages)


def is_alone(sentences: Sequence[str], index: int) -> bool:
    """False if the next sentence takes up another matter."""
    return not any(len(terms(later)) > 1 for later in sentences[index + 1 : index + 2])


def _as_read(sentence: str, reading: Reading, *, alone: bool, before: str) -> Asked | None:
    if reading.wish is None or is_about_the_work(sentence):
        return None
    if reading.wish == "optout":
        return pointed_at(before) if alone and _is_bare(sentence) else Asked("this message")
    # The model sees one sentence, and so cannot know that the message moves on.
    if is_figure_of_speech(sentence) or asked_in(sentence):
        return None
    if _ALL_ABOUT_ME.search(sentence):
        return Asked("everything")
    return Asked("named", reading.sense.things) if reading.sense.things else pointed_at(before)


def _is_among(raw: str, found: dict[str, Asked]) -> bool:
    """A sentence such as "It's private" belongs to the request too."""
    return any(
        each in found or (terms(each) and pointing.is_only_a_reason(each) and not is_question(each))
        for each in clauses.sentences(raw)
    )


def _is_bare(sentence: str) -> bool:
    parts = _PAUSE.split(_COURTESY.sub("", clauses.without_filler(sentence)))
    return sum(map(bool, map(count_words, parts))) == 1 and count_words(sentence) <= _BARE_WORDS
