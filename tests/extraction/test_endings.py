"""How facts end: by a later statement, or with time. All of these use the default model."""

from unittest.mock import Mock

import pytest
from msgspec.structs import replace

from extraction.episodes import current, dream, episode, notes
from memstream.times import parse_time
from memstream_workers.extraction import tree
from memstream_workers.extraction.plan import plan

DAY = 86_400


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("My name is Sam.", "I have a dog called Bruno."),
        ("I live in Leeds.", "In 2009 I moved to Porto for a year."),
        ("I work at Norvik Labs.", "My husband started at Contoso today."),
    ],
)
def test_another_subject_or_a_story_of_the_past_retires_nothing(note_model, earlier, later):
    assert earlier in notes(earlier, later, reader=note_model)


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("I work at Norvik Labs.", "Today was my first day at Contoso."),
        ("I have a dog called Bruno.", "Bruno died on Sunday."),
    ],
)
def test_a_change_in_other_words_takes_effect(note_model, earlier, later):
    (note,) = notes(earlier, later, reader=note_model)
    assert note.startswith(later)


def test_a_doubtful_change_links_the_two_and_the_older_never_shows_alone(note_model):
    unsure = Mock(wraps=note_model, trained=True, relate=lambda *_: "may end")
    old, new = dream("I'm allergic to cats.", "I adopted two cats.", reader=unsure)
    assert (old.status, new.status, old.later) == ("current", "current", (new.id,))
    for path in ("memory.md", old.path):
        lines = tree.render([old, new], path, new.time).splitlines()
        (line,) = (line for line in lines if old.text in line)
        assert new.text in line
    (alone,) = dream(stored=[old], reader=unsure)
    assert alone.later == ()


def test_a_pair_is_judged_once_and_only_a_few_for_each_statement(note_model):
    counted = Mock(wraps=note_model, trained=True)
    foods = ["figs", "leeks", "plums", "olives", "lentils", "mangoes", "oysters", "walnuts"]
    stored = dream(*(f"I love {food}." for food in foods), reader=counted)
    judged = counted.relate.call_count
    assert len(current(stored)) == len(foods) and 0 < judged <= 3 * len(foods)
    assert plan({s.id: s for s in stored}, [], counted).changed == []
    assert counted.relate.call_count == judged


def test_a_weak_statement_is_a_note_only_once_something_bears_it_out(note_model):
    old, new = dream("I live in Leeds.", "I moved to Porto.", reader=note_model)
    weak = replace(new, weak=True)
    assert [s.status for s in dream(stored=[weak], reader=note_model)] == ["unsure"]
    assert current(dream(stored=[old, weak], reader=note_model)) == [new.text]


@pytest.mark.parametrize(
    ("said", "holds_on", "over_by"),
    [
        ("I sprained my ankle.", "2026-03-28", "2026-06-06"),
        ("We're staying in Rome until 9 July.", "2026-07-09", "2026-07-12"),
        ("Remember that my dentist visit is tomorrow.", "2026-03-15", "2026-03-18"),
    ],
)
def test_a_passing_state_or_a_plan_has_an_end(note_model, said, holds_on, over_by):
    (note,) = dream(episode(said, time="2026-03-14T10:00:00Z"), reader=note_model)
    assert not note.is_over(parse_time(holds_on).timestamp())
    assert note.is_over(parse_time(over_by).timestamp())
    assert note.text not in tree.render([note], "memory.md", parse_time(over_by).timestamp())


@pytest.mark.parametrize("said", ["My birthday is on 4 July.", "I go climbing on Thursday nights."])
def test_a_date_in_a_lasting_fact_is_no_end(note_model, said):
    (note,) = dream(said, reader=note_model)
    assert note.until is None


def test_any_member_replaces_a_teams_decision_and_both_are_named(note_model):
    said = [
        episode("We're going with npm for this project.", actor="Ana"),
        episode("We've switched this project from npm to pnpm.", actor="Ben"),
    ]
    (note,) = notes(*said, reader=note_model)
    assert note.startswith("Ben: ") and "pnpm" in note and "Ana" in note


@pytest.mark.parametrize(
    ("later", "left"),
    [("Let's use pnpm for this project.", 1), ("Let's use Postgres for this project.", 2)],
)
def test_choosing_a_rival_tool_replaces_the_earlier_choice(note_model, later, left):
    said = episode("Let's use npm for this project.", actor="Ana"), episode(later, actor="Ben")
    found = notes(*said, reader=note_model)
    assert len(found) == left and found[-1].startswith(f"Ben: {later}")


def test_the_assistant_never_retires_a_persons_decision(note_model):
    said = [
        episode("Deliveries go to dock 2.", kind="decision", actor="Ana"),
        episode("Deliveries now go to dock 9.", kind="decision", role="assistant"),
    ]
    old, new = dream(*said, reader=note_model)
    assert (old.status, old.later) == ("current", (new.id,))


@pytest.mark.parametrize(
    ("earlier", "later", "ends"),
    [
        (
            "I really dislike true crime books.",
            "I used to dislike true crime stories, but I've grown to love them.",
            True,
        ),
        ("I love cheese.", "I used to like blue cheese, but I can't stand it now.", False),
        ("I love Thai food.", "I used to like spicy Thai food, but now I hate it.", False),
    ],
)
def test_a_taste_ends_in_nearly_its_words_but_not_by_a_part_of_it(note_model, earlier, later, ends):
    sure = Mock(wraps=note_model, trained=True, relate=lambda *_: "ends")
    talk = episode(earlier), episode(later, session="two")
    assert notes(*talk, reader=sure) == [earlier, later][ends:]


def asked(question):
    return episode(question, role="assistant")


@pytest.mark.parametrize(
    "question", ["Why is that?", "What is it about Lisbon that you love?", "¿Por qué?"]
)
def test_the_reasons_for_a_taste_are_no_notes_that_could_outlive_it(note_model, question):
    taste, reason = "I love Lisbon.", "I just love the steep streets and the light."
    talk = episode(taste), asked(question), episode(reason)
    assert notes(*talk, reader=note_model) == [taste]
    talk = episode(taste), asked("What else do you like in a city?"), episode(reason)
    assert notes(*talk, reader=note_model) == [taste, reason]


@pytest.mark.parametrize("reason", ["I'm allergic to shellfish.", "I prefer vegetarian food."])
def test_a_reason_that_matters_by_itself_is_kept(note_model, reason):
    talk = episode("I hate paella."), asked("Why?"), episode(reason)
    assert notes(*talk, reader=note_model) == ["I hate paella.", reason]


def test_going_on_about_what_was_given_up_does_not_end_what_replaced_it(note_model):
    sure = Mock(wraps=note_model, trained=True, relate=lambda *_: "ends")
    change = "I used to like Dickens, but I'm really into Zadie Smith now."
    talk = episode(change), asked("What changed?"), episode("I find Dickens too wordy these days.")
    assert notes(*talk, reader=sure) == [change]


def test_a_sentence_that_means_nothing_alone_is_no_note_of_its_own(note_model):
    change = "I used to like Bergman, but I've gone off him."
    (note,) = notes(f"{change} His films don't do it for me anymore.", reader=note_model)
    assert note.startswith(change)
    later = f"{change} I used to enjoy his films, but my taste in directors has shifted."
    assert len(notes("I love films about the sea.", later, reader=note_model)) == 2
    assert len(notes("Vivo en Lugo. He dejado de fumar.", reader=note_model)) == 2
    assert notes(f"{change} My tastes have definitely shifted.", reader=note_model) == [change]
