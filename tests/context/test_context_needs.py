"""A context holds what the reply needs, and the caller can steer it."""

import json

import pytest

from context.building import build, dreamt, ids, talk
from memstream.times import parse_zone
from support.samples import DAY, NOW, filler, memory

CHORES = filler(session="chores", role="user", time=NOW - 40 * DAY)
TRIP = talk(
    "trip",
    2,
    "I need a ferry from Ancona to Split in May.",
    "The night crossing has cabins from 89 euros.",
    "Book a cabin for two.",
    "Done. Do you want the sea view or the cheaper inner cabin?",
)


@pytest.mark.parametrize(
    "asked",
    [
        "What did we talk about last time?",
        "Do que falámos da última vez?",
        "Worüber haben wir letztes Mal gesprochen?",
        "О чём мы говорили в прошлый раз?",
        "我们上次聊了什么？",
        "What did we discuss on Monday?",
    ],
)
def test_the_last_session_is_recapped(asked):
    memories = [*CHORES, *TRIP, *talk("hello", 1, "hi", "Hello!"), *talk("now", 0, asked)]
    parts = build(memories, asked, session="now").parts
    recap = [part.source[1].content.id for part in parts if part.entry.tag == "last_session"]
    assert recap[:4] == [turn.content.id for turn in TRIP]


def test_a_short_reply_finds_the_open_question():
    later = talk("later", 1, "What is the capital of Peru?", "Lima.")
    text = build([*CHORES, *TRIP, *later], "the second one please").text
    assert "cheaper inner cabin?" in text
    assert build([*CHORES, *TRIP], "quantum chromodynamics").text == ""


def test_a_result_comes_with_its_call_and_without_its_bulk():
    parcels = [
        {"parcel": f"PK-{n}", "status": "sent", "url": "https://x/y"} for n in range(100, 400)
    ]
    parcels[217]["status"] = "held at customs"
    result = json.dumps({"page": 1, "parcels": parcels})
    steps = {"session": "s", "tool": "track"}
    memories = [
        *CHORES,
        memory("call", '{"depot": "Leith"}', kind="tool_call", metadata={"call_id": 1}, **steps),
        memory("other", '{"depot": "Hull"}', kind="tool_call", metadata={"call_id": 2}, **steps),
        memory("result", result, kind="tool_result", metadata={"call_id": 1}, **steps),
    ]
    text = build(memories, "Where is PK-317?").text
    assert "{parcel: PK-317, status: held at customs" in text
    assert "Leith" in text and "Hull" not in text


def test_other_orders_stay_out():
    others = [
        turn
        for n in range(5101, 5120)
        for turn in talk(f"s{n}", 9, f"Tell me about order {n}.", f"That order is fine, {n % 50}.")
    ]
    ours = talk("a", 5, "Order 5120 came broken.", "Sorry! RP-77 replaces it.")
    ours += talk("b", 3, "RP-77 never came.", "Then I have refunded you.")
    context = build(others + ours, "Tell me everything about order 5120", 1000)
    assert ids(context) == [turn.content.id for turn in ours]


MOVE = [
    *talk("a", 60, "Hello, I live in Ghent, by the canal.", "Ghent is lovely, I will note it."),
    *talk("b", 10, "We have moved to Bristol at last."),
    dreamt("old", "I live in Ghent.", 60, "a-0", status="superseded", successor="new"),
    dreamt("new", "We have moved to Bristol.", 10, "b-0"),
    dreamt("cat", "My cat is Miso.", 30),
    dreamt("told", "Has a bike.", 70, origin="explicit"),
]


def test_dreamt_notes_are_dated_and_the_newest_of_a_topic_is_first():
    parts = build(MOVE, "bike and cat", min_relevance=0, layers=["note"]).parts
    assert [part.entry.text for part in parts] == [
        "- Has a bike.",
        "- We have moved to Bristol. (2026-03-08)",
        "- My cat is Miso. (2026-02-16)",
    ]
    assert "2026-03-09" in build(MOVE, "Bristol", zone=parse_zone("+14:00")).text


@pytest.mark.parametrize("layers", [None, ["episode"]])
@pytest.mark.parametrize("max_tokens", [50, 70, 90, 120, 400])
def test_an_old_value_never_stands_alone(max_tokens, layers):
    text = build(MOVE, "Ghent canal", max_tokens, layers=layers).text
    assert "Ghent" not in text or "Bristol" in text or "(changed 2026-03-08)" in text
    assert max_tokens < 400 or "by the canal. (changed 2026-03-08)" in text


def test_the_value_that_held_at_the_time_asked_about():
    text = build(MOVE, "Where did I live in February?").text
    assert "- I live in Ghent. (2026-01-17, until 2026-03-08)" in text
    text = build(MOVE, "Where do I live?", until=NOW - 20 * DAY).text
    assert "- I live in Ghent. (2026-01-17)" in text and "Bristol" not in text


def test_a_note_passes_a_filter_by_its_source():
    text = build(MOVE, "Bristol and Miso", roles=["user"], since=NOW - 20 * DAY).text
    assert "Bristol. (2026" in text and "Miso" not in text


def test_a_share_keeps_a_scope_from_being_crowded_out():
    grumbles = """pinch badly|leak in rain|smell odd|squeak loudly|came scuffed|feel heavy
        |look cheap|lack laces|rub heels|fade fast|slip on ice|cost plenty|arrived late|run small"""
    chat = [
        memory(grumble, f"Boots {grumble.strip()}; {m.content.text[:-1].lower()}, so refund.")
        for grumble, m in zip(grumbles.split("|"), filler(), strict=False)
    ]
    policies = [memory("rule", "Footwear may be returned for 30 days.")]
    asked = [*chat, *filler()], "Can I return my boots for a refund?", 200
    assert "30 days" not in build(*asked, shared=policies).text
    shared = build(*asked, shared=policies, shares={1: 0.3})
    assert "30 days" in shared.text and "Boots" in shared.text
