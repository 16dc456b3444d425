"""Calibrating a model on a fixed set of messages, each with a memory that bears on it."""

from importlib.resources import files

import numpy as np

from memstream_workers.domain.memory import Content
from memstream_workers.models.deep import DEFAULT_MODEL, DeepModel, model_id
from memstream_workers.models.embeddings import EndpointModel
from memstream_workers.ranking.calibration import DEFAULT, Calibration


def pairs() -> list[list[str]]:
    """They are model-written, and no two are about the same thing."""
    text = files(__package__).joinpath("calibration.tsv").read_text(encoding="utf-8")
    return [line.split("\t") for line in text.splitlines()]


def measure(model: DeepModel) -> Calibration:
    """Takes about a second of a CPU."""
    messages, memories = zip(*pairs(), strict=True)
    stored = model.embed_memories([Content("", text) for text in memories])
    asked = [model.embed_query(text) for text in messages]
    return Calibration.of(np.stack(asked), np.stack([chunks[0] for chunks in stored]))


async def measure_endpoint(model: EndpointModel) -> Calibration:
    messages, memories = zip(*pairs(), strict=True)
    asked = await model.embed_fixed(messages, query=True)
    return Calibration.of(asked, await model.embed_fixed(memories, query=False))


def calibration_of(model: DeepModel) -> Calibration:
    return DEFAULT if model.id == model_id(DEFAULT_MODEL) else measure(model)
