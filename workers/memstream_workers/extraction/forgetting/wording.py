"""The usual wordings of a request to forget, as patterns. The note model knows the others.

Each pattern is anchored or starts with a fixed word, and sees one sentence of bounded length.
"""

from typing import Literal, NamedTuple

from memstream_workers.extraction import clauses
from memstream_workers.extraction.words import pattern
from memstream_workers.text.words import stems

Reach = Literal["named", "everything", "last message", "this message", "next message"]


class Asked(NamedTuple):
    reach: Reach
    things: tuple[str, ...] = ()
    """The words that name what to forget."""


_ASKING = (
    r"please|pls|kindly|(?:can|could|would|will) you"
    r"|I(?: want| need|'d like| would like) (?:for )?you to|I'd (?:rather|prefer) you"
)
POLITE = (
    rf"^(?:(?:{_ASKING}|just|now|also|always|you can|you should|you must|completely"
    r"|por favor|bitte|per favore|пожалуйста),? |请){0,6}"
)
_IS_ASKED = pattern(rf"\b(?:{_ASKING})\b")
_MEMORY = r"(?:your )?(?:long[- ]term )?(?:memory|memories)|your (?:notes|records)"
_DO_NOT = r"(?:do not|don'?t|didn'?t|never|not|no need to|I (?:don'?t|do not) want you to)"
_TO_KEEP = r"(?:remember|memori[sz]e|retain|(?:keep|make) a (?:note|record) of)"
_TO_SAVE = r"(?:save|store|record|keep|log|note|write)"

_FORGET = pattern(POLITE + r"(?:forget|unlearn|un-?remember|stop remembering) (?P<what>.+)")
_NOT_KEEP = pattern(POLITE + rf"{_DO_NOT} {_TO_KEEP} (?P<what>.+)")
_NOT_SAVE = pattern(POLITE + rf"{_DO_NOT} {_TO_SAVE} (?P<what>.+?) (?:in|to) (?:{_MEMORY})$")
_ERASE = pattern(
    POLITE + r"(?:delete|remove|erase|wipe|drop|clear|scrub|purge|strike|take) "
    rf"(?:(.+?) (?:from|out of) (?:{_MEMORY})(?:,? please)?"
    r"|((?:what(?:ever)?|everything|anything|all)(?: that)? (?:I|you)(?:'ve| have)? "
    r"(?:just )?(?:said|told|know|remember|mentioned|shared|stored|saved|learned)\b.*)"
    r"|(?:your|any) (?:notes?|memory|memories) (?:about|that|of|on) (.+)"
    r"|(?:the|that) memory (?:about|that) (.+))$"
)
_AS_IF = pattern(POLITE + r"(?:let'?s )?(?:pretend|act like) (?P<what>I (?:never|didn'?t) .+)")
_ELSEWHERE = pattern(
    POLITE + r"(?:olv[ií]da(?:te de)? (?:lo que te (?:dije|conté) (?:sobre|de)|mis?) (.+)"
    r"|esque[cç][ea] (?:o que (?:eu )?(?:te )?(?:disse|falei) sobre|(?:[oa] )?(?:meu|minha)) (.+)"
    r"|oubliez? (?:ce que je t'ai dit sur|mon|ma|mes) (.+)"
    r"|dimentica (?:(?:quello|ciò) che ti ho detto su\w*|(?:il|la) mi[oa]) (.+)"
    r"|vergiss,? (?:bitte )?(?:was ich (?:dir )?über (.+) (?:gesagt|erzählt) habe|mein\w* (.+))"
    r"|забудь(?:те)?,? (?:что я (?:говорил|сказал)а? (?:об?|про)|мо[йюеёи]) (.+)"
    r"|忘[记掉]我(?:告诉你|说过)?的(?:关于)?(.+))$"
)

