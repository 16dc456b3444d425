"""The ingest role: the one writer of each scope in its partitions."""

import asyncio
import itertools
import logging
import threading
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from memstream.errors import InvalidInput, Unavailable
from memstream_workers.apply.edit import ApplyRules
from memstream_workers.domain import records
from memstream_workers.domain.identity import Scope, slot
from memstream_workers.domain.log import Applied, Change, DeadLetter, LogEntry, Offsets
from memstream_workers.domain.positions import is_format_1
from memstream_workers.roles.ingest.deferred import AT_ONCE, DeferredQueues
from memstream_workers.roles.ingest.writer import Batch, Item, Writer
from memstream_workers.scopes.store import Store
from memstream_workers.stores.log.base import NO_OP, Forward, Log, Rewind, Trim
from memstream_workers.support import turns
from memstream_workers.support.retry import every, until_available

logger = logging.getLogger(__name__)


class Ingest:
    """The log's sink."""

    def __init__(self, log: Log, store: Store, rules: ApplyRules) -> None:
        self._log = log
        self._hot = store.hot
        self._writer = Writer(store, rules)
        self._threads = ThreadPoolExecutor(AT_ONCE, "deferred")
        self._deferred = DeferredQueues(self._write_huge, self._announce)
        self._trimmed: Offsets = {}
        self._reached: Offsets = {}

    async def run(self, trim: Trim, checkpoint_every_s: float, forward: Forward) -> None:
        checkpoint = partial(self.checkpoint, trim)
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._log.consume(self, forward))
                tasks.create_task(every(checkpoint_every_s, "checkpoint", checkpoint))
        finally:
            self._deferred.abandon()

    async def replayed(self) -> None:
        """Return once this worker, if it is the only one, has applied all that the log holds.

        The acks do not tell: they may be for writes that Milvus has since lost.
        """
        starts = await until_available("start", self._log.starts)
        ends = await until_available("start", self._log.ends)
        for waited in itertools.count(1):
            reached = starts | self._reached
            if not (left := sum(max(0, end - reached[part]) for part, end in ends.items())):
                return
            if not waited % 250:
                logger.info("replaying the log: %d records to go", left)
            await asyncio.sleep(0.02)

    @property
    def may_lose_writes(self) -> bool:
        return self._hot.milvus.may_lose_writes

    async def release(self) -> None:
        self._deferred.stop()
        await self._deferred.stopped()

    def reset(self) -> None:
        self._deferred.stop()
        self._deferred = DeferredQueues(self._write_huge, self._announce, self._deferred)
        self._writer.reset()
        self._trimmed = {}

    async def apply(self, entries: Sequence[LogEntry]) -> Offsets:
        """Write, then announce, then return so that the log acks: nothing acked can be lost."""
        deferred = self._deferred
        try:
            await deferred.make_room()
            if entries:
                await self._apply(entries, deferred)
        except Rewind:
            self.reset()
            raise
        self._reached |= deferred.through
        return deferred.held

    async def _apply(self, entries: Sequence[LogEntry], deferred: DeferredQueues) -> None:
        batch, letters = _decode(entries, self._log.partitions)
        # A record that nobody can read must be kept somewhere before its offset is passed.
        if letters:
            await until_available("ingest", lambda: self._log.bury(letters))
        # A crash from here on leaves the batch unacked, so it is delivered and written again.
        passing = {scope: items for scope, items in batch.items() if scope not in deferred}
        changes = await self._write(lambda: asyncio.to_thread(self._writer.write, passing))
        # Readers must hear before the ack, or a crash now would leave their caches behind for good.
        await deferred.close_batch(
            {entry.partition: entry.end for entry in entries},
            [(batch[scope][-1][0].partition, change) for scope, change in changes.items()],
            {scope: items for scope, items in batch.items() if scope not in changes},
        )

    async def _write_huge(self, batch: Batch, stopped: threading.Event) -> dict[Scope, Change]:
        write = partial(self._writer.write_huge, batch, stopped)
        return await self._write(lambda: turns.start(self._threads, write))

    async def _write(
        self, attempt: Callable[[], Awaitable[dict[Scope, Change]]]
    ) -> dict[Scope, Change]:
        try:
            return await attempt()
        except Unavailable:
            changes = await until_available("ingest", attempt)
        if self.may_lose_writes:
            raise Rewind
        return changes

    async def _announce(self, applied: list[Applied]) -> None:
        await until_available("ingest", lambda: self._log.announce(applied))

    async def checkpoint(self, trim: Trim) -> None:
        """Trim what this worker has applied. After a rewind, the acks run ahead of that."""
        trimmed, applied, acked = self._trimmed, self._deferred.through, await self._log.acked()
        below = {partition: min(end, acked.get(partition, 0)) for partition, end in applied.items()}
        if below := dict(below.items() - trimmed.items()):
            await trim(below)
            trimmed.update(below)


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
            letters.append(
                DeadLetter(
                    "log", entry.partition, entry.offset, entry.time, str(error), entry.value
                )
            )
        else:
            batch.setdefault(record.owner, []).append((entry, record))
    return batch, letters
