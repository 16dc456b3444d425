import random

import pytest
from benchmarks.chaos.checker import Expected
from benchmarks.chaos.faults import FAULTS, schedule


@pytest.fixture
def expected():
    expected = Expected("depot")
    for text in ("a v1 dock 2", "a v2 dock 5", "b v1 kiln", "c v1 fuse", "d v1 gate"):
        expected.wrote(text)
    expected.forgot(["c", "d"])
    expected.wrote("d v2 gate")
    return expected


RIGHT = ["a v2 dock 5", "b v1 kiln", "d v2 gate"]


@pytest.mark.parametrize(
    ("found", "kinds"),
    [
        (RIGHT, []),
        (RIGHT[1:], ["lost"]),
        ([*RIGHT, "b v1 kiln"], ["doubled"]),
        ([*RIGHT, "c v1 fuse"], ["come back"]),
        (["a v1 dock 2", *RIGHT[1:]], ["stale"]),
        ([*RIGHT, "z v1 crane"], ["unknown"]),
    ],
)
def test_each_broken_promise_is_named(expected, found, kinds):
    assert [violation.kind for violation in expected.compare(found)] == kinds


def test_a_read_of_some_names_answers_only_for_those(expected):
    assert expected.compare(["b v1 kiln"], among=["b", "c"]) == []
    assert [violation.detail for violation in expected.compare([], among=["b", "c"])] == ["b"]


def test_the_seed_fixes_a_schedule_that_leaves_out_no_fault():
    first, again, other = (schedule(list(FAULTS), 50, random.Random(seed)) for seed in (1, 1, 2))
    assert first == again != other
    assert (len(first), set(first)) == (50, set(FAULTS))
