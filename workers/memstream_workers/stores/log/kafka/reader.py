"""Read given ranges of offsets, outside any consumer group."""

import asyncio
import contextlib
import heapq
from collections.abc import AsyncIterator
from itertools import islice
from typing import Any, NamedTuple

from aiokafka import AIOKafkaConsumer, TopicPartition

from memstream.kafka import Connection
from memstream_workers.stores.log.kafka import batches  # noqa: F401 (it mends aiokafka's parser)
from memstream_workers.stores.log.kafka.broker import Broker, Positions
from memstream_workers.stores.log.kafka.tasks import stop_within

Spans = dict[TopicPartition, range]


class Message(NamedTuple):
    partition: TopicPartition
    offset: int
    time: float | None
    """The record's timestamp, which a producer can leave out or make up."""
    value: bytes | None
    headers: Any = ()
    key: bytes | None = None

    @classmethod
    def of(cls, partition: TopicPartition, record: Any) -> "Message":
        """From aiokafka's record."""
        time = None if record.timestamp is None or record.timestamp < 0 else record.timestamp / 1000
        return cls(partition, record.offset, time, record.value, record.headers, record.key)

    @property
    def size(self) -> int:
        return len(self.value or b"")


@contextlib.asynccontextmanager
async def reading(
    connection: Connection, starts: Positions, *, wait_ms: int = 50
) -> AsyncIterator[AIOKafkaConsumer]:
    """A consumer at these positions. One that was trimmed or has expired moves to the start."""
    consumer = AIOKafkaConsumer(
        **connection.options,
        auto_offset_reset="earliest",
        isolation_level="read_committed",
        fetch_max_wait_ms=wait_ms,
    )
    try:
        with connection.translated():
            async with asyncio.timeout(connection.timeout_s):
                await consumer.start()
            consumer.assign(list(starts))
            for partition, offset in starts.items():
                consumer.seek(partition, offset)
        yield consumer
    finally:
        await stop_within(consumer.stop())


async def read(
    connection: Connection,
    spans: Spans,
    *,
    max_bytes: float = float("inf"),
    max_records: int | None = None,
) -> tuple[list[Message], Positions]:
    """The spans' records, up to the limits, and how far each partition was read.

    That can be past its last record: compaction and transactions leave offsets unused.
    `max_records` is for each partition.
    """
    spans = {partition: span for partition, span in spans.items() if span}
    reached = {partition: span.start for partition, span in spans.items()}
    messages: list[Message] = []
    if not spans:
        return messages, reached
    async with reading(connection, reached) as consumer:
        with connection.translated():
            for partition, span in spans.items():
                async with asyncio.timeout(connection.timeout_s):
                    found, reached[partition] = await _read_span(
                        consumer, partition, span, max_bytes, max_records or len(span)
                    )
                messages += found
                max_bytes -= sum(message.size for message in found)
                if max_bytes <= 0:
                    break
    return messages, reached


async def _read_span(
    consumer: AIOKafkaConsumer,
    partition: TopicPartition,
    span: range,
    max_bytes: float,
    max_records: int,
) -> tuple[list[Message], int]:
    messages: list[Message] = []
    while await consumer.position(partition) < span.stop:
        batch = await consumer.getmany(partition, timeout_ms=50, max_records=max_records)
        for record in batch.get(partition, ()):
            if record.offset >= span.stop:
                break
            messages.append(Message.of(partition, record))
            max_bytes -= messages[-1].size
            if max_bytes <= 0 or len(messages) == max_records:
                return messages, record.offset + 1
    return messages, span.stop


async def latest(broker: Broker, partitions: list[TopicPartition], count: int) -> list[Message]:
    """The newest records, oldest first. A partition's keep their order, whatever their times."""
    starts, ends = await broker.starts(partitions), await broker.ends(partitions, stable=True)
    found: dict[TopicPartition, list[Message]] = {partition: [] for partition in partitions}
    # Compaction and transactions leave offsets unused, so look further back until there are enough.
    width = count
    while spans := {
        tp: range(max(starts[tp], end - width), end)
        for tp, end in ends.items()
        if end > starts[tp] and len(found[tp]) < count
    }:
        messages, _ = await read(broker.connection, spans)
        for message in reversed(messages):
            found[message.partition].append(message)
        ends |= {partition: span.start for partition, span in spans.items()}
        width *= 2
    newest = heapq.merge(*found.values(), key=lambda message: message.time or 0, reverse=True)
    return list(islice(newest, count))[::-1]
