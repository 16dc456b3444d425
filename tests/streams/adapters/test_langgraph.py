from typing import TypedDict

import pytest
from langgraph.graph import START, StateGraph
from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore

from memstream import InvalidInput, wire
from memstream.adapters.langgraph import MemstreamStore
from support.deployment import eventually

ITEMS = [
    (("users", "ann", "food"), "a", {"text": "Loves spicy ramen", "stars": 5, "by": {"app": "x"}}),
    (("users", "ann", "food"), 'b."', {"text": "Hates olives", "stars": 1}),
    (("users", "ann", "trips"), "a", {"text": "Took the train to Porto", "stars": 3}),
    (("users", "anna"), "a", {"text": "Cooks ramen at home", "stars": 4}),
    (("team",), "empty", {"stars": 0}),
]


@pytest.fixture
def store(embedded, scope):
    return MemstreamStore(scope, embedded.client)


def plain(items):
    return [(item.namespace, item.key, item.value) for item in items]


def test_it_answers_as_langgraphs_own_store_does(store, embedded, scope):
    embedded.client.send({"scope": scope, "session": "chat", "text": "ramen"})

    def exercise(each):
        for item in ITEMS:
            each.put(*item)
        each.put(("team",), "gone", {"stars": 1})
        each.delete(("team",), "gone")
        filters = [None, {"stars": {"$gte": 3, "$ne": 4}}, {"by": {"app": "x"}}, {"stars": 1}]
        return [
            plain(each.get(namespace, key) for namespace, key, _ in ITEMS),
            each.get(("team",), "gone"),
            *(plain(each.search(("users",), filter=wanted)) for wanted in filters),
            plain(each.search(("users", "ann"), offset=1, limit=5)),
            each.list_namespaces(),
            each.list_namespaces(prefix=("users", "*"), max_depth=2),
            each.list_namespaces(suffix=("food",)),
        ]

    assert exercise(store) == exercise(InMemoryStore())
    assert plain(store.search(("users", "ann"), query="ramen", limit=1)) == ITEMS[:1]
    assert plain(store.search((), query="ramen", filter={"stars": 4})) == ITEMS[3:4]


def test_a_filter_finds_an_item_that_ranks_below_the_last_hit(store, monkeypatch):
    for item in ITEMS:
        store.put(*item)
    monkeypatch.setattr(wire, "MAX_HITS", 2)
    assert plain(store.search((), query="ramen", filter={"stars": 3})) == ITEMS[2:3]
    assert len(store.search((), query="ramen")) == len(ITEMS)


def test_large_values_indexing_expiry_and_refusals(store):
    large = {"file": "filler line\n" * 7000 + "The spare fuse is in bin Q9."}
    store.put(("files",), "large", large)
    store.put(("files",), "hidden", {"text": "spare fuse"}, index=False)
    store.put(("brief",), "a", {"n": 1}, ttl=0.01)
    assert [item.value for item in store.search(("files",), query="spare fuse")] == [large]
    assert store.get(("files",), "hidden").value == {"text": "spare fuse"}
    eventually(lambda: store.get(("brief",), "a") is None)
    with pytest.raises(InvalidInput, match="not JSON"):
        store.put(("files",), "bad", {"a": object()})


async def test_a_graph_remembers_between_runs(store):
    class State(TypedDict):
        visits: int

    async def visit(state: State, *, store: BaseStore):
        last = await store.aget(("counts",), "visits")
        visits = (last.value["n"] if last else 0) + 1
        await store.aput(("counts",), "visits", {"n": visits})
        return {"visits": visits}

    graph = StateGraph(State).add_node(visit).add_edge(START, "visit").compile(store=store)
    assert [(await graph.ainvoke({"visits": 0}))["visits"] for _ in range(3)] == [1, 2, 3]


def test_a_value_comes_back_as_it_was_put_or_is_refused(store):
    coin = {"token": "0x" + "A0b86991c6" * 4}
    store.put(("coins",), "a", coin)
    for value in ({"token": "a1B2" * 8}, {"note": "<private>7731</private>"}):
        with pytest.raises(InvalidInput, match="unchanged"):
            store.put(("coins",), "a", value)
    assert store.get(("coins",), "a").value == coin
