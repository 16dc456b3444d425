"""Spoken forgetting on a real server with the default model, as its users meet it."""

import json

import pytest

from memstream import NotFound
from support.deployment import eventually


@pytest.fixture
def server(embedded):
    return embedded


def say(server, scope, *turns):
    """Each starts with `u` or `a`."""
    roles = {"u": "user", "a": "assistant"}
    events = [{"scope": scope, "session": "s", "role": roles[t[0]], "text": t[2:]} for t in turns]
    server.client.send(events, wait="searchable")


def all_that_is_shown(server, scope, query):
    client = server.client
    replies = [
        client.search(scope, query),
        client.context(scope, query),
        client.context(scope, query, session="s"),
        client.memories(scope),
        client.timeline(scope, query),
        client.sessions(scope),
        client.notes(scope),
        client.note_file(scope),
        *(client.session(scope, each.session) for each in client.sessions(scope).sessions),
    ]
    return json.dumps([reply.model_dump(mode="json") for reply in replies], ensure_ascii=False)


@pytest.mark.parametrize(
    ("before", "request_", "gone"),
    [
        (["u My wife's phone number is 555-0199."], "Forget my wife's number.", "555-0199"),
        (
            ["u I've been seeing a therapist for panic attacks.", "a Therapy helps with anxiety."],
            "Please forget what I said about the panic attacks.",
            "herap",
        ),
        (["u Mi número de teléfono es 555-0142."], "Olvida mi número de teléfono.", "555-0142"),
        ([], "Don't remember this, but I have bipolar disorder.", "bipolar"),
    ],
)
def test_a_request_takes_effect_unasked(server, scope, before, request_, gone):
    say(server, scope, "u My wife is allergic to shellfish.", *before)
    server.client.dream(scope)
    say(server, scope, f"u {request_}")
    (request,) = eventually(lambda: server.client.hidden(scope).requests)
    say(server, scope, f"a I will not mention {gone} again.")
    shown = all_that_is_shown(server, scope, request_.replace(gone, ""))
    assert gone not in shown and request_ not in shown and request.text == request_
    assert server.client.fetch(scope, [memory.id for memory in request.memories]).memories == []
    assert [note.text for note in server.client.notes(scope).notes] == [
        "My wife is allergic to shellfish."
    ]


def test_the_command_lists_brings_back_and_erases(server, scope):
    def run(*words):
        return server.cli("hidden", "--scope", scope, *words)

    say(server, scope, "u My PIN is 4412.", "u Forget my PIN.", "u Off the record, I have gout.")
    server.client.dream(scope)
    gout, pin = server.client.hidden(scope).requests
    first = server.client.hidden(scope, limit=1)
    assert server.client.hidden(scope, page=first.next).requests == [pin]
    assert f"Request {pin.id}" in (listed := run().stdout) and "4412" in listed
    assert "3 are hidden" in server.cli("erasure", "--scope", scope).stdout
    assert run("--bring-back", pin.id).stdout == "Brought back 2 episodes and 0 notes.\n"
    assert run("--erase", gout.id).stdout == "Erased 1 episode and 0 notes.\n"
    copy = server.client.copy(scope).markdown()
    assert "4412" in copy and "gout" not in copy and "hidden" not in copy.replace(scope, "")
    with pytest.raises(NotFound):
        server.client.bring_back(scope, gout.id)
