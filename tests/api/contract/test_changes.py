"""The change feed, on both deployments."""

import json
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from cloudevents.core.bindings.kafka import KafkaMessage, from_kafka_event
from cloudevents.core.formats.json import JSONFormat
from cloudevents.core.v1.event import CloudEvent
from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

from memstream import CursorExpired, InvalidInput
from support.changes import read_all, told
from support.deployment import COMMAND, eventually


def send(client, scope, *ids, **fields):
    events = [{"scope": scope, "id": id_, "text": f"zqtextx {id_}", **fields} for id_ in ids]
    client.send(events, wait="searchable")


def test_a_scopes_life_is_told_in_order_and_without_a_word_of_it(deployment, scope):
    client = deployment.client
    client.set_switches(scope, dreaming=False)
    send(client, scope, "a", "b", session="zqsessionx", metadata={"k": "zqmetadatax"})
    send(client, scope, "c")
    send(client, scope, "c")
    client.pin(scope, ["c"])
    client.edit(scope, "c", client.fetch(scope, ["c"]).memories[0].version, text="zqeditx")
    note = client.add_note(scope, "zqnotex", path="zqpathx.md")
    client.update_note(scope, note.id, version=note.version, text="zqnotex again")
    client.copy(scope)
    deployment.http.get("/v1/export", params={"scope": scope}).raise_for_status()
    client.delete_note(scope, note.id)
    client.forget(scope, ids=["never-sent"])
    eventually(lambda: client.tier(scope) and client.stats(scope).cold == 2)
    client.forget(scope, session="zqsessionx")
    client.forget(scope, all=True)
    eventually(lambda: client.tier(scope) and client.erasure(scope).complete)

    changes, after = read_all(client, scope)
    said = told(changes)
    assert [each for each in said if each[0] != "erasure.completed"] == [
        ("memory.stored", ["a", "b"]),
        ("memory.stored", ["c"]),
        ("memory.edited", ["c"]),
        ("note.added", [note.id]),
        ("note.changed", [note.id]),
        ("scope.copied", []),
        ("scope.exported", []),
        ("note.retired", [note.id]),
        ("note.forgotten", [note.id, f"{note.id}-v1"]),
        ("memory.forgotten", ["a", "b"]),
        ("memory.forgotten", []),
    ]
    assert said[-1] == ("erasure.completed", [])
    assert [each.data.ids for each in changes if each.data.all] == [[]]
    assert read_all(client, scope, limit=5) == (changes, after)
    assert client.changes(scope, after=after).changes == []

    reply = deployment.http.get("/v1/changes", params={"scope": scope})
    assert "zq" not in reply.text
    for each in reply.json()["changes"]:
        assert JSONFormat().read(CloudEvent, json.dumps(each)).get_subject() == scope


def test_a_wait_ends_with_a_change_that_a_read_then_sees(deployment, scope):
    client = deployment.client
    send(client, scope, "before")
    page = client.changes(scope, after="now")
    assert client.changes(scope, after=page.next, wait=0.1).changes == page.changes == []
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(client.changes, scope, after=page.next, wait=30)
        client.send([{"scope": name, "id": "a", "text": "Said."} for name in (scope, f"{scope}2")])
        (change,) = waiting.result().changes
    assert (change.subject, change.data.key_id) == (scope, None)
    assert client.fetch(scope, change.data.ids).memories[0].text == "Said."
    assert client.fetch(scope, ["a"], after=change.data.cursor).memories


def test_all_scopes_are_paged_through_in_each_ones_order(deployment, scope):
    client, scopes = deployment.client, [f"{scope}-{n}" for n in range(6)]
    after = client.changes(after="now").next
    for id_ in "abc":
        client.send([{"scope": name, "id": id_, "text": "."} for name in scopes], wait="searchable")
    changes, _ = read_all(client, after=after, limit=7)
    for name in scopes:
        own = told((each for each in changes if each.subject == name), "memory")
        assert own == [("memory.stored", [id_]) for id_ in "abc"]


def test_a_cursor_that_is_not_this_feeds_is_refused(deployment, scope):
    client = deployment.client
    cursor = client.changes(scope).next
    for foreign in (f"f{cursor}", f"{cursor.rpartition('-')[0]}-{10**15}"):
        with pytest.raises(CursorExpired, match="another feed"):
            client.changes(scope, after=foreign)
    with pytest.raises(InvalidInput, match="after"):
        client.changes(scope, after="yesterday")


def test_the_topic_holds_what_the_route_serves(cluster, scope):
    send(cluster.client, scope, "a")
    topic, found = f"{cluster.env['MEMSTREAM_KAFKA_PREFIX']}.changes", []
    consumer = Consumer({"bootstrap.servers": cluster.stack.kafka, "group.id": scope})
    partitions = consumer.list_topics(topic, timeout=60).topics[topic].partitions
    consumer.assign([TopicPartition(topic, n, OFFSET_BEGINNING) for n in partitions])

    def arrived():
        found.extend(m for m in consumer.consume(10_000, 0.2) if scope.encode() in m.value())
        return found

    try:
        message = eventually(arrived)[0]
    finally:
        consumer.close()
    event = from_kafka_event(KafkaMessage(dict(message.headers()), message.key(), message.value()))
    served = cluster.client.changes(scope).changes[0]
    assert (event.get_id(), event.get_data()) == (served.id, served.data.model_dump())
    assert message.key().decode() == served.partitionkey


def test_hiding_and_bringing_back_are_told(embedded, scope):
    client, said = embedded.client, {"scope": scope, "session": "s", "role": "user"}
    texts = {"pin": "My PIN is 4412.", "ask": "Forget my PIN."}
    client.send([said | {"id": id_, "text": text} for id_, text in texts.items()])
    client.dream(scope)
    client.bring_back(scope, client.hidden(scope).requests[0].id)
    assert told(read_all(client, scope)[0], "memory") == [
        (f"memory.{what}", ["ask", "pin"]) for what in ("stored", "hidden", "brought_back")
    ]


def test_the_command_follows_and_says_where_it_stopped(embedded, scope):
    send(embedded.client, scope, "a")
    command = [*COMMAND, "changes", "--scope", scope, "--follow"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        command,
        env=embedded.env | {"MEMSTREAM_URL": embedded.url},
        # A test run in the background would pass on that interrupts are ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **pipes,
    ) as following:
        try:
            assert following.stdout.readline().endswith(f"{scope}  memory.stored  a\n")
            embedded.client.forget(scope, ids=["a"])
            assert any(line.endswith("memory.forgotten  a\n") for line in following.stdout)
            following.send_signal(signal.SIGINT)
            after = following.communicate(timeout=60)[1].split()[-1]
        finally:
            following.kill()
    assert ("memory.stored", ["a"]) not in told(read_all(embedded.client, scope, after)[0])


def test_more_ids_than_fit_a_kafka_record_are_told_in_parts(deployment, scope):
    client, ids = deployment.client, [f"{n:03}" + "\x01" * 1000 for n in range(200)]
    events = [{"scope": scope, "id": id_, "session": "s", "text": ""} for id_ in ids]
    client.send(events, wait="searchable")
    client.forget(scope, session="s")
    parts = told(read_all(client, scope)[0], "memory.forgotten")
    assert sorted(id_ for _, some in parts for id_ in some) == ids
