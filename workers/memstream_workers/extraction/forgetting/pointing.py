"""What the words before "forget that" say about what "that" is. English only."""

from memstream_workers.extraction import clauses
from memstream_workers.extraction.words import pattern, terms

_REGRET = pattern(
    r"\b(?:private|personal|confidential|embarrassing|wrong (?:window|chat)|(?:not |un)comfortable"
    r"|(?:should(?:n'?t| not| never) have|wish I had(?:n'?t| not| never)|didn'?t mean to|regret)"
    r" (?:said|say|told|tell|shar|mention|sen[dt]|brought))"
)
_REFERS = pattern(
    r"(?:\bI (?:\w+(?:'t)? ){0,3}(?:told you|tell you|telling you|mentioned|brought up|said"
    r"|shared)|\byou (?:knowing|remembering|to know)|\b(?:don'?t|do not|never) (?:bring up|mention)"
    r"|^(?:about|regarding|as for)) (?!(?:that|it|this|so|too much|anything)\W*(?:$|[,.;]))"
    r"(?P<what>[^.!?;:]{2,100})\W*$"
)
_OF_A_REASON = frozenset(
    terms(
        """private personal confidential sensitive embarrassing secret oops whoops ugh hmm wait
        sorry wrong window chat mistake accident said say told tell shared share sharing mentioned
        sent send typed meant mean wish regret brought much information second thought thinking
        think probably maybe honestly know comfortable uncomfortable thanks thank okay ok thing one
        favour favor last actually rather quite pretty kind drop"""
    )
)


def regrets(before: str) -> bool:
    return bool(_REGRET.search(before))


def thing_in(before: str) -> str:
    """Such as "my illness" in "I wish I hadn't told you about my illness"."""
    found = _REFERS.search(before[-clauses.MAX_SENTENCE_CHARS :])
    return found["what"] if found and not is_only_a_reason(found["what"]) else ""


def is_only_a_reason(before: str) -> bool:
    """Such as "Oops, that was private". It tells nothing, so "that" is an earlier message."""
    return set(terms(clauses.without_filler(before + " "))) <= _OF_A_REASON
