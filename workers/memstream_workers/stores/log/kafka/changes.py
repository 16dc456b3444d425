"""The change feed on Kafka: CloudEvents in structured mode, keyed by their scope's hash."""

import asyncio
import random
from collections.abc import Callable, Sequence

from aiokafka import TopicPartition

from memstream.changes import MAX_CHANGES, ChangeEvent
from memstream.kafka import BoundedProducer, Outgoing
from memstream_workers.stores.log.changes import READ_BYTES, Entries, Kept
from memstream_workers.stores.log.kafka.broker import Broker
from memstream_workers.stores.log.kafka.reader import read

_HEADERS = [("content-type", b"application/cloudevents+json")]


class KafkaChanges:
    def __init__(
        self,
        broker: Broker,
        writer: BoundedProducer,
        partitions: list[TopicPartition],
        log_partition: Callable[[str], int],
    ) -> None:
        self._broker = broker
        self._writer = writer
        self._topic = partitions[0].topic
        self._partitions = partitions
        self._log_partition = log_partition

    def _partition(self, scope_key: str) -> int:
        """It follows the log's, so partitions beyond the log's count stay unused."""
        return self._log_partition(scope_key) % len(self._partitions)

    async def publish(self, events: Sequence[ChangeEvent]) -> None:
        await self._writer.write([self._message(event) for event in events])

    def _message(self, event: ChangeEvent) -> Outgoing:
        key, value = event.partitionkey, event.model_dump_json().encode()
        return Outgoing(self._topic, value, key.encode(), self._partition(key), None, _HEADERS)

    async def kept(self, scope_key: str | None = None) -> Kept:
        broker, own = self._broker, self._partitions
        own = own if scope_key is None else [own[self._partition(scope_key)]]
        topic_id, starts = await asyncio.gather(broker.topic_id(self._topic), broker.starts(own))
        ends = await broker.ends(own)
        return Kept(topic_id or "0", {tp.partition: range(starts[tp], ends[tp]) for tp in own})

    async def read(self, spans: dict[int, range]) -> Entries:
        # In a fixed order, a busy partition could fill every read and starve the later ones.
        wanted = {self._partitions[n]: spans[n] for n in random.sample(list(spans), len(spans))}
        messages, _ = await read(
            self._broker.connection, wanted, max_bytes=READ_BYTES, max_records=MAX_CHANGES
        )
        entries: Entries = {}
        for each in messages:
            entries.setdefault(each.partition.partition, []).append(
                (each.offset, each.value or b"")
            )
        return entries

    async def expire(self) -> None:
        """The topic's own retention does that."""
