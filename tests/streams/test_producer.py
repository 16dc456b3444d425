import json
import random

import pytest
from confluent_kafka import Consumer, TopicPartition

from memstream.errors import InvalidInput, SetupError
from memstream.events import MAX_NAME_BYTES, MAX_TEXT_BYTES, Event
from memstream.producer import Producer
from memstream_workers.app.connections import open_log
from support.logs import RecordingSink, drained, kafka_settings, running

SECRET = "ghp_" + "a1B2c3D4e5F6" * 3


@pytest.fixture
async def settings(stack, monkeypatch):
    settings = kafka_settings(stack, kafka_partitions=1)
    monkeypatch.setenv("MEMSTREAM_KAFKA", settings.kafka)
    monkeypatch.setenv("MEMSTREAM_KAFKA_PREFIX", settings.kafka_prefix)
    return settings


@pytest.fixture
async def log(settings):
    log = open_log(settings)
    await log.start()
    yield log
    await log.close()


def on_the_topic(settings):
    consumer = Consumer({"bootstrap.servers": settings.kafka, "group.id": settings.kafka_prefix})
    partition = TopicPartition(settings.events_topic, 0, 0)
    consumer.assign([partition])
    _, end = consumer.get_watermark_offsets(partition, 30)
    values = [json.loads(consumer.poll(30).value()) for _ in range(end)]
    consumer.close()
    return values


@pytest.mark.usefixtures("log")
async def test_events_are_plain_json_in_order_with_their_ids(settings):
    async with Producer() as producer:
        first = await producer.send(Event(scope="kiln", text="lit", ttl="7d"))
        rest = await producer.send_many(
            [
                {"scope": "kiln", "text": "hot", "id": "k-2"},
                {"scope": "kiln", "kind": "session_end"},
            ]
        )
        assert await producer.send_many([]) == []
    sent = on_the_topic(settings)
    assert sent[0] == {"scope": "kiln", "text": "lit", "ttl": "7d", "id": first}
    assert [event["id"] for event in sent] == [first, "k-2", rest[1]]


@pytest.mark.usefixtures("log")
async def test_one_invalid_event_is_named_and_nothing_is_sent(settings):
    async with Producer() as producer:
        with pytest.raises(InvalidInput, match="event 1: scope"):
            await producer.send_many([{"scope": "kiln", "text": "fine"}, {"text": "whose?"}])
    assert on_the_topic(settings) == []


@pytest.mark.usefixtures("log")
async def test_secrets_are_masked_before_kafka_unless_told(settings):
    for producer in (Producer(), Producer(redact=False)):
        async with producer:
            await producer.send({"scope": "kiln", "text": f"use {SECRET}<private>Ann</private>"})
    sent = [event["text"] for event in on_the_topic(settings)]
    assert sent == ["use [masked:github_token]", f"use {SECRET}"]


async def test_the_largest_event_reaches_the_log(log):
    # JSON spells each of these with six bytes, and their random order defeats compression.
    text = "".join(random.Random(1).choices([chr(c) for c in range(14, 28)], k=MAX_TEXT_BYTES))
    names = ("scope", "id", "session", "kind", "actor", "agent", "tool")
    event = dict.fromkeys(names, text[:MAX_NAME_BYTES])
    async with Producer() as producer:
        await producer.send(event | {"text": text, "metadata": {"n": [0.5] * 16_000}})
    sink = RecordingSink()
    async with running(log.consume(sink)):
        await drained(log)
    assert sink.texts == [text]


@pytest.mark.usefixtures("settings")
async def test_a_missing_topic_is_named():
    with pytest.raises(SetupError, match="no topic"):
        await Producer().__aenter__()


def test_brokers_must_be_named(monkeypatch):
    monkeypatch.delenv("MEMSTREAM_KAFKA", raising=False)
    with pytest.raises(SetupError, match="MEMSTREAM_KAFKA"):
        Producer()
    with pytest.raises(SetupError, match="host:port"):
        Producer("http://localhost:9092")
