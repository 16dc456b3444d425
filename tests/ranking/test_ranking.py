import json
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memstream_workers.index.index import Index
from memstream_workers.ranking.ranking import rank
from support.samples import (
    DAY,
    NOW,
    filler,
    found,
    index_of,
    memories_in,
    memory,
    query,
    remove,
    search,
)

pytestmark = pytest.mark.usefixtures("with_and_without_model")


@pytest.mark.parametrize(
    ("text", "asked"),
    [
        ("She was relining the kilns", "who relined a kiln"),
        ("Lunch at Café Zoë in Łódź", "cafe zoe lodz"),
        ("仓库的备用钥匙放在蓝色抽屉里", "备用钥匙"),
        ("我的猫很老", "猫"),
        ("予備の鍵は青い引き出しにある", "引き出し"),
        ("여분의 열쇠는 서랍에 있다", "열쇠"),
        ("Запасные ключи лежат в ящике", "запасной ключ"),
        ("अतिरिक्त चाबी दराज़ में है", "चाबी"),
        ("Ticket ＡＢ１２ is closed", "ab12"),
        ('{"log": "start\\nretryBudget exceeded"}', "retry budget"),
    ],
)
def test_keywords_match_across_spellings(text, asked):
    best = search(index_of(*filler(), memory("it", text)), asked)[0]
    assert best.memory.content.id == "it"
    assert best.signals["keywords"] > 1


@pytest.mark.parametrize("asked", ["anything", "???", "", " ", "\0", "the", "\ud83d", "x" * 99_999])
def test_odd_queries_and_empty_scopes(asked):
    index = index_of(memory("only", "Kiln 3 was relined"), memory("end", "", session="s"))
    assert all(math.isfinite(hit.score) for hit in search(index, asked, half_life_s=1e-320))
    remove(index, memories_in(index))
    assert search(index, asked) == search(Index(), asked) == rank([], query(asked)) == []


def test_a_blank_query_lists_the_newest():
    index = index_of(*(memory(str(n), "tick", time=NOW - n) for n in (3, 1, 2)))
    assert found(index, "", limit=2) == ["1", "2"]


@pytest.mark.parametrize(
    ("wanted", "near_miss"),
    [
        ("ERR_4012", "ERR_4013 err 4012"),
        ("ERR_4012", "ERR_4012_RETRY"),
        ("billing/tax.py", "tax/billing.py"),
        ("#88213", "882130"),
        ("QWZRTX", "QWZRTY"),
        ("ana_li_3668", "ana_li_3669"),
        ("PO-77", "PO-77-2"),
    ],
)
def test_whatever_holds_an_identifier_comes_first(wanted, near_miss):
    padding = {"rows": [{"seat": n, "cabin": "economy"} for n in range(200)]}
    calls = [
        memory("call", json.dumps({"ref": f"/srv/{wanted}"}), session="a", kind="tool_call"),
        memory("result", json.dumps({**padding, "ref": wanted.lower()}), session="a"),
    ]
    chatter = [
        memory(f"near-{n}", f"What happened with the failure {near_miss}?", session="b")
        for n in range(6)
    ]
    hits = search(index_of(*filler(), *calls, *chatter), f"what happened with failure {wanted}?")
    assert {hit.memory.content.id for hit in hits[:2]} == {"call", "result"}
    assert "identifier" not in hits[2].signals
    long = next(hit for hit in hits if hit.span)
    assert wanted.lower() in long.memory.content.text[slice(*long.span)]


def test_a_bare_identifier_finds_tool_calls_before_mentions():
    call = memory("call", json.dumps({"cabin": "economy", "booking": "KD73QP"}), kind="tool_call")
    index = index_of(*filler(), memory("said", "KD73QP"), call)
    assert [hit.memory.content.id for hit in search(index, "KD73QP")[:2]] == ["call", "said"]


