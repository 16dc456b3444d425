"""Each tenant's last few minutes, worked out from what the API hears of ingest.

In a cluster, ingest's metrics are in other processes, but every API copy hears every change.
"""

import asyncio
import time
from collections import deque
from dataclasses import dataclass, field

from memstream.operating import Point
from memstream.times import from_epoch
from memstream_workers.domain.log import Change, Growth
from memstream_workers.scopes.feed import ChangeFeed

STEP_S = 2
_STEPS = 150


@dataclass(slots=True)
class _Counts:
    added: int = 0
    freshness_s: float | None = None
    writes: int = 0
    writing_s: float = 0
    hot: int = 0
    cold: int = 0
    """`hot` and `cold` are changes. Past totals are found by taking them off the present ones."""


@dataclass(slots=True)
class _Interval:
    start: float
    end: float = 0
    tenants: dict[str, _Counts] = field(default_factory=dict)


class Activity:
    def __init__(self, now: float) -> None:
        self._past: deque[_Interval] = deque(maxlen=_STEPS)
        self._step = _Interval(now)

    async def run(self, feed: ChangeFeed) -> None:
        feed.subscribe(self, repeats=False)
        while True:
            await asyncio.sleep(STEP_S)
            self.close_step(time.time())

    def on_change(self, change: Change) -> None:
        if change.scope_meta is not None and change.growth is not None:
            self.hear(change.scope_meta.tenant, change.growth, time.time())

    def on_gap(self) -> None:
        """Missed announcements skew only the points before them, so nothing is reset."""

    def hear(self, tenant: str, growth: Growth, now: float) -> None:
        counts = self._step.tenants.setdefault(tenant, _Counts())
        counts.hot += growth.hot
        counts.cold += growth.cold
        counts.added += growth.added
        if growth.accepted:
            counts.freshness_s = max(counts.freshness_s or 0, now - growth.accepted)

    def acknowledged(self, tenant: str, took_s: float) -> None:
        """This API copy has acknowledged a write."""
        counts = self._step.tenants.setdefault(tenant, _Counts())
        counts.writes += 1
        counts.writing_s += took_s

    def close_step(self, now: float) -> None:
        self._step.end = now
        self._past.append(self._step)
        self._step = _Interval(now)

    def history(self, tenant: str, hot: int, cold: int) -> list[Point]:
        """Oldest first, given how many episodes the tenant has now."""
        points, idle = [], _Counts()
        later = self._step.tenants.get(tenant, idle)
        for step in reversed(self._past):
            hot, cold = hot - later.hot, cold - later.cold
            later = step.tenants.get(tenant, idle)
            points.append(
                Point(
                    time=from_epoch(step.end),
                    added_per_s=later.added / max(step.end - step.start, STEP_S),
                    freshness_s=later.freshness_s,
                    write_latency_s=later.writing_s / later.writes if later.writes else None,
                    hot=max(0, hot),
                    cold=max(0, cold),
                )
            )
        return points[::-1]
