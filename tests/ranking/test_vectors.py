"""Scopes in which only some memories have deep vectors that a query can be compared with."""

import numpy as np
import pytest

from support.samples import filler, found, index_of, memory, search


def refined(model, memories):
    for one, deep in zip(
        memories, model.embed_memories([m.content for m in memories]), strict=True
    ):
        one.deep = deep
    return memories


def test_meaning_is_found_whichever_memories_are_refined(default_model):
    asked = "which pet do we have"
    for refine_target, step in [(True, 1), (False, 1), (True, 2), (False, 2), (True, 50)]:
        target, others = memory("dog", "Our puppy is a beagle."), filler()
        refined(default_model, others[::step] + [target] * refine_target)
        assert (
            found(index_of(*others, target), asked, deep=default_model.embed_query(asked))[0]
            == "dog"
        )


def test_vectors_of_another_size_are_not_compared():
    index = index_of(memory("a", "kiln", deep=np.ones((1, 8), np.float32)))
    assert "deep" not in search(index, "kiln", deep=np.ones(4, np.float32))[0].signals


@pytest.mark.parametrize("deep", [False, True])
def test_min_relevance_empties_a_query_about_nothing_stored(default_model, deep):
    memories = [*filler(), memory("it", "I am allergic to peanuts.")]
    index = index_of(*(refined(default_model, memories) if deep else memories))
    for asked, expected in [("peanut allergy", ["it"]), ("quantum chromodynamics", [])]:
        vector = default_model.embed_query(asked) if deep else None
        assert found(index, asked, deep=vector, min_relevance=0.35) == expected
