"""The ingest role: the one writer of each scope in its partitions."""

import asyncio
from collections.abc import Sequence

from memstream.errors import InvalidInput, Unavailable
from memstream_workers import records
from memstream_workers.ingest.writer import Batch, Writer
from memstream_workers.keys import Scope
from memstream_workers.log.base import Applied, Change, DeadLetter, Entry, Offsets, Rewind
from memstream_workers.records import Record
from memstream_workers.retry import every, until_available
from memstream_workers.runtime import Runtime


class Ingest:
    """The log's sink."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._writer = Writer(runtime.store, runtime.settings)
        self._untrimmed: Offsets = {}

    @property
    def may_lose_writes(self) -> bool:
        return self._runtime.store.hot.milvus.may_lose_writes

    def reset(self) -> None:
        self._writer.reset()
        self._untrimmed = {}

    async def apply(self, entries: Sequence[Entry]) -> None:
        """Write, then announce, then return so that the log acks: nothing acked can be lost."""
        log = self._runtime.log
        batch, letters = _decode(entries)
        # A record that nobody can read must be kept somewhere before its offset is passed.
        if letters:
            await until_available("ingest", lambda: log.bury(letters))
        # A crash from here on leaves the batch unacked, so it is delivered and written again.
        changes = await self._write(batch)
        # Readers must hear before the ack, or a crash now would leave their caches behind for good.
        ends = {entry.partition: entry.offset + 1 for entry in entries}
        news = {partition: Applied(partition, end, []) for partition, end in ends.items()}
        for scope, change in changes.items():
            news[batch[scope][-1][0].partition].changes.append(change)
        await until_available("ingest", lambda: log.announce(list(news.values())))
        self._untrimmed |= ends

    async def _write(self, batch: Batch) -> dict[Scope, Change]:
        try:
            return await asyncio.to_thread(self._writer.write, batch)
        except Unavailable:
            changes = await until_available(
                "ingest", lambda: asyncio.to_thread(self._writer.write, batch)
            )
        if self.may_lose_writes:
            self.reset()
            raise Rewind
        return changes

    async def checkpoint(self) -> None:
        """Trim what this worker has applied. After a rewind, the log's acks run ahead of that."""
        applied, acked = dict(self._untrimmed), await self._runtime.log.acked()
        below = {partition: min(end, acked.get(partition, 0)) for partition, end in applied.items()}
        if below:
            await self._runtime.checkpoint(below)
            self._untrimmed = dict(self._untrimmed.items() - below.items())


def _decode(entries: Sequence[Entry]) -> tuple[Batch, list[DeadLetter]]:
    batch: dict[Scope, list[tuple[Entry, Record]]] = {}
    letters = []
    for entry in entries:
        try:
            record = records.decode(entry.value)
        except InvalidInput as error:
            letters.append(
                DeadLetter(
                    "log", entry.partition, entry.offset, entry.time, str(error), entry.value
                )
            )
        else:
            batch.setdefault(record.owner, []).append((entry, record))
    return batch, letters


async def run(runtime: Runtime) -> None:
    ingest = Ingest(runtime)
    pause_s = runtime.settings.checkpoint_every.total_seconds()
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(runtime.log.consume(ingest))
        tasks.create_task(every(pause_s, "checkpoint", ingest.checkpoint))
