"""A stored question must not outrank its answer, nor a spelling hide a match."""

import pytest

from support.samples import NOW, filler, found, index_of, memory, search

pytestmark = pytest.mark.usefixtures("with_and_without_model")

ASKED = "why did the release break?"


def talk(*turns):
    return [
        memory(id_, text, role=role, session="s", time=NOW - 100 + n, **more)
        for n, (id_, role, text, more) in enumerate(turns)
    ]


@pytest.mark.parametrize("asked", [ASKED, "Why did the release break", "why did release break?"])
def test_the_answer_comes_before_the_question(asked):
    turns = talk(
        ("question", "user", ASKED, {}),
        ("answer", "assistant", "A migration renamed a column that the cron job reads.", {}),
    )
    best = search(index_of(*filler(), *turns), asked)[0]
    assert best.memory.content.id == "answer"
    assert best.relevance > 0.25


def test_the_answer_is_what_follows_the_tools():
    turns = talk(
        ("question", "user", ASKED, {}),
        ("plan", "assistant", "Let me look at the logs.", {}),
        ("call", "assistant", "tail build.log", {"kind": "tool_call", "tool": "sh"}),
        ("result", "tool", "KeyError: region", {"kind": "tool_result", "tool": "sh"}),
        ("answer", "assistant", "A setting was missing.", {}),
    )
    assert found(index_of(*filler(), *turns), ASKED)[0] == "answer"


def test_a_question_that_nobody_answered_is_still_found():
    assert found(index_of(*filler(), memory("question", ASKED)), ASKED)[0] == "question"


@pytest.mark.parametrize(
    ("asked", "wanted", "near_miss"),
    [
        ("2.4.1", "v2.4.1", "1.4.2"),
        ("v2.4.1", "2.4.1", "12.4.1"),
        ("5120", "INV5120", "51200"),
        ("PO77", "PO-77", "PO-771"),
        ("billing/tax.py", "billing\\tax.py", "billing/tax.pyc"),
    ],
)
def test_an_identifier_is_found_in_any_dress(asked, wanted, near_miss):
    index = index_of(*filler(), memory("it", f"Sent {wanted}"), memory("no", f"Sent {near_miss}"))
    best, *others = search(index, asked)
    assert best.memory.content.id == "it"
    assert [hit for hit in others if hit.signals.get("identifier")] == []


@pytest.mark.parametrize("name", ["Mel", "Melaine"])
def test_a_shortened_or_misspelt_name_still_names_its_speaker(name):
    said = [memory(who, "I painted a lake.", actor=who) for who in ("Melanie", "Caroline")]
    assert found(index_of(*filler(), *said), f"What did {name} paint?")[0] == "Melanie"
