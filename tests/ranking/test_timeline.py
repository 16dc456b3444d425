"""A timeline is whole, or says what it left out."""

import pytest

from memstream_workers.ranking.timeline import timeline
from memstream_workers.ranking.tracing import Trace
from support.samples import DAY, NOW, filler, found, index_of, memory, query


def told(*texts):
    return [memory(str(n), text, time=NOW - DAY + n) for n, text in enumerate(texts)]


def chat(*texts):
    """The user and the assistant take turns."""
    roles = ("user", "assistant")
    return [
        memory(f"turn-{n}", text, time=NOW - 2 * DAY + n, session="s", role=roles[n % 2])
        for n, text in enumerate(texts)
    ]


def traced(memories, subject, hops=2):
    line = timeline([index_of(*filler(), *memories)], query(subject, limit=100), hops)
    left = {via[-1]: (reason, count) for via, reason, count in line.unfollowed}
    return [one.content.id for _, one, _ in line.steps], left


@pytest.mark.parametrize(
    ("metadata", "subject"),
    [
        ({"order_id": 63001}, "63001"),
        ({"order": "63001"}, "order #63001"),
        ({"ticketId": 17}, "#17"),
        ({"shipment": {"parcels": ["PK-77", "PK-78"]}}, "pk77"),
    ],
)
def test_an_identifier_in_metadata_is_found(metadata, subject):
    near = memory("near", "Shipped by UPS.", metadata={"order_id": 630012, "parcel": "PK-771"})
    memories = [memory("it", "Shipped by DHL.", metadata=metadata), near]
    assert traced(memories, subject) == (["it"], {})
    assert found(index_of(*filler(), *memories), subject)[0] == "it"


def test_metadata_links_things_but_not_messages_or_other_orders():
    def event(id, **metadata):
        return memory(id, "Updated.", metadata={"customer_id": "C-4471", **metadata})

    memories = [
        event("order", order_id=63001, refund_id="RF-2001", trace_id="7f3a9c01"),
        memory("refund", "RF-2001 was paid."),
        memory("same trace", "Hello.", metadata={"trace_id": "7f3a9c01"}),
        *(event(f"other-{n}", order_id=63002 + n) for n in range(3)),
    ]
    assert traced(memories, "63001") == (["order", "refund"], {"C-4471": ("shared", 3)})


def test_a_label_on_every_memory_does_not_lead_a_search():
    about = memory("about", "We dropped gpt-4o for its price.")
    index = index_of(about, *filler(60, metadata={"model": "gpt-4o"}))
    assert found(index, "why not gpt-4o?", min_relevance=0.8) == ["about"]
    assert timeline([index], query("gpt-4o", limit=100), 0).steps[60:]


CRACKED = ("Order 41007 came cracked.", "I am sorry. Is the box damaged?", "Yes, it is.")
LOST = told("RPL-3001 was lost by the courier.")


@pytest.mark.parametrize("lead", ["", "We take every such report seriously.\n" * 40])
def test_a_link_made_later_in_the_conversation_is_followed(lead):
    steps, left = traced(
        [*chat(*CRACKED, f"{lead}I created replacement RPL-3001."), *LOST], "41007"
    )
    assert (steps[0], steps[-2:], left) == ("turn-0", ["turn-3", "0"], {})


def test_a_number_that_the_assistant_asked_for_does_not_change_the_subject():
    asked = ("Order 41007 came cracked.", "What is on the label?", "It says ZX-20931.")
    assert "0" in traced([*chat(*asked, "I created RPL-3001."), *LOST], "41007")[0]


def test_a_conversation_that_moves_on_links_nothing():
    start = ("Order 41007 came cracked.", "I have refunded it.")
    other = chat(*start, "And order 41052 is late.", "I created RPL-3001.")
    assert traced([*other, *LOST], "41007") == (["turn-0", "turn-1"], {})

    unsure = chat(*start, "My kettle KT-200 leaks too.", "I created RPL-3001.")
    steps, left = traced([*unsure, *LOST], "41007")
    assert (steps, left) == (
        ["turn-0", "turn-1"],
        {"KT-200": ("aside", 1), "RPL-3001": ("aside", 2)},
    )


@pytest.mark.parametrize(
    ("updates", "steps", "left"), [(17, 18, {}), (230, 1, {"RPL-3001": ("common", 230)})]
)
def test_a_busy_link_is_followed_or_named(updates, steps, left):
    memories = told("Order 41007 is replaced by RPL-3001.", *["RPL-3001 moved."] * updates)
    shown, unfollowed = traced(memories, "41007")
    assert (len(shown), unfollowed) == (steps, left)


def test_timetables_and_prices_do_not_flood_a_timeline():
    timetables = [f"Flights today: HT{200 + n} and HT136." for n in range(20)]
    memories = told("Booking 41007 is on HT136, for $1440.", "A sofa is $1440.", *timetables)
    assert traced(memories, "41007") == (["0"], {"HT136": ("common", 20)})


def test_a_distant_link_is_followed_or_named():
    chain = told(
        "41007 became RPL-31.", "RPL-31 has CL-902.", "CL-902 has RF-55.", "RF-55 is paid."
    )
    assert traced(chain, "41007") == (["0", "1", "2"], {"RF-55": ("hops", 1)})
    assert traced(chain, "41007", hops=3) == (["0", "1", "2", "3"], {})


def test_a_list_of_links_is_named():
    memories = told("41007 goes as PK-101, PK-102 and PK-103.", "PK-102 is late.")
    assert traced(memories, "41007") == (["0"], {"PK-102": ("listed", 1)})


def test_a_link_in_the_middle_of_a_long_story_is_followed_or_counted(monkeypatch):
    routine = ["41007 is waiting."] * 30
    memories = told(*routine, "41007 became RPL-3001.", *routine, "RPL-3001 came.")
    assert "61" in traced(memories, "41007")[0]
    monkeypatch.setattr(Trace, "MOST_SEEDS", 20)
    assert timeline([index_of(*memories)], query("41007"), 2).unexamined == 41
