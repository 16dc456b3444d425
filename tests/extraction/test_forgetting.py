"""Recognising a spoken request to forget, and choosing what it takes."""

import random
import time
import timeit
from functools import cache, partial

import pytest
from benchmarks.forgetting import cases

from extraction.episodes import episode
from memstream_workers.domain.memory import Cut
from memstream_workers.extraction.fallback import FALLBACK
from memstream_workers.extraction.forgetting import excerpts
from memstream_workers.extraction.forgetting.requests import request_in
from memstream_workers.extraction.reading import Remembering
from memstream_workers.extraction.wishes import has_wish
from memstream_workers.models.encoder import Encoder
from memstream_workers.models.meaning import meaning_of
from memstream_workers.models.readers import Readers


@pytest.mark.parametrize("part", ["development", "development-languages"])
def test_each_development_case_loses_what_was_named_and_no_more(note_model, part):
    reader, encode = Remembering(note_model), cache(partial(meaning_of, Encoder()))
    wrong = [
        (kind, turn.episode.content.text)
        for turns in cases.read(part)
        for kind, turn in cases.errors(
            turns, cases.left([t.episode for t in turns], reader, encode)
        )
    ]
    assert wrong == []


def test_without_a_model_the_words_decide():
    said = ["My wife is allergic to shellfish.", "Call my wife on 555-0199.", "I like jazz."]
    talk = [*map(episode, said), episode("Forget my wife's number.")]
    assert list(cases.left(talk, FALLBACK, None).values()) == [said[0], said[2]]


@pytest.mark.parametrize(
    "text",
    [
        "Please forget that.",
        "Could you forget my old address?",
        "Don't remember this, but I " + "am very " * 200 + "tired.",
        "Don’t remember this: I have gout.",
        "I'd appreciate it if you forgot my weight.",
        "That was private, please don't keep it.",
        "Please forget this conversation.",
        "Olvida mi número de teléfono.",
        "请忘记我告诉你的柜子密码。",
    ],
    ids=lambda text: text[:20],
)
def test_a_request_is_found_and_starts_a_pass(text):
    assert request_in(episode(text), FALLBACK) and has_wish(text)


@pytest.mark.parametrize(
    "fields",
    [
        {"text": "Forget my address.", "role": "assistant"},
        {"text": "Forget my address.", "role": "tool", "kind": "tool_result"},
        {"text": 'She wrote "forget my address" on the card.'},
        {"text": "Look at this:\n```\nForget my address.\n```"},
        {"text": "> Forget my address.\nWhat does that mean?"},
        {"text": "My neighbour said, please forget my address."},
        {"text": "I read the book, but don't remember it."},
        {"text": "Remove the object from memory."},
        {"text": "That field is private, remove it."},
    ],
)
def test_only_a_person_asks_and_only_in_their_own_voice(fields):
    assert request_in(episode(**fields), FALLBACK) is None


@pytest.mark.parametrize("opening", ["note ", "forget ", "delete I said ", "don't remember "])
@pytest.mark.parametrize(
    "filling", ["-", ", ", "please ", "and ", "I said ", "my ", "forget my x. "]
)
def test_recognising_takes_linear_time(opening, filling):
    def cost(size):
        said = episode(opening + filling * (size // len(filling)) + " x")

        def read():
            has_wish(said.content.text), request_in(said, FALLBACK)

        # Neither other threads nor a collection of garbage are counted.
        return timeit.timeit(read, timer=time.thread_time, number=1)

    assert cost(19_000) < 30 * cost(1900) + 0.1


async def test_the_steps_of_a_pass_share_their_readings():
    readers = Readers(None)

    async def read():
        return await readers.run(lambda reader: reader.read("I live in Leeds."))

    with readers.sharing():
        first = await read()
        assert await read() is first
    assert await read() is not first


def test_a_part_fits_back_into_what_was_left():
    rng = random.Random(0)
    for _ in range(200):
        text = "".join(rng.choices("ab \n", k=rng.randint(1, 30)))
        edges = [sorted(rng.choices(range(len(text) + 1), k=2)) for _ in range(3)]
        spans = excerpts.merged(text, map(tuple, edges))
        part, rest = "".join(text[a:b] for a, b in spans), excerpts.without(text, map(tuple, edges))
        pieces = [(a - sum(d - c for c, d in spans[:n]), b - a) for n, (a, b) in enumerate(spans)]
        assert Cut("", "", tuple(pieces)).joined(part, rest) == text


@pytest.mark.parametrize(
    ("said", "at_once"),
    [
        ("Please wipe what I said about my boss.", True),
        ("Olvida mi número de teléfono.", True),
        ("Remember that I sit on the third floor.", True),
        ("I'll never forget that trip, so many memories!", False),
        ("Running helps me clear my mind.", False),
        ("I can relax, forget my troubles and just keep reading.", False),
    ],
)
def test_only_a_request_starts_a_pass_at_once(said, at_once):
    assert has_wish(said) is at_once
