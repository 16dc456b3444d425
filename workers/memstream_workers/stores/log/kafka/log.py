"""`Log` on Kafka: written with aiokafka, consumed with Faust."""

import contextlib
import logging
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from functools import partial

from aiokafka import TopicPartition

from memstream.errors import InvalidInput
from memstream.kafka import BoundedProducer, Connection, Outgoing
from memstream_workers.domain.identity import slot
from memstream_workers.domain.log import (
    Address,
    Applied,
    DeadLetter,
    LogEntry,
    LogSurvey,
    Mark,
    Offsets,
    Unapplied,
    in_generation,
    plain,
)
from memstream_workers.domain.records import Record, encode, pack_events
from memstream_workers.stores.log.base import Batching, Follower, Forward, Log, Share, Sink, Trim
from memstream_workers.stores.log.kafka import codec, layout
from memstream_workers.stores.log.kafka.broker import Broker, Positions
from memstream_workers.stores.log.kafka.changes import KafkaChanges
from memstream_workers.stores.log.kafka.consumer import Consumer, Handler, Start, unread
from memstream_workers.stores.log.kafka.continuity import Continuity
from memstream_workers.stores.log.kafka.follow import Following
from memstream_workers.stores.log.kafka.inbox import Inbox
from memstream_workers.stores.log.kafka.intake import Intake, source_names
from memstream_workers.stores.log.kafka.no_ops import NoOps
from memstream_workers.stores.log.kafka.options import KafkaSettings
from memstream_workers.stores.log.kafka.reader import Message, Spans, read
from memstream_workers.stores.log.kafka.share import Membership
from memstream_workers.stores.log.kafka.tasks import persist, together
from memstream_workers.support import metrics

_EVENT_BYTES = 512
"""A typical event. A log record's events are not counted before ingest decodes it."""
_READ_BYTES = 16 << 20
_RETENTION_EVERY_S = 60


class _SinkHandler:
    def __init__(self, sink: Sink, topic: str, continuity: Continuity, generation: int) -> None:
        self._assigned = sink.assign()
        self._topic = topic
        self._continuity = continuity
        self._generation = generation

    async def close(self) -> None:
        await self._assigned.close()

    async def handle(self, messages: Sequence[Message]) -> Positions:
        # A new topic's records, placed in this generation, would pass for a replay and be dropped.
        await persist(self._continuity.check)
        held = await self._assigned.apply(_entries(messages, self._generation))
        return {TopicPartition(self._topic, number): plain(at) for number, at in held.items()}


