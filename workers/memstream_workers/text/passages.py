"""The part of a long text that answers a query."""

import re

from memstream_workers.domain.chunks import Span
from memstream_workers.text.sentences import sentence_spans
from memstream_workers.text.terms import query_terms, terms

# A very long sentence, such as a line of JSON, is judged in parts.
_PART = re.compile(r".{1,160}(?=\s|$)|.{1,160}", re.DOTALL)


def best_sentence(text: str, span: Span, query: str) -> int:
    """Where the sentence of this span with most of the query's terms starts."""
    wanted = set(query_terms(query).tolist())
    parts = (part for own in sentence_spans(text, *span) for part in _PART.finditer(text, *own))
    best = max(parts, key=lambda p: len(wanted.intersection(terms(p[0]).tolist())), default=None)
    return span[0] if best is None else best.start()
