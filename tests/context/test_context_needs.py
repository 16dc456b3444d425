"""A context holds what the reply needs, and the caller can steer it."""

import json

import pytest

from extraction.episodes import dream
from memstream.times import parse_zone
from memstream_workers.context.builder import build_context
from memstream_workers.domain.identity import memory_key
from memstream_workers.domain.memory import Header, Memory
from memstream_workers.domain.note import Citation, Statement
from support.samples import DAY, NOW, filler, index_of, memory, query


def talk(session, days_ago, *texts):
    """The user speaks first."""
    return [
        memory(
            f"{session}-{n}",
            text,
            session=session,
            role=("user", "assistant")[n % 2],
            time=NOW - days_ago * DAY + n,
        )
        for n, text in enumerate(texts)
    ]


def dreamt(id, text, days_ago, source=None, **fields):
    cited = (Citation(source, memory_key(source), ""),) if source else ()
    fields = {"kind": "fact", "path": "about.md", "sources": cited} | fields
    statement = Statement(id=id, text=text, time=NOW - days_ago * DAY, **fields)
    sources = tuple((each.key, each.digest) for each in cited)
    header = Header(memory_key(id), 1, 1, "", NOW, NOW, statement.layer, sources=sources)
    return Memory(header, statement.content())


def block(memories, text, max_tokens=400, options=None, **filters):
    index = index_of(*memories)
    return build_context([index], query(text, **filters), max_tokens=max_tokens, **options or {})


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
    parts = block(memories, asked, options={"session": "now"}).parts
    recap = [part.source[1].content.id for part in parts if part.section == "last_session"]
    assert recap[:4] == [turn.content.id for turn in TRIP]


def test_a_short_reply_finds_the_open_question():
    later = talk("later", 1, "What is the capital of Peru?", "Lima.")
    text = block([*CHORES, *TRIP, *later], "the second one please", min_relevance=0.5).text
    assert "cheaper inner cabin?" in text
    assert block([*CHORES, *TRIP], "quantum chromodynamics", min_relevance=0.5).text == ""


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
    text = block(memories, "Where is PK-317?", min_relevance=0.5).text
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
    context = block(others + ours, "Tell me everything about order 5120", 1000)
    assert [one.content.id for _, one in context.sources] == [turn.content.id for turn in ours]


MOVE = [
    *talk("a", 60, "Hello, I live in Ghent, by the canal.", "Ghent is lovely, I will note it."),
    *talk("b", 10, "We have moved to Bristol at last."),
    dreamt("old", "I live in Ghent.", 60, "a-0", status="superseded", successor="new"),
    dreamt("new", "We have moved to Bristol.", 10, "b-0"),
    dreamt("cat", "My cat is Miso.", 30),
    dreamt("told", "Has a bike.", 70, origin="explicit"),
]


def test_dreamt_notes_are_dated_and_the_newest_of_a_topic_is_first():
    notes = [part.text for part in block(MOVE, "bike and cat").parts if part.section == "notes"]
    assert notes == [
        "- We have moved to Bristol. (2026-03-08)",
        "- My cat is Miso. (2026-02-16)",
        "- Has a bike.",
    ]
    assert "2026-03-09" in block(MOVE, "", zone=parse_zone("+14:00")).text


@pytest.mark.parametrize("layers", [None, ["episode"]])
@pytest.mark.parametrize("max_tokens", [50, 70, 90, 120, 400])
def test_an_old_value_never_stands_alone(max_tokens, layers):
    text = block(MOVE, "Ghent canal", max_tokens, min_relevance=0.4, layers=layers).text
    assert "Ghent" not in text or "Bristol" in text or "(changed 2026-03-08)" in text
    assert max_tokens < 400 or "by the canal. (changed 2026-03-08)" in text


def test_the_value_that_held_at_the_time_asked_about():
    text = block(MOVE, "Where did I live in February?").text
    assert "- I live in Ghent. (2026-01-17, until 2026-03-08)" in text
    text = block(MOVE, "Where do I live?", until=NOW - 20 * DAY).text
    assert "- I live in Ghent. (2026-01-17)" in text and "Bristol" not in text


def test_a_note_passes_a_filter_by_its_source():
    text = block(MOVE, "", roles=["user"], since=NOW - 20 * DAY).text
    assert "Bristol. (2026" in text and "Miso" not in text


def test_a_share_keeps_a_scope_from_being_crowded_out():
    grumbles = """pinch badly|leak in rain|smell odd|squeak loudly|came scuffed|feel heavy
        |look cheap|lack laces|rub heels|fade fast|slip on ice|cost plenty|arrived late|run small"""
    chat = [
        memory(grumble, f"Boots {grumble.strip()}; {m.content.text[:-1].lower()}, so refund.")
        for grumble, m in zip(grumbles.split("|"), filler(), strict=False)
    ]
    indexes = [
        index_of(*chat, *filler()),
        index_of(memory("rule", "Footwear may be sent back for 30 days.")),
    ]
    asked = query("Can I return my boots for a refund?")
    assert "30 days" not in build_context(indexes, asked, max_tokens=200).text
    shared = build_context(indexes, asked, max_tokens=200, shares={1: 0.3})
    assert "30 days" in shared.text and shared.tokens > 170


def test_too_many_constraints_are_chosen_by_relevance_and_counted():
    rules = [one.content.text.replace("The", "Never tell the") for one in filler(40)]
    notes = [memory(t, t, layer="note", kind="constraint") for t in [*rules, "No shellfish, ever."]]
    context = block(notes, "Is there shellfish in this soup?", 150)
    assert "No shellfish" in context.text
    assert 0 < context.omitted_constraints == len(notes) - len(context.sources)


def test_dreamt_rules_give_way_in_a_small_budget_but_not_in_a_large_one(note_model):
    things = ("invoices", "drafts", "photos", "tickets", "receipts", "contracts", "reports")
    rules = [f"Never delete my {thing} without asking." for thing in things]
    said = [*rules, "I'm allergic to sesame.", "I prefer small guesthouses to chain hotels."]
    dreamt = dream(*said, reader=note_model)
    notes = [Memory(memory(s.id, "", layer="note").header, s.content()) for s in dreamt]
    index, asked = index_of(*filler(), *notes), query("Which hotels do you suggest in Lisbon?")
    small, large = (build_context([index], asked, max_tokens=n) for n in (200, 1000))
    assert "guesthouses" in small.text and "sesame" in small.text
    assert small.omitted_constraints > 0
    assert all(text in large.text for text in said)
