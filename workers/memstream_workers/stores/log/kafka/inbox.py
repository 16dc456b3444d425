"""Batching by size or time, in bounded memory, with turns for the partitions."""

import asyncio
import contextlib
from collections import deque
from dataclasses import dataclass, field

from aiokafka import TopicPartition

from memstream_workers.stores.log.kafka.reader import Message

_ROOM, _LITTLE = 4, 1 / 16
"""In batches: what the partitions may have waiting between them, and what goes ahead of that."""


@dataclass(slots=True)
class _Queue:
    messages: deque[Message] = field(default_factory=deque)
    size: int = 0


class Inbox:
    """Fills with the next batches while the last one is being written."""

    def __init__(self, max_records: int, max_bytes: int, wait_s: float) -> None:
        self.max_records = max_records
        self.max_bytes = max_bytes
        self._wait_s = wait_s
        self._queues: dict[TopicPartition, _Queue] = {}
        """In the order of their turns."""
        self._records = self._bytes = 0
        self._opened = 0.0
        self._any, self._full = asyncio.Event(), asyncio.Event()

    def is_full(self) -> bool:
        return self._full.is_set()

    def crowded(self) -> set[TopicPartition]:
        """The partitions of which no more should be fetched for now."""
        queues = self._queues.items()
        return {tp for tp, queue in queues if self._batches(queue) * len(queues) >= _ROOM}

    def _batches(self, queue: _Queue) -> float:
        return max(len(queue.messages) / self.max_records, queue.size / self.max_bytes)

    def put(self, message: Message) -> None:
        if not self._queues:
            self._opened = asyncio.get_running_loop().time()
            self._any.set()
        if (queue := self._queues.get(message.partition)) is None:
            queue = self._queues[message.partition] = _Queue()
        queue.messages.append(message)
        queue.size += (size := message.size)
        self._records += 1
        self._bytes += size
        if self._records >= self.max_records or self._bytes >= self.max_bytes:
            self._full.set()

    async def take(self, idle_s: float) -> list[Message]:
        """A batch that is full or has waited long enough; an empty one after `idle_s`."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(idle_s):
                await self._any.wait()
            async with asyncio.timeout_at(self._opened + self._wait_s):
                await self._full.wait()
        batch = self._deal()
        if not self._queues:
            self._any.clear()
        if self._records < self.max_records and self._bytes < self.max_bytes:
            self._full.clear()
        return batch

    def _deal(self) -> list[Message]:
        """Partitions with little go first, so that a flood in one delays no other."""
        batch: list[Message] = []
        queues, size = self._queues, 0
        for partition in sorted(queues, key=lambda tp: self._batches(queues[tp]) > _LITTLE):
            queue, before = queues[partition], size
            while queue.messages and len(batch) < self.max_records and size < self.max_bytes:
                batch.append(queue.messages.popleft())
                size += batch[-1].size
            queue.size -= size - before
            del queues[partition]
            if queue.messages:
                queues[partition] = queue
            if len(batch) == self.max_records or size >= self.max_bytes:
                break
        self._records -= len(batch)
        self._bytes -= size
        return batch
