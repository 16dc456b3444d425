"""Reads explicit requests to remember and to forget."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from memstream_workers.extraction import clauses
from memstream_workers.extraction.words import any_of, pattern, terms

EVERYTHING = "everything"

_ASKING = r"please|kindly|(?:can|could|would|will) you|I(?: want| need|'d like| would like) you to"
_POLITE = (
    rf"^(?:(?:{_ASKING}|just|now|also|always|you can|you should|you must"
    r"|por favor|bitte|per favore|пожалуйста),? |请)*"
)
_REMEMBER = pattern(
    _POLITE + r"(?:remember|memori[sz]e|(?:do not|don'?t|never)(?: ever)? forget"
    r"|(?:keep|bear) in mind|make a note|note(?=:)|note down|take note|for (?:future )?reference"
    r"|(?:save|add) (?:this )?to (?:your )?memory)"
    r"(?: (?:this|that|the following)(?= ?[:,–—-]| for ))?(?: for (?:later|next time|the future))?"
    r"(?P<pause> ?[:,–—-])? +(?P<that>that )?(?P<what>.+)"
)
_REMEMBER_AFTER = pattern(
    r"^(?P<what>.*?)[,;–— -]*(?:so |and )?(?:please )?(?:remember|don'?t forget|do not forget|note)"
    r" (?:that|this|it)(?:,? please| for (?:later|next time))?[.!]*$"
)
_REMEMBER_ELSEWHERE = pattern(
    _POLITE + r"(?:(?:recuerda|lembr[ae](?:-[st]e)?(?: de)?|souviens-toi|retiens) que "
    r"|ricorda(?:ti)? che |merke? dir(?: bitte)?[,:] |запомни(?:те)?(?:, что|:) |记住[，：,:]?)"
    r"(?P<a>.+)|^(?P<b>.+?)(?:ことを|のを|と|って)覚えて(?:おいて)?(?:ください|ね)?$"
)
_FORGET = pattern(
    _POLITE + r"(?:forget|(?:do not|don'?t) (?:remember|keep a note of)|stop remembering) (?P<a>.+)"
)
_ERASE = pattern(
    _POLITE + r"(?:(?:delete|remove|erase|wipe|drop|clear) (?:(.+) from (?:your )?"
    r"(?:memory|memories|notes)|((?:what|everything|anything|all) (?:I|you) "
    r"(?:said|told|know|remember).+)|(?:the|your|that) (?:note|memory) (?:about|that|of|on) (.+))"
    r"|olvida lo que te (?:dije|conté) (?:sobre|de) (?:mis? |el |la )?(.+)"
    r"|esque[cç][ea] o que (?:eu )?(?:te )?(?:disse|falei) sobre (?:[oa] )?(?:meu |minha )?(.+)"
    r"|oublie ce que je t'ai dit sur (?:mon |ma |mes |le |la )?(.+)"
    r"|dimentica (?:quello|ciò) che ti ho detto su\w* (?:mi[oa] )?(.+)"
    r"|vergiss, was ich (?:dir )?über (?:mein\w* )?(.+) (?:gesagt|erzählt) habe"
    r"|забудь(?:те)?,? что я (?:говорил|сказал)а? (?:об?|про) (?:мо\w+ )?(.+)"
    r"|忘[记掉]我(?:告诉你|说过)的(?:关于)?(.+))$"
)
# After "forget", these say that what the listener was told is meant.
_TOLD = pattern(
    r"^(?:about )?(?:(?:what(?:ever)?|everything|anything|all)(?: that)? (?:I|you)\b"
    r"|(?:the fact )?that (?:I|my|we|our)\b|where (?:I|we)\b|I (?:ever |just )?(?:said|told|ment))"
)
_MINE = pattern(r"^(?:about )?(?:my|our) [^,;:–—]+?(?:,? (?:please|thanks))?$")
_MOVES_ON = pattern(r"[,;–—-] *(?:and )?(?:let'?s|just)\b")
_TELLING = pattern(
    r"\b(?:(?:what(?:ever)?|that|everything|anything|all) )?(?:I|you|we)(?:'ve| have)? "
    r"(?:just |ever )?"
    r"(?:said|told you|told|mentioned|know|remember|shared|gave you)\b"
    r"|\b(?:please|earlier|before|yesterday|regarding|the fact|details?|info(?:rmation)?|thanks"
    r"|completely|entirely|old|previous)\b"
)
_LAST_SAID = pattern(
    r"^(?:what I (?:just said|just told you)|I (?:ever |just )?(?:said|told you|mentioned)"
    r" (?:that|it)|(?:my|the) last message)(?:,? please)?$"
)
_ALL = pattern(
    r"^(?:everything|all)(?: (?:that )?(?:you know|you remember|I(?:'ve| have)? "
    r"(?:ever )?told you))?"
    r" about me$|^everything (?:that )?I(?:'ve| have)? (?:ever )?told you$"
)
_REMINISCENCE = pattern(
    r"^" + any_of("when how what where who why the_time that_time me if whether those last")
)
_PEP_TALK = pattern(r"^(?:to|you|you're|your|it|it's|there|there's|every|even|we're)\b")
_FOR_THE_TASK = pattern(
    r"\b(?:for (?:now|once|this|a (?:moment|second|sec|minute|bit|day))|this (?:time|once)|today"
    r"|tonight|instructions)\b"
)
_STANDING = pattern(r"^to (?:always|never)\b|\b(?:every|whenever|always|never)\b")
_PLAIN_FACT = pattern(r"^(?:the|my|our) (?:[\w'-]+ ){1,4}(?:is|are) ")
_CUES = (
    *("remember", "forget", "memory", "memoris", "memoriz", "in mind", "note", " reference"),
    *("recuerda", "olvida", "lembr", "esque", "souviens", "retiens", "oublie", "ricorda"),
    *("dimentica", "merk", "vergiss", "запомни", "забудь", "记住", "忘", "覚えて"),
)
_ERASING = ("delete ", "remove ", "erase ", "wipe ", "drop ", "clear ")
_ALL_CUES = (*_CUES, *_ERASING)
_ASCII_CUES = tuple(filter(str.isascii, _ALL_CUES))
_ERASED = pattern(r"(?:what|thing|all) (?:i|you) (?:said|told|know)|memories")


class Wish(NamedTuple):
    action: Literal["remember", "forget"]
    what: str
    """Empty if it points at what was said just before."""


def wishes_in(sentences: Sequence[str]) -> list[Wish | None]:
    """For each sentence of one message."""
    found = []
    for index, sentence in enumerate(sentences):
        alone = not any(len(terms(later)) > 1 for later in sentences[index + 1 : index + 2])
        found.append(_wish_in(sentence, alone) if _has_cue(sentence) else None)
    return found


def _has_cue(text: str) -> bool:
    lower = text.lower()
    for cue in _ASCII_CUES if lower.isascii() else _ALL_CUES:
        if cue in lower and (cue not in _ERASING or _ERASED.search(lower)):
            return True
    return False


def _wish_in(sentence: str, alone: bool) -> Wish | None:
    text = clauses.without_filler(sentence)
    asks = text.endswith(("?", "？"))
    if asks and not text.lower().startswith(("can you", "could you", "would you", "will you")):
        return None
    text = text.rstrip(".!?。！ ")
    if (found := _REMEMBER_AFTER.match(text)) and not asks and not _FORGET.match(text):
        before = found["what"]
        if not before or text[len(before)] in ",;–—" or text[len(before) :].startswith(" -"):
            return Wish("remember", before)
    if found := _REMEMBER.match(text):
        # "Remember, …" mostly opens a remark, unless a plain fact follows.
        if found["pause"] == "," and not _PLAIN_FACT.match(found["what"]):
            return None
        return _remember(found["what"], asks=asks, said_that=bool(found["that"]))
    if found := _REMEMBER_ELSEWHERE.match(text):
        return Wish("remember", found["a"] or found["b"])
    if found := _ERASE.match(text):
        return _forget(found[found.lastindex or 0])
    if found := _FORGET.match(text):
        what = found["a"]
        # "Forget my diet! Let's have cake" is a figure of speech, and "forget the nuts" may be.
        asked = alone or bool(pattern(_ASKING).search(text))
        meant = _TOLD.match(what) or _ALL.match(what) or (asked and _MINE.match(what))
        return _forget(what) if meant and not _MOVES_ON.search(what) else None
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


def _forget(what: str) -> Wish | None:
    if _FOR_THE_TASK.search(what):
        return None
    if _ALL.match(what):
        return Wish("forget", EVERYTHING)
    if _LAST_SAID.match(what):
        return Wish("forget", "")
    topic = " ".join(_TELLING.sub(" ", what.split(",")[0]).split())
    named = terms(topic) or "allerg" in topic.lower()
    return Wish("forget", topic) if named and topic.lower() != EVERYTHING else None


def has_wish(text: str) -> bool:
    # This is in the write path. Each test is much quicker than the next, and implied by it.
    return (
        _has_cue(text)
        and any(_has_cue(each) and _wish_in(each, True) for each in clauses.sentences(text))
        and any(wishes_in(clauses.own_sentences(text)))
    )
