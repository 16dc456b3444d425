"""The topics that memstream needs: creating them, and checking those that exist."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from memstream.errors import MemstreamError, SetupError
from memstream.kafka import Connection
from memstream.topics import MAX_EVENT_BYTES
from memstream_workers.stores.log.kafka.broker import Broker, TopicState
from memstream_workers.stores.log.kafka.creating import REPLICAS, create, replica_counts
from memstream_workers.stores.log.kafka.options import KafkaSettings
from memstream_workers.support.metrics import SOURCE_RETENTION

_HOUR_MS = 3_600_000
_DAY_MS = 24 * _HOUR_MS
_MESSAGE_BYTES = 1_000_000
"""Our largest record with Kafka's framing. Brokers allow a little more by default."""

Severity = Literal["ok", "warning", "error"]


class TopicFinding(NamedTuple):
    level: Severity
    """memstream refuses to start on an `error`."""
    message: str
    """What was found and, unless all is well, what to do about it."""


@dataclass(frozen=True, slots=True)
class TopicPlan:
    topic: str
    purpose: str
    partitions: int
    retention_ms: int
    message_bytes: int = _MESSAGE_BYTES

    def config(self, replicas: int) -> dict[str, str]:
        return {
            "cleanup.policy": "delete",
            "retention.ms": str(self.retention_ms),
            "retention.bytes": "-1",
            # Kafka frees whole segments, so this bounds how long dropped text stays on its disks.
            "segment.ms": str(_HOUR_MS),
            "max.message.bytes": str(max(self.message_bytes, 1 << 20)),
            "message.timestamp.type": "LogAppendTime",
            "min.insync.replicas": "2" if replicas >= REPLICAS else "1",
        }


def plans(settings: KafkaSettings) -> list[TopicPlan]:
    """The topics that are ours. A source that the operator lists is someone else's."""
    many = settings.kafka_partitions
    ours = [
        TopicPlan(settings.events_topic, "Producers' events", many, 7 * _DAY_MS, MAX_EVENT_BYTES),
        TopicPlan(settings.log_topic, "The log, which memstream trims itself", many, -1),
        TopicPlan(settings.applied_topic, "What ingest has applied", 1, _HOUR_MS),
        TopicPlan(settings.dead_topic, "Dead letters", 1, 14 * _DAY_MS),
    ]
    if kept_ms := int(settings.changes_retention.total_seconds() * 1000):
        ours.append(TopicPlan(settings.changes_topic, "The change feed", many, kept_ms))
    listed = {source.topic for source in settings.kafka_sources}
    return [plan for plan in ours if plan.topic not in listed]


async def prepare(broker: Broker, settings: KafkaSettings) -> None:
    """Create our missing topics. Raises SetupError if the topics cannot keep the promises."""
    ours = plans(settings)
    found = await broker.describe(plan.topic for plan in ours)
    if missing := [plan for plan in ours if plan.topic not in found]:
        if (wanted := settings.kafka_replication) is None:
            counts = await replica_counts(broker, settings.group("ingest"))
        else:
            counts = range(wanted, wanted + 1)
        for plan in missing:
            await create(broker, plan.topic, plan.partitions, counts, plan.config)
    findings = await _inspect(broker, settings, await broker.awaited(plan.topic for plan in ours))
    if errors := [finding.message for finding in findings if finding.level == "error"]:
        raise SetupError("; ".join(errors))


async def check_kafka(settings: KafkaSettings) -> list[TopicFinding]:
    """Check access, retention, replication and message sizes. Changes nothing, raises nothing."""
    try:
        broker = Broker(Connection(settings))
        try:
            await broker.start()
            return await _inspect(broker, settings, {})
        finally:
            await broker.close()
    except MemstreamError as error:
        return [TopicFinding("error", str(error))]


async def measure_retention(broker: Broker, settings: KafkaSettings) -> None:
    for source in settings.sources:
        if config := await broker.config(source.topic):
            SOURCE_RETENTION.labels(source.topic).set(_retention_ms(config) / 1000)


