"""What a text is about, as one vector of the plain multilingual encoder."""

from memstream_workers.domain.memory import Vectors
from memstream_workers.domain.packing import unit_rows
from memstream_workers.models.encoder import Encoder


def meaning_of(encoder: Encoder, text: str) -> Vectors:
    vector: Vectors = unit_rows(encoder.read(text)[0].mean(axis=0, keepdims=True))[0]
    return vector
