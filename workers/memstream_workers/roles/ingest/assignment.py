"""Applying the records of the partitions that are assigned to this worker."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

from memstream.errors import InvalidInput, Unavailable
from memstream_workers.domain import records
from memstream_workers.domain.identity import Scope, slot
from memstream_workers.domain.log import Applied, Change, DeadLetter, LogEntry, Offsets
from memstream_workers.domain.positions import is_format_1
from memstream_workers.roles.ingest.deferred import DeferredQueues
from memstream_workers.roles.ingest.isolating import write_around_faults
from memstream_workers.roles.ingest.writer import Batch, Item, Writer
from memstream_workers.scopes.archive.archiver import Archiver
from memstream_workers.stores.log.base import NO_OP, Log, Rewind
from memstream_workers.support import metrics, turns
from memstream_workers.support.retry import until_available

T = TypeVar("T")


class Assignment:
    """All the state of some partitions: built when they are assigned, closed when revoked.

    None of it is carried over, because another worker may have written their scopes in between.
    """

    def __init__(
        self,
        log: Log,
        writer: Writer,
        threads: ThreadPoolExecutor,
        earlier: "Assignment | None" = None,
    ) -> None:
        self._log = log
        self._writer = writer
        self._threads = threads
        self.deferred: DeferredQueues = DeferredQueues(
            self._write_deferred, self._announce, earlier.deferred if earlier else None
        )
        self.journal = writer.journal
        self._trimmed: Offsets = {}

    @property
    def through(self) -> Offsets:
        """All records below these offsets are in effect."""
        return self.deferred.through

    async def close(self) -> None:
        await self.deferred.close()

    async def apply(self, entries: Sequence[LogEntry]) -> Offsets:
        """Write, publish and announce, then return for the ack: nothing acked can be lost."""
        await self.deferred.make_room()
        if not entries:
            return self.deferred.held
        firsts = {entry.partition: entry.end - 1 for entry in reversed(entries)}
        self.journal.begin_at({p: firsts[p] for p in firsts.keys() - self.through.keys()})
        batch, letters = _decode(entries, self._log.partitions)
        # A record that nobody can read must be kept somewhere before its offset is passed.
        await self._bury(letters)
        # A crash from here on leaves the batch unacked, so it is delivered and written again.
        passing = {scope: items for scope, items in batch.items() if scope not in self.deferred}
        changes = await self._write(lambda: asyncio.to_thread(self._writer.write, passing))
        await self._publish(changes)
        # Readers must hear before the ack, or a crash now would leave their caches behind for good.
        await self.deferred.close_batch(
            {entry.partition: entry.end for entry in entries},
            [(batch[scope][-1][0].partition, change) for scope, change in changes.items()],
            {scope: items for scope, items in batch.items() if scope not in changes},
        )
        return self.deferred.held

    async def _write_deferred(self, scope: Scope, items: Sequence[Item]) -> list[Change]:
        alone = partial(self._writer.write_alone, scope, stopped=self.deferred.stopped)
        write = partial(write_around_faults, alone, items)
        changes, letters = await self._write(lambda: turns.start(self._threads, write))
        await self._bury(letters)
        await self._publish([scope])
        return changes

    async def _publish(self, scopes: Iterable[Scope]) -> None:
        outbox, feed = self._writer.outbox, self._log.changes
        due = outbox.take(scopes)
        if due.events and feed is not None:
            with metrics.WRITE_LATENCY.labels("publish").time():
                await until_available("ingest", lambda: feed.publish(list(due.events.values())))
        if due.rows:
            await self._write(lambda: asyncio.to_thread(outbox.clear, due))

    async def _write(self, attempt: Callable[[], Awaitable[T]]) -> T:
        try:
            return await attempt()
        except Unavailable:
            written = await until_available("ingest", attempt)
        if self._writer.may_lose_writes:
            # At once, so that no checkpoint trims records whose rows may be gone.
            self.deferred.stopped.set()
            raise Rewind
        return written

    async def _bury(self, letters: list[DeadLetter]) -> None:
        if letters:
            await until_available("ingest", lambda: self._log.bury(letters))

    async def _announce(self, applied: list[Applied]) -> None:
        await until_available("ingest", lambda: self._log.announce(applied))

    async def checkpoint(self, archiver: Archiver) -> None:
        """Archive and trim the records that are both applied and acked."""
        applied, acked, starts = self.through, await self._log.acked(), await self._log.starts()
        # After a rewind, the acks run ahead.
        trusted = starts if self._writer.may_lose_writes else acked
        below = {p: min(applied.get(p, trusted[p]), acked[p]) for p in self._log.consuming()}
        # If this worker froze in its first batch, the acks are those of the one that took over.
        self.journal.begin_at({p: below[p] for p in below.keys() - applied.keys()})
        if not self.deferred.stopped.is_set():
            await (archiver.copy if below == self._trimmed else archiver.trim)(below, self.journal)
            self._trimmed = below


def _decode(entries: Sequence[LogEntry], partitions: int) -> tuple[Batch, list[DeadLetter]]:
    batch: dict[Scope, list[Item]] = {}
    letters = []
    for entry in entries:
        if entry.value == NO_OP:
            continue
        try:
            record = records.decode(entry.value)
            # Its offset would be compared with another partition's, and hide later records.
            if slot(record.owner.key, partitions) != entry.partition and not is_format_1(entry):
                raise InvalidInput("a process that had yet to notice a new log wrote it")
        except InvalidInput as error:
            where = entry.partition, entry.offset, entry.time
            letters.append(DeadLetter("log", *where, str(error), entry.value))
        else:
            batch.setdefault(record.owner, []).append((entry, record))
    return batch, letters
