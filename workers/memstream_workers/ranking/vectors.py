"""Cosines between a query and a pool's chunks."""

import numpy as np
from numpy.typing import NDArray

from memstream_workers.domain.memory import Vectors
from memstream_workers.domain.packing import quantise, unit_rows
from memstream_workers.index.postings import Ints
from memstream_workers.ranking.pool import Floats, Mask, Pool

# Small enough to stay in the processor's cache, and for BLAS to start no threads.
_BLOCK_ROWS = 256


def quick_cosines(pool: Pool, vector: Vectors) -> Floats:
    parts = [
        _dots(index.quick[: index.chunk_count], vector)[at] * index.chunks["quick_scale"][at]
        for index, at in zip(pool.indexes, pool.chunks, strict=True)
    ]
    return np.concatenate(parts)


def deep_cosines(pool: Pool, vector: Vectors | None) -> tuple[Floats, Mask]:
    """A cosine per chunk, and which memories have one. The rest are zero."""
    parts, comparable = [], []
    for index, at in zip(pool.indexes, pool.chunks, strict=True):
        comparable.append(vector is not None and index.deep.shape[1] == len(vector))
        if vector is not None and comparable[-1]:
            dots = _dots(index.deep[: index.chunk_count], vector)
            parts.append(dots[at] * index.chunks["deep_scale"][at])
        else:
            parts.append(np.zeros(len(at)))
    refined = pool.column("refined") & np.repeat(comparable, pool.sizes)
    return np.concatenate(parts) * refined[pool.owners], refined


def chunk_vectors(pool: Pool, chunks: Ints, *, deep: bool) -> Vectors:
    """Unit rows for some of the pool's chunks. For deep ones, they must all be refined."""
    sources, own = pool.source[pool.owners[chunks]], np.concatenate(pool.chunks)[chunks]
    tables = [index.deep if deep else index.quick for index in pool.indexes]
    rows = np.empty((len(chunks), tables[sources[0]].shape[1]), np.float32)
    for source in np.unique(sources).tolist():
        rows[sources == source] = tables[source][own[sources == source]]
    return unit_rows(rows)


def _dots(rows: NDArray[np.int8], vector: Vectors) -> Floats:
    """Sums of products of int8 are exact in float32, so a row's place cannot change its score."""
    rounded, scale = quantise(vector[None])
    query = rounded[0].astype(np.float32)
    dots = np.empty(len(rows), np.float32)
    for start in range(0, len(rows), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        np.dot(rows[block].astype(np.float32), query, out=dots[block])
    return dots.astype(np.float64) * float(scale[0])
