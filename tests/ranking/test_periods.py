"""A period that a question names outranks chance differences, and never a real one."""

import itertools

import pytest

from memstream_workers.ranking import pool
from support.samples import DAY, NOW, filler, found, index_of, memory, search

pytestmark = pytest.mark.usefixtures("with_and_without_model")

DISHES = ("pizza", "tacos", "ramen")


def daily(texts, **content):
    """One a day, and the last of them yesterday."""
    days = range(len(texts), 0, -1)
    return [
        memory(str(n), t, time=NOW - n * DAY, **content) for n, t in zip(days, texts, strict=True)
    ]


@pytest.mark.parametrize("others", [0, 300])
@pytest.mark.parametrize(
    ("said", "dishes", "asked"),
    [
        ("For dinner I had {}", DISHES, "What did I have for dinner yesterday?"),
        ("I ate {} tonight.", ("a roast dinner", "soup", "bibimbap"), "what did I eat yesterday"),
        ("저녁으로 {} 먹었어", ("피자를", "타코를", "라면을"), "어제 저녁에 뭐 먹었지?"),
        ("夕食は{}でした", ("ピザ", "寿司", "ラーメン"), "きのうの夕食は何だった？"),
        ("Akşam yemeğinde {} yedim", DISHES, "Dün akşam ne yedim?"),
    ],
)
def test_yesterday_comes_first_among_the_alike(said, dishes, asked, others):
    for order in itertools.permutations(dishes):
        dinners = daily([said.format(dish) for dish in order], role="user")
        assert found(index_of(*filler(others), *dinners), asked)[0] == "1"


@pytest.mark.parametrize("exact_chunks", [pool.EXACT_CHUNKS, 100])
def test_it_does_so_among_years_of_them(monkeypatch, exact_chunks):
    monkeypatch.setattr(pool, "EXACT_CHUNKS", exact_chunks)
    texts = [f"For dinner I had {dish}" for dish in (*DISHES * 300, "some leftover borscht")]
    best = search(index_of(*daily(texts)), "What did I have for dinner yesterday?")[0]
    assert best.memory.content.id == "1"
    assert sum(best.signals.values()) == pytest.approx(best.score)


@pytest.mark.parametrize("said", ["A delivery of {} arrived.", "Received {} on March {}."])
def test_a_range_comes_first(said):
    things = ("lamps", "paper", "two chairs", "a parcel", "coffee", "toner", "a package")
    index = index_of(*daily([said.format(thing, 11 + n) for n, thing in enumerate(things)]))
    assert set(found(index, "what arrived before March 13?")[:2]) == {"7", "6"}


def test_another_days_yesterday_is_no_match():
    index = index_of(
        *daily(["Yesterday I had pizza for dinner.", "Rain.", "I had soup for dinner."])
    )
    assert found(index, "What did I have for dinner yesterday?")[0] == "1"


def test_a_real_match_outside_the_period_stays_first():
    upgrade = memory("it", "The Kubernetes upgrade failed on two nodes.", time=NOW - 20 * DAY)
    index = index_of(*filler(time=NOW - DAY), upgrade)
    assert found(index, "What went wrong with the Kubernetes upgrade yesterday?")[0] == "it"
