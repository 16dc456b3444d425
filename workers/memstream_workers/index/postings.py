"""The inverted index: for each term, the chunks that hold it and how often."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from memstream_workers.index.columns import Ints
from memstream_workers.text.terms import Terms

# In the tail, a run is merged into the one before it unless that is this many times larger.
_FAN_OUT = 4
_TINY, _FULL = 2048, 20_000
"""A run with fewer postings than the first always takes more, and one with the second never."""


class Run(NamedTuple):
    """The postings of consecutive chunks, which are numbered from zero. It never changes."""

    terms: Terms
    """Sorted, and each there once."""
    starts: NDArray[np.uint32]
    """Where each term's postings start, and where the last term's end."""
    chunks: NDArray[np.unsignedinteger[Any]]
    counts: NDArray[np.uint8]

    @classmethod
    def of(cls, terms: Terms, lengths: Sequence[int]) -> "Run":
        """From the chunks' terms, end to end, and how many each chunk has."""
        chunks = np.repeat(np.arange(len(lengths), dtype=np.uint64), lengths)
        pairs, counts = np.unique(terms.astype(np.uint64) << 32 | chunks, return_counts=True)
        return _packed(pairs >> 32, pairs.astype(np.uint32), np.minimum(counts, 255))

    def joined(self, later: "Run", offset: int) -> "Run":
        """With a run whose first chunk is `offset` after this one's."""
        terms = np.concatenate([np.repeat(run.terms, np.diff(run.starts)) for run in (self, later)])
        chunks = np.concatenate([self.chunks, later.chunks.astype(np.uint32) + offset])
        order = np.argsort(terms, kind="stable")
        return _packed(terms[order], chunks[order], np.r_[self.counts, later.counts][order])


def _packed(terms: NDArray[Any], chunks: NDArray[Any], counts: NDArray[Any]) -> Run:
    """From postings that are sorted by term."""
    distinct, starts = np.unique(terms, return_index=True)
    return Run(
        distinct.astype(np.uint32),
        np.append(starts, len(terms)).astype(np.uint32),
        chunks.astype(np.min_scalar_type(chunks.max(initial=0))),
        counts.astype(np.uint8),
    )


class Postings:
    """One run for each large segment, and a tail of small runs that merge as they grow."""

    def __init__(self) -> None:
        self._runs: list[Run] = []
        self._first_chunks: list[int] = []
        self.nbytes = 0

    def add(self, first_chunk: int, run: Run) -> None:
        runs, firsts = self._runs, self._first_chunks
        while runs and len(runs[-1].chunks) < min(_FAN_OUT * len(run.chunks) + _TINY, _FULL):
            self.nbytes -= _weigh(runs[-1])
            run = runs.pop().joined(run, first_chunk - firsts[-1])
            first_chunk = firsts.pop()
        runs.append(run)
        firsts.append(first_chunk)
        self.nbytes += _weigh(run)

    def find(self, terms: Terms) -> tuple[Ints, Ints, NDArray[np.uint8]]:
        """For each posting of these terms: the term's place among them, its chunk and its count.

        The postings of any one chunk come in the order of the terms.
        """
        places, firsts, wanted = [0], [0], terms.tolist()
        chunks: list[NDArray[Any]] = [np.zeros(0, np.uint8)]
        counts = [np.zeros(0, np.uint8)]
        for first, run in zip(self._first_chunks, self._runs, strict=True):
            # numpy's own search would give up the GIL once for each run.
            known, starts = run.terms.data, run.starts.data
            for place, term in enumerate(wanted):
                if (at := bisect_left(known, term)) < len(known) and known[at] == term:
                    places.append(place)
                    firsts.append(first)
                    chunks.append(run.chunks[starts[at] : starts[at + 1]])
                    counts.append(run.counts[starts[at] : starts[at + 1]])
        sizes = np.array(list(map(len, chunks)))
        found = np.concatenate(chunks, dtype=np.intp) + np.array(firsts).repeat(sizes)
        return np.array(places).repeat(sizes), found, np.concatenate(counts)


def _weigh(run: Run) -> int:
    return 500 + sum(array.nbytes for array in run)
