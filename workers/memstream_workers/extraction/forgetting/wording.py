"""The usual wordings of a request to forget, as patterns. The note model knows the others.

Each pattern is anchored or starts with a fixed word, and sees one sentence of bounded length.
"""

from collections.abc import Iterator
from itertools import islice
from typing import Literal, NamedTuple

from memstream_workers.extraction import clauses
from memstream_workers.extraction.forgetting import pointing
from memstream_workers.extraction.words import pattern
from memstream_workers.text.words import stems

Reach = Literal["named", "everything", "session", "last message", "this message", "next message"]


class Asked(NamedTuple):
    reach: Reach
    things: tuple[str, ...] = ()
    """The words that name what to forget."""
    messages: int = 1
    """How many it means by the last message."""
    whole: bool = False
    """The words before it belong to the request, so its whole message goes."""


_ASKING = (
    r"please|pls|kindly|(?:can|could|would|will) you(?: mind| possibly)?"
    r"|I(?: want| need|'d like| would like) (?:for )?you to"
    r"|(?:I|it)(?:'d| would)(?: really| much)?(?: be| feel)? (?:rather|prefer|appreciate|like|love"
    r"|grateful|great|good|nice|best|better)(?: it)?(?: if| that)? you(?: could| would|'d)?"
    r"|(?:(?:is there )?any (?:way|chance)|I (?:was wondering|wonder) if) you (?:could|can)"
    r"|(?:is it|would it be) possible for you to"
)
POLITE = (
    rf"^(?:(?:{_ASKING}|just|now|also|always|you can|you should|you must|completely"
    r"|por favor|bitte|per favore|пожалуйста),? |请){0,6}"
)
_IS_ASKED = pattern(rf"\b(?:{_ASKING})\b")
# A program has a memory too, so it must be the listener's.
_MEMORY = r"(?:your |(?:your )?long[- ]term )(?:memory|memories)|your (?:notes|records)"
_DO_NOT = (
    r"(?:do not|don'?t|didn'?t|never|not|(?:there's )?no need to"
    r"|you (?:don'?t|do not) (?:need|have) to|I (?:don'?t|do not) want you to)"
)
_TO_KEEP = r"(?:remember|memori[sz]e|retain|(?:keep|make) a (?:note|record) of)"
_TO_SAVE = r"(?:save|store|record|keep|log|note|write)"

_FORGET = pattern(
    POLITE + r"(?:forget|(?<=you )forgot|(?<=mind )forgetting|unlearn|un-?remember"
    r"|stop remembering) (?P<what>.+)"
)
_NOT_KEEP = pattern(POLITE + rf"{_DO_NOT} {_TO_KEEP} (?P<what>.+)")
_NOT_SAVE = pattern(POLITE + rf"{_DO_NOT} {_TO_SAVE} (?P<what>.+?) (?:in|to) (?:{_MEMORY})$")
_NOT_SAVE_TOLD = pattern(
    POLITE + rf"(?:{_DO_NOT} (?:save|store|keep|record|hold on to)|stop (?:storing|keeping)) "
    r"(?P<what>(?:what|anything|everything|the fact) (?:about m[ye]|that I|I (?:just )?"
    r"(?:said|told|mentioned|shared))\b.*)"
)
_TO_ERASE = r"(?:delete|remove|erase|wipe|drop|clear|scrub|purge|strike|discard|take|get rid of)"
_ERASE = pattern(
    POLITE + rf"{_TO_ERASE} (?:(.+?) (?:from|out of) (?:{_MEMORY})(?:,? please)?"
    r"|(my .+?|that|what I .+?) from memory"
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
    rf"|(?:let'?s )?(?:keep|leave) (?:{_THIS}|{_NEXT}) (?:out of (?:{_MEMORY})|off the record)"
    rf"|{_NEXT} (?:(?:should|must)(?:n'?t| not) be (?:saved|stored|remembered|recorded|kept)"
    r"|is off the record))"
)
_NOT_SAVE_THAT = pattern(POLITE + rf"{_DO_NOT} {_TO_SAVE} {_THIS}(?:,? please)?$")
# By themselves, these mean "never mind", or are about the work in hand.
_UNDO = pattern(
    POLITE
    + rf"(?:forget (?:about )?|unlearn |{_TO_ERASE} |{_DO_NOT} {_TO_SAVE} ){_THIS}(?:,? please)?$"
)
_CLAUSE = pattern(r"(?:[,;:]| -) (?:(?:so|and|but) )?|[–—(] ?| (?:so|and|but) (?=please|do)")
_MAX_CLAUSES = 8
_REPORTS = pattern(r"\b(?:says?|said|saying|asks?|asked|writes?|wrote|tells? me|told me|like)$")
_IS_ORDER = pattern(r"I (?:don'?t|do not) want|do not|you do(?:n'?t| not) (?:need|have)|no need")
_CANNOT_RECALL = pattern(r"(?:don'?t|do not|didn'?t|never) remember (?!th(?:is|at)\W*$|this,)")
_IS_NEXT = pattern(_NEXT)

