"""Read given ranges of offsets, outside any consumer group."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from typing import Any, NamedTuple

from aiokafka import AIOKafkaConsumer, TopicPartition

from memstream.kafka import Connection
from memstream_workers.stores.log.kafka import batches  # noqa: F401 (it mends aiokafka's parser)
from memstream_workers.stores.log.kafka.broker import Positions
from memstream_workers.stores.log.kafka.tasks import stop_within

Spans = dict[TopicPartition, range]


class Message(NamedTuple):
    partition: TopicPartition
    offset: int
    time: float | None
    """The record's timestamp, which a producer can leave out or make up."""
    value: bytes | None
    headers: Any = ()

    @property
    def size(self) -> int:
        return len(self.value or b"")


def seconds(timestamp_ms: int | None) -> float | None:
    return None if timestamp_ms is None or timestamp_ms < 0 else timestamp_ms / 1000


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
            time = seconds(record.timestamp)
            messages.append(Message(partition, record.offset, time, record.value, record.headers))
            max_bytes -= messages[-1].size
            if max_bytes <= 0 or len(messages) == max_records:
                return messages, record.offset + 1
    return messages, span.stop
