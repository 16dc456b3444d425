"""What is worked out from memories before they can be ranked.

A long text is cut into chunks of a few sentences. Each chunk has its own terms and vectors.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from more_itertools import chunked, constrained_batches

from memstream_workers.domain.chunks import Span, chunk_spans
from memstream_workers.domain.memory import Content, Vectors
from memstream_workers.domain.packing import unpack
from memstream_workers.support.turns import give_way
from memstream_workers.text.escapes import readable
from memstream_workers.text.metadata import metadata_terms
from memstream_workers.text.quick import quick_embedder
from memstream_workers.text.terms import Terms, terms_of_each

# A few milliseconds of work, whose scratch memory stays in the processor's cache.
_CHARS_AT_ONCE = 1 << 15
# Texts of one length share their array operations. Each of those lets go of the GIL, and during a
# bulk load must then wait for it.
_EMBEDDED_AT_ONCE = 1000


class Analysis(NamedTuple):
    """Of at least one memory. All but `spans` describe the memories' chunks, end to end."""

    spans: list[list[Span]]
    """For each memory, where its chunks lie in its text."""
    terms: Terms
    lengths: list[int]
    """How many terms each chunk has."""
    metadata_lengths: list[int]
    """How many of those come from metadata. They are for look-ups, and no part of its length."""
    quick: Vectors


def analyse(contents: Sequence[Content]) -> Analysis:
    spans, terms, lengths, metadata_lengths = [], [], [], []
    texts: list[str] = []
    for run in constrained_batches(contents, _CHARS_AT_ONCE, get_len=_scratch, strict=False):
        give_way()
        worded, carried = [], []
        for content in run:
            spans.append(own := chunk_spans(text := content.text))
            texts += [readable(content, text[start:end]) for start, end in own]
            carried += [metadata_terms(content.metadata), *[b""] * (len(own) - 1)]
            worded += texts[-len(own) :]
            if content.tool:
                worded[-len(own)] = f"{content.tool} {worded[-len(own)]}"
        found, counts = terms_of_each(worded, carried)
        terms.append(found)
        lengths += counts
        metadata_lengths += [len(packed) // 4 for packed in carried]
    quick = []
    for some in chunked(texts, _EMBEDDED_AT_ONCE):
        give_way()
        quick.append(quick_embedder().embed(some))
    return Analysis(spans, np.concatenate(terms), lengths, metadata_lengths, np.concatenate(quick))


def deep_vectors(packed: Sequence[bytes], chunks: Sequence[int]) -> Vectors:
    """Memories' stored vectors, end to end. A memory gets exactly one for each of its chunks."""
    give_way()
    return np.concatenate(
        [
            own if len(own) == count else np.resize(own, (count, own.shape[1]))
            for own, count in zip(map(unpack, packed), chunks, strict=True)
        ]
    )


def _scratch(content: Content) -> int:
    return len(content.text) + 100
