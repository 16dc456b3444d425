import json

import pytest

from memstream_workers.ranking.timeline import timeline
from support.samples import DAY, NOW, filler, found, index_of, memory, query, search

pytestmark = pytest.mark.usefixtures("with_and_without_model")


def said(id, text, day, **fields):
    return memory(id, text, time=NOW - (30 - day) * DAY, **fields)


@pytest.fixture(scope="module")
def shop(with_and_without_model):
    listing = json.dumps([{"order_id": n, "parcel": f"PK-{n}7"} for n in (5118, 5119, 5120)])
    return index_of(
        *filler(),
        *(
            said(f"other-{n}", f"Everything about order {n} is fine: kettle KT-200 for C-4471.", 1)
            for n in range(5101, 5120)
        ),
        said("stranger", "Parcel PK-51187 is at the depot.", 2),
        said("list", listing, 2, kind="tool_result"),
        said("broken", "Order 5120, kettle KT-200, came broken.", 3, session="a", role="user"),
        said("sorry", "I am sorry, I will send another.", 3, session="a", role="assistant"),
        said("sent", "Replacement RP-77 for order 5120 was approved by Odile.", 4),
        said("lost", "The courier has lost RP-77; claim CL-9034 is open.", 9),
        said("refund", "CL-9034 is settled, and the money went back.", 12),
        said("leave", "Ask someone else while Odile is away.", 13),
    )


def steps(index, text, hops=2, **options):
    return {
        one.content.id: via for _, one, via in timeline([index], query(text, **options), hops)[1]
    }


def test_a_search_follows_identifiers_and_says_how(shop):
    hits = search(shop, "Tell me everything about order 5120", limit=5, min_relevance=0.4)
    assert {hit.memory.content.id for hit in hits} == {"list", "broken", "sent", "lost", "refund"}
    [refund] = [hit for hit in hits if hit.memory.content.id == "refund"]
    assert refund.via == ("5120", "RP-77", "CL-9034")
    assert refund.signals["thread"] > 0
    assert sum(refund.signals.values()) == pytest.approx(refund.score)


def test_a_timeline_is_in_order_and_leaves_out_other_orders(shop):
    assert list(steps(shop, "order 5120")) == [
        *("list", "broken", "sorry", "sent", "lost", "refund", "leave")
    ]
    assert list(steps(shop, "order 5120", hops=0)) == ["list", "broken", "sent"]
    assert steps(shop, "order 9999") == {}


def test_a_timeline_runs_backwards_too_and_through_what_is_filtered_out(shop):
    assert "broken" in steps(shop, "CL-9034")
    assert list(steps(shop, "5120", since=NOW - 19 * DAY)) == ["refund", "leave"]


def test_a_limit_keeps_what_is_nearest_the_subject(shop):
    _, kept, omitted, *_ = timeline([shop], query("5120", limit=3), 2)
    assert ([one.content.id for _, one, _ in kept], omitted) == (["list", "broken", "sent"], 4)


def test_a_person_or_plain_words_can_be_the_subject(shop):
    assert {"sent", "leave", "lost"} <= steps(shop, "Odile").keys()
    assert steps(shop, "lost claim")["refund"] == ("lost claim", "CL-9034")
    assert "lost" in found(shop, "What did Odile approve?", limit=6)
