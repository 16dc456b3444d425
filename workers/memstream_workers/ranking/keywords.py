"""BM25 over a pool's chunks and sessions, and exact matches of identifiers."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from memstream_workers.domain.memory import Memory
from memstream_workers.index.columns import Floats, Ints, Mask
from memstream_workers.ranking.pool import Pool
from memstream_workers.text.identifiers import exact_pattern, identifier_terms
from memstream_workers.text.metadata import as_metadata, carried_ids
from memstream_workers.text.terms import Terms

K1 = 1.2
B = 0.5
SESSION_B = 0.75

_FEW = 48


class Keywords:
    """Where some distinct terms occur in a pool."""

    def __init__(self, pool: Pool, terms: Terms) -> None:
        self._pool, self.terms = pool, terms
        found = []
        for index, offset in zip(pool.indexes, pool.chunk_offsets.tolist(), strict=True):
            term, chunk, count = index.postings.find(terms)
            inside = (chunk := pool.chunk_numbers.take(chunk + offset, mode="clip")) >= 0
            found.append((term[inside], chunk[inside].astype(np.intp), count[inside]))
        # A chunk's postings come in the order of the terms, so its sums never vary.
        self._term, self._chunk, self._count = map(np.concatenate, zip(*found, strict=True))

    @cached_property
    def idf(self) -> Floats:
        holding = np.bincount(self._term, minlength=len(self.terms))
        return _idf(holding, len(self._pool.stored_chunks))

    def chunk_scores(self) -> Floats:
        pool, lengths = self._pool, self._pool.chunk_lengths
        mean = pool.remembered("mean_length", lambda: max(float(lengths.mean()), 1))
        weights = self.idf[self._term] * _saturated(self._count, lengths[self._chunk] / mean, B)
        return _sums(self._chunk, weights, len(lengths))

    def coverage(self) -> Floats:
        """For each chunk, the share of the terms that it holds, with rare ones counting more."""
        shares = self.idf / max(float(self.idf.sum()), 1e-9)
        return _sums(self._chunk, shares[self._term], len(self._pool.stored_chunks))

    def session_scores(self) -> Floats:
        """The BM25 of each session as one text, by the pool's session numbers."""
        pool = self._pool
        lengths = pool.remembered("session_lengths", lambda: _session_lengths(pool))
        present, sessions = np.count_nonzero(lengths[1:]), pool.sessions[pool.owners(self._chunk)]
        # One number for each posting, which sorts by term and session and ends with the count.
        packed = np.sort(((self._term * len(lengths) + sessions) << 8 | self._count)[sessions > 0])
        starts = np.flatnonzero(np.diff(packed >> 8, prepend=-1))
        term, session = np.divmod(packed[starts] >> 8, len(lengths))
        relative = lengths[session] * present / max(lengths[1:].sum(), 1)
        weights = _idf(np.bincount(term), int(present))[term]
        weights *= _saturated(np.add.reduceat(packed & 255, starts), relative, SESSION_B)
        return _sums(session, weights, len(lengths))

    def held_by(self, chunks: Ints) -> Mask:
        """For each of these distinct chunks, which of the terms it holds."""
        rows = np.zeros(len(self._pool.stored_chunks), np.uint16)
        rows[chunks] = 1 + np.arange(len(chunks))
        held = np.zeros((1 + len(chunks), len(self.terms)), bool)
        held[rows[self._chunk], self._term] = True
        return held[1:]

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
        mask[self._pool.owners(chunks)] = True
        return mask


def holders(pool: Pool, identifier: str, most_read: int | None, *, labels: bool = False) -> Ints:
    """The places of the memories that hold an identifier, in their text or their metadata.

    The index knows only which memories hold all of its parts, so they must be read. If there are
    more than `most_read` of them, they are all taken to hold it. A value in the metadata of much
    of the pool, such as a model's name, counts only with `labels`.
    """
    if not len(parts := identifier_terms(identifier)):
        return np.zeros(0, np.intp)
    # Only an episode's metadata is the user's.
    carrying = Keywords(pool, np.sort(as_metadata(parts))).holding_all() & pool.episodes
    carrying &= labels or not is_common(int(carrying.sum()), pool)
    found = np.flatnonzero(Keywords(pool, parts).holding_all() | carrying)
    if not len(found) or (most_read is not None and len(found) > most_read):
        return found
    search, reads_metadata = exact_pattern(identifier).search, carrying.any()

    def holds(memory: Memory) -> bool:
        content = memory.content
        if content.tool == identifier or search(content.text):
            return True
        return bool(reads_metadata) and any(search(id_) for _, id_ in carried_ids(content.metadata))

    return found[pool.tested(found, holds)]


def is_common(count: int, pool: Pool) -> bool:
    """Whether what this many memories hold is all over the pool, and so sets none of them apart."""
    return count > max(_FEW, len(pool) // 20)


def _session_lengths(pool: Pool) -> Floats:
    sessions = np.r_[pool.sessions, pool.sessions[pool.further_owners]]
    return np.bincount(sessions, pool.chunk_lengths).astype(np.float64)


def _idf(holding: Ints, total: float) -> Floats:
    return np.asarray(np.log1p((total - holding + 0.5) / (holding + 0.5)))


def _saturated(counts: NDArray[np.number], relative_lengths: Floats, b: float) -> Floats:
    return np.asarray(counts * (K1 + 1) / (counts + K1 * (1 - b + b * relative_lengths)))


def _sums(groups: Ints, weights: Floats, size: int) -> Floats:
    sums = np.zeros(size, np.float32)
    np.add.at(sums, groups, weights.astype(np.float32))
    return sums
