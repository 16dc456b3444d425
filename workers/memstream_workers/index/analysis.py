"""What is worked out from memories' texts before they can be ranked."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from more_itertools import constrained_batches

from memstream_workers.domain.chunks import Span, chunk_spans
from memstream_workers.domain.memory import Content, Vectors
from memstream_workers.support.turns import give_way
from memstream_workers.text.quick import quick_embedder
from memstream_workers.text.terms import Terms, terms_of_each

# A few milliseconds' work, whose scratch memory stays in the processor's cache.
_CHARS_AT_ONCE = 1 << 15


class Analysis(NamedTuple):
    """Of consecutive memories. All but `chunks` are of their chunks, end to end."""

    chunks: list[int]
    """How many each memory has."""
    spans: list[Span]
    terms: Terms
    lengths: list[int]
    """In terms."""
    quick: Vectors


def analysed(contents: Sequence[Content]) -> Iterator[Analysis]:
    for run in constrained_batches(contents, _CHARS_AT_ONCE, get_len=_scratch, strict=False):
        give_way()
        counts, spans, texts, worded = [], [], [], []
        for content in run:
            own = chunk_spans(text := content.text)
            counts.append(len(own))
            spans += own
            texts += [text[start:end] for start, end in own]
            worded += texts[-len(own) :]
            if content.tool:
                worded[-len(own)] = f"{content.tool} {worded[-len(own)]}"
        yield Analysis(counts, spans, *terms_of_each(worded), quick_embedder().embed(texts))


def _scratch(content: Content) -> int:
    return len(content.text) + 100