# After "forget", these say that what the listener was told is meant.
_TOLD = pattern(
    r"^(?:(?:all )?about )?(?:(?:what(?:ever)?|everything|anything|all|the \w+)(?: that)? (?:I|you)"
    r"(?:'ve| have)? (?:just |ever )?(?:said|told|know|remember|mentioned|shared|gave|stored|"
    r"saved|learned)\b|(?:the fact )?that (?:I|my|we|our)\b|where (?:I|we)\b|how (?:much|old) I\b"
    r"|I (?:ever |just )?(?:said|told|mentioned|asked|brought|have|had|am)\b|I'm\b"
    r"|(?:everything|anything) about (?:my\b|me\b|(?-i:[A-Z]))"
    r"|(?:our|the|that) (?:conversation|chat) about)"
)
_MINE = pattern(r"^(?:(?:all )?about )?(?:my|our) [^,;:–—]+(?:, (?:please|thanks|it's private))?$")
_ABOUT = pattern(r"^(?:everything|anything|(?:the|that) (?:thing|stuff|story)) about ")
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
_NEVER_MIND = pattern(r"(?:vergiss es|olv[ií]dalo|oublie ça|vergeet het(?: maar)?|glöm det),")
_EDITS = pattern(POLITE + rf"{_TO_ERASE} (?:the|this|these) |.*\bin memory\b")
_OF_TELLING = pattern(r"\b(?:your?|I|notes?|thing|stuff|fact)\b")
_TELLING = pattern(
    r"\b(?:(?:what(?:ever)?|that|everything|anything|all) )?(?:I|you|we)(?:'ve| have)? "
    r"(?:just |ever |never |didn'?t )?(?:said|say|told you|tell you|told|mention(?:ed)?|know"
    r"|remember|shared|gave you|asked|stored|saved|learned|brought up)\b"
    r"|\b(?:please|earlier|today|before|yesterday|last (?:week|time)|regarding|the fact|details?"
    r"|info(?:rmation)?|thanks|completely|entirely|old(?! I)|previous|everything|anything"
    r"|th(?:e|at) (?:thing|stuff|part|bit|story)|again|which|(?:conversation|chat)(?= about))\b"
)
_END_OF_NAME = pattern(r"[,;:–—(] | - | because | since | it's ")
_AND = pattern(r" and (?=my |our |the |about )")
_LEADING = pattern(r"^(?:(?:all|about|that|of|on|the) )+")
_LAST_SAID = pattern(
    r"^(?:(?:what|everything) I(?:'ve)? just (?:said|told you|shared|wrote)"
    r"|I (?:ever |just |never |didn'?t )?(?:said|say|told you|tell you|mentioned|asked)"
    r" (?:that|it|this|anything)|(?:my|the|that) (?:last|previous) message)(?:,? please)?(?:$|,)"
)
_LAST_FEW = pattern(
    r"^(?:the|my) (?:last|previous) (two|2|couple of|three|3|few) (?:things|messages)\b"
)
_SESSION = pattern(
    r"^(?:(?:everything|all|what)(?: (?:I|we)(?:'ve)? (?:said|told you|discussed))? (?:in|from) )?"
    r"(?:this|our) (?:whole |entire )?(?:conversation|chat|session)(?:,? please)?$"
)
_THAT = pattern(r"^(?:about |all (?:of )?)?(?:that|this)(?:,? please)?$")
_ALL = pattern(
    r"^(?:everything|all|what)(?: (?:that )?(?:you(?:'ve| have)? "
    r"(?:know|remember|learned|stored|saved)|I(?:'ve| have)? (?:ever )?told you))?"
    r" about (?:me|myself)$|^everything (?:that )?I(?:'ve| have)? (?:ever )?told you$"
)


def asked_in(sentence: str, *, alone: bool = True, before: str = "") -> Asked | None:
    """`alone` is False if the message goes on to another matter. `before` is how it began."""
    text = clauses.without_filler(sentence[: clauses.MAX_SENTENCE_CHARS])
    asks = text.endswith(("?", "？"))
    for lead, clause in _clauses(text.rstrip(".!?。！？) ")):
        polite = bool(_IS_ASKED.search(clause))
        if lead and _CANNOT_RECALL.match(clause):
            continue  # "I read it, but don't remember it."
        asked = _opt_out(clause, alone=alone, opens=not (lead or before))
        if asks and not polite and (asked is None or asked.reach == "last message"):
            continue
        asked = asked or _to_forget(clause, alone=alone and not lead)
        said = f"{before} {lead}".strip()
        if asked == Asked("last message"):
            return pointed_at(said)
        if asked is None and _UNDO.match(clause) and pointing.regrets(said):
            asked = pointed_at(said)
            return None if asked.reach == "this message" else asked
        if asked or is_figure_of_speech(clause):
            return asked
    return None


