"""Refusing topics that would lose records, and saying what to fix."""

from datetime import timedelta

import pytest
from confluent_kafka.admin import AdminClient, NewTopic

from memstream.errors import InvalidInput, SetupError, Unavailable
from memstream.kafka import Connection
from memstream_workers.app.connections import open_log
from memstream_workers.app.settings import Settings
from memstream_workers.domain.log import Applied
from memstream_workers.stores.log.base import LogReplaced
from memstream_workers.stores.log.kafka import codec
from memstream_workers.stores.log.kafka.broker import Broker
from memstream_workers.stores.log.kafka.layout import check_kafka, prepare
from memstream_workers.stores.log.kafka.options import SourceTopic
from memstream_workers.support.retry import until_available
from support.decoding import files_holding
from support.logs import (
    RecordingFollower,
    RecordingSink,
    eventually,
    kafka_settings,
    numbered,
    record,
    running,
)
from support.stack import EXTERNAL, Stack


def create(settings, topic, **config):
    admin = AdminClient({"bootstrap.servers": settings.kafka})
    config = {name.replace("_", "."): value for name, value in config.items()}
    admin.create_topics([NewTopic(topic, 1, config=config)])[topic].result()


@pytest.mark.parametrize(
    ("config", "fix"),
    [
        ({"cleanup_policy": "compact", "retention_ms": -1}, "cleanup.policy=delete"),
        ({}, "retention.ms=-1"),
        ({"retention_ms": -1}, "LogAppendTime"),
        ({"retention_ms": -1, "retention_bytes": 10**9}, "retention.bytes=-1"),
        ({"retention_ms": -1, "max_message_bytes": 500_000}, "max.message.bytes=1048576"),
    ],
)
async def test_a_log_topic_that_would_lose_records_is_refused(settings, config, fix):
    create(settings, settings.log_topic, **config)
    with pytest.raises(SetupError, match=fix):
        await open_log(settings).start()


async def test_a_write_to_a_recreated_topic_is_not_acknowledged_at_an_offset_already_passed(
    settings, opened
):
    config = {"retention_ms": -1, "message_timestamp_type": "LogAppendTime"}
    create(settings, settings.log_topic, **config)
    log = await opened(open_log(settings))
    await log.append(numbered(5))
    admin = AdminClient({"bootstrap.servers": settings.kafka})
    admin.delete_topics([settings.log_topic])[settings.log_topic].result()
    create(settings, settings.log_topic, **config)
    with pytest.raises(Unavailable):
        await log.append(numbered(1))
    with pytest.raises(LogReplaced):
        await log.follow(RecordingFollower())


@pytest.mark.skipif(EXTERNAL, reason="the broker's disk is in a container")
async def test_trimmed_text_leaves_the_brokers_disk_on_a_quiet_partition(stack, settings, opened):
    config = {"retention_ms": -1, "message_timestamp_type": "LogAppendTime"}
    create(settings, settings.log_topic, segment_ms=1000, file_delete_delay_ms=0, **config)
    log = await opened(open_log(settings))

    def on_disk():
        folders = stack.state.glob(f"kafka*/data/{settings.log_topic}-*")
        return [path for folder in folders for path in files_holding(folder, "zqquietx")]

    async with running(log.consume(sink := RecordingSink())):
        end = await log.append([record("zqquietx")])
        await eventually(lambda: sink.entries)
        assert on_disk()
        await log.trim(end)
        await eventually(lambda: not on_disk())


async def test_a_missing_source_is_named_and_not_created(settings):
    settings = settings.model_copy(update={"kafka_sources": [SourceTopic(topic="no.such.topic")]})
    with pytest.raises(SetupError, match=r"no\.such\.topic is missing"):
        await open_log(settings).start()


async def test_the_check_says_what_to_fix(settings, opened):
    assert {finding.level for finding in await check_kafka(settings)} == {"error"}
    create(settings, settings.events_topic, retention_ms=60_000)
    await opened(open_log(settings))
    findings = await check_kafka(settings)
    assert {finding.level for finding in findings} == {"warning"}
    advice = " ".join(f.message for f in findings if settings.events_topic in f.message)
    for fix in ("raise retention.ms", "max.message.bytes=4194304", "replication factor of 1"):
        assert fix in advice


def test_a_newer_format_is_told_from_a_stray_record():
    (message,) = codec.encode_applied(Applied(1, 2, []))
    assert codec.decode_applied(message) == Applied(1, 2, [])
    for decode in (codec.decode_applied, codec.decode_letter):
        with pytest.raises(SetupError, match="newer memstream"):
            decode(bytes([codec.FORMAT + 1]) + message[1:])
        for stray in (None, b"", b'{"a": 1}', message[:5]):
            with pytest.raises(InvalidInput):
                decode(stray)


class Managed(Broker):
    """A real broker behind a policy, as a managed service has."""

    refusal = ""

    async def create(self, topic, partitions, replicas, config):
        if "segment.ms" in config:
            raise SetupError(self.refusal)
        await super().create(topic, partitions, replicas, config)


@pytest.mark.parametrize("refusal", ["Config segment.ms=3600000 is too low", "PolicyViolation"])
async def test_it_starts_where_a_broker_refuses_an_optional_setting(settings, opened, refusal):
    broker = await opened(Managed(Connection(settings)))
    broker.refusal = refusal
    await prepare(broker, settings)
    assert (await broker.config(settings.log_topic))["retention.ms"] == "-1"
    advice = [finding.message for finding in await check_kafka(settings)]
    assert any("may keep forgotten text 168 hours" in message for message in advice)


async def test_the_change_feeds_topic_follows_its_setting(settings, opened):
    off, short = (settings.model_copy(update={"changes_retention": timedelta(n)}) for n in (0, 1))
    broker = await opened(Broker(Connection(settings)))
    await prepare(broker, off)
    assert await broker.describe([settings.changes_topic]) == {}
    await prepare(broker, settings)
    assert any("retention.ms=86400000" in each.message for each in await check_kafka(short))


async def test_no_topic_is_created_while_some_brokers_have_yet_to_start(tmp_path, opened):
    with Stack(tmp_path, three_brokers=True) as stack:
        stack.start("kafka1", "kafka2")
        settings = Settings(kafka=f"127.0.0.1:{stack.ports['kafka1']}", kafka_timeout="3s")
        broker = await opened(Broker(Connection(settings)))
        with pytest.raises(Unavailable):
            await prepare(broker, settings)
        assert await broker.describe([settings.log_topic]) == {}
        stack.start("kafka3")
        await until_available("start", lambda: prepare(broker, settings))
        assert (await broker.describe([settings.log_topic]))[settings.log_topic].replicas == 3


async def test_offsets_outlive_a_full_trim_and_the_death_of_every_broker(tmp_path, opened):
    with Stack(tmp_path, three_brokers=True) as stack:
        settings = kafka_settings(stack, kafka_partitions=12)
        log = await opened(open_log(settings))
        records = [record(str(n), f"scope-{n}") for n in range(100)]
        ends = await log.append(records)
        await log.trim(ends)
        await log.close()
        stack.kill("kafka")
        stack.start("kafka")
        log = await opened(open_log(settings))
        later = await until_available("test", lambda: log.append(records))
        assert [p for p in ends if later[p] < 2 * ends[p]] == []


async def test_trimming_a_quiet_log_again_and_again_adds_one_no_op(log):
    ((partition, end),) = (await log.append([record("gone")])).items()
    for _ in range(3):
        await log.trim(await log.ends())
    assert ((await log.starts())[partition], (await log.ends())[partition]) == (end, end + 1)
