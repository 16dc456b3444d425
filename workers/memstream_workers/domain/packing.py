"""Vectors as stored: int8, with a scale per row.

Format 1, little-endian: version (u8), rows (u32), dimensions (u32), a float32 scale per row, then
the rows.

Format 2 is for a text whose vectors would not fit in a log record. Each run of neighbouring rows
shares one stored row, their mean. The header is the same, and the runs' length follows from it.
"""

import struct

import numpy as np
from numpy.typing import NDArray

from memstream.errors import SetupError
from memstream_workers.domain.memory import Vectors

_PLAIN, _POOLED = 1, 2
_MAX_BYTES = 850_000
"""It decides the length of format 2's runs, so it is part of the format."""
_MAX_NUMBERS = 1 << 24
"""Of pooled vectors once they are unpacked: the longest text, with 8,192 dimensions."""
_HEAD = struct.Struct("<BII")


def unit_rows(rows: Vectors) -> Vectors:
    """Each row at length one. A row of zeros stays as it is."""
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None]
    unit: Vectors = rows / np.maximum(lengths, np.float32(1e-12))
    return unit


def quantise(vectors: Vectors) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """Rows rounded to int8, and the scale that takes each back to length one.

    Rounding the result again gives the same integers, so vectors may be repacked without drift.
    """
    finite = np.where(np.isfinite(vectors), vectors, 0).astype(np.float32, copy=False)
    peaks = np.abs(finite).max(axis=1, keepdims=True, initial=1e-12)
    rounded = np.rint(finite * (127 / peaks))
    lengths = np.sqrt(np.einsum("ij,ij->i", rounded, rounded))
    return rounded.astype(np.int8), 1 / np.maximum(lengths, np.float32(1))


def pack(vectors: Vectors) -> bytes:
    count, dim = vectors.shape
    if (run := _run_length(count, dim)) > 1:
        vectors = np.add.reduceat(vectors, np.arange(0, count, run))
    rows, scales = quantise(vectors)
    head = _HEAD.pack(_POOLED if run > 1 else _PLAIN, count, dim)
    return head + scales.astype("<f4").tobytes() + rows.tobytes()


def unpack(data: bytes) -> Vectors:
    """Raises SetupError for a newer format, and ValueError for damaged bytes."""
    if data and data[0] > _POOLED:
        raise SetupError(f"stored vectors have format {data[0]}; upgrade memstream to read them")
    if len(data) < _HEAD.size:
        raise ValueError("stored vectors are cut short")
    version, count, dim = _HEAD.unpack_from(data)
    run = _run_length(count, dim) if version == _POOLED and count * (4 + dim) <= _MAX_NUMBERS else 1
    stored = -(-count // run)
    if version < _PLAIN or len(data) != _HEAD.size + stored * (4 + dim):
        raise ValueError("stored vectors do not match their header")
    scales = np.frombuffer(data, "<f4", stored, _HEAD.size)
    rows = np.frombuffer(data, np.int8, stored * dim, _HEAD.size + 4 * stored)
    vectors: Vectors = rows.reshape(stored, dim) * scales[:, None]
    return vectors if run == 1 else np.repeat(vectors, run, axis=0)[:count]


def width_of(data: bytes) -> int:
    return int(_HEAD.unpack_from(data)[2])


def _run_length(count: int, dim: int) -> int:
    room = max(1, (_MAX_BYTES - _HEAD.size) // (4 + dim))
    return max(1, -(-count // room))