@pytest.mark.parametrize(
    ("body", "ending", "asked"),
    [
        ("pump 4 pressure nominal\n" * 1700, "spare fuse is in bin Q9", "spare fuse"),
        ("倉" * 30_000, "备用钥匙", "备用钥匙"),
    ],
    ids=["log", "cjk"],
)
def test_a_long_text_is_found_by_its_last_words(body, ending, asked):
    best = search(index_of(*filler(), memory("log", body + ending)), asked)[0]
    assert best.memory.content.text[slice(*best.span)].endswith(ending)
    assert search(index_of(memory("short", ending)), asked)[0].span is None


def test_an_answer_is_found_through_its_question_but_not_across_sessions():
    index = index_of(
        *filler(session="chores"),
        memory("asked", "Which dentist do you go to?", session="a"),
        memory("elsewhere", "Okafor, on Mill Street.", session="b"),
        memory("answer", "Okafor, on Mill Street.", session="a"),
    )
    assert found(index, "which dentist")[:2] == ["answer", "asked"]


def test_long_turns_are_spread_over_sessions_for_a_message_but_not_for_a_question():
    talk = "We compared mortgage rates and the deposit for the flat. " * 14
    index = index_of(
        *filler(20),
        *(memory(f"a{n}", talk, session="a") for n in range(12)),
        memory("b", talk + "Then we had soup and watched a film.", session="b"),
    )
    assert "b" in found(index, "Hi. I saw the flat. Can we go over mortgage rates?", limit=3)
    assert "b" not in found(index, "Which mortgage rates did we compare?", limit=3)


def test_an_aside_in_a_long_turn_is_not_buried_by_long_replies():
    advice = [
        f"When you buy {thing}, compare the price, the cost of repairs and the warranty. " * 25
        for thing in ("an oven", "a mixer", "a used oven", "a fridge", "a deck oven")
    ]
    aside = (
        "Big week. I drove to Hereford and got a used oven for £4,600, and the car overheated on "
        "the way home. Now I am confused about mixers. Which kind makes sense for bread?"
    )
    turns = [turn for reply in advice * 3 for turn in ("And what comes next?", reply)]
    turns[10] = aside
    roles = ("user", "assistant")
    chat = [memory(str(n), t, session="s", role=roles[n % 2]) for n, t in enumerate(turns)]
    assert "10" in found(index_of(*chat), "How much did I pay for the oven?", limit=3)


@pytest.mark.parametrize("others", [0, 50])
@pytest.mark.parametrize(
    "names", [("C", "C#", "C++"), ("A", "A+", "B+"), ("a net", ".NET", "F#"), ("🍕", "🌮", "🍜")]
)
def test_symbols_tell_names_apart(names, others):
    index = index_of(*filler(others), *(memory(n, f"This module uses {n} now.") for n in names))
    for name in names[1:]:
        assert found(index, f"which part uses {name}?")[0] == found(index, name)[0] == name


def test_escaped_json_is_found_by_its_words():
    def result(id, city):
        return memory(id, json.dumps({"city": city, "weather": "晴"}), kind="tool_result")

    index = index_of(*filler(), result("it", "哈尔滨"), result("other", "广州"))
    best = search(index, "哈尔滨的天气")[0]
    assert (best.memory.content.id, best.signals["keywords"] > 1) == ("it", True)


def test_a_named_actor_is_preferred_softly():
    index = index_of(
        *filler(actor="Ines Duarte"),
        memory("ines", "I adopted a greyhound.", actor="Ines Duarte"),
        memory("tom", "I adopted a greyhound.", actor="Tom"),
        memory("about", "Ines is allergic to walnuts.", actor="Tom"),
    )
    assert found(index, "What did Ines adopt?")[0] == "ines"
    assert found(index, "what did tom adopt?")[0] == "tom"
    assert found(index, "What is Ines allergic to?")[0] == "about"


