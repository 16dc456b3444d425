"""Each tenant's last few minutes, worked out from what the API hears of ingest.

In a cluster, ingest's metrics are in other processes, but every API copy hears every change.
"""

import asyncio
import time
from collections import deque
from dataclasses import dataclass, field

from memstream.times import from_epoch
from memstream_workers import metrics
from memstream_workers.log.base import Change
from memstream_workers.operating.wire import Point
from memstream_workers.retry import until_available
from memstream_workers.runtime import Runtime
from memstream_workers.storage.rows import Head

STEP_S = 2
_STEPS = 150
_NO_HEAD = Head("", "")


@dataclass(slots=True)
class _Activity:
    added: int = 0
    freshness_s: float | None = None
    hot: int = 0
    cold: int = 0
    """Both are changes, from which the past is worked back from today's totals."""


@dataclass(slots=True)
class _Step:
    start: float
    end: float = 0
    write_latency_s: float | None = None
    tenants: dict[str, _Activity] = field(default_factory=dict)


class Pulse:
    def __init__(self, now: float) -> None:
        self._heads: dict[str, Head] = {}
        self._past: deque[_Step] = deque(maxlen=_STEPS)
        self._step = _Step(now)

    async def run(self, runtime: Runtime) -> None:
        self._heads = dict(await until_available("status", runtime.directory.heads))
        runtime.news.subscribe(self)
        spent_s, writes = _write_totals()
        while True:
            await asyncio.sleep(STEP_S)
            before_s, before = spent_s, writes
            spent_s, writes = _write_totals()
            mean_s = (spent_s - before_s) / (writes - before) if writes > before else None
            self.close_step(time.time(), mean_s)

    def on_change(self, change: Change) -> None:
        if change.head is not None:
            self.hear(change.scope, change.head, time.time())

    def on_gap(self) -> None:
        """A head holds totals, so the next one makes up for any that were missed."""

    def hear(self, scope_key: str, head: Head, now: float) -> None:
        old = self._heads.get(scope_key, _NO_HEAD)
        if head.position <= old.position:
            return
        self._heads[scope_key] = head
        activity = self._step.tenants.setdefault(head.tenant, _Activity())
        activity.hot += head.hot - old.hot
        activity.cold += head.cold - old.cold
        if head.last_episode > old.last_episode:
            activity.added += max(0, head.hot + head.cold - old.hot - old.cold)
        if head.last_accepted > old.last_accepted:
            activity.freshness_s = max(activity.freshness_s or 0, now - head.last_accepted)

    def close_step(self, now: float, write_latency_s: float | None) -> None:
        self._step.end, self._step.write_latency_s = now, write_latency_s
        self._past.append(self._step)
        self._step = _Step(now)

    def history(self, tenant: str, hot: int, cold: int) -> list[Point]:
        """Oldest first, given how many episodes the tenant has now."""
        points, idle = [], _Activity()
        later = self._step.tenants.get(tenant, idle)
        for step in reversed(self._past):
            hot, cold = hot - later.hot, cold - later.cold
            later = step.tenants.get(tenant, idle)
            points.append(
                Point(
                    time=from_epoch(step.end),
                    added_per_s=later.added / max(step.end - step.start, STEP_S),
                    freshness_s=later.freshness_s,
                    write_latency_s=step.write_latency_s,
                    hot=max(0, hot),
                    cold=max(0, cold),
                )
            )
        return points[::-1]


def _write_totals() -> tuple[float, float]:
    (family,) = metrics.WRITE_LATENCY.collect()
    acks = {s.name: s.value for s in family.samples if s.labels["stage"] == "ack"}
    return acks.get(f"{family.name}_sum", 0), acks.get(f"{family.name}_count", 0)
