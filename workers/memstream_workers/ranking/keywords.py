"""BM25 over a pool's chunks and sessions."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from memstream_workers.index.postings import Ints
from memstream_workers.index.whole import Moments
from memstream_workers.ranking.pool import Floats, Mask, Pool
from memstream_workers.text.identifiers import exact_pattern, identifier_terms
from memstream_workers.text.terms import Terms

K1 = 1.2
B = 0.5
SESSION_B = 0.75
# Past this many candidates, holding all of an identifier's parts counts as holding it.
_MAX_CHECKED = 2000


class Keywords:
    """Where some distinct terms occur in a pool."""

    def __init__(self, pool: Pool, terms: Terms) -> None:
        self._pool, self.terms = pool, terms
        found = []
        for index, places in zip(pool.indexes, pool.chunk_places, strict=True):
            term, chunk, count = index.postings.find(terms)
            found.append(np.array([term, places[chunk], count]))
        postings = np.concatenate(found, axis=1)
        # A chunk's postings come in the order of the terms, so its sums never vary.
        self._term, self._chunk, self._count = postings[:, postings[1] >= 0]
        self._lengths = pool.chunk_lengths

    @cached_property
    def _sizes(self) -> Moments:
        return self._pool.moments("terms", self._lengths, self._pool.owners)

    @cached_property
    def idf(self) -> Floats:
        pool, count = self._pool, len(self.terms)
        holding = np.bincount(self._term, minlength=count)
        for number, whole in pool.wholes.items():
            inside = pool.source[pool.owners[self._chunk]] == number
            own = np.bincount(self._term[inside], minlength=count)
            known = [whole.holding.get(term, 0) for term in self.terms.tolist()]
            holding += np.maximum(np.array(known, np.intp) - own, 0)
        return idf(holding, max(self._sizes.size, len(self._lengths)))

    def chunk_scores(self) -> Floats:
        relative = self._lengths[self._chunk] / max(self._sizes.mean, 1)
        weights = self.idf[self._term] * saturated(self._count, relative, B)
        return _sums(self._chunk, weights, len(self._lengths))

    def coverage(self) -> Floats:
        """For each chunk, the share of the terms that it holds, rare ones counting more."""
        held = _sums(self._chunk, self.idf[self._term], len(self._lengths))
        return held / max(float(self.idf.sum()), 1e-9)

    def session_scores(self) -> Floats:
        """BM25 of each session as one text, by the pool's session numbers."""
        sessions = self._pool.sessions[self._pool.owners]
        lengths = np.bincount(sessions, self._lengths)
        present = np.count_nonzero(lengths[1:])
        inside = sessions[self._chunk] > 0
        pairs = self._term[inside] * len(lengths) + sessions[self._chunk[inside]]
        pairs, which = np.unique(pairs, return_inverse=True)
        term, session = np.divmod(pairs, len(lengths))
        relative = lengths[session] * present / max(lengths[1:].sum(), 1)
        weights = idf(np.bincount(term), int(present))[term]
        weights *= saturated(np.bincount(which, self._count[inside]), relative, SESSION_B)
        return _sums(session, weights, len(lengths))

    def held_by(self, chunks: Ints) -> Mask:
        """For each of these distinct chunks, which of the terms it holds."""
        rows = np.full(len(self._lengths), len(chunks))
        rows[chunks] = np.arange(len(chunks))
        held = np.zeros((len(chunks) + 1, len(self.terms)), bool)
        held[rows[self._chunk], self._term] = True
        return held[:-1]

    def holding_all(self) -> Mask:
        """The memories that hold every term, in any of their chunks."""
        mask = np.ones(len(self._pool), bool)
        for place in range(len(self.terms)):
            mask &= self._holding(self._chunk[self._term == place])
        return mask

    def holding_any(self) -> Mask:
        return self._holding(self._chunk)

    def _holding(self, chunks: Ints) -> Mask:
        mask = np.zeros(len(self._pool), bool)
        mask[self._pool.owners[chunks]] = True
        return mask


def idf(holding: Ints, total: float) -> Floats:
    return np.asarray(np.log1p((total - holding + 0.5) / (holding + 0.5)))


def saturated(counts: NDArray[np.number], relative_lengths: Floats, b: float) -> Floats:
    weights = counts * (K1 + 1) / (counts + K1 * (1 - b + b * relative_lengths))
    return np.asarray(weights, np.float64)


def _sums(groups: Ints, weights: Floats, size: int) -> Floats:
    return np.bincount(groups, weights, size).astype(np.float64, copy=False)


def exact_matches(pool: Pool, wanted: list[str]) -> Floats:
    """For each memory, the share of the identifiers that it holds."""
    held = np.zeros(len(pool))
    for identifier in wanted:
        parts = identifier_terms(identifier)
        if not len(parts):
            continue
        candidates = np.flatnonzero(Keywords(pool, parts).holding_all())
        if 0 < len(candidates) <= _MAX_CHECKED:
            search = exact_pattern(identifier).search
            contents = map(pool.content, candidates.tolist())
            candidates = candidates[
                [c.tool == identifier or bool(search(c.text)) for c in contents]
            ]
        held[candidates] += 1 / len(wanted)
    return held
