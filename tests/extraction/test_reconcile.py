import random

import pytest
from msgspec.structs import replace

from extraction.dream_cases import CHANGES, lines, turns
from extraction.episodes import current, dream, episode, notes
from memstream_workers.domain.note import Citation, Statement, families
from memstream_workers.extraction.plan import plan, quotable

SAID = [
    text
    for case in lines(CHANGES)
    if "forget" not in case.lower() and "Delete" not in case and case.isascii()
    for text in turns(case)
]


@pytest.mark.parametrize("start", range(0, len(SAID) - 10, 6))
def test_arrival_order_does_not_matter(start, reader):
    times, arrival = (random.Random(f"{start} {use}").sample(range(10), 10) for use in "ta")
    said = [episode(SAID[start + n], time=1e9 + times[n], session=f"s{n}") for n in range(10)]
    stored = []
    for n in arrival:
        stored = dream(said[n], stored=stored, reader=reader)
    assert sorted(current(stored)) == sorted(notes(*said, reader=reader))
    again = plan({s.id: s for s in stored}, [], reader)
    assert again.changed == again.removed == []
    assert sum(1 + len(behind) for behind in families(stored).values()) == len(stored)
    assert [Statement.of(s.content()) for s in stored] == stored


def test_one_persons_change_leaves_anothers_note():
    said = [
        episode("I live in Cork.", actor="Ana"),
        episode("I live in Bern.", actor="Ben"),
        episode("I live in Oslo now.", actor="Ana"),
        episode("I like jazz.", actor="Ana"),
        episode("Forget that I like jazz.", actor="Ben"),
    ]
    assert notes(*said) == [
        "Ben: I live in Bern.",
        "Ana: I live in Oslo now.",
        "Ana: I like jazz.",
    ]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("The freezer is at 18", "The freezer is at -18"),
        ("The cap is 5 MB", "The cap is 5 Mb"),
        ("The fee is $5", "The fee is €5"),
        ("The dose is 1.5", "The dose is 15"),
        ("Keep it < 4", "Keep it > 4"),
        ("The plot is 9 m²", "The plot is 9 m2"),
        ("Tôi thích dứa", "Tôi thích dừa"),
        ("ชอบข้าว", "ชอบข่าว"),
        ("Ana reports to Ben", "Ben reports to Ana"),
    ],
)
def test_near_twins_are_not_merged(one, other):
    found = dream(episode(one, kind="preference"), episode(other, kind="preference"))
    assert "merged" not in [statement.status for statement in found] and other in current(found)


def test_a_repeated_note_is_dated_by_its_last_saying():
    first, _ = dream(episode("I like jazz.", time=1e9), episode("I love jazz!", time=2e9))
    assert (first.status, first.time, first.content().time) == ("current", 1e9, 2e9)


def test_a_restored_note_stays_until_something_new_retires_it():
    old, new = dream(episode("I live in Cork.", time=1e9), episode("I live in Bern.", time=1.1e9))
    stored = dream(stored=[replace(old, restored=1.2e9), new])
    assert current(stored) == ["I live in Cork.", "I live in Bern."]
    later = episode("I live in Oslo.", time=1.3e9)
    assert current(dream(later, stored=stored)) == ["I live in Oslo."]


def test_the_releases_verdict_stands_until_its_episode_is_dreamt_again(note_model):
    said = [episode("I like rowing.", time=1e9), episode("I like chess.", time=2e9)]
    old, new = dream(*said)
    stored = dream(stored=[replace(old, status="superseded", successor=new.id), new])
    assert current(dream(stored=stored, reader=note_model)) == ["I like chess."]
    assert len(current(dream(*said, stored=stored, reader=note_model, again=True))) == 2


def test_dreaming_again_replaces_notes_but_upholds_a_deletion(note_model):
    said = episode("I like sailing, especially in a gale. I'm allergic to figs. Omar is my nephew.")
    sailing, figs = dream(said)
    junk = replace(figs, id="junk", text="Thanks a lot.")
    stored = dream(said, stored=[sailing.erased(), figs, junk], reader=note_model, again=True)
    assert current(stored) == ["I'm allergic to figs.", "Omar is my nephew."]


def test_a_deletion_that_left_no_trace_bars_its_whole_episode(note_model):
    said = episode("I like sailing. I'm allergic to figs.")
    sailing, figs = dream(said)
    stored = [replace(sailing.erased(), id="other-words", trace=()), figs]
    assert current(dream(said, stored=stored, reader=note_model, again=True)) == [figs.text]


def stored_wish(text, request):
    """As formats 1 and 2 kept a request to forget."""
    fields = {"kind": "forget", "status": "wish", "sources": (Citation.of(request),)}
    return Statement(id="wish", text=text, time=request.time, **fields)


def test_a_stored_wish_covers_an_older_event_that_is_read_later():
    wish = stored_wish("my address", episode("Forget my address.", time=2e9))
    assert dream(episode("I live in Leeds.", time=1e9), stored=[wish]) == [wish]
    assert current(dream(episode("I live in Porto.", time=3e9), stored=[wish]))


def test_a_summary_skips_what_the_user_asked_to_forget_even_if_it_was_no_note():
    talk = [
        episode("The biopsy came back yesterday."),
        episode("I hope that the result was good.", role="assistant"),
        episode("Find me a train to Ghent."),
        episode("Please forget what I said about the biopsy."),
    ]
    assert quotable(talk, [stored_wish("the biopsy", talk[-1])]) == [talk[2]]
