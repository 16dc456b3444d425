"""What the assistant concluded, promised and left open."""

from collections.abc import Collection, Iterator, Sequence
from itertools import takewhile

from more_itertools import unique_everseen

from memstream.records import Quote
from memstream_workers.extraction.record.requests import asks
from memstream_workers.extraction.record.talk import STOPS, Exchange, Sentence, fitting, quote
from memstream_workers.extraction.words import pattern
from memstream_workers.text.questions import is_question

_MAX_CONCLUSIONS = 4
_MAX_OTHERS = 4
_LEAD_CHARS = 140
_OVERLAP = 0.7
_FAR_BEHIND, _WORTH_TELLING = 4.6, 2
"""Beside a report of something done, small talk and lists of options fall this far behind."""

_PLANS = pattern(
    r"^(?:(?:now|first|next|then),? )?(?:let me|let's|I'll|I will|I'm going to|I need|please"
    r"|I can (?:\w+ )?(?:help|assist)|(?:to|before|once) (?:\w+ ){0,12}\w+, (?:I|could|please))\b"
    r"|\b(?:I'll|I will|I) need (?:your|the following|a few|some|to know|to confirm)\b|\blet me\b"
)
_VERDICT = pattern(
    r"\b(?:ha(?:s|ve) (?:all |now |also )?been|successfully|(?:is|are) now|now \w+s|unfortunately"
    r"|cannot|can't|unable|not (?:be )?(?:possible|eligible|allowed|able)"
    r"|I(?:'ve| have)? \w+(?<!e)ed|fixed|pass(?:es|ed)|in (?:short|summary)|the answer)\b"
)
_PARTING = pattern(
    r"\b(?:thanks?|bye|goodbye|take care|that's all|perfect|great|merci|gracias|danke|obrigad[oa]"
    r"|grazie|спасибо)\b|谢谢|ありがとう"
)
_LISTING = pattern(r"\b(?:here (?:are|is)|as follows|the following)\b")
_NEEDS = pattern(r"\b(?:need|provide|confirm|please)\b")
_CAUSE = pattern(
    r"\b(?:root cause|caused by|the (?:\w+ )?(?:cause|problem|issue|bug|culprit|reason) (?:is|was)"
    r"|(?:hang|fail|crash|break|leak|time)\w{0,3}(?: out)? because|turn(?:s|ed) out"
    r"|found (?:the (?:\w+ )?(?:cause|problem|issue|bug|culprit)|it|that))\b"
)
_UNFINISHED = pattern(
    r"\b(?:still (?:to|needs?|open|fail\w*|missing|broken|pending|has to|have to)|not yet|yet to"
    r"|remains? (?:to|open)|remaining (?:work|issue|step|task)s?|unresolved|next steps?|left to"
    r"|(?:have|has|did)(?: not|n't) (?:\w+ ){1,8}yet|(?:I|we) (?:have|did|could)(?: not|n't)"
    r"(?! (?:change|touch|modif|break|need|find any))|follow-up:|for later|left (?:a |as a )to-?do"
    r"|noch (?:nicht|offen)|fehl(?:t|en) noch|reste à|pas encore|todavía|aún no|falta|pendiente"
    r"|ainda|non ancora|manca|resta da|nog niet|остал[оа]сь|ещ[её] не|пока не|belum)\b"
    r"|^(?:to[- ]?do|follow-ups?|remaining|not done|open (?:items?|questions?))(?::|$)"
    r"|まだ|残って|未対応|还没|还需|尚未|아직"
)
_TO_DO = pattern(
    r"\b(?:to-?do|still (?:to|needs?|ha(?:s|ve) to|fails?)|yet|remain\w+|left to|for later"
    r"|follow-ups?|not done|open items?|noch|reste|falta|pendiente|manca|остал[оа]сь)\b|まだ|还需"
)
_I_WILL = r"\b(?:I|we)(?:'ll| will| am going to|'m going to) (?!need|now\b)"
_LATER = (
    r"\b(?:tomorrow|tonight|later|next (?:week|month|time|session)|(?:by|on|before) \w+day"
    r"|by (?:the end|\d)|as soon as"
    r"|(?:with)?in \w+(?:(?:-| to )\d+)? (?:\w+ )?(?:hour|day|week)s?)\b"
)
_UNDERTAKES = pattern(
    rf"{_I_WILL}(?:follow up|get back|check back|keep you)|{_I_WILL}.{{0,200}}{_LATER}"
    rf"|{_LATER}.{{0,200}}{_I_WILL}"
)
_OFFERS = pattern(r"\b(?:if|whenever|be (?:here|around|ready)|see you|talk)\b")
_ASSURES = pattern(
    r"\b(?:will|should) (?:be (?:\w+ly )?(?:\w+ed|sent|paid)|receive|arrive|contact|appear)\b"
    r"|\byou'll (?:receive|get)\b"
)