def test_the_role_follows_the_question():
    roles = ("user", "assistant")
    index = index_of(*filler(), *(memory(r, "The Lisbon hostel is best.", role=r) for r in roles))
    assert found(index, "Which hostel do I like?")[0] == "user"
    assert found(index, "Which hostel did you recommend to me?")[0] == "assistant"


def test_time_phrases_prefer_and_never_exclude():
    ages = {"yesterday": 1, "last month": 30, "in May 2025": 305}
    visits = [memory(when, "Visited the dentist.", time=NOW - n * DAY) for when, n in ages.items()]
    index = index_of(*filler(), *visits)
    for when in ages:
        hits = found(index, f"dentist visit {when}")
        assert hits[0] == when
        assert set(ages) <= set(hits)


def test_half_life_favours_the_recent_but_not_the_unrelated():
    index = index_of(
        *filler(time=NOW),
        memory("old", "Deliveries go to dock 2.", time=NOW - 90 * DAY),
        memory("new", "Deliveries to dock 5, please."),
    )
    assert found(index, "deliveries go to dock")[:2] == ["old", "new"]
    assert found(index, "deliveries go to dock", half_life_s=7 * DAY)[:2] == ["new", "old"]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, "abcn"),
        ({"since": 20, "until": 30}, "bc"),
        ({"session": "s"}, "a"),
        ({"session": "nowhere"}, ""),
        ({"kinds": ["tool_call", "fact"]}, "bn"),
        ({"roles": ["user"]}, "a"),
        ({"layers": ["note"]}, "n"),
        ({"layers": ["summary"]}, ""),
        ({"agent": "s"}, "b"),
        ({"tool": "grep", "actor": "Ann"}, "b"),
        ({"metadata": {"n": 1}}, "a"),
        ({"metadata": {"n": True}}, "b"),
        ({"metadata": {"n": None}}, "c"),
        ({"metadata": {"n": 1, "tags": ["y"]}}, ""),
    ],
)
def test_filters(options, expected):
    tool = {"kind": "tool_call", "agent": "s", "tool": "grep", "actor": "Ann"}
    index = index_of(
        memory("a", "kiln", time=10, session="s", role="user", metadata={"n": 1, "tags": ["x"]}),
        memory("b", "kiln", time=20, metadata={"n": True}, **tool),
        memory("c", "kiln", time=30, metadata={"n": None}),
        memory("n", "kiln", time=40, layer="note", kind="fact"),
        memory("summary", "kiln", time=20, layer="summary", session="s"),
        memory("expired", "kiln", time=20, header={"expires": NOW}),
    )
    assert "".join(sorted(found(index, "kiln", **options))) == expected


def test_importance_only_breaks_ties():
    index = index_of(
        memory("high", "the kiln is hot", header={"importance": 0.6}),
        memory("low", "the kiln is hot", header={"importance": 0.1, "uses": 99}),
        memory("vital", "the oven is hot", header={"importance": 1}),
    )
    assert found(index, "hot kiln") == ["high", "low", "vital"]


def test_scopes_share_one_ranking_and_no_sessions():
    mine = index_of(*filler(), memory("q", "Where is the spare key?", session="s"))
    ours = index_of(memory("q", "Soup is ready.", session="s"), memory("k", "A key broke."))
    hits = rank([mine, ours], query("spare key", limit=60))
    assert [(hit.index, hit.memory.content.id) for hit in hits[:2]] == [(0, "q"), (1, "k")]
    assert not any("neighbours" in hit.signals for hit in hits)
    assert len(rank([mine, ours], query("key", session="s"))) == 2


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.text(max_size=30), max_size=6), st.text(max_size=30))
def test_scores_are_ordered_and_explained(texts, asked):
    memories = (memory(str(n), t * 20, session=str(n % 2), actor=t) for n, t in enumerate(texts))
    hits = search(index_of(*memories), asked + "".join(texts[:1]), half_life_s=DAY)
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
    for hit in hits:
        assert sum(hit.signals.values()) == pytest.approx(hit.score, abs=1e-5)
        assert 0 <= hit.relevance <= 1
