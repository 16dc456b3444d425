"""The sentences and clauses of a message by their places in it, and what cutting them leaves."""

from collections.abc import Iterable

from memstream_workers.domain.chunks import Span
from memstream_workers.extraction import clauses
from memstream_workers.extraction.reading import Reader
from memstream_workers.text.words import stems

_MAX_SPANS = 32
"""A message that would lose more stretches than this goes whole."""


def clause_spans(text: str, sentence: Span, reader: Reader) -> list[Span]:
    """Each but the first begins with the word that joins it to the one before."""
    start, end = sentence
    if end - start > clauses.MAX_SENTENCE_CHARS:
        return [sentence]
    joints = [start + joint for joint, _ in reader.read(text[start:end]).joints]
    return list(zip([start, *joints], [*joints, end], strict=True))


def without(text: str, spans: Iterable[Span]) -> str:
    edges = [0, *(edge for span in merged(text, spans) for edge in span), len(text)]
    return "".join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))


def merged(text: str, spans: Iterable[Span]) -> list[Span]:
    """In order and apart, each with the white space after it."""
    found: list[Span] = []
    for start, end in sorted(spans):
        while end < len(text) and text[end].isspace():
            end += 1
        if found and start <= found[-1][1]:
            start, end = found[-1][0], max(end, found.pop()[1])
        found.append((start, end))
    if found and found[-1][1] == len(text):
        found[-1] = len(text[: found[-1][0]].rstrip()), len(text)
    return found


def to_cut(text: str, spans: Iterable[Span]) -> tuple[Span, ...]:
    """None of them, which stands for the whole text, if what they leave says nothing."""
    cuts = merged(text, spans)
    says_more = stems(clauses.without_filler(without(text, cuts) + " "))
    return tuple(cuts) if says_more and len(cuts) <= _MAX_SPANS else ()