_THIS = r"(?:(?:any|all) of )?(?:this|that|it)(?: one| bit| part| message)?(?: down)?"
_NEXT = r"(?:what I(?:'m| am) (?:about|going) to (?:say|tell you)|what follows|the following|"
_NEXT += r"(?:this|the|my) next (?:\w+))"
_ANYWHERE = rf"(?: anywhere| (?:in|to) (?:{_MEMORY}))"
_PAUSE = r"(?:,? please)?(?: ?[,:;–—-]| but\b| because\b|$)"
_THEN_CONFIDES = r"(?:,? please)?(?:,? but| ?[,:;–—-]) (?:I|my|we)\b"
_OPTS_OUT = pattern(
    POLITE + rf"(?:{_DO_NOT} (?:{_TO_KEEP} (?:{_THIS}|{_NEXT}){_ANYWHERE}?{_PAUSE}"
    # "Don't save that, print it" is about the work in hand.
    rf"|{_TO_SAVE} (?:{_NEXT}|{_THIS}(?:{_ANYWHERE}|{_THEN_CONFIDES})))"
    rf"|(?:(?:this is|this stays|keep this|strictly) )?off[- ]the[- ]record{_PAUSE}"
    rf"|keep {_THIS} out of (?:{_MEMORY}))"
)
_OPTS_OUT_AFTER = pattern(
    rf"(?:[,;–—(-]|\bbut|\band|\bso) ?(?:please )?(?:{_DO_NOT} (?:{_TO_KEEP}|record) {_THIS}"
    rf"{_ANYWHERE}?|{_DO_NOT} {_TO_SAVE} {_THIS}{_ANYWHERE}|(?:that's |this is )?off the record"
    r"|forget I (?:ever )?(?:said|told you|mentioned) (?:that|it|this))(?:,? please)?\)?$"
)
_NOT_SAVE_THAT = pattern(POLITE + rf"{_DO_NOT} {_TO_SAVE} {_THIS}(?:,? please)?$")
_PLEASE_AFTER = pattern(
    r"(?:[,;–—-]|\bbut|\bso) ?please (?:don'?t|do not) (?:save|store|keep) th(?:is|at)$"
)
_IS_NEXT = pattern(_NEXT)

# After "forget", these say that what the listener was told is meant.
_TOLD = pattern(
    r"^(?:(?:all )?about )?(?:(?:what(?:ever)?|everything|anything|all|the \w+)(?: that)? (?:I|you)"
    r"(?:'ve| have)? (?:just |ever )?(?:said|told|know|remember|mentioned|shared|gave|stored|"
    r"saved|learned)\b|(?:the fact )?that (?:I|my|we|our)\b|where (?:I|we)\b|how (?:much|old) I\b"
    r"|I (?:ever |just )?(?:said|told|mentioned|asked|brought|have|had|am)\b|I'm\b"
    r"|(?:everything|anything) about (?:my|me)\b|(?:our|the|that) (?:conversation|chat) about)"
)
_MINE = pattern(r"^(?:(?:all )?about )?(?:my|our) [^,;:–—]+(?:, (?:please|thanks|it's private))?$")
_MOVES_ON = pattern(r"(?:[,;:–—-]|\band) ?(?:and )?(?:let'?s|just|instead|use|do|go|try|start)\b")
_GOES_ON = pattern(r"[,，]| (?:y|e|et|und|и) ")
_GIVES_A_REASON = pattern(
    r"please|thank|ok|privat|personal|secret|sensitive|embarrass|confiden|business|remember"
    r"|stor|sav|memory|record|shouldn|should not|rather|want|regret|delete|erase|mention|bring"
)
_FOR_THE_TASK = pattern(
    r"\b(?:for (?:now|once|this|a (?:moment|second|sec|minute|bit|day|while))|this (?:time|once)"
    r"|(?<!earlier )today|tonight|instructions?|you know about (?!me\b|my\b|(?-i:[A-Z]))"
    r"|my (?:last|previous|earlier) (?:question|request|idea|suggestion))"
)
_TELLING = pattern(
    r"\b(?:(?:what(?:ever)?|that|everything|anything|all) )?(?:I|you|we)(?:'ve| have)? "
    r"(?:just |ever |never |didn'?t )?(?:said|say|told you|tell you|told|mention(?:ed)?|know"
    r"|remember|shared|gave you|asked|stored|saved|learned|brought up)\b"
    r"|\b(?:please|earlier|today|before|yesterday|last (?:week|time)|regarding|the fact|details?"
    r"|info(?:rmation)?|thanks|completely|entirely|old(?! I)|previous|everything|anything"
    r"|the (?:thing|stuff|part|bit)|(?:conversation|chat)(?= about))\b"
)
_END_OF_NAME = pattern(r"[,;:–—(] | - | because | since | it's ")
_AND = pattern(r" and (?=my |our |about )")
_LEADING = pattern(r"^(?:(?:all|about|that|of|on|the) )+")
_LAST_SAID = pattern(
    r"^(?:(?:what|everything) I(?:'ve)? just (?:said|told you|shared|wrote)"
    r"|I (?:ever |just |never |didn'?t )?(?:said|say|told you|tell you|mentioned|asked)"
    r" (?:that|it|this|anything)|(?:my|the|that) (?:last|previous) message)(?:,? please)?(?:$|,)"
)
_THAT = pattern(r"^(?:about |all )?(?:that|this)(?:,? please)?$")
_ALL = pattern(
    r"^(?:everything|all|what)(?: (?:that )?(?:you(?:'ve| have)? "
    r"(?:know|remember|learned|stored|saved)|I(?:'ve| have)? (?:ever )?told you))?"
    r" about (?:me|myself)$|^everything (?:that )?I(?:'ve| have)? (?:ever )?told you$"
)
_REQUEST = ("can you", "could you", "would you", "will you", "please")


