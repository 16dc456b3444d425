"""`memstream preview`: what intake would make of a topic's latest records.

It joins no consumer group, opens no store and creates no topic. Secrets are always masked.
"""

import asyncio
import contextlib
import logging
import time
from dataclasses import dataclass
from typing import Any, Literal

import msgspec

from memstream.errors import InvalidInput, SetupError
from memstream.kafka import Connection
from memstream.redaction import redact_value
from memstream.times import from_epoch
from memstream_workers.app.settings import Settings
from memstream_workers.domain.log import DeadLetter
from memstream_workers.domain.records import Accepted, Forget
from memstream_workers.stores.log.kafka import mapping
from memstream_workers.stores.log.kafka.broker import Broker
from memstream_workers.stores.log.kafka.intake import Reading
from memstream_workers.stores.log.kafka.reader import Message, latest
from memstream_workers.stores.log.kafka.sources import SourceTopic


@dataclass(slots=True)
class Previewed:
    partition: int
    offset: int
    key: str | None
    headers: dict[str, str]
    value: str | None
    outcome: Literal["event", "forget", "skipped", "dead_letter"] = "skipped"
    fields: dict[str, Any] | None = None
    """The event's, or those that select what is forgotten."""
    reason: str | None = None


def preview(settings: Settings, topic: str, count: int) -> list[Previewed]:
    """A topic that is no source yet is read as one without a mapping."""
    if settings.kafka is None:
        raise SetupError("there are no brokers to ask: set MEMSTREAM_KAFKA, or pass --kafka")
    # It would log each retry of an outage, which the command reports once.
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
    listed = (source for source in settings.sources if source.topic == topic)
    try:
        source = next(listed, None) or SourceTopic(topic=topic)
    except ValueError:
        raise InvalidInput(f"{topic!r} cannot be the name of a Kafka topic") from None
    reading = Reading(mapping.registry_of(settings), redact=True)
    messages = asyncio.run(_fetch(settings, topic, count))
    return [_previewed(reading, source, message) for message in messages]


async def _fetch(settings: Settings, topic: str, count: int) -> list[Message]:
    broker = Broker(Connection(settings))
    try:
        await broker.start()
        if not await broker.describe([topic]):
            raise SetupError(f"the topic {topic} is missing, or hidden from these credentials")
        return await latest(broker, await broker.partitions([topic]), count)
    finally:
        await broker.close()


def _previewed(reading: Reading, source: SourceTopic, message: Message) -> Previewed:
    scope, item = reading.of(source, message, source.topic, time.time())
    with contextlib.suppress(InvalidInput):
        message = message._replace(value=mapping.unframed(message.value, reading.registry))
        message = message._replace(key=mapping.unframed_key(source, message.key, reading.registry))
    masked = reading.letter(source, message, "")
    headers = {name: _as_text(value) for name, value in masked.headers}
    key = headers.pop(mapping.KEY_HEADER, None)
    value = None if message.value is None else _as_text(masked.value)
    shown = Previewed(masked.partition, masked.offset, key, headers, value)
    match item:
        case Accepted():
            fields = {"scope": scope} | msgspec.to_builtins(item.content)
            if item.content.time is not None:
                fields["time"] = from_epoch(item.content.time).isoformat()
            shown.outcome, shown.fields = "event", redact_value(fields)
        case Forget():
            named = mapping.read_tombstone(source, message.headers, message.key)
            fields = named.model_dump(include={"scope", "id", "session"}, exclude_none=True)
            shown.outcome, shown.fields = "forget", redact_value(fields)
        case DeadLetter():
            shown.outcome, shown.reason = "dead_letter", item.reason
    return shown


def _as_text(data: bytes) -> str:
    return data.decode(errors="backslashreplace")
