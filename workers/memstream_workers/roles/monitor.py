"""Gauges that the API keeps, so that they go on rising when every worker is dead."""

import asyncio
import time
from functools import partial

from memstream_workers.domain.due import undreamt
from memstream_workers.domain.log import plain
from memstream_workers.scopes.archive.archiver import Archiver
from memstream_workers.scopes.feed import Announcements
from memstream_workers.scopes.store import Store
from memstream_workers.stores.hot import selections
from memstream_workers.stores.log.base import NO_OP, Log
from memstream_workers.support import metrics
from memstream_workers.support.retry import every

_BACKLOG_EVERY_S = 1
_TOTALS_EVERY_S = 2
_IDLE_TOTALS_S = 30
_PROBE_EVERY_S = 10
_ARCHIVE_EVERY_S = 30


class Monitor:
    def __init__(self, log: Log, feed: Announcements, store: Store, archiver: Archiver) -> None:
        self._archiver = archiver
        self._first_unarchived: float | None = None
        self._log = log
        self._feed = feed
        self._hot, self._cold = store.hot, store.cold
        self._oldest: dict[str, float | None] = {}
        self._first_due: float | None = None
        self._first_undreamt: float | None = None
        self._read_after, self._read_at = 0, 0.0

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(every(_BACKLOG_EVERY_S, "monitor", self.backlog))
            tasks.create_task(every(_TOTALS_EVERY_S, "totals", self.totals))
            tasks.create_task(every(_ARCHIVE_EVERY_S, "unarchived", self.unarchived))
            # An idle store would otherwise fail unseen.
            for ask in (self._hot.answer, self._cold.mark):
                tasks.create_task(every(_PROBE_EVERY_S, "probe", partial(asyncio.to_thread, ask)))

    async def backlog(self) -> None:
        for backlog in await self._log.backlog():
            topic = backlog.topic
            self._oldest[topic] = backlog.oldest
            metrics.CONSUMER_LAG.labels(topic).set(backlog.records)
            # Worked out at each scrape, so it keeps rising even while the log is out of reach.
            metrics.OLDEST_UNAPPLIED.labels(topic).set_function(partial(self._age_s, topic))

    def _age_s(self, topic: str) -> float:
        return _age_s(self._oldest[topic])

    async def unarchived(self) -> None:
        """The age comes from the log alone, so it rises while the bucket hangs."""
        starts, ends, times = await self._log.starts(), await self._log.ends(), []
        # Trimming leaves one no-op behind.
        for partition, start in starts.items():
            if first_two := range(plain(start), plain(min(start + 2, ends[partition]))):
                entries = await self._log.read(partition, first_two)
                times += [e.time for n, e in enumerate(entries) if n or e.value != NO_OP]
        self._first_unarchived = min(times, default=None)
        metrics.UNARCHIVED.set_function(lambda: _age_s(self._first_unarchived))
        metrics.ARCHIVE_COMPLETE.set(await self._archiver.is_complete())

    async def totals(self) -> None:
        try:
            advances = self._feed.advances
            if advances != self._read_after or time.monotonic() >= self._read_at:
                await asyncio.to_thread(self._read_totals)
                self._read_after, self._read_at = advances, time.monotonic() + _IDLE_TOTALS_S
        finally:
            # These go on rising while Milvus is out of reach.
            metrics.TIER_OVERDUE.set(_age_s(self._first_due))
            metrics.DREAM_BACKLOG_AGE.set(_age_s(self._first_undreamt))

    def _read_totals(self) -> None:
        metadata_table = self._hot.metadata_table
        tally = metadata_table.tally(None)
        metrics.MEMORIES.labels("hot").set(tally.hot)
        metrics.MEMORIES.labels("cold").set(tally.cold)
        metrics.TIER_BYTES.labels("hot").set(tally.hot_bytes)
        metrics.TIER_BYTES.labels("cold").set(tally.cold_bytes)
        metrics.UNREFINED.set(tally.unrefined_for(self._hot.model))
        metrics.DREAM_FALLBACK.set(tally.provisional)
        soon = selections.due_by(time.time() + 2 * _IDLE_TOTALS_S)
        due = metadata_table.least(soon, "due", lambda each: each.due)
        self._first_due = due[0].due if due else None
        waiting = metadata_table.least(
            selections.UNDREAMT, "undreamt", lambda each: undreamt(each).since
        )
        self._first_undreamt = undreamt(waiting[0]).since if waiting else None


def _age_s(since: float | None) -> float:
    return 0 if since is None else max(0, time.time() - since)