def opens_with(text: str) -> Asked | None:
    """A request that reads like handing over to another voice, or that introduces a pasted text."""
    line = text[: clauses.MAX_SENTENCE_CHARS].partition("\n")[0].replace("’", "'")
    line = clauses.without_filler(line)
    if _AS_IF.match(line):
        return asked_in(clauses.sentences(line)[0])
    return Asked("this message") if _OPTS_OUT.match(line) else None


def pointed_at(before: str) -> Asked:
    """What the "that" of "forget that" means, after these words of the same message."""
    if (thing := pointing.thing_in(before)) and (asked := _named(thing)):
        return asked._replace(whole=True)
    if pointing.is_only_a_reason(before):
        return Asked("last message", whole=bool(before))
    return Asked("this message")  # "I'm pregnant. Forget I said that."


def _clauses(text: str) -> Iterator[tuple[str, str]]:
    """Each place where a request may begin: the words before it, and those from it on."""
    yield "", clauses.unglued(text)
    for joint in islice(_CLAUSE.finditer(text), _MAX_CLAUSES):
        lead = text[: joint.start()]
        if _REPORTS.search(lead):
            return
        yield clauses.unglued(lead), clauses.unglued(text[joint.end() :])


def _opt_out(text: str, *, alone: bool, opens: bool) -> Asked | None:
    found = _OPTS_OUT.match(text) or (_IS_ASKED.search(text) and _NOT_SAVE_THAT.match(text))
    if not found:
        return None
    words = found[0].lower()
    if stems(text[found.end() :]):
        return Asked("this message")
    if _IS_NEXT.search(words) or (opens and words.startswith("off")):
        return Asked("next message")
    return Asked("last message" if alone or "that" in words else "this message")


def is_figure_of_speech(sentence: str) -> bool:
    """Such as "Forget my diet, let's have cake", which sets a thing aside for the moment."""
    found = _FORGET.match(clauses.without_filler(sentence))
    if found is None:
        return False
    what, sequel = found["what"], found["what"].partition(",")[2]
    # "Forget what I said about fish, I'm not allergic" is a correction.
    corrects = sequel and not _IS_ASKED.search(sentence) and not _GIVES_A_REASON.search(sequel)
    return bool(corrects or _MOVES_ON.search(what) or _FOR_THE_TASK.search(what))


def is_about_the_work(sentence: str) -> bool:
    """Such as "Delete the paragraph about my divorce", which the note model takes for a request."""
    text = clauses.without_filler(sentence)
    edits = _EDITS.match(text)
    return bool(_NEVER_MIND.match(text) or (edits and not _OF_TELLING.search(text, edits.end())))


def _to_forget(text: str, *, alone: bool) -> Asked | None:
    polite = bool(_IS_ASKED.search(text))
    if found := _ERASE.match(text) or _NOT_SAVE.match(text) or _NOT_SAVE_TOLD.match(text):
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
        told = any(each.match(what) for each in (_TOLD, _ALL, _LAST_SAID, _LAST_FEW))
        told = told or bool(polite and _ABOUT.match(what))
        mine = _MINE.match(what) or _SESSION.match(what)
        return _named(what) if told or (meant and mine) else None
    if found := _NOT_KEEP.match(text):
        # Without a "please", it may be short for "I don't remember".
        what = found["what"]
        is_order = polite or _IS_ORDER.match(text) or what.lower().startswith("that ")
        told = bool(_TOLD.match(what) or _MINE.match(what))
        return _named(what) if is_order and (told or _IS_ASKED.match(text)) else None
    if (found := _AS_IF.match(text)) and _TELLING.match(found["what"]):
        return _named(found["what"])
    return None


def _named(what: str) -> Asked | None:
    what = what.removesuffix(" please").removesuffix(",")
    if _ALL.match(what) or what.lower() == "everything":
        return Asked("everything")
    if _LAST_SAID.match(what):
        return Asked("last message")
    if few := _LAST_FEW.match(what):
        return Asked("last message", messages=3 if few[1].lower() in ("three", "3", "few") else 2)
    if _SESSION.match(what):
        return Asked("session")
    name = _LEADING.sub("", " ".join(_TELLING.sub(" ", _END_OF_NAME.split(what)[0]).split()))
    things = tuple(_AND.split(name))
    return Asked("named", things) if stems(name) else None
