"""Which of a user's categories a sentence belongs to, by the plain multilingual encoder.

The note model's adapter is left out: it was trained to tell what lasts, not what a text is about.
"""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np

from memstream_workers.domain.categories import Category
from memstream_workers.domain.memory import Vectors
from memstream_workers.domain.packing import unit_rows
from memstream_workers.models.encoder import Encoder
from memstream_workers.text.questions import is_question

_ORDINARY = Path(__file__).with_name("ordinary.txt")
"""Everyday sentences, model-written. "The parcel came on time" is near a complaint about a late
parcel, but nearer to one of these."""
_ORDINARY_WEIGHT = 0.5
_BAR = 0.16


class Matcher:
    """Blocks. Raises Unavailable or SetupError if the encoder cannot be loaded."""

    def __init__(self, encoder: str) -> None:
        self._encoder = Encoder(encoder)
        self._ordinary = self._vectors(_ORDINARY.read_text("utf-8").splitlines())
        self._centre = lru_cache(maxsize=4096)(self._centre_of)

    def path_of(self, categories: Sequence[Category], sentence: str) -> str | None:
        """A question matches only a category that has one among its examples."""
        if is_question(sentence):
            categories = [c for c in categories if any(map(is_question, c.examples))]
        if not categories:
            return None
        vector = self._vectors([sentence])[0]
        nearness = np.concatenate([self._centre(category) for category in categories]) @ vector
        margin = nearness.max() - _ORDINARY_WEIGHT * (self._ordinary @ vector).max()
        return categories[int(nearness.argmax())].path if margin >= _BAR else None

    def _centre_of(self, category: Category) -> Vectors:
        texts = [f"{category.name}: {category.description}", *category.examples]
        return unit_rows(self._vectors(texts).mean(axis=0, keepdims=True))

    def _vectors(self, texts: Sequence[str]) -> Vectors:
        return unit_rows(np.stack([self._encoder.read(text)[0].mean(axis=0) for text in texts]))
