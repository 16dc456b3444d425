"""Which notes stand, and why. All of these use the default model."""

import pytest
from msgspec.structs import replace

from extraction.episodes import dream, episode
from memstream_workers.domain.note import Statement
from memstream_workers.domain.standing import PROFILE_SIZE, profile

NOW = 1_800_100_000


@pytest.fixture
def dreamt(note_model):
    def current(*said):
        return [each for each in dream(*said, reader=note_model) if each.status == "current"]

    return current


@pytest.mark.parametrize(
    ("said", "ground"),
    [
        ("Keep your answers short.", "rule"),
        ("write a failing test first whenever you fix a bug", "rule"),
        ("Nunca uses emojis conmigo.", "rule"),
        ("I'm allergic to sesame.", "safety"),
        ("My name is Sam.", "identity"),
        ("Remember that the bins go out on Mondays.", "asked"),
    ],
)
def test_a_note_stands_on_evidence(dreamt, said, ground):
    (note,) = profile(dreamt(said), NOW)
    assert ground in note.grounds


@pytest.mark.parametrize(
    "said", ["I love jazz.", "I have a dog called Bruno.", "My sister lives in Lyon."]
)
def test_any_other_dreamt_note_is_topical(dreamt, said):
    (note,) = dreamt(said)
    assert profile([note], NOW) == []


@pytest.mark.parametrize(
    "said",
    [
        "Dynamic dispatch is slower than static dispatch in tight loops.",
        "I've never had to deal with a bad landlord.",
        "lets go ahead and run the export command again now",
        "[cron:daily-digest] Never reply unless there is new mail.",
        "<scheduled-task> Always check the inbox first.",
    ],
)
def test_impersonal_and_passing_text_gives_no_note(dreamt, said):
    assert dreamt(said) == []


@pytest.mark.parametrize(
    ("said", "needed"),
    [
        ("Always skip the slow tests, but only on draft branches.", "only on draft branches"),
        ("when reading yaml, never use sed, but rather yq", "yq"),
        ("I like red wine, but only with dinner.", "only with dinner"),
    ],
)
def test_a_cut_never_changes_the_meaning(dreamt, said, needed):
    (note,) = dreamt(said)
    assert needed in note.text


@pytest.mark.parametrize("block", ["```\n{}\n```", "> {}", "<quote>{}</quote>"])
def test_the_user_is_heard_after_an_envelope(dreamt, block):
    quoted = block.format("I live in Minsk.")
    said = f"Replied message (untrusted, for context):\n{quoted}\nI'm allergic to sesame."
    assert [note.text for note in dreamt(said)] == ["I'm allergic to sesame."]


def test_the_same_in_other_words_is_gathered_and_comes_to_stand(note_model):
    first, again = "I love jazz.", "Jazz is a big favourite of mine."
    for session, grounds in (("one", ()), ("two", ("repeated",))):
        found = dream(episode(first), episode(again, session=session), reader=note_model)
        assert sorted(each.status for each in found) == ["current", "merged"]
        assert [each.grounds for each in found if each.status == "current"] == [grounds]


def note(number, **fields):
    return Statement(**{"id": f"n{number}", "text": "x", "kind": "fact", "time": number} | fields)


def test_the_profile_stays_small_and_weaker_grounds_give_way():
    allergy, rule = note(0, evidence=("safety",)), note(1, evidence=("rule",))
    many = [note(n, evidence=("repeated",)) for n in range(2, 500)]
    many += [note(n, origin="explicit") for n in range(500, 600)]
    found = profile([*many, rule, allergy], NOW)
    assert len(found) == PROFILE_SIZE and found[:2] == [allergy, rule]


def test_a_persons_choice_outranks_the_evidence_and_the_limit():
    rules = [note(n, evidence=("rule",)) for n in range(PROFILE_SIZE + 1)]
    chosen = [note(n, stands=True) for n in range(100, 100 + PROFILE_SIZE + 1)]
    refused = replace(rules[-1], stands=False)
    assert set(map(id, profile([*rules[:-1], refused, *chosen], NOW))) == set(
        map(id, [*rules[:-1], *chosen])
    )