def asked_in(sentence: str, *, alone: bool = True) -> Asked | None:
    """`alone` is False if the message goes on to another matter."""
    text = clauses.unglued(clauses.without_filler(sentence[: clauses.MAX_SENTENCE_CHARS]))
    asks = text.endswith(("?", "？"))
    text = text.rstrip(".!?。！？ ")
    if opening := _OPTS_OUT.match(text):
        said_more = bool(stems(text[opening.end() :]))
        if asks and not said_more and not text.lower().startswith(_REQUEST):
            return None
        is_next = _IS_NEXT.search(opening[0]) and not said_more
        return Asked("next message" if is_next else "this message")
    if _OPTS_OUT_AFTER.search(text) or _PLEASE_AFTER.search(text):
        return Asked("this message")
    if asks and not text.lower().startswith(_REQUEST):
        return None
    return _to_forget(text, alone=alone)


def is_figure_of_speech(sentence: str) -> bool:
    """Such as "Forget my diet, let's have cake", which sets a thing aside for the moment."""
    found = _FORGET.match(clauses.without_filler(sentence))
    if found is None:
        return False
    what, sequel = found["what"], found["what"].partition(",")[2]
    # "Forget what I said about fish, I'm not allergic" is a correction.
    corrects = sequel and not _IS_ASKED.search(sentence) and not _GIVES_A_REASON.search(sequel)
    return bool(corrects or _MOVES_ON.search(what) or _FOR_THE_TASK.search(what))


def _to_forget(text: str, *, alone: bool) -> Asked | None:
    polite = bool(_IS_ASKED.search(text))
    if polite and _NOT_SAVE_THAT.match(text):
        return Asked("this message")
    if found := _ERASE.match(text) or _NOT_SAVE.match(text):
        what = found[found.lastindex or 0]
        return Asked("last message") if _THAT.match(what) or what == "it" else _named(what)
    if found := _ELSEWHERE.match(text):
        what = found[found.lastindex or 0]
        return Asked("named", (what,)) if alone and not _GOES_ON.search(what) else None
    if is_figure_of_speech(text):
        return None
    if found := _FORGET.match(text):
        what = found["what"]
        # "Forget my diet! Which cake is best?" is a figure of speech, and "forget the nuts" may be.
        meant = polite or alone
        if meant and _THAT.match(what):
            return Asked("last message")
        told = _TOLD.match(what) or _ALL.match(what) or _LAST_SAID.match(what)
        return _named(what) if told or (meant and _MINE.match(what)) else None
    if found := _NOT_KEEP.match(text):
        # Without a "please", it may be short for "I don't remember".
        what, is_order = found["what"], polite or text.lower().startswith(("i do", "do not"))
        told = _TOLD.match(what) or _MINE.match(what)
        return _named(what) if told and (is_order or what.lower().startswith("that ")) else None
    if (found := _AS_IF.match(text)) and _TELLING.match(found["what"]):
        return _named(found["what"])
    return None


def _named(what: str) -> Asked | None:
    what = what.removesuffix(" please").removesuffix(",")
    if _ALL.match(what) or what.lower() == "everything":
        return Asked("everything")
    if _LAST_SAID.match(what):
        return Asked("last message")
    name = _LEADING.sub("", " ".join(_TELLING.sub(" ", _END_OF_NAME.split(what)[0]).split()))
    things = tuple(_AND.split(name))
    return Asked("named", things) if stems(name) else None
