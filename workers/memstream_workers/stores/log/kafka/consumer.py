"""Hand a group's records to a handler in order, and commit only what it has handled.

Faust delivers the records, but can drop some around a rebalance. So a consumer keeps its own cursor
in each partition, and reads for itself whatever lies between a cursor and what Faust delivered.
"""

import asyncio
import contextlib
import importlib
import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

from aiokafka import TopicPartition
from aiokafka.errors import KafkaError

from memstream_workers.stores.log.base import Rewind
from memstream_workers.stores.log.kafka.broker import Broker, Positions
from memstream_workers.stores.log.kafka.inbox import Inbox
from memstream_workers.stores.log.kafka.reader import Message, Spans, read
from memstream_workers.stores.log.kafka.share import group_options
from memstream_workers.stores.log.kafka.tasks import persist, together
from memstream_workers.support import metrics, progress

logger = logging.getLogger(__name__)

Start = Literal["earliest", "latest"] | int

_AUDIT_S = 1.0
_BUSY_AUDIT_S = 10.0
_HANDOVER_S = 5.0
_POSTPONE_S = 3.0


class Postponed(Exception):
    """A batch was handled, but for these partitions from these offsets on."""

    def __init__(self, at: Positions) -> None:
        self.at = at


class Handler(Protocol):
    """It is built when partitions are assigned, and closed when they are revoked."""

    async def handle(self, messages: Sequence[Message]) -> Positions:
        """As `Assigned.apply`. Any error but Rewind or Postponed is fatal."""

    async def close(self) -> None: ...


async def unread(
    broker: Broker, group: str, topics: Mapping[str, Start], partitions: Iterable[TopicPartition]
) -> Spans:
    """The offsets that a group has yet to commit."""
    partitions = list(partitions)
    committed = await broker.committed(group, partitions)
    starts = await broker.starts(partitions)
    ends = await broker.ends(partitions, stable=True)
    spans = {}
    for partition, end in ends.items():
        start = topics[partition.topic]
        first = {"earliest": 0, "latest": end}[start] if isinstance(start, str) else min(start, end)
        offset = committed.get(partition, first)
        # A commit beyond the end is of an earlier topic with the same name.
        spans[partition] = range(max(offset if offset <= end else 0, starts[partition]), end)
    return spans


@dataclass
class _Lease:
    """One assignment of partitions. A rebalance ends it, so a late batch cannot move a cursor."""

    cursors: Positions = field(default_factory=dict)
    handler: Handler | None = None
    """None between assignments."""
    held: Positions = field(default_factory=dict)
    """From these offsets on, the handler has yet to finish some of what it was given."""
    committed: Positions = field(default_factory=dict)
    due: Positions = field(default_factory=dict)
    """Below these offsets Faust will deliver nothing more."""
    audited: Spans = field(default_factory=dict)
    audited_at: float = 0.0
    not_before: dict[TopicPartition, float] = field(default_factory=dict)

    @property
    def handled(self) -> Positions:
        return self.cursors | self.held

    def missed(self) -> Spans:
        spans = {tp: range(self.cursors[tp], stop) for tp, stop in self.due.items()}
        now = time.monotonic()
        return {tp: span for tp, span in spans.items() if span and self.not_before.get(tp, 0) < now}

    def postpone(self, at: Positions, reached: Positions) -> None:
        self.cursors |= reached | at
        for partition in at:
            self.due[partition] = max(self.due.get(partition, 0), reached[partition])
            self.not_before[partition] = time.monotonic() + _POSTPONE_S

    def in_order(self, messages: list[Message]) -> tuple[list[Message], Positions]:
        """The messages that follow on from the cursors. Any beyond a gap become due."""
        reached = dict(self.cursors)
        batch = defaultdict(list)
        for message in messages:
            partition = message.partition
            if message.offset == reached.get(partition):
                batch[partition].append(message)
                reached[partition] += 1
            elif message.offset > reached.get(partition, message.offset):
                self.due[partition] = max(self.due.get(partition, 0), message.offset + 1)
        return [message for run in batch.values() for message in run], reached