class KafkaLog(Log):
    def __init__(
        self, settings: KafkaSettings, batching: Batching, *, redact: bool, debug: bool
    ) -> None:
        self._settings = settings
        self._batching = batching
        self._redact = redact
        self._connection = Connection(settings)
        self._session_s = settings.kafka_session_timeout.total_seconds()
        self._sources: dict[str, Start] = {s.topic: s.start for s in settings.sources}
        self._topic: dict[str, Start] = {settings.log_topic: "earliest"}
        self._writer = BoundedProducer(self._connection)
        self._exit = contextlib.AsyncExitStack()
        self._accepted_at: dict[tuple[TopicPartition, int], float] = {}
        self._retention_due = 0.0
        self._ingest: Consumer | None = None
        _quieten_libraries(debug=debug)

    async def start(self) -> None:
        """Raises SetupError if the topics or our access to them will not do."""
        self._broker = Broker(self._connection)
        self._exit.push_async_callback(self._broker.close)
        self._exit.push_async_callback(self._writer.close)
        try:
            await self._broker.start()
            await layout.prepare(self._broker, self._settings)
            self._log = await self._broker.partitions(self._topic)
            self._applied = await self._broker.partitions([self._settings.applied_topic])
            is_on = bool(self._settings.changes_retention)
            changes = await self._broker.partitions([self._settings.changes_topic] * is_on)
            # A new partition is listed a moment before its leader takes writes.
            await self._broker.ends(self._log + self._applied + changes)
            topic_id = await self._broker.topic_id(self._settings.log_topic)
        except BaseException:
            await self.close()
            raise
        self.partitions = len(self._log)
        self._continuity = Continuity(self._broker, self._log, topic_id)
        self._no_ops = NoOps(self._broker, self._writer, self._settings.log_topic)
        if changes:
            self.changes = KafkaChanges(
                self._broker, self._writer, changes, lambda key: slot(key, self.partitions)
            )

    async def survey(self) -> LogSurvey:
        """A topic can hold nothing for good, so the store's id rides on ingest's commits."""
        broker, name = self._broker, f"the topic {self._settings.log_topic}"
        commits = await broker.commits(self._settings.group("ingest"), self._log)
        store = max((stamp.partition("/")[0] for _, stamp in commits.values()), default="")
        starts, ends = await broker.starts(self._log), await broker.ends(self._log)
        spans = {tp.partition: range(starts[tp], ends[tp]) for tp in self._log}
        return LogSurvey(name, self._continuity.topic_id, store or None, spans)

    async def enter(self, mark: Mark) -> None:
        """Partitions added since the generation began stay unused: no scope may change its own."""
        self.generation, self.partitions = mark.generation, mark.partitions
        self._log = self._log[: mark.partitions]
        self._broker.stamps[self._settings.log_topic] = f"{mark.store}/{mark.generation}"

    async def close(self) -> None:
        await self._exit.aclose()

    async def append(self, records: Sequence[Record]) -> Offsets:
        keys = [record.owner.key for record in records]
        slots = [slot(key, self.partitions) for key in keys]
        before = self._continuity.reached
        offsets = await self._writer.write(
            [
                Outgoing(self._settings.log_topic, encode(record), key.encode(), partition)
                for record, key, partition in zip(records, keys, slots, strict=True)
            ]
        )
        if min(offsets, default=0) < 0:
            # The broker took a retry for a duplicate, and no longer knows where the first went.
            ends = await self.ends()
            return {partition: ends[partition] for partition in slots}
        last = dict(zip(slots, offsets, strict=True))
        # An offset that was passed already would make a wait for this write return at once.
        self._continuity.check_ends(last, before)
        return in_generation(self.generation, {number: at + 1 for number, at in last.items()})

    async def consume(self, sink: Sink, forward: Forward | None = None) -> None:
        settings = self._settings
        forward = forward or (lambda events, at: self.append(list(pack_events(events, at))))
        intake = Intake(forward, self.bury, self._broker, settings, redact=self._redact)
        handler = partial(_SinkHandler, sink, settings.log_topic, self._continuity, self.generation)
        ingest = self._consumer("ingest", self._topic, handler, replays=sink.may_lose_writes)
        self._ingest = ingest
        await together(
            ingest.run(),
            self._consumer("intake", self._sources, lambda: intake).run(),
            self._no_ops.keep_rolling(ingest.positions),
        )

    def consuming(self) -> list[int]:
        return [each.partition for each in self._ingest.positions()] if self._ingest else []

    async def read(self, partition: int, span: range) -> list[LogEntry]:
        spans = {self._log[partition]: span}
        messages, _ = await read(self._connection, spans, max_bytes=_READ_BYTES)
        return _entries(messages, self.generation)

    async def announce(self, applied: Sequence[Applied]) -> None:
        topic, count = self._settings.applied_topic, len(self._applied)
        await self._writer.write(
            [
                Outgoing(topic, value, partition=item.partition % count)
                for item in applied
                for value in codec.encode_applied(item)
            ]
        )

    async def follow(self, follower: Follower) -> None:
        topic, group = self._settings.applied_topic, self._settings.group("ingest")
        following = Following(
            self._broker, topic, group, self._log, self.generation, self._continuity, follower
        )
        await together(following.run(), self._continuity.watch())

    async def share(self, role: str) -> Share:
        topic, group = self._settings.log_topic, self._settings.group(role)
        member = Membership(self._connection, topic, group, self._session_s)
        try:
            await member.joined(self._session_s + self._connection.timeout_s)
        except BaseException:
            await member.leave()
            raise
        self._exit.push_async_callback(member.leave)
        return member.owns

    async def copies(self, role: str) -> int:
        return await self._broker.members(self._settings.group(role))

    async def ends(self) -> Offsets:
        before, ends = self._continuity.reached, await self._broker.ends(self._log)
        self._continuity.check_ends({tp.partition: end for tp, end in ends.items()}, before)
        return self._offsets(ends)

    async def starts(self) -> Offsets:
        return self._offsets(await self._broker.starts(self._log))

    async def acked(self) -> Offsets:
        committed = await self._broker.committed(self._settings.group("ingest"), self._log)
        never = [partition for partition in self._log if partition not in committed]
        return self._offsets(committed | await self._broker.starts(never))

    async def trim(self, below: Offsets) -> None:
        await self._continuity.check()
        await self._no_ops.trim({tp: plain(below.get(tp.partition, 0)) for tp in self._log})

    async def backlog(self) -> list[Unapplied]:
        settings, broker = self._settings, self._broker
        if time.monotonic() >= self._retention_due:
            await layout.measure_retention(broker, settings)
            self._retention_due = time.monotonic() + _RETENTION_EVERY_S
        sources = await broker.partitions(self._sources)
        spans = await unread(broker, settings.group("intake"), self._sources, sources)
        spans |= await unread(broker, settings.group("ingest"), self._topic, self._log)
        oldest = await self._first_times(spans)
        return [
            Unapplied(
                topic,
                records=sum(len(span) for tp, span in spans.items() if tp.topic == topic),
                oldest=min((at for tp, at in oldest.items() if tp.topic == topic), default=None),
            )
            for topic in (*self._topic, *self._sources)
        ]

    async def source_ends(self, tenant: str) -> dict[str, int]:
        topics = [source.topic for source in self._settings.sources if source.tenant == tenant]
        ends = await self._broker.ends(await self._broker.partitions(topics))
        names = await source_names(self._broker, ends)
        return {names[partition]: end for partition, end in ends.items()}

    async def bury(self, letters: Sequence[DeadLetter]) -> None:
        topic = self._settings.dead_topic
        await self._writer.write([Outgoing(topic, codec.encode_letter(item)) for item in letters])
        for letter in letters:
            if letter.answers is None:
                metrics.DEAD_LETTERS.labels(letter.source).inc()

    async def letter_spans(self) -> dict[int, range]:
        partitions = await self._broker.partitions([self._settings.dead_topic])
        starts, ends = await self._broker.starts(partitions), await self._broker.ends(partitions)
        return {each.partition: range(starts[each], ends[each]) for each in partitions}

    async def letters(
        self, partition: int, span: range
    ) -> AsyncIterator[tuple[Address, DeadLetter]]:
        where = TopicPartition(self._settings.dead_topic, partition)
        while span:
            messages, reached = await read(self._connection, {where: span}, max_bytes=_READ_BYTES)
            span = range(reached[where], span.stop)
            for message in messages:
                try:
                    letter = codec.decode_letter(message.value)
                except InvalidInput:
                    continue
                yield Address(partition, message.offset), letter

    async def erase(self, scope_names: Sequence[str], trim: Trim) -> None:
        """Nothing at once: each ingest worker trims its own partitions, and letters expire."""

    def _consumer(
        self,
        role: str,
        topics: Mapping[str, Start],
        new: Callable[[], Handler],
        *,
        replays: bool = False,
    ) -> Consumer:
        size, wait = self._batching.size, self._batching.wait_s
        inbox = Inbox(size, size * _EVENT_BYTES, wait)
        group = self._settings.group(role)
        return Consumer(self._broker, role, group, topics, new, inbox, self._session_s, replays)

    def _offsets(self, positions: Positions) -> Offsets:
        return in_generation(self.generation, {tp.partition: at for tp, at in positions.items()})

    async def _first_times(self, spans: Spans) -> dict[TopicPartition, float]:
        """The time of each span's first record. A stalled partition's is read only once."""
        known = self._accepted_at
        unknown = {tp: span for tp, span in spans.items() if (tp, span.start) not in known}
        messages, _ = await read(self._connection, unknown, max_records=1)
        now = time.time()
        times = {tp: known[tp, span.start] for tp, span in spans.items() if tp not in unknown}
        times |= {message.partition: min(message.time or now, now) for message in messages}
        self._accepted_at = {(tp, spans[tp].start): at for tp, at in times.items()}
        return times


def _entries(messages: Sequence[Message], generation: int) -> list[LogEntry]:
    return [
        LogEntry(m.partition.partition, m.offset, m.time or time.time(), m.value or b"", generation)
        for m in messages
    ]


def _quieten_libraries(*, debug: bool) -> None:
    # Below this level they log the records themselves, which hold users' text.
    for library in ("aiokafka", "faust", "mode"):
        logging.getLogger(library).setLevel(logging.WARNING)
    if not debug:
        # It logs each retry of an outage, dozens a second. We report the outage ourselves.
        logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
