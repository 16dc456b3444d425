"""Passes of a real server whose language model follows a script."""

import threading

import pytest

from memstream import Client, Unavailable
from memstream.notes import DreamResult
from models.scripted import FILTERED, Scripted, completion, found
from services.notes.talking import derived_text, say, texts
from support.decoding import files_holding
from support.deployment import Deployment, eventually


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with Scripted() as model:
        settings = {"llm_url": model.url, "llm_model": "m", "model": "none", "dream_quiet": "1d"}
        with Deployment(tmp_path_factory.mktemp("llm"), cold_after="1s", **settings) as server:
            yield server, model


@pytest.fixture
def parts(running):
    server, model = running
    model.steps.clear()
    model.requests.clear()
    with Client(server.url, retries=0) as notes:
        yield server, model, notes


def test_a_failed_pass_is_seen_and_keeps_its_checkpoint(parts, scope):
    server, model, notes = parts
    model.steps.extend([completion('{"notes": [{"text": "I ke'), found(("I keep bees.", 1))])
    say(server, scope, "a Bees are my hobby.")
    with pytest.raises(Unavailable, match="not the JSON"):
        notes.dream(scope)
    assert server.metric("memstream_errors_total", part="dreaming") == 1
    eventually(lambda: server.metric("memstream_dream_backlog_age_seconds") > 0)
    assert notes.dream(scope) == DreamResult(read=1, added=1)
    assert notes.dream(scope) == DreamResult() and len(model.requests) == 2
    assert "hobby" not in server.api.log()


def test_a_refusal_does_not_stop_the_scope(parts, scope):
    server, model, notes = parts
    model.steps.extend([FILTERED, FILTERED, FILTERED, found(("I keep bees.", 1))])
    say(server, scope, "a I'm allergic to wasps.", "b Bees are my hobby.")
    with pytest.raises(Unavailable, match="content filter"):
        notes.dream(scope)
    result = notes.dream(scope)
    assert (result.read, result.handed_over) == (2, 1)
    assert texts(notes, scope) == ["I'm allergic to wasps.", "I keep bees."]
    assert server.metric("memstream_dream_episodes_total", outcome="handed_over") == 1
    assert "content filter" in server.api.log() and "wasps" not in server.api.log()


def test_a_forget_during_a_pass_wins(parts, scope):
    server, model, notes = parts

    def forget_while_dreaming():
        server.client.forget(scope, ids=["a"])
        return found(("The shed padlock code is 7731.", 1), ("I keep bees.", 2))

    model.steps.append(forget_while_dreaming)
    say(server, scope, "a Shed padlock code is 7731", "b I keep bees.")
    notes.dream(scope)
    assert "7731" not in derived_text(server, notes, scope, "padlock 7731")
    notes.dream(scope)
    eventually(lambda: server.client.tier(scope) and server.client.stats(scope).cold)
    server.restart(kill=True)
    shown = derived_text(server, notes, scope, "padlock 7731")
    assert "7731" not in shown + server.client.context(scope, "padlock").text
    assert files_holding(server.data / "cold", "I keep bees.")
    assert not files_holding(server.data / "cold", "code is 7731")
    assert texts(notes, scope) == ["I keep bees."]
    assert server.client.sessions(scope).sessions[0].title == "A talk"


def test_a_note_that_loses_one_source_is_dreamt_again_from_the_rest(parts, scope):
    server, model, notes = parts
    model.steps.extend([found(("I keep bees and goats.", 1, 2)), found(("I keep bees.", 1))])
    say(server, scope, "a I keep bees.", "b And goats.")
    notes.dream(scope)
    server.client.forget(scope, ids=["b"])
    assert "goats" not in derived_text(server, notes, scope, "goats")
    eventually(lambda: texts(notes, scope) == ["I keep bees."])
    assert [e["text"] for e in model.requests[-1]["episodes"]] == ["I keep bees."]


def test_the_source_of_a_deleted_note_is_never_shown_again(parts, scope):
    server, model, notes = parts
    model.steps.extend([found(("I keep bees.", 1)), found()])
    say(server, scope, "a I keep bees.")
    notes.dream(scope)
    notes.delete_note(scope, notes.notes(scope).notes[0].id)
    say(server, scope, "b Lovely weather.")
    notes.dream(scope)
    assert [e["text"] for e in model.requests[-1]["episodes"]] == ["Lovely weather."]
    assert "bees" not in derived_text(server, notes, scope, "bees")


def test_an_edit_during_a_pass_costs_no_second_request(parts, scope):
    server, model, notes = parts
    added = threading.Event()

    def edit_while_dreaming():
        notes.add_note(scope, "Bins go out on Monday")
        added.set()
        return found(("I keep bees.", 1))

    model.steps.append(edit_while_dreaming)
    say(server, scope, "a I keep bees.")
    assert notes.dream(scope).added == 1 and added.is_set()
    assert len(texts(notes, scope)) == 2 and len(model.requests) == 1


def test_a_pass_reads_again_if_the_categories_changed_meanwhile(parts, scope):
    server, model, notes = parts

    def add_category_while_dreaming():
        category = {"name": "hives", "description": "Anything on apiculture.", "path": "hives.md"}
        notes.set_categories(scope, [category])
        return found()

    model.steps.extend([add_category_while_dreaming, found(("I keep bees.", 1))])
    say(server, scope, "a I keep bees.")
    assert notes.dream(scope).added == 1
    assert ["apiculture" in str(request) for request in model.requests] == [False, True]
