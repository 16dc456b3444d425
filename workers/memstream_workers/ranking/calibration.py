"""One scale for the cosines of every model, so that one threshold serves them all."""

from dataclasses import dataclass

import numpy as np

from memstream_workers.domain.memory import Vectors
from memstream_workers.index.columns import Floats

_LEAST_GAP = 0.01


@dataclass(frozen=True, slots=True)
class Calibration:
    """A model's mean cosines on the pairs of `models/calibration.tsv`."""

    unrelated: float
    """Between a message and any memory but its own."""
    borderline: float
    """Halfway between its cosines with its own memory and with the nearest of the others."""

    @classmethod
    def of(cls, messages: Vectors, memories: Vectors) -> "Calibration":
        """From the unit vectors of the pairs."""
        cosines = messages @ memories.T
        others = cosines[~np.eye(len(cosines), dtype=bool)].reshape(len(cosines), -1)
        borderline = (cosines.diagonal().mean() + others.max(axis=1).mean()) / 2
        return cls(float(others.mean()), float(borderline))

    def __call__(self, cosines: Floats) -> Floats:
        """What the default model would give for texts that are as alike."""
        if self == DEFAULT:
            return cosines
        gap = max(self.borderline - self.unrelated, _LEAST_GAP)
        slope = (DEFAULT.borderline - DEFAULT.unrelated) / gap
        return (cosines - self.unrelated) * slope + DEFAULT.unrelated


DEFAULT = Calibration(unrelated=0.078, borderline=0.376)
"""Of the default model."""
QUICK = Calibration(unrelated=0.023, borderline=0.27)
"""Of the quick vectors."""
