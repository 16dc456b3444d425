"""Reads explicit requests to remember, and tells those to forget from other sentences."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from memstream_workers.extraction import clauses
from memstream_workers.extraction.forgetting import cues
from memstream_workers.extraction.forgetting.requests import is_alone
from memstream_workers.extraction.forgetting.wording import POLITE, asked_in
from memstream_workers.extraction.words import any_of, pattern, terms

_REMEMBER = pattern(
    POLITE + r"(?:remember|memori[sz]e|(?:do not|don'?t|never)(?: ever)? forget"
    r"|(?:keep|bear) in mind|make a note|note(?=:)|note down|take note|for (?:future )?reference"
    r"|(?:save|add) (?:this )?to (?:your )?memory)"
    r"(?: (?:this|that|the following)(?= ?[:,–—-]| for ))?(?: for (?:later|next time|the future))?"
    r"(?P<pause> ?[:,–—-])? +(?P<that>that )?(?P<what>.+)"
)
_REMEMBER_AFTER = pattern(
    r"\b(?:so |and )?(?:please )?(?:remember|don'?t forget|do not forget|note)"
    r" (?:that|this|it)(?:,? please| for (?:later|next time))?[.!]*$"
)
_REMEMBER_ELSEWHERE = pattern(
    POLITE + r"(?:(?:recuerda|lembr[ae](?:-[st]e)?(?: de)?|souviens-toi|retiens) que "
    r"|ricorda(?:ti)? che |merke? dir(?: bitte)?[,:] |запомни(?:те)?(?:, что|:) |记住[，：,:]?)"
    r"(?P<a>.+)|^(?P<b>.+?)(?:ことを|のを|と|って)覚えて(?:おいて)?(?:ください|ね)?$"
)
_REMINISCENCE = pattern(
    r"^" + any_of("when how what where who why the_time that_time me if whether those last")
)
_PEP_TALK = pattern(r"^(?:to|you|you're|your|it|it's|there|there's|every|even|we're)\b")
_STANDING = pattern(r"^to (?:always|never)\b|\b(?:every|whenever|always|never)\b")
_PLAIN_FACT = pattern(r"^(?:the|my|our) (?:[\w'-]+ ){1,4}(?:is|are) ")
_CUE = cues.holds_any(
    "remember forget memor in_mind note _reference recuerda lembr souviens retiens ricorda merk",
    "запомни 记住 覚えて",
)


class Wish(NamedTuple):
    action: Literal["remember", "forget"]
    what: str
    """What to remember. Empty if it points at what was said just before."""


def wishes_in(sentences: Sequence[str]) -> list[Wish | None]:
    """For each sentence of one message."""
    return [
        _wish_in(sentence, is_alone(sentences, index)) if _has_cue(sentence) else None
        for index, sentence in enumerate(sentences)
    ]


def _has_cue(text: str) -> bool:
    return _CUE(text.lower()) or cues.may_ask(text)


def _wish_in(sentence: str, alone: bool) -> Wish | None:
    if asked_in(sentence, alone=alone):
        return Wish("forget", "")
    return _to_remember(sentence)


def _to_remember(sentence: str) -> Wish | None:
    text = clauses.without_filler(sentence[: clauses.MAX_SENTENCE_CHARS])
    asks = text.endswith(("?", "？"))
    if asks and not text.lower().startswith(("can you", "could you", "would you", "will you")):
        return None
    text = text.rstrip(".!?。！ ")
    if (found := _REMEMBER_AFTER.search(text)) and not asks:
        before = text[: found.start()].rstrip(",;–— -")
        if not before or text[len(before)] in ",;–—" or text[len(before) :].startswith(" -"):
            return Wish("remember", before)
    if found := _REMEMBER.match(text):
        # "Remember, …" mostly opens a remark, unless a plain fact follows.
        if found["pause"] == "," and not _PLAIN_FACT.match(found["what"]):
            return None
        return _remember(found["what"], asks=asks, said_that=bool(found["that"]))
    if found := _REMEMBER_ELSEWHERE.match(text):
        return Wish("remember", found["a"] or found["b"])
    return None


def _remember(what: str, *, asks: bool, said_that: bool) -> Wish | None:
    if _REMINISCENCE.match(what) and not said_that:
        return None
    # "Can you remember my name?" is a question about the past.
    if asks and not said_that and not what.startswith(("I ", "I'")):
        return None
    if _PEP_TALK.match(what):
        if not _STANDING.search(what) or not what.startswith("to "):
            return None
        what = what.removeprefix("to ")
    # Two words, as in "the details", name a thing and say nothing of it.
    says = len(what.split()) > 2 or what.startswith(("I ", "I'")) or any(map(str.isdigit, what))
    return Wish("remember", what) if says and terms(what) else None


def has_wish(text: str) -> bool:
    """Whether it asks to remember, or may ask to forget, so that a pass should start at once.

    This is in the write path, where a needless pass takes time from ingest.
    """
    may_ask = cues.may_ask(text)
    return (may_ask or _CUE(text.lower())) and any(
        (may_ask and (cues.sounds_like_a_request(each) or asked_in(each))) or _to_remember(each)
        for each in filter(_has_cue, clauses.sentences(text))
    )
