"""Gauges that the API keeps, so that they go on rising when every worker is dead."""

import asyncio
import time
from functools import partial

from memstream_workers import metrics
from memstream_workers.dreaming.worker import report_backlog
from memstream_workers.retry import every
from memstream_workers.runtime import Runtime

_BACKLOG_EVERY_S = 1
_TOTALS_EVERY_S = 2
_INDEX_EVERY_S = 30


class _Monitor:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._oldest: dict[str, float | None] = {}

    async def backlog(self) -> None:
        for backlog in await self._runtime.log.backlog():
            topic = backlog.topic
            self._oldest[topic] = backlog.oldest
            metrics.CONSUMER_LAG.labels(topic).set(backlog.records)
            # Worked out at each scrape, so it keeps rising even while the log is out of reach.
            metrics.OLDEST_UNAPPLIED.labels(topic).set_function(partial(self._age_s, topic))

    def _age_s(self, topic: str) -> float:
        oldest = self._oldest[topic]
        return 0 if oldest is None else max(0, time.time() - oldest)

    async def totals(self) -> None:
        heads = (await self._runtime.directory.heads()).values()
        model, now = self._runtime.store.hot.model, time.time()
        metrics.MEMORIES.labels("hot").set(sum(head.hot for head in heads))
        metrics.MEMORIES.labels("cold").set(sum(head.cold for head in heads))
        metrics.TIER_BYTES.labels("hot").set(sum(head.hot_bytes for head in heads))
        metrics.TIER_BYTES.labels("cold").set(sum(head.cold_bytes for head in heads))
        metrics.UNREFINED.set(sum(head.unrefined_for(model) for head in heads))
        report_backlog(heads)
        first_due = min((head.due for head in heads if head.due is not None), default=now)
        metrics.TIER_OVERDUE.set(max(0, now - first_due))

    async def index(self) -> None:
        def count() -> int:
            return sum(table.unindexed_rows() for table in self._runtime.store.hot.tables())

        metrics.UNINDEXED_ROWS.set(await asyncio.to_thread(count))


async def run(runtime: Runtime) -> None:
    monitor = _Monitor(runtime)
    scan_pause_s = partial(runtime.directory.scan_pause_s, _TOTALS_EVERY_S)
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(every(_BACKLOG_EVERY_S, "monitor", monitor.backlog))
        tasks.create_task(every(scan_pause_s, "monitor", monitor.totals))
        tasks.create_task(every(_INDEX_EVERY_S, "monitor", monitor.index))
