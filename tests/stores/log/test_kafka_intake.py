"""Source topics, written by librdkafka and the CloudEvents SDK."""

import json
import time

import pytest
from cloudevents.core.bindings import kafka as binding
from cloudevents.core.formats.json import JSONFormat
from cloudevents.core.v1.event import CloudEvent
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, NewTopic
from prometheus_client import REGISTRY

from memstream_workers.app.connections import open_log
from memstream_workers.app.settings import Settings
from memstream_workers.stores.log.kafka.mapping import read_letter
from support.logs import RecordingSink, drained, eventually, newest_letters, running

SECRET = "ghp_" + "a1B2c3D4e5F6" * 3


def produce(settings, topic, values, *, codec="none", **options):
    producer = Producer({"bootstrap.servers": settings.kafka, "compression.type": codec})
    failures = []
    options["on_delivery"] = lambda error, _: error and failures.append(error)
    for value in values:
        producer.produce(topic, json.dumps(value) if isinstance(value, dict) else value, **options)
    assert (producer.flush(30), failures) == (0, [])


def existing_topic(settings, name, **config):
    topic = f"{settings.kafka_prefix}.{name}"
    admin = AdminClient({"bootstrap.servers": settings.kafka})
    admin.create_topics([NewTopic(topic, 1, config=config)])[topic].result()
    return topic


def changed(settings, **changes):
    return Settings(**settings.model_dump() | changes)


async def take_in(log):
    sink = RecordingSink()
    async with running(log.consume(sink)):
        await drained(log)
    return sink


async def test_any_key_and_codec_reaches_the_scopes_one_partition(log, settings):
    for n, codec in enumerate(["none", "gzip", "snappy", "lz4", "zstd"]):
        for key in (None, f"key-{n}", b"\xff"):
            event = {"scope": "kiln", "text": f"{codec} {key} " + "fired " * 99}
            produce(settings, settings.events_topic, [event], codec=codec, key=key)
    ends = await log.source_ends("default")
    assert sum(ends.values()) == 15
    assert await log.source_ends("someone else") == {}
    sink = await take_in(log)
    assert len(set(sink.texts)) == len({event.content.id for event in sink.events}) == 15
    assert len({entry.partition for entry in sink.entries}) == 1
    assert len({event.origin.source for event in sink.events}) > 1
    assert all(event.origin.offset < ends[event.origin.source] for event in sink.events)


async def test_bad_records_are_buried_with_reasons_and_the_partition_moves_on(log, settings):
    bad = {
        b"{not json": "not valid JSON",
        None: "no value",
        b'"\xff"': "UTF-8",
        b"[1, 2]": "JSON object",
        b"[" * 100_000: "nested",
        b'{"scope": "kiln"}': "text",
        b'{"scope": "kiln", "text": "x", "tenant": "other"}': "tenant",
        b'{"type": "Forget", "scope": "kiln", "text": "x"}': "type",
        json.dumps({"scope": "kiln", "text": "x" * 950_000}).encode(): "512 KiB",
    }
    good = b'\xef\xbb\xbf{"scope": "kiln", "text": "still here"}\r\n'
    produce(settings, settings.events_topic, [*bad, good], partition=0)
    assert (await take_in(log)).texts == ["still here"]
    letters = (await newest_letters(log, 100))[::-1]
    assert [letter.offset for letter in letters] == list(range(len(bad)))
    for letter, (value, reason) in zip(letters, bad.items(), strict=True):
        assert reason in letter.reason
        assert letter.truncated or letter.value == (value or b"")
    labels = {"source": settings.events_topic}
    assert REGISTRY.get_sample_value("memstream_dead_letters_total", labels) == len(bad)


async def test_a_letter_keeps_its_headers_and_no_secret(log, settings):
    headers = {"trace": b"\xff7", "Authorization": f"Bearer {SECRET[4:]}", "note": SECRET}
    values = [
        {"db": {"password": "hunter2-kiln"}, "text": f"a\n{SECRET}"},
        b"\xff " + SECRET.encode(),
    ]
    produce(settings, settings.events_topic, values, partition=0, headers=headers)
    await take_in(log)
    raw, parsed = await newest_letters(log, 2)
    assert SECRET[4:] not in repr((raw, parsed)) and "hunter2" not in repr(parsed)
    assert raw.value.startswith(b"\xff [masked")
    assert json.loads(parsed.value)["text"].startswith("a\n[masked")
    assert dict(raw.headers).keys() == headers.keys() and dict(raw.headers)["trace"] == b"\xff7"


async def test_a_binary_cloudevents_letter_is_replayed_with_its_headers(log, settings):
    attributes = {"specversion": "1.0", "id": "1", "source": "/kiln", "type": "said"}
    headers = {f"ce_{name}": value for name, value in attributes.items()}
    produce(settings, settings.events_topic, [{"text": "No scope."}], headers=headers)
    await take_in(log)
    (letter,) = await newest_letters(log, 1)
    event = read_letter(settings.sources, letter, b'{"scope": "kiln", "text": "Mended."}')
    assert (event.id, event.text) == ("/kiln#1", "Mended.")


