"""Sending events, on both deployments."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from memstream import AsyncClient, Event, InvalidInput
from memstream.events import MAX_TEXT_BYTES


def test_an_event_comes_back_as_it_was_sent(deployment, scope):
    event = {
        "id": "e-17",
        "scope": scope,
        "session": "s-3",
        "kind": "observation",
        "role": "user",
        "actor": "Alice",
        "agent": "planner",
        "tool": "map",
        "text": "I moved to Porto.",
        "metadata": {"nested": {"list": [1, 2.5, None, "é"]}},
        "pinned": True,
    }
    sent = event | {"time": "2026-03-01T10:30:00.25+01:00"}
    reply = deployment.http.post("/v1/events?wait=searchable", json=sent)
    assert (reply.status_code, reply.json()["ids"]) == (200, ["e-17"])
    (memory,) = deployment.client.fetch(scope, ["e-17", "absent"]).memories
    assert event.items() <= memory.model_dump().items()
    assert memory.time == datetime(2026, 3, 1, 9, 30, 0, 250_000, UTC)


@pytest.mark.parametrize("form", ["array", "lines"])
def test_a_bad_event_is_refused_by_index_and_the_rest_go_on(deployment, scope, form):
    events = [
        {"scope": scope, "text": "first"},
        {"scope": scope},
        {"scope": scope, "text": "holds a \u0000"},
        {"scope": scope, "text": "half a pair \ud83d"},
        {"scope": scope, "text": "x" * (MAX_TEXT_BYTES + 1)},
        7,
        {"scope": scope, "text": ""},
    ]
    lines = "\ufeff" + "\r\n\r\n".join(map(json.dumps, events))
    body = json.dumps(events) if form == "array" else lines
    reply = deployment.http.post("/v1/events?wait=searchable", content=body).json()
    causes = {each["index"]: each["error"] for each in reply["rejected"]}
    assert sorted(causes) == [1, 3, 4, 5]
    assert "text" in causes[1]
    assert "512 KiB" in causes[4]
    texts = [memory.text for memory in deployment.client.fetch(scope, reply["ids"]).memories]
    assert texts == ["first", "holds a \u0000", ""]


@pytest.mark.parametrize("body", ["", "[]", "{", "[" * 100_000, '{"scope": "", "text": "x"}'])
def test_a_request_with_nothing_to_accept_is_a_client_error(embedded, body):
    reply = embedded.http.post("/v1/events", content=body)
    assert 400 <= reply.status_code < 500
    assert reply.json()["error"]


def test_too_many_events_are_refused_with_the_limit(embedded, scope):
    reply = embedded.http.post("/v1/events", json=[{"scope": scope, "text": "x"}] * 10_001)
    assert reply.status_code == 413
    assert "10,000" in reply.json()["error"]


def test_retries_make_no_duplicates(deployment, scope):
    event = {"scope": scope, "text": "Kiln 3 was relined"}
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(deployment.client.send, [event | {"id": "k-41"}] * 8))
    deployment.client.send(event | {"id": "k-42"}, wait="searchable")
    assert {hit.id for hit in deployment.client.search(scope, "kiln").hits} == {"k-41", "k-42"}
    assert deployment.client.stats(scope).hot == 2


def test_the_same_content_changes_nothing_and_new_content_replaces(deployment, scope):
    client, event = deployment.client, {"scope": scope, "id": "a", "text": "The gate is green."}
    client.send(event, wait="searchable")
    before = client.fetch(scope, ["a"]).memories[0].time
    client.send(event | {"kind": "message", "tool": None}, wait="searchable")
    assert client.fetch(scope, ["a"]).memories[0].time == before
    client.send(
        [event | {"text": "The gate is red."}, event | {"text": "Blue."}], wait="searchable"
    )
    assert [hit.text for hit in client.search(scope, "gate").hits] == ["Blue."]


def test_long_texts_are_stored_whole_and_found_by_their_end(deployment, scope):
    texts = {
        "log": "".join(f"pump {n} ran normally\n" for n in range(1900)) + "spare fuse is in bin Q9",
        "wide": "倉" * 30_000,
        "escapes": '\x01"\\😀' * (MAX_TEXT_BYTES // 7),
    }
    events = [Event(scope=scope, id=id_, text=text) for id_, text in texts.items()]
    assert deployment.client.send(events, wait="searchable").accepted == 3
    assert {m.id: m.text for m in deployment.client.fetch(scope, list(texts)).memories} == texts
    hit = deployment.client.search(scope, "spare fuse").hits[0]
    assert (hit.id, hit.length) == ("log", len(texts["log"]))
    assert "spare fuse is in bin Q9" in hit.text == texts["log"][slice(*hit.passage)]
    (part,) = deployment.client.fetch(scope, ["log"], start=5, end=11).memories
    assert (part.text, part.passage) == ("0 ran ", (5, 11))
    deployment.client.forget(scope, all=True)  # Spares the refine worker.


def test_a_cursor_reads_its_own_write(deployment, scope):
    for n in range(10):
        cursor = deployment.client.send({"scope": scope, "id": n, "text": f"crate {n}"}).cursor
        assert len(deployment.client.search(scope, "crate", after=cursor).hits) == n + 1
    with pytest.raises(InvalidInput, match="cursor"):
        deployment.client.search(scope, "crate", after="tomorrow")


def test_waiting_for_deep_vectors(deployment, scope):
    deployment.send_refined({"scope": scope, "text": "A kettle."})
    assert deployment.client.stats(scope).unrefined == 0


def test_the_client_splits_a_large_send_and_keeps_indices(embedded, scope):
    events = [
        {"scope": scope, "text": "", "role": "nobody" if n == 1500 else None} for n in range(2100)
    ]
    events[3] = {"scope": scope, "text": "x", "metadata": {"not JSON": object()}}
    result = embedded.client.send(events, wait="searchable")
    assert [each.index for each in result.rejected] == [3, 1500]
    assert embedded.client.stats(scope).hot == result.accepted == len(set(result.ids)) == 2098
    embedded.client.forget(scope, all=True)
    with pytest.raises(InvalidInput, match="sesion: is not a known field"):
        embedded.client.send({"scope": scope, "text": "x", "sesion": "a"})


async def test_the_async_client(embedded, scope):
    async with AsyncClient(embedded.url) as client:
        sent = await client.send([{"scope": scope, "session": "s", "text": "A tin whistle."}])
        assert (await client.search(scope, "whistle", after=sent.cursor)).hits[0].id == sent.ids[0]
        assert "tin whistle" in (await client.context(scope, "whistle")).text
        assert (await client.sessions(scope)).sessions[0].count == 1
        assert (await client.session(scope, "s")).memories[0].id == sent.ids[0]
        await client.pin(scope, sent.ids)
        assert (await client.fetch(scope, sent.ids)).memories[0].pinned
        await client.unpin(scope, sent.ids)
        await client.forget(scope, ids=sent.ids)
        await client.tier(scope)
        assert (await client.stats(scope)).hot == 0
