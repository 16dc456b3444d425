"""Intake: forward the source topics' events to the log, and bury whatever is no event."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import cache

from aiokafka import TopicPartition
from msgspec.structs import replace

from memstream.errors import InvalidInput, Unavailable
from memstream.events import Event
from memstream_workers.domain.identity import Scope, digest
from memstream_workers.domain.letters import masked_letter
from memstream_workers.domain.log import DeadLetter
from memstream_workers.domain.memory import Content, Origin
from memstream_workers.domain.records import MAX_BYTES, Accepted, Addressed, encoded_size
from memstream_workers.domain.redacting import redacted
from memstream_workers.stores.log.base import Forward
from memstream_workers.stores.log.kafka.broker import Broker, Positions
from memstream_workers.stores.log.kafka.consumer import Postponed
from memstream_workers.stores.log.kafka.mapping import read_event, registry_of, unframed
from memstream_workers.stores.log.kafka.options import KafkaSettings
from memstream_workers.stores.log.kafka.reader import Message
from memstream_workers.stores.log.kafka.tasks import persist
from memstream_workers.support import faults

logger = logging.getLogger(__name__)

Names = dict[TopicPartition, str]

_MAX_EVENT_BYTES = MAX_BYTES - 10_000
"""The rest of a record is left for its scope's and its tenant's names."""


async def source_names(broker: Broker, partitions: Collection[TopicPartition]) -> Names:
    """Each partition's `Origin.source`."""
    ids = {topic: await broker.topic_id(topic) for topic in {tp.topic for tp in partitions}}
    return {tp: f"{tp.topic}:{tp.partition}@{ids[tp.topic]}".removesuffix("@") for tp in partitions}


@dataclass
class _Sorted:
    events: list[Addressed] = field(default_factory=list)
    letters: list[DeadLetter] = field(default_factory=list)
    postponed: Positions = field(default_factory=dict)


class Intake:
    def __init__(
        self,
        forward: Forward,
        bury: Callable[[Sequence[DeadLetter]], Awaitable[None]],
        broker: Broker,
        settings: KafkaSettings,
        *,
        redact: bool,
    ) -> None:
        self._forward = forward
        self._bury = bury
        self._broker = broker
        self._sources = {source.topic: source for source in settings.sources}
        self._registry = registry_of(settings)
        self._redact = redact

    async def close(self) -> None:
        """Intake keeps nothing between batches."""

    async def handle(self, messages: Sequence[Message]) -> Positions:
        now = time.time()
        partitions = {message.partition for message in messages}
        names = await persist(lambda: source_names(self._broker, partitions))
        batch = await asyncio.to_thread(self._sort, messages, names, now)
        await persist(lambda: self._forward(batch.events, now))
        await persist(lambda: self._bury(batch.letters))
        if batch.postponed:
            raise Postponed(batch.postponed)
        return {}

    def _sort(self, messages: Sequence[Message], names: Names, now: float) -> _Sorted:
        batch, scope_of = _Sorted(), cache(Scope)
        for message in messages:
            if message.partition in batch.postponed:
                continue
            topic, number = message.partition
            source, value = self._sources[topic], message.value or b""
            try:
                value = unframed(value, self._registry)
                event = read_event(source, value, message.headers)
                event = redacted(event, secrets=self._redact)
                accepted = _accept(event, message, names[message.partition], now)
                batch.events.append((scope_of(source.tenant, event.scope), accepted))
            except Unavailable as error:
                logger.warning("%s waits: %s", topic, error)
                batch.postponed[message.partition] = message.offset
            # Whatever a record provokes, it would provoke again, and hold its partition for ever.
            except Exception as error:
                headers = [(name, data or b"") for name, data in message.headers or ()]
                where, reason = (topic, number, message.offset), faults.reason_of(error)
                letter = DeadLetter(*where, now, reason, value, source.tenant, False, headers)
                batch.letters.append(_masked(letter, secrets=self._redact))
        return batch


def _masked(letter: DeadLetter, *, secrets: bool) -> DeadLetter:
    """If masking is what fails, only the letter's place is kept: its topic still has the record."""
    try:
        return masked_letter(letter, secrets=secrets)
    except Exception as error:
        reason = f"its secrets could not be masked: {faults.reason_of(error)}"
        return replace(letter, reason=reason, value=b"", headers=[], truncated=True)


def _accept(event: Event, message: Message, source: str, now: float) -> Accepted:
    origin = Origin(source, message.offset, message.time or 0.0)
    content = Content.of(event, event.id or _id_of(message))
    accepted = Accepted(content, min(message.time or now, now), origin)
    # Masking can make a valid event longer, and the log would then refuse its whole batch.
    if (size := encoded_size(accepted)) > _MAX_EVENT_BYTES:
        raise InvalidInput(f"it encodes to {size:,} bytes; the limit is {_MAX_EVENT_BYTES:,}")
    return accepted


def _id_of(message: Message) -> str:
    """The same on every delivery. The timestamp tells a recreated topic's offsets from the old."""
    topic, number = message.partition
    return digest(f"{topic}:{number}:{message.offset}:{round((message.time or 0) * 1000)}".encode())