async def _inspect(
    broker: Broker, settings: KafkaSettings, known: dict[str, TopicState]
) -> list[TopicFinding]:
    ours = {plan.topic: plan for plan in plans(settings)}
    topics = [*ours, *(source.topic for source in settings.kafka_sources)]
    states = known | await broker.describe(topics)
    findings = []
    for topic in topics:
        problems: list[tuple[Severity, str]]
        if (state := states.get(topic)) is None:
            fix = "start memstream to create it, or " if topic in ours else "check its name, or "
            problems = [("error", f"is missing or hidden: {fix}see `memstream topics`")]
        elif (config := await broker.config(topic)) is None:
            level: Severity = "error" if topic == settings.log_topic else "warning"
            problems = [(level, "hides its settings: ask for the DescribeConfigs ACL")]
        else:
            problems = list(_judge(topic, state, config, ours.get(topic), settings))
            problems = problems or [
                ("ok", f"has {state.partitions} partitions of {state.replicas} replicas")
            ]
        findings += [TopicFinding(level, f"the topic {topic} {text}") for level, text in problems]
    return findings


def _judge(
    topic: str,
    state: TopicState,
    config: dict[str, str],
    plan: TopicPlan | None,
    settings: KafkaSettings,
) -> Iterator[tuple[Severity, str]]:
    is_source = plan is None or topic == settings.events_topic
    compacted = "compact" in config.get("cleanup.policy", "")
    sized = int(config.get("retention.bytes", -1)) >= 0
    if compacted and not is_source:
        yield "error", "is compacted, which would drop records: set cleanup.policy=delete"
    elif compacted:
        yield "warning", "is compacted, so unread events can be lost: set cleanup.policy=delete"
    if topic == settings.log_topic:
        if int(config.get("retention.ms", -1)) >= 0:
            yield "error", "expires records that may be unapplied: set retention.ms=-1"
        if config.get("message.timestamp.type") == "CreateTime":
            yield "error", "trusts writers' clocks: set message.timestamp.type=LogAppendTime"
        if int(config.get("segment.ms", 0)) > _HOUR_MS:
            hours = int(config["segment.ms"]) // _HOUR_MS
            yield "warning", f"may keep forgotten text {hours} hours: set segment.ms={_HOUR_MS}"
        if sized:
            yield "error", "drops records that may be unapplied: set retention.bytes=-1"
    if plan and topic == settings.changes_topic and _retention_ms(config) != plan.retention_ms:
        fix = f"set retention.ms={plan.retention_ms}, or change that setting"
        yield "warning", f"does not keep changes for MEMSTREAM_CHANGES_RETENTION: {fix}"
    if is_source and _retention_ms(config) < _DAY_MS:
        yield "warning", "keeps events under a day, so an outage loses them: raise retention.ms"
    if is_source and sized:
        yield "warning", "drops unread events once it is full: set retention.bytes=-1"
    if plan and int(config.get("max.message.bytes", plan.message_bytes)) < plan.message_bytes:
        fix = f"set max.message.bytes={plan.config(state.replicas)['max.message.bytes']}"
        yield "warning" if is_source else "error", f"refuses the largest records: {fix}"
    needed = int(config.get("min.insync.replicas", 1))
    if state.replicas < REPLICAS:
        copies = f"has a replication factor of {state.replicas}"
        yield "warning", f"{copies}, so a broker's loss stops it or loses events: use {REPLICAS}"
    elif needed < 2:
        yield "warning", "acknowledges a write that one broker holds: set min.insync.replicas=2"
    if state.in_sync < state.replicas:
        yield "warning", f"has {state.in_sync} of {state.replicas} replicas in sync: check brokers"
    if config.get("unclean.leader.election.enable") == "true":
        yield "warning", "can lose acknowledged writes: set unclean.leader.election.enable=false"


def _retention_ms(config: dict[str, str]) -> float:
    retention_ms = int(config.get("retention.ms", -1))
    expires = retention_ms >= 0 and "delete" in config.get("cleanup.policy", "delete")
    return retention_ms if expires else math.inf
