"""Cosines between a vector and a pool's chunks."""

import numpy as np

from memstream_workers.domain.memory import Vectors
from memstream_workers.domain.packing import unit_rows
from memstream_workers.index import codes
from memstream_workers.index.bodies import VectorKind
from memstream_workers.index.columns import Floats, Ints, Mask
from memstream_workers.index.index import Index
from memstream_workers.ranking.pool import Pool


def cosines(pool: Pool, kind: VectorKind, vector: Vectors) -> Floats:
    """For every chunk. In a pool that is not exact they are estimates, which need no fetch.

    A deep cosine means nothing unless its memory is `refined`.
    """
    if pool.is_exact:
        return exact_cosines(pool, kind, vector, np.arange(len(pool.stored_chunks)))

    def estimated(index: Index) -> Floats:
        if not codes.fits(index.chunks[kind], vector):
            return np.zeros(len(index.chunks), np.float32)
        return codes.cosines(index.chunks[kind], index.chunks[f"{kind}_scale"], vector)

    return pool.per_chunk(estimated)


def exact_cosines(pool: Pool, kind: VectorKind, vector: Vectors, chunks: Ints) -> Floats:
    found = np.empty(len(chunks), np.float32)
    for index, own, stored in _loaded(pool, chunks):
        found[own] = index.bodies.cosines(kind, stored, vector)
    return found


def chunk_vectors(pool: Pool, kind: VectorKind, chunks: Ints) -> Vectors:
    """The unit vectors of some chunks. For deep vectors, their memories must all be refined."""
    parts = [(own, index.bodies.vectors(kind, at)) for index, own, at in _loaded(pool, chunks)]
    rows = np.empty((len(chunks), parts[0][1].shape[1]), np.float32)
    for own, vectors in parts:
        rows[own] = vectors
    return unit_rows(rows)


def refined(pool: Pool, vector: Vectors | None) -> Mask:
    """The memories whose deep vectors can be compared with this one."""
    fits = [vector is not None and codes.fits(i.chunks["deep"], vector) for i in pool.indexes]
    comparable: Mask = pool.column("refined") & (all(fits) or np.array(fits)[pool.source])
    return comparable


def _loaded(pool: Pool, chunks: Ints) -> list[tuple[Index, Mask, Ints]]:
    """Each index that holds any of these chunks, which of them, and its own numbers for them."""
    pool.load(owners := pool.owners(chunks))
    stored = pool.stored_chunks[chunks] - pool.chunk_offsets[pool.source[owners]]
    return [(index, own, stored[own]) for index, own in pool.by_index(owners)]
