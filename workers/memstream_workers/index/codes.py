"""Codes: vectors at two bits a dimension, which give cosines to about 0.02. A stored format.

Each dimension is rounded to -3, -1, 1 or 3. The low bits of all dimensions form one plane, and the
high bits another. A query has three planes. A dot product then needs only the number of bits that
differ between each pair of planes.
"""

import numpy as np
from numpy.typing import NDArray

from memstream_workers.domain.memory import Vectors

Codes = NDArray[np.uint64]
"""Its three axes are the plane, the word of 64 dimensions, and the vector."""

# For each number of planes, the step that suits normal values best, in standard deviations.
_STEPS = {2: 0.996, 3: 0.586}
_PLANES, _QUERY_PLANES = 2, 3
_AT_ONCE = 8192


def encode(vectors: Vectors, planes: int = _PLANES) -> tuple[Codes, Vectors]:
    """The codes of unit vectors, and the scale of each that leaves its cosines unbiased."""
    dim, half = vectors.shape[1], 2 ** (planes - 1)
    if dim % 64:
        vectors = np.pad(vectors, ((0, 0), (0, -dim % 64)))
    levels = np.floor(vectors * np.float32(dim**0.5 / _STEPS[planes])).clip(-half, half - 1)
    # Padding would add to every product, so the query's alternates in sign.
    if planes == _QUERY_PLANES:
        levels[:, dim::2] = -1
    own = np.einsum("ij,ij->i", 2 * levels + 1, vectors)
    numbers = (levels + half).astype(np.uint8)
    bits = [np.packbits(numbers & (1 << plane), axis=1) for plane in range(planes)]
    codes = np.stack(bits).view("<u8").transpose(0, 2, 1)
    return codes, ((own > 0) / np.maximum(own, 1e-9)).astype(np.float32)


def fits(codes: NDArray[np.uint64], vector: Vectors) -> bool:
    """Whether there are codes, and they are of vectors as long as this one."""
    return codes.ndim == 3 and codes.shape[1] == -(-len(vector) // 64)


def cosines(codes: Codes, scales: Vectors, vector: Vectors) -> Vectors:
    asked, (scale,) = encode(vector[None], _QUERY_PLANES)
    weights = 2 ** np.add.outer(np.arange(_QUERY_PLANES), np.arange(_PLANES)).astype(np.uint16)
    words = codes.shape[1]
    differing = np.zeros(len(scales), np.float32)
    for start in range(0, len(scales), _AT_ONCE):
        at = slice(start, start + _AT_ONCE)
        counts = np.empty((_QUERY_PLANES, _PLANES, words, len(scales[at])), np.uint8)
        for plane, own in np.ndindex(weights.shape):
            np.bitwise_count(codes[own, :, at] ^ asked[plane], out=counts[plane, own])
        summed = counts.sum(axis=2, dtype=np.uint16 if words < 48 else np.uint32)
        differing[at] = (summed * weights[..., None]).sum(axis=(0, 1), dtype=summed.dtype)
    alike = 64 * words * int(weights.sum())
    found: Vectors = (alike - 2 * differing) * (scales * scale)
    return found
