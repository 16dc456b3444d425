"""Tables kept as one array for each column."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Ints = NDArray[np.signedinteger[Any]]
Floats = NDArray[np.floating[Any]]
Mask = NDArray[np.bool_]


class Columns:
    """Named arrays that grow together, along their last axis."""

    def __init__(self, kinds: Mapping[str, DTypeLike]) -> None:
        self._arrays = {name: np.zeros(0, kind) for name, kind in kinds.items()}
        self._count = self._room = 0

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self._arrays[name][..., : self._count]

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self._arrays.values())

    def reserve(self, room: int) -> None:
        if room > self._room:
            self._room = max(room, self._room * 17 // 16 + 8)
            for name, old in self._arrays.items():
                self._arrays[name] = np.zeros((*old.shape[:-1], self._room), old.dtype)
                self[name][:] = old[..., : self._count]

    def extend(self, count: int) -> slice:
        """Add entries of zeros, and return where they are."""
        self.reserve(self._count + count)
        self._count += count
        return slice(self._count - count, self._count)

    def set(self, name: str, at: slice | Ints, values: NDArray[Any]) -> None:
        """For a column with several axes, whose shape is known only from its first values."""
        if self._arrays[name].shape[:-1] != values.shape[:-1]:
            self._arrays[name] = np.zeros((*values.shape[:-1], self._room), values.dtype)
        self[name][..., at] = values


def ranges(starts: Ints, sizes: Ints) -> Ints:
    """`range(start, start + size)` for each pair, end to end."""
    shifts = np.repeat(starts - (np.cumsum(sizes) - sizes), sizes)
    joined: Ints = shifts + np.arange(len(shifts))
    return joined
