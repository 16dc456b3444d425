from dataclasses import astuple
from types import SimpleNamespace

import numpy as np
import pytest

from memstream_workers.domain.packing import unit_rows
from memstream_workers.models.calibration import calibration_of, measure, pairs
from memstream_workers.models.deep import DEFAULT_MODEL, load_deep_model
from memstream_workers.ranking.calibration import DEFAULT, QUICK, Calibration
from memstream_workers.ranking.relevance import FLOOR, bar
from memstream_workers.text.quick import quick_embedder
from support.samples import filler, index_of, memory, search


@pytest.fixture(scope="module")
def model():
    return load_deep_model(DEFAULT_MODEL)


def test_the_figures_that_ship_are_those_of_the_set(model):
    assert astuple(measure(model)) == pytest.approx(astuple(DEFAULT), abs=0.01)
    quick = Calibration.of(*map(quick_embedder().embed, zip(*pairs(), strict=True)))
    assert astuple(quick) == pytest.approx(astuple(QUICK), abs=0.01)


def test_a_model_whose_cosines_all_run_high_has_the_same_floor(model):
    def squeezed(rows):
        return unit_rows(np.hstack([rows, np.full((len(rows), 8), 0.6, np.float32)]))

    other = SimpleNamespace(
        id="other",
        embed_memories=lambda contents: list(map(squeezed, model.embed_memories(contents))),
        embed_query=lambda text: squeezed(model.embed_query(text)[None])[0],
    )
    memories = [*filler(20), memory("dog", "Our puppy is a beagle.")]
    for one, deep in zip(
        memories, other.embed_memories([m.content for m in memories]), strict=True
    ):
        one.deep = deep
    index, calibration = index_of(*memories), calibration_of(other)

    def found(text, calibration):
        deep = other.embed_query(text)
        hits = search(index, text, deep=deep, calibration=calibration, min_relevance=FLOOR)
        return [hit.memory.content.id for hit in hits]

    assert found("which breed of dog do we have", calibration) == ["dog"]
    assert found("What's 15% of 240?", calibration) == []
    assert found("What's 15% of 240?", DEFAULT), "without calibration, everything passes"


def test_a_larger_scope_takes_a_closer_match():
    assert bar(1) < bar(100) < bar(10_000) <= bar(10_000_000) < 1