async def test_cloudevents_arrive_in_both_modes(log, settings):
    for mode in (binding.to_structured, binding.to_binary):
        attributes = {"type": "com.example.said", "source": "/kiln", "id": mode.__name__}
        attributes["datacontenttype"] = "application/json"
        event = CloudEvent(attributes, {"scope": "kiln", "text": mode.__name__})
        message = mode(event, JSONFormat())
        produce(settings, settings.events_topic, [message.value], headers=message.headers)
    assert sorted((await take_in(log)).texts) == ["to_binary", "to_structured"]


async def test_redelivery_gives_the_same_id_and_secrets_are_masked_unless_told(
    log, settings, opened
):
    produce(settings, settings.events_topic, [{"scope": "kiln", "text": f"use {SECRET}"}])
    (masked,) = (await take_in(log)).events
    again = changed(settings, redact=False, kafka_groups={"intake": f"{settings.kafka_prefix}.2"})
    (plain,) = (await take_in(await opened(open_log(again)))).events
    assert SECRET not in masked.content.text
    assert SECRET in plain.content.text
    assert (plain.content.id, plain.accepted) == (masked.content.id, masked.accepted)


async def test_a_companys_topics_have_a_tenant_a_start_and_a_mapping(settings, opened):
    tickets, chats = existing_topic(settings, "tickets"), existing_topic(settings, "chats")
    mapping = {
        "scope": "customer.id",
        "text": "notes.0",
        "kind": {"const": "observation"},
        "metadata.queue": ["routing.queue"],
    }
    sources = [
        {"topic": tickets, "tenant": "acme", "start": 1, "mapping": mapping},
        {"topic": chats, "tenant": "zenith", "start": "latest"},
    ]
    log = await opened(open_log(changed(settings, kafka_sources=sources)))
    ticket = {"customer": {"id": 7}, "notes": ["Pump leaks"], "routing.queue": "plumbing"}
    future_ms = int(time.time() + 1800) * 1000
    produce(settings, tickets, [{"old": 1}, ticket, {"customer": {"id": 8}}], timestamp=future_ms)
    produce(settings, chats, [{"scope": "kiln", "text": "from before"}])
    lags = {backlog.topic: backlog.records for backlog in await log.backlog()}
    assert (lags[tickets], lags[chats]) == (2, 0)
    ((source, end),) = (await log.source_ends("acme")).items()
    assert (source.partition("@")[0], end) == (f"{tickets}:0", 3)
    retention = REGISTRY.get_sample_value("memstream_source_retention_seconds", {"source": chats})
    assert retention == 7 * 86400

    (stored,) = (await take_in(log)).records
    (event,) = stored.events
    assert (stored.tenant, stored.scope, event.content.text) == ("acme", "7", "Pump leaks")
    assert (event.content.kind, event.content.metadata) == ("observation", {"queue": "plumbing"})
    assert event.accepted <= time.time()
    (letter,) = await newest_letters(log, 10)
    assert (letter.source, letter.tenant) == (tickets, "acme")
    assert "notes.0" in letter.reason

    produce(settings, chats, [{"scope": "kiln", "text": "while no worker ran"}])
    assert (await take_in(log)).texts == ["while no worker ran"]


async def test_aborted_transactions_are_passed_over_and_leave_no_lag(log, settings):
    producer = Producer(
        {"bootstrap.servers": settings.kafka, "transactional.id": settings.kafka_prefix}
    )
    producer.init_transactions(60)
    for text in ("first", "aborted", "last"):
        producer.begin_transaction()
        producer.produce(settings.events_topic, json.dumps({"scope": "k", "text": text}), b"k")
        producer.flush(30)
        (producer.abort_transaction if text == "aborted" else producer.commit_transaction)(30)
    sink = RecordingSink()
    async with running(log.consume(sink)):
        await eventually(lambda: "last" in sink.texts)
        await drained(log)
    assert sink.texts == ["first", "last"]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"kafka": "kafka://broker:9092"}, "host:port"),
        ({"kafka_sources": [{"topic": "memstream.log"}]}, "two purposes"),
        ({"kafka_sources": [{"topic": "a"}, {"topic": "a"}]}, "two purposes"),
        ({"kafka_sources": [{"topic": "a", "start": -1}]}, "start"),
        ({"kafka_sources": [{"topic": "a", "mapping": {"text": "b"}}]}, "rule for 'scope'"),
        ({"kafka_sources": [{"topic": "a", "mapping": {"tenant": "b"}}]}, "no field"),
        ({"kafka_groups": {"injest": "a"}}, "not one of"),
        ({"kafka_username": "ada"}, "SASL needs"),
    ],
)
def test_wrong_settings_are_refused(changes, cause):
    with pytest.raises(ValueError, match=cause):
        Settings(**changes)
