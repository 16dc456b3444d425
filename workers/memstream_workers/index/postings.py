"""An inverted index in a few flat arrays."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from memstream_workers.text.terms import Terms

Ints = NDArray[np.intp]

# A run is merged into the one before it until that is this many times larger, or both are tiny.
_FAN_OUT = 4
_TINY_RUN = 2048


class _Run(NamedTuple):
    """Postings sorted by term."""

    terms: Terms
    chunks: NDArray[np.uint32]
    counts: NDArray[np.uint8]


class Postings:
    """Which chunks hold which terms. Sorted runs of growing size keep additions cheap."""

    def __init__(self) -> None:
        self._runs: list[_Run] = []

    @property
    def nbytes(self) -> int:
        return sum(400 + 9 * len(run.terms) for run in self._runs)

    def add(self, first_chunk: int, terms: Terms, lengths: Sequence[int]) -> None:
        """Index consecutive chunks, given their terms end to end and how many each has."""
        self._push(_run_of(first_chunk, terms, lengths))

    def add_packed(self, first_chunk: int, packed: "PackedPostings") -> None:
        terms = np.repeat(packed.terms, np.diff(packed.starts))
        self._push(_Run(terms, packed.chunks.astype(np.uint32) + first_chunk, packed.counts))

    def _push(self, run: _Run) -> None:
        while self._runs and len(self._runs[-1].terms) < max(_FAN_OUT * len(run.terms), _TINY_RUN):
            run = _merged(self._runs.pop(), run)
        self._runs.append(run)

    def find(self, terms: Terms) -> tuple[Ints, Ints, Ints]:
        """For each posting of these terms: the term's place among them, its chunk and its count."""
        found = [np.zeros((3, 0), np.intp)]
        for run in self._runs:
            starts = run.terms.searchsorted(terms)
            sizes = run.terms.searchsorted(terms, "right") - starts
            at = ranges(starts, sizes)
            places = np.repeat(np.arange(len(terms)), sizes)
            found.append(np.array([places, run.chunks[at], run.counts[at]], np.intp))
        places, chunks, counts = np.concatenate(found, axis=1)
        return places, chunks, counts

    def keep(self, kept: NDArray[np.bool_]) -> None:
        """Drop the other chunks, and number those kept from zero."""
        numbers = (np.cumsum(kept) - 1).astype(np.uint32)
        for place, run in enumerate(self._runs):
            at = kept[run.chunks]
            self._runs[place] = _Run(run.terms[at], numbers[run.chunks[at]], run.counts[at])


class PackedPostings(NamedTuple):
    """Postings that never change, in a third of the room: each term is there once."""

    terms: Terms
    starts: NDArray[np.uint32]
    """Where each term's postings start, and where the last end."""
    chunks: NDArray[np.unsignedinteger]
    counts: NDArray[np.uint8]

    @classmethod
    def of(cls, terms: Terms, lengths: Sequence[int]) -> "PackedPostings":
        run = _run_of(0, terms, lengths)
        distinct, sizes = np.unique(run.terms, return_counts=True)
        starts = np.r_[0, np.cumsum(sizes)].astype(np.uint32)
        return cls(
            distinct, starts, run.chunks.astype(np.min_scalar_type(len(lengths))), run.counts
        )

    @property
    def nbytes(self) -> int:
        return 500 + sum(array.nbytes for array in self)

    def find(self, terms: Terms) -> Iterator[tuple[NDArray[np.unsignedinteger], NDArray[np.uint8]]]:
        """For each term, its chunks and counts."""
        # By bisect, since numpy would let go of the GIL for each of a scope's pieces.
        known, starts = self.terms.data, self.starts.data
        for term in terms.tolist():
            at = slice(starts[bisect_left(known, term)], starts[bisect_right(known, term)])
            yield self.chunks[at], self.counts[at]


def _run_of(first_chunk: int, terms: Terms, lengths: Sequence[int]) -> _Run:
    numbers = np.arange(first_chunk, first_chunk + len(lengths), dtype=np.uint64)
    pairs = terms.astype(np.uint64) << np.uint64(32) | np.repeat(numbers, lengths)
    pairs, counts = np.unique(pairs, return_counts=True)
    return _Run(
        (pairs >> np.uint64(32)).astype(np.uint32),
        pairs.astype(np.uint32),
        np.minimum(counts, 255).astype(np.uint8),
    )


def ranges(starts: Ints, sizes: Ints) -> Ints:
    """`range(start, start + size)` for each pair, end to end."""
    shifts = np.repeat(starts - (np.cumsum(sizes) - sizes), sizes)
    joined: Ints = shifts + np.arange(len(shifts))
    return joined


def _merged(older: _Run, newer: _Run) -> _Run:
    terms = np.concatenate([older.terms, newer.terms])
    chunks = np.concatenate([older.chunks, newer.chunks])
    counts = np.concatenate([older.counts, newer.counts])
    order = np.argsort(terms, kind="stable")
    return _Run(terms[order], chunks[order], counts[order])