def concluded(talk: Sequence[Exchange], acted: Collection[str]) -> list[Quote]:
    """In the order said. `acted` has the ids of the calls that changed something."""
    heard = frozenset(term for each in talk for s in each.request for term in s.terms)
    scored: list[tuple[float, int, Sequence[Sentence]]] = []
    for number, exchange in enumerate(talk):
        lateness = (number + 1) / len(talk)
        if lead := _lead(exchange, heard):
            reports = any(call.content.id in acted for call in exchange.calls)
            decides = any(_VERDICT.search(sentence.text) for sentence in lead)
            lists = not decides and bool(_LISTING.search(lead[0].text))
            merit = 3 * reports + 1.5 * (decides - lists) + bool(exchange.calls) + 2 * lateness
            scored.append((merit, 2 * number + 1, lead))
        said = [*exchange.asides, *exchange.reply]
        if causes := [at for at, s in enumerate(said) if _CAUSE.search(s.text) and _is_settled(s)]:
            cause = list(takewhile(_is_settled, said[causes[-1] :]))
            scored.append((4 + lateness, 2 * number, fitting(cause, _LEAD_CHARS // 2)))
    if not scored:
        return []
    best = max(merit for merit, _, _ in scored)
    scored = [each for each in scored if each[0] > min(best - _FAR_BEHIND, _WORTH_TELLING)]
    # Of those that count, the last says where things stand.
    last = max(scored, key=lambda each: each[1])
    chosen: list[tuple[int, Sequence[Sentence]]] = []
    for _, place, run in sorted(scored, key=lambda each: (each is not last, -each[0])):
        if len(chosen) < _MAX_CONCLUSIONS and not any(_repeats(run, o) for _, o in chosen):
            chosen.append((place, run))
    return [quote(run) for _, run in sorted(chosen, key=lambda each: each[0])]


def promised(talk: Sequence[Exchange], acted: Collection[str]) -> list[Quote]:
    """What it undertook to do later, and what it said would follow from what it did."""
    found = [
        quote([sentence])
        for exchange in talk
        for sentence in exchange.reply
        if is_undertaking(sentence.text)
        or (
            _ASSURES.search(sentence.text)
            and not is_question(sentence.text)
            and any(call.content.id in acted for call in exchange.calls)
        )
    ]
    return list(unique_everseen(found, key=lambda each: each.text))[-_MAX_OTHERS:]


def still_open(talk: Sequence[Exchange]) -> list[Quote]:
    """What the last reply calls unfinished or asks, and a request that got no reply."""
    told = [exchange for exchange in talk if exchange.reply]
    if not any(exchange.rest for exchange in talk):
        return []
    last = talk[-1]
    reply = told[-1].reply if told else []
    found = [quote(run) for run in unfinished(reply)]
    known = {term for each in talk for s in each.request for term in s.terms}
    if last.is_answered:
        # "Anything else?" shares no word with the session.
        found += [quote([s]) for s in last.reply if is_question(s.text) and s.terms & known][-1:]
    elif sum(len(s.terms) for s in last.request) > 1 and not _takes_leave(last):
        found.append(quote(fitting(last.request, _LEAD_CHARS)))
    return found[-_MAX_OTHERS:]


def awaited(talk: Sequence[Exchange]) -> list[Quote]:
    """What the assistant last said that it needs. It tells why a session came to nothing."""
    needs = [s for each in talk for s in each.reply if _NEEDS.search(s.text)]
    return [quote([sentence]) for sentence in needs[-1:]]


def _takes_leave(last: Exchange) -> bool:
    if last.calls or any(map(asks, last.request)):
        return False
    return any(_PARTING.search(message.content.text[:1000]) for message in last.asked)


def unfinished(reply: Sequence[Sentence]) -> Iterator[Sequence[Sentence]]:
    """Each thing that a reply calls unfinished. An item of a list comes with its heading."""
    for at, sentence in enumerate(reply):
        if not _UNFINISHED.search(sentence.text) or is_question(sentence.text):
            continue
        if not _is_heading(sentence):
            yield [sentence]
            continue
        listed = takewhile(lambda s: _tells(s) and not s.text.endswith(":"), reply[at + 1 :])
        yield from ([sentence, item] for item in list(listed)[:_MAX_OTHERS])


def left_to_do(reply: Sequence[Sentence]) -> Iterator[Sequence[Sentence]]:
    """Those that are plainly work. "I could not find it" may be no more than an answer."""
    return (run for run in unfinished(reply) if _TO_DO.search(run[0].text))


def is_undertaking(sentence: str) -> bool:
    is_offer = is_question(sentence) or _OFFERS.search(sentence)
    return bool(_UNDERTAKES.search(sentence)) and not is_offer


def _lead(exchange: Exchange, heard: frozenset[str]) -> Sequence[Sentence]:
    """An answer leads with its result. A reply that only asks for details has none."""
    reply = exchange.reply
    if not reply and exchange.calls:
        # The session may end on the call, as when it is handed over, with the reason before it.
        reply = [s for s in exchange.asides if _VERDICT.search(s.text)][-1:]
    for at, sentence in enumerate(reply):
        if _tells(sentence):
            # "I could not reproduce it" is both the answer and what is open.
            run = [sentence, *takewhile(_is_settled, reply[at + 1 :])]
            lead = fitting(run, _LEAD_CHARS)
            # "Noted: locker 88" does nothing but repeat.
            if len(_terms(lead) - heard) > (not exchange.calls):
                return lead
        elif sentence.text.endswith(":") and _NEEDS.search(sentence.text):
            break  # What follows is a list of what it needs.
    return []


def _tells(sentence: Sentence) -> bool:
    text = sentence.text
    return not is_question(text) and (not _PLANS.search(text) or bool(_VERDICT.search(text)))


def _is_settled(sentence: Sentence) -> bool:
    return _tells(sentence) and not (
        _UNFINISHED.search(sentence.text) or is_undertaking(sentence.text)
    )


def _is_heading(sentence: Sentence) -> bool:
    return sentence.text.endswith(":") or (
        len(sentence.terms) < 3 and not sentence.text.endswith(STOPS) and ":" not in sentence.text
    )


def _repeats(run: Sequence[Sentence], other: Sequence[Sentence]) -> bool:
    return len(_terms(run) & _terms(other)) >= _OVERLAP * len(_terms(run))


def _terms(run: Sequence[Sentence]) -> frozenset[str]:
    return frozenset(term for sentence in run for term in sentence.terms)
