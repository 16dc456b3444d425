"""What a reply means beside the question before it: a yes to a proposal, or a reason."""

from memstream_workers.domain.memory import Memory
from memstream_workers.extraction import clauses
from memstream_workers.extraction.backend import Finding
from memstream_workers.extraction.words import any_of, expand, pattern, terms
from memstream_workers.text.questions import is_question

_ASSENT = pattern(
    r"^(?:(?:oh|ah|great|perfect)[,!.]? )?(?:"
    + any_of(
        """yes yeah yep yup sure ok okay agreed absolutely definitely perfect approved confirmed
        deal fine (?:that_)?sounds_(?:good|great|right|fine|perfect) (?:that_)?works go_ahead
        go_for_it do_it do_that let_us_(?:do|go_with)_(?:it|that) good_(?:idea|call) I_agree"""
    )
    + ")"
)
_RESERVATION = pattern(
    r"\?|\b"
    + any_of("but not no never instead rather however although though maybe later wait think if")
)
_PROPOSAL = pattern(
    r"^(?:(?:shall|should) (?:we|I)|(?:(?:do you )?want|would you like) (?:me|us) to) "
    r"(?P<what>(?:use|store|keep|switch|adopt|host|migrate|go with|stick with) .+)"
)
_UNSETTLED = pattern(r"\b(?:or|it|that|this|these|those|them|keep \w+ing|some|a few|now|next)\b")
_WHY = pattern(
    r"\b(?:why|how come|what (?:is|was) it about|what (?:\w+ly )?about .{1,80} (?:that|you|your)"
    r"|(?:what|which) (?:\w+ )?(?:aspects?|parts?)|what (?:do|did) you (?:\w+ ){1,3}about"
    r"|what (?:has |\w+ly )?"
    + any_of("made makes led changed prompted caused sparked drew draws brought")
    + r"|por ?qu[eéê]|pourquoi|warum|wieso|perché|почему)\b|为什么|なぜ|どうして"
)


def asks_why(message: Memory) -> bool:
    """Whether it ends by asking for a reason."""
    last = clauses.sentences(message.content.text)[-1:]
    return any(is_question(sentence) and _WHY.search(expand(sentence)) for sentence in last)


def assents(sentence: str) -> bool:
    return bool(_ASSENT.match(expand(sentence)))


def accepted_proposal(proposal: Memory, answer: Memory) -> Finding | None:
    """The assistant's one proposal, if the user's answer is a plain yes."""
    reply = [expand(sentence) for sentence in clauses.sentences(answer.content.text)[:2]]
    if not reply or not _ASSENT.match(reply[0]) or any(map(_RESERVATION.search, reply)):
        return None
    said = [clauses.without_filler(s) for s in clauses.sentences(proposal.content.text)[-3:]]
    found = [match for sentence in said if (match := _PROPOSAL.match(expand(sentence)))]
    # A yes after some other question answers that question.
    others = [s for s in said if is_question(s) and not _PROPOSAL.match(expand(s))]
    if len(found) != 1 or any(len(terms(question)) > 2 for question in others):
        return None
    what = found[0]["what"].rstrip("?.! ")
    if _UNSETTLED.search(what) or len(what) > 200 or not terms(what):
        return None
    text = clauses.as_sentence(f"Agreed: {what}")
    return Finding(text, "decision", (proposal, answer), answer.content.actor)
