import random
from types import SimpleNamespace

import pytest
from benchmarks.chaos import stores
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


@pytest.mark.parametrize(
    ("notes", "kinds"),
    [
        ([("a v2 is done", ["a"])], []),
        ([("a v2 is done", ["a"])] * 2, ["doubled"]),
        ([("m9 v1 is done", ["a"])], ["unfounded"]),
        ([("The fuse is new", ["c"])], ["unfounded"]),
        ([("The fuse is new", [])], ["unfounded"]),
        ([("m9 v1 is done", ["f" * 32])], ["unfounded"]),
        ([("The gate is new", ["f" * 32])], []),
    ],
)
def test_a_dreamt_note_must_rest_on_what_is_still_there(expected, notes, kinds):
    found = [SimpleNamespace(text=text, sources=sources) for text, sources in notes]
    assert [violation.kind for violation in expected.compare_dreamt(found)] == kinds


async def test_text_left_in_any_store_and_a_wrong_count_are_found(bench):
    expected = Expected(bench.scope.name)

    def found(notes=0):
        archived = stores.archived(bench.bucket)
        violations = stores.check(bench.hot.rows, bench.bucket, archived, notes, expected)
        return [each.detail for each in violations]

    async def write(name):
        expected.wrote(text := f"{name} v1 kiln")
        await bench.send({"id": name, "text": text})

    await write("m1")
    await write("m2")
    await bench.tier(after_days=40)
    await write("m3")
    await bench.trim()
    assert found() == []
    assert found(notes=1) == ["stats say 1 notes, and Milvus holds 0"]

    expected.forgot(["m1", "m3"])
    assert found() == ["m3 v1 in Milvus", "m1 v1 in the bucket", "m3 v1 in the archive"]
    await bench.forget(ids=["m1", "m3"])
    await bench.tier()
    assert found() == []
