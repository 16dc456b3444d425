"""With the default model, a context holds what bears on the message, and otherwise nothing."""

import re

import pytest

from context.building import build, dreamt, ids, section, talk, written
from support.samples import DAY, NOW, filler

CHORES = filler(30, session="chores", role="user", time=NOW - 90 * DAY)
SETTLED = talk(
    "slugs",
    30,
    "Article URLs break whenever an editor changes the title, because the slug is regenerated.",
    "The slug is computed from the title on every save. We could redirect from the old slugs.",
    "By the way, is the office closed on Friday?",
    "Yes, it is a public holiday, and the canteen shuts on Thursday afternoon.",
    "Redirects pile up, though. Could we put the article's number in the URL?",
    "We could, but marketing dislikes numbers in article links.",
    "Then the rule is that a slug is frozen when the article is first published.",
    "Done. Changing the title now leaves the URL alone.",
    "Do you know a good place for lunch near the station?",
    "The noodle bar opposite the taxi rank is quick and cheap.",
)
AMENDED = talk(
    "again",
    5,
    "Legal says a frozen slug still shows a retracted title in the article's URL.",
    "We could let some people change the slug of a published article.",
    "OK, from now on the chief editor may override it, and the old one answers 410.",
    "Changed, with a test.",
)
REPORT = (
    "Bug: after renaming a published recipe, all the links that were shared to it give a 404, "
    "since its URL follows the new title. Please fix this in recipes/models.py and add a test."
)


@pytest.mark.parametrize("asked", ["What's 15% of 240?", "Write a haiku about autumn rain."])
@pytest.mark.parametrize("deep", [True, False])
def test_an_unrelated_message_gets_the_standing_notes_and_its_session(asked, deep):
    now = talk("now", 0, "Where is order 5120?", "It left today.", asked)
    earlier = [*CHORES, *SETTLED, *talk("o", 3, "Order 5120 is a kettle.", "It is 20% off 250.")]
    memories = [*earlier, *now, written("Be brief.", "constraint"), dreamt("n", "I love jazz.")]
    built = build(memories, asked, 2000, session="now", deep=deep)
    assert ids(built) == ["Be brief.", "now-0", "now-1", "now-2"]
    assert build(memories, asked, 2000, min_relevance=0, deep=deep).tokens > 4 * built.tokens


@pytest.mark.parametrize("max_tokens", [120, 700])
def test_a_passage_ends_with_its_conclusion_and_leaves_out_digressions(max_tokens):
    history = section(build([*CHORES, *SETTLED], REPORT, max_tokens, deep=True).text, "history")
    assert re.match(r"\[2026-02-16, id slugs-\d]\n", history)
    assert history.endswith(
        "first published.\nassistant: Done. Changing the title now leaves the URL alone."
    )
    assert "Friday" not in history and "noodle" not in history


@pytest.mark.parametrize("max_tokens", [130, 700])
def test_a_later_conversation_that_amended_it_is_given(max_tokens):
    text = build([*CHORES, *SETTLED, *AMENDED], REPORT, max_tokens, deep=True).text
    assert text.find("frozen when") < text.index("chief editor may override")


def test_a_long_conclusion_is_cut_to_the_sentences_that_settle_it():
    padding = " ".join(one.content.text for one in filler(40))
    last = f"About the article URLs. {padding} So we always freeze the slug, and never redirect."
    said = talk("s", 9, SETTLED[0].content.text, last)
    assert "always freeze the slug" in build([*CHORES, *said], REPORT, 400, deep=True).text


def test_earlier_prompts_like_this_one_are_not_injected():
    tasks = [
        turn
        for n in range(10, 17)
        for turn in talk(f"t{n}", 20 - n, f"start working on task 0{n}", f"Starting task 0{n}.")
    ]
    assert build([*CHORES, *tasks], "start working on task 017", deep=True).text == ""


def test_the_same_prompt_is_shown_once_and_only_with_what_came_of_it():
    asked = "please regenerate the sitemap"
    unanswered = [turn for n in range(4) for turn in talk(f"u{n}", 9 - n, asked)]
    assert build([*CHORES, *unanswered], asked, deep=True).text == ""
    answered = talk("a", 20, asked, "It failed: the disk under /var is full.")
    assert ids(build([*CHORES, *unanswered, *answered], asked, deep=True)) == ["a-0", "a-1"]


@pytest.mark.parametrize("is_noted", [False, True])
@pytest.mark.parametrize("asked", ["Suggest a pet-friendly hotel", "What food should my dog get?"])
def test_a_fact_comes_with_an_ending_that_dreaming_missed(is_noted, asked):
    memories = [
        *talk("a", 100, "I have a dog called Bruno.", "Bruno is a fine name for a dog."),
        *CHORES,
        *talk("b", 2, "Bruno died on Sunday.", "I am so sorry."),
        *[dreamt("n", "I have a dog called Bruno.", 100, "a-0")] * is_noted,
    ]
    texts = [build(memories, asked, n, deep=True).text for n in (50, 70, 100, 150, 1000)]
    assert all("died" in text for text in texts if "dog" in text)
    assert "dog" not in asked or "dog" in texts[-1]
