"""Intake: forward the source topics' events and forgets to the log, and bury what is invalid."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import product

from aiokafka import TopicPartition
from msgspec.structs import replace

from memstream.errors import InvalidInput, Unavailable
from memstream.events import Event
from memstream_workers.domain.identity import Scope, digest, memory_key, tags
from memstream_workers.domain.letters import masked_letter
from memstream_workers.domain.log import DeadLetter
from memstream_workers.domain.memory import Content, Origin
from memstream_workers.domain.records import MAX_BYTES, Accepted, Forget, Forwarded, encoded_size
from memstream_workers.domain.redacting import redacted
from memstream_workers.stores.log.base import Forward
from memstream_workers.stores.log.kafka import mapping
from memstream_workers.stores.log.kafka.broker import Broker, Positions
from memstream_workers.stores.log.kafka.consumer import Postponed
from memstream_workers.stores.log.kafka.options import KafkaSettings
from memstream_workers.stores.log.kafka.reader import Message
from memstream_workers.stores.log.kafka.sources import SourceTopic
from memstream_workers.stores.log.kafka.tasks import persist
from memstream_workers.support import faults, metrics

logger = logging.getLogger(__name__)

Names = dict[TopicPartition, str]

_MAX_EVENT_BYTES = MAX_BYTES - 10_000
"""The rest of a record is left for its scope's and its tenant's names."""
_OUTCOMES = {Accepted: "event", Forget: "forget", DeadLetter: "dead_letter", type(None): "skipped"}


async def source_names(broker: Broker, partitions: Collection[TopicPartition]) -> Names:
    """Each partition's `Origin.source`."""
    ids = {topic: await broker.topic_id(topic) for topic in {tp.topic for tp in partitions}}
    return {tp: f"{tp.topic}:{tp.partition}@{ids[tp.topic]}".removesuffix("@") for tp in partitions}


@dataclass(frozen=True, slots=True)
class Reading:
    """Tells what becomes of a record, for intake and for its preview alike."""

    registry: mapping.AsJson
    redact: bool

    def of(
        self, source: SourceTopic, message: Message, name: str, now: float
    ) -> tuple[str, Accepted | Forget | DeadLetter | None]:
        """With its scope's name, if any. A skipped record becomes None. Raises Unavailable."""
        value, key = message.value, message.key
        origin = Origin(name, message.offset, message.time or 0.0)
        try:
            value = mapping.unframed(value, self.registry)
            key = mapping.unframed_key(source, key, self.registry)
            if value is None and source.forgets:
                named = mapping.read_tombstone(source, message.headers, key)
                return named.scope, _forget(Scope(source.tenant, named.scope), named, origin, now)
            if (event := mapping.read_event(source, value, message.headers, key)) is None:
                return "", None
            event = redacted(event, secrets=self.redact)
            return event.scope, _accept(event, message, origin, now)
        except Unavailable:
            raise
        # Whatever a record provokes, it would provoke again, and hold its partition for ever.
        except Exception as error:
            read = message._replace(value=value, key=key)
            return "", self.letter(source, read, faults.reason_of(error))

    def letter(self, source: SourceTopic, message: Message, reason: str) -> DeadLetter:
        """If masking is what fails, only the place is kept: the topic still has the record."""
        headers = [(name, data or b"") for name, data in message.headers or ()]
        if message.key is not None:
            headers.append((mapping.KEY_HEADER, message.key))
        (topic, number), value = message.partition, message.value or b""
        # Its time is later than its batch's forgets', which must not cover what follows them.
        where, now = (topic, number, message.offset), time.time()
        letter = DeadLetter(*where, now, reason, value, source.tenant, False, headers)
        try:
            return masked_letter(letter, secrets=self.redact)
        except Exception as error:
            reason = f"its secrets could not be masked: {faults.reason_of(error)}"
            return replace(letter, reason=reason, value=b"", headers=[], truncated=True)


@dataclass
class _Sorted:
    forwarded: list[Forwarded] = field(default_factory=list)
    letters: list[DeadLetter] = field(default_factory=list)
    postponed: Positions = field(default_factory=dict)
    counts: Counter[tuple[str, type]] = field(default_factory=Counter)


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
        self._reading = Reading(mapping.registry_of(settings), redact)
        for labels in product(self._sources, _OUTCOMES.values()):
            metrics.SOURCE_RECORDS.labels(*labels)

    async def close(self) -> None:
        """Intake keeps nothing between batches."""

    async def handle(self, messages: Sequence[Message]) -> Positions:
        now = time.time()
        partitions = {message.partition for message in messages}
        names = await persist(lambda: source_names(self._broker, partitions))
        batch = await asyncio.to_thread(self._sort, messages, names, now)
        await persist(lambda: self._forward(batch.forwarded, now))
        await persist(lambda: self._bury(batch.letters))
        for (topic, kind), count in batch.counts.items():
            metrics.SOURCE_RECORDS.labels(topic, _OUTCOMES[kind]).inc(count)
        if batch.postponed:
            raise Postponed(batch.postponed)
        return {}

    def _sort(self, messages: Sequence[Message], names: Names, now: float) -> _Sorted:
        batch, scope_of = _Sorted(), cache(Scope)
        for message in messages:
            if (partition := message.partition) in batch.postponed:
                continue
            source = self._sources[partition.topic]
            try:
                scope, item = self._reading.of(source, message, names[partition], now)
            except Unavailable as error:
                logger.warning("%s waits: %s", partition.topic, error)
                batch.postponed[partition] = message.offset
                continue
            batch.counts[partition.topic, type(item)] += 1
            if isinstance(item, DeadLetter):
                batch.letters.append(item)
            elif item is not None:
                batch.forwarded.append((scope_of(source.tenant, scope), item))
        return batch


def _accept(event: Event, message: Message, origin: Origin, now: float) -> Accepted:
    content = Content.of(event, event.id or _id_of(message))
    accepted = Accepted(content, min(message.time or now, now), origin)
    # Masking can make a valid event longer, and the log would then refuse its whole batch.
    if (size := encoded_size(accepted)) > _MAX_EVENT_BYTES:
        raise InvalidInput(f"it encodes to {size:,} bytes; the limit is {_MAX_EVENT_BYTES:,}")
    return accepted


def _forget(scope: Scope, named: Event, origin: Origin, now: float) -> Forget:
    """It covers its partition's earlier records, even if they come again, and no later one."""
    return Forget.of(
        scope,
        now,
        keys=None if named.id is None else [memory_key(named.id)],
        tags=tags(named.session, None, {}),
        source_ends={origin.source: origin.offset + 1},
        origin=origin,
    )


def _id_of(message: Message) -> str:
    """The same on every delivery. The timestamp tells a recreated topic's offsets from the old."""
    topic, number = message.partition
    return digest(f"{topic}:{number}:{message.offset}:{round((message.time or 0) * 1000)}".encode())
