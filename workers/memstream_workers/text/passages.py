"""The part of a long text that answers a query."""

import re

from memstream_workers.domain.chunks import Span
from memstream_workers.text.terms import query_terms, terms

_SENTENCE = re.compile(r".{1,160}?(?:[.!?](?=\s)|[。！？\n]|$)|.{1,160}(?=\s)|.{1,160}", re.DOTALL)


def best_sentence(text: str, span: Span, query: str) -> int:
    """Where the sentence of this span with most of the query's keywords starts."""
    wanted = set(query_terms(query).tolist())
    sentences = _SENTENCE.finditer(text, *span)
    best = max(
        sentences, key=lambda s: len(wanted.intersection(terms(s[0]).tolist())), default=None
    )
    return span[0] if best is None else best.start()
