import operator

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memstream.errors import InvalidInput
from memstream_workers.domain import filters
from memstream_workers.domain.filters import Condition, condition_of

STORED = {
    "tags": ["work", "urgent"],
    "order": 7.0,
    "paid": True,
    "sizes": [1, 9],
    "due": "2026-03-31T15:00:00+00:00",
    "place": {"city": "Ghent", "floor": 2},
    "shift": {"in": "09:00", "out": "17:00"},
    "limit": {"gt": 3},
    "or": "Oregon",
    "$browser": "Firefox",
    "nothing": None,
}


@pytest.mark.parametrize(
    "wanted",
    [
        {"tags": "work"},
        {"tags": ["work", "urgent"]},
        {"order": 7, "paid": True},
        {"order": {"in": [5, 7]}},
        {"order": {"$gt": 6, "$lte": 7}},
        {"tags": {"nin": ["home"]}},
        {"absent": {"ne": 1}},
        {"absent": {"exists": False}, "nothing": {"exists": True}},
        {"nothing": None},
        {"order": {"not": {"lt": 3}}},
        {"due": {"gte": "2026-03-31", "lte": "2026-03-31"}},
        {"due": {"lt": "2026-03-31T09:00:00-07:00"}},
        {"OR": [{"order": 1}, {"and": [{"paid": True}, {"not": {"tags": "home"}}]}]},
        {"NOT": [{"order": 1}, {"order": 2}]},
        {"place": {"floor": 2.0, "city": "Ghent"}},
        {"shift": {"in": "09:00", "out": "17:00"}},
        {"limit": {"gt": 3}},
        {"or": "Oregon", "$browser": "Firefox"},
    ],
    ids=str,
)
def test_matches(wanted):
    assert condition_of(wanted).holds(STORED)


@pytest.mark.parametrize(
    "wanted",
    [
        {"tags": "wor"},
        {"tags": ["work"]},
        {"tags": {"ne": "work"}},
        {"paid": 1},
        {"paid": {"gt": 0}},
        {"order": "7"},
        {"order": 7, "paid": False},
        {"order": {"in": []}},
        {"sizes": {"gt": 2, "lt": 8}},
        {"due": {"gt": "2026-03-31"}},
        {"absent": None},
        {"place": {"city": "Ghent"}},
        {"not": [{"order": 1}, {"order": 7}]},
    ],
    ids=str,
)
def test_does_not_match(wanted):
    assert not condition_of(wanted).holds(STORED)


@pytest.mark.parametrize(
    ("wanted", "cause"),
    [
        ({"a": {"$size": 2}}, "'.size' is not an operator"),
        ({"a": {"contains": "x"}}, "'contains' is not an operator"),
        ({"a": {"gt": 1, "ltee": 5}}, "'ltee' is not an operator"),
        ({"$nor": [{"a": 1}]}, "is not an operator"),
        ({"a": {"in": 5}}, "in takes a list"),
        ({"a": {"gt": "five"}}, "a range takes numbers"),
        ({"and": []}, "none may be empty"),
        ({"or": [{}]}, "none may be empty"),
        ({"not": {}}, "none may be empty"),
    ],
    ids=str,
)
def test_is_refused(wanted, cause):
    with pytest.raises(InvalidInput, match=cause):
        condition_of(wanted)


words = st.sampled_from(["a", "b", "and", "OR", "not", "in", "$gt", "lte", "ne", "exists", "eq"])
values = st.recursive(
    st.none() | st.booleans() | st.integers(0, 2) | st.sampled_from([1.0, "x", "2026-03-31"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(words, inner, max_size=2),
    max_leaves=6,
)
objects = st.dictionaries(words, values, min_size=1, max_size=2)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(objects, objects)
def test_a_filter_matches_its_own_spelling_and_is_the_same_once_stored(wanted, other):
    try:
        condition = condition_of(wanted)
    except InvalidInput:
        return
    # A forget's tags select equal values, so they never reach further than its filter.
    assert condition.holds(wanted)
    stored = msgspec.json.decode(msgspec.json.encode(condition), type=Condition)
    assert stored.holds(other) == condition.holds(other)


def test_alternatives_for_one_key_are_one_look_up():
    condition = condition_of({"or": [{"k": n} for n in range(1000)]})
    assert len(condition.parts) == 2
    assert condition.holds({"k": [5000, 999]}) and not condition.holds({"k": 1000})


def test_a_long_list_is_read_once_however_many_conditions_test_it(monkeypatch):
    condition = condition_of({"and": [{"k": {"ne": -n, "gte": n}} for n in range(1, 500)]})
    reads = []
    for name in ("_value", "_number"):
        real = getattr(filters, name)
        monkeypatch.setattr(filters, name, lambda value, real=real: reads.append(1) or real(value))
    assert condition.holds({"k": list(range(1000))})
    assert len(reads) < 2100


@settings(derandomize=True, max_examples=100, deadline=None)
@given(
    st.dictionaries(st.sampled_from(["gt", "gte", "lt", "lte"]), st.integers(0, 5), min_size=1),
    st.lists(st.integers(0, 5), max_size=4),
)
def test_a_range_holds_if_one_member_meets_all_its_bounds(bounds, members):
    compare = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}
    meets = any(all(compare[op](each, edge) for op, edge in bounds.items()) for each in members)
    assert condition_of({"k": bounds}).holds({"k": members}) == meets
