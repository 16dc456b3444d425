"""What the user asked for in a session."""

from collections.abc import Sequence

from memstream.records import Quote
from memstream_workers.extraction.record.talk import Exchange, Sentence, fitting, quote, sentences
from memstream_workers.extraction.words import pattern, shorten
from memstream_workers.text.questions import holds_question, is_question

MAX_TITLE_CHARS = 70
_MAX_REQUESTS = 4
_OPENING_CHARS = 160
_NEW_TERMS = 2

_LEAD_IN = pattern(
    r"^(?:(?:please|can you|could you|would you|help me(?: to| with)?|let's"
    r"|I(?: want| need|'d like| would like|'m looking| am looking)(?: you)? to),? )+"
)
_WANTS = pattern(
    r"\b(?:please|(?:can|could|would) (?:you|I|we)|let's|I(?:'d| would)(?: \w+)? (?:like|prefer)"
    r"|(?:I|we)(?: \w+)? (?:want|need)|I'm (?:looking|hoping|trying|calling)|help me)\b"
)
_PROMPTS = pattern(r"\bplease (?:provide|confirm|tell|choose)|\bI need (?:your|the)|can provide")
# "Can you help with that?" says nothing that the sentence before it did not.
_POINTS_BACK = pattern(r"^(?:can|could|would) you (?:\w+ ){0,3}with (?:that|this|it)\b")


def asked(talk: Sequence[Exchange]) -> list[Quote]:
    """The opening request, and the later ones that bring up the most that is new."""
    heard: set[str] = set()
    found: list[tuple[float, Quote]] = []
    was_asked = False
    for exchange in talk:
        own = [s for s in exchange.request if not _POINTS_BACK.match(s.text)]
        if own and not found:
            found.append((float("inf"), quote(_opening(own))))
        # After a question, what does not itself ask is only its answer.
        elif wishes := [s for s in own if asks(s) or not was_asked]:
            best = max(wishes, key=lambda sentence: len(sentence.terms - heard))
            new = sum(term.isalpha() for term in best.terms - heard)
            if new >= _NEW_TERMS or (new and not was_asked and exchange.calls):
                found.append((min(new, 5) + 2 * bool(exchange.calls), quote([best])))
        heard.update(term for s in (*own, *exchange.reply) for term in s.terms)
        was_asked = exchange.is_answered and _awaits_an_answer(exchange)
    best_ones = sorted(range(len(found)), key=lambda at: (-found[at][0], -at))[:_MAX_REQUESTS]
    return [found[at][1] for at in sorted(best_ones)]


def title(request: Quote, talk: Sequence[Exchange]) -> str:
    """From the sentence of the opening request that asks."""
    message = next(m for each in talk for m in each.asked if m.content.id == request.source)
    own = [s for s in _opening(sentences(message)) if not _POINTS_BACK.match(s.text)]
    said = next((s.text for s in own if asks(s) and len(s.terms) > 1), request.text)
    heading = _LEAD_IN.sub("", said).rstrip(".!?。 ") or said
    return shorten(heading[0].upper() + heading[1:], MAX_TITLE_CHARS)


def _opening(own: Sequence[Sentence]) -> Sequence[Sentence]:
    """Its start, unless that is so long a preamble that the request would not fit."""
    start = fitting(own, _OPENING_CHARS)
    first = next((at for at, s in enumerate(own) if asks(s) and len(s.terms) > 1), 0)
    if first < len(start):
        return start
    both = fitting(own, _OPENING_CHARS + len(own[first].text))
    return both if first < len(both) else fitting(own[first:], _OPENING_CHARS)


def asks(sentence: Sentence) -> bool:
    return is_question(sentence.text) or bool(_WANTS.search(sentence.text))


def _awaits_an_answer(exchange: Exchange) -> bool:
    text = exchange.rest[-1].content.text
    return bool(_PROMPTS.search(text[:300] + text[-300:])) or holds_question(text[-300:])