@dataclass(eq=False)
class Consumer:
    broker: Broker
    role: str
    group: str
    topics: Mapping[str, Start]
    new_handler: Callable[[], Handler]
    inbox: Inbox
    session_s: float
    replays: bool = False
    """Whether a newly assigned partition is read from its start."""

    def __post_init__(self) -> None:
        self._lease = _Lease()
        self._previous: Positions = {}
        self._busy = asyncio.Lock()

    async def run(self) -> None:
        with progress.watching(self.role):
            await together(persist(self._stream), self._work())

    async def on_message(self, message: Message) -> None:
        self.inbox.put(message)

    def crowded(self) -> set[TopicPartition]:
        return self.inbox.crowded()

    async def on_revoked(self) -> None:
        """Let the batch in flight be committed, so that the next owner does not repeat it."""
        ended, self._lease = self._lease, _Lease()
        self._previous = ended.handled or self._previous
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(min(_HANDOVER_S, self.session_s / 3)):
                if ended.handler:
                    await ended.handler.close()
                async with self._busy:
                    pass

    async def on_assigned(self, partitions: set[TopicPartition]) -> None:
        if self.replays:
            starts = await self.broker.starts(partitions)
            cursors = {tp: max(start, self._previous.get(tp, 0)) for tp, start in starts.items()}
        else:
            spans = await unread(self.broker, self.group, self.topics, partitions)
            cursors = {partition: span.start for partition, span in spans.items()}
        self._previous = {}
        self._lease = _Lease(cursors, self.new_handler())
        logger.info("Reading %d partitions in the group %s", len(cursors), self.group)

    def positions(self) -> Positions:
        return dict(self._lease.cursors)

    async def _stream(self) -> None:
        # Faust is slow to import: only ingest pays for it, and the event loop keeps running.
        await asyncio.to_thread(importlib.import_module, f"{__package__}.faust_app")
        from memstream_workers.stores.log.kafka.faust_app import StreamApp

        # An app that starts during an outage is slow to stop, and logs a page of tracebacks.
        await self.broker.partitions(self.topics)
        connection = self.broker.connection
        options = group_options(connection, self.group, self.session_s)
        self._app = StreamApp(self.topics, options, self)
        try:
            await self._app.run_until_crash(connection)
        finally:
            self._lease, self._previous = _Lease(), {}

    async def _work(self) -> None:
        while True:
            delivered = [] if self._lease.missed() else await self.inbox.take(idle_s=_AUDIT_S / 4)
            async with self._busy:
                await self._step(self._lease, delivered)

    async def _step(self, lease: _Lease, delivered: list[Message]) -> None:
        if (handler := lease.handler) is None:
            return
        if not lease.committed:
            # This pins a start at "latest", and takes back the acks of what is to be replayed.
            await self._commit(lease)
        before = dict(lease.cursors)
        if not delivered and lease.missed():
            batch, reached = await persist(lambda: self._read_missed(lease))
        else:
            batch, reached = lease.in_order(delivered)
        if lease is not self._lease:
            return
        try:
            if batch or lease.held:
                lease.held = await handler.handle(batch)
            lease.cursors |= reached
        except Postponed as postponed:
            lease.postpone(postponed.at, reached)
        except Rewind:
            await self._rewind(reached)
        await self._commit(lease)
        # Under a backlog, a cursor that stands still is most likely awaiting its partition's turn.
        every_s = _BUSY_AUDIT_S if self.inbox.is_full() else _AUDIT_S
        if time.monotonic() - lease.audited_at > every_s:
            await persist(lambda: self._audit(lease))
        if lease.cursors != before or not any(lease.audited.values()):
            progress.made(self.role)

    async def _read_missed(self, lease: _Lease) -> tuple[list[Message], Positions]:
        inbox, connection = self.inbox, self.broker.connection
        return await read(
            connection, lease.missed(), max_bytes=inbox.max_bytes, max_records=inbox.max_records
        )

    async def _rewind(self, reached: Positions) -> None:
        """Whatever lease is in force by now starts again, for the store may have lost any of it."""
        lease, self._previous = self._lease, {}
        starts = await persist(lambda: self.broker.starts(lease.cursors))
        if lease is not self._lease:
            await self._rewind(reached)
            return
        for partition, cursor in lease.cursors.items():
            lease.due[partition] = max(
                cursor, lease.due.get(partition, 0), reached.get(partition, 0)
            )
        lease.cursors, lease.held = lease.cursors | starts, {}
        lease.handler = lease.handler and self.new_handler()

    async def _commit(self, lease: _Lease) -> None:
        moved = {tp: at for tp, at in lease.handled.items() if lease.committed.get(tp) != at}
        if not moved:
            return
        stamped = {tp: (at, self.broker.stamps.get(tp.topic, "")) for tp, at in moved.items()}
        try:
            async with asyncio.timeout(self.broker.connection.timeout_s):
                await self._app.commit_positions(stamped)
        except (KafkaError, TimeoutError, RuntimeError) as error:
            # The next step tries again, or the next owner repeats the batch.
            metrics.ERRORS.labels("kafka").inc()
            logger.warning("Could not commit to %s: %s", self.group, type(error).__name__)
        else:
            lease.committed |= moved

    async def _audit(self, lease: _Lease) -> None:
        """A gap at a partition's end shows only as a cursor that stands still short of it."""
        ends = await self.broker.ends(lease.cursors, stable=True)
        for partition, cursor in lease.cursors.items():
            before = lease.audited.get(partition)
            if cursor > ends[partition]:
                logger.warning("%s was recreated or truncated; reading it again", partition.topic)
                lease.cursors |= await self.broker.starts([partition])
                lease.due.pop(partition, None)
            elif before and before.start == cursor:
                lease.due[partition] = min(before.stop, ends[partition])
        lease.audited = {tp: range(cursor, ends[tp]) for tp, cursor in lease.cursors.items()}
        lease.audited_at = time.monotonic()
