"""Each tenant's last few minutes, worked out from what the API hears of ingest.

In a cluster, ingest's metrics are in other processes, but every API copy hears every change.
"""

import asyncio
import math
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice

from memstream.errors import Denied, Unavailable
from memstream.operating import Point
from memstream.times import from_epoch
from memstream_workers.domain.log import Change, Growth
from memstream_workers.scopes.feed import Announcements

STEP_S = 2
_STEPS = 150
_RECENT_STEPS = 5


@dataclass(slots=True)
class _Counts:
    added: int = 0
    freshness_s: float | None = None
    waiting_since: float = math.inf
    """When the oldest record that was seen to await ingest was accepted."""
    writes: int = 0
    writing_s: float = 0
    unanswered: int = 0
    unanswered_s: float = 0
    failed: int = 0
    failure: str | None = None
    refused: int = 0
    hot: int = 0
    cold: int = 0
    """`hot` and `cold` are changes. Past totals are found by taking them off the present ones."""


@dataclass(slots=True)
class _Interval:
    start: float
    end: float = 0
    tenants: dict[str, _Counts] = field(default_factory=dict)


@dataclass(slots=True, eq=False)
class Write:
    """A request's events, on their way into the log."""

    tenant: str
    started: float
    took_s: float | None = None
    """The writer sets this once the log holds any of them."""


class Activity:
    def __init__(self, now: float) -> None:
        self._past: deque[_Interval] = deque(maxlen=_STEPS)
        self._step = _Interval(now)
        self._writes: set[Write] = set()

    async def run(self, feed: Announcements) -> None:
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
        counts = self._counts(tenant)
        counts.hot += growth.hot
        counts.cold += growth.cold
        counts.added += growth.added
        if growth.accepted:
            counts.freshness_s = max(counts.freshness_s or 0, now - growth.accepted)

    def waiting(self, tenant: str, since: float) -> None:
        """A record awaits ingest. A stalled ingest announces nothing, so only this shows it."""
        counts = self._counts(tenant)
        counts.waiting_since = min(counts.waiting_since, since)

    @contextmanager
    def writing(self, tenant: str, now: float) -> Iterator[Write]:
        """Counts a write at this API copy, however it ends."""
        self._writes.add(write := Write(tenant, now))
        try:
            yield write
        except Denied:
            self._counts(tenant).refused += 1
            raise
        except Exception as error:
            counts = self._counts(tenant)
            counts.failed += 1
            # The text of an unforeseen error may quote anything.
            counts.failure = str(error) if isinstance(error, Unavailable) else type(error).__name__
            raise
        else:
            counts = self._counts(tenant)
            counts.refused += write.took_s is None
            counts.writes += write.took_s is not None
            counts.writing_s += write.took_s or 0
        finally:
            self._writes.remove(write)

    def recent_failure(self, tenant: str) -> str | None:
        steps = (self._step, *islice(reversed(self._past), _RECENT_STEPS))
        return next(
            filter(None, (s.tenants[tenant].failure for s in steps if tenant in s.tenants)), None
        )

    def _counts(self, tenant: str) -> _Counts:
        return self._step.tenants.setdefault(tenant, _Counts())

    def close_step(self, now: float) -> None:
        for write in self._writes:
            if (waited_s := now - write.started) >= STEP_S:
                counts = self._counts(write.tenant)
                counts.unanswered += 1
                counts.unanswered_s = max(counts.unanswered_s, waited_s)
        self._step.end = now
        self._past.append(self._step)
        self._step = _Interval(now)

    def history(self, tenant: str, hot: int, cold: int) -> list[Point]:
        """Oldest first, given how many episodes the tenant has now."""
        points, idle, since = [], _Counts(), math.inf
        later = self._step.tenants.get(tenant, idle)
        for step in reversed(self._past):
            hot, cold = hot - later.hot, cold - later.cold
            # What was seen waiting after this step was waiting at its end, if it was there by then.
            since = min(since, later.waiting_since)
            later = step.tenants.get(tenant, idle)
            waited_s = step.end - since
            mean_s = later.writing_s / later.writes if later.writes else None
            points.append(
                Point(
                    time=from_epoch(step.end),
                    added_per_s=later.added / max(step.end - step.start, STEP_S),
                    freshness_s=max(later.freshness_s or 0, waited_s)
                    if waited_s > 0
                    else later.freshness_s,
                    write_latency_s=later.unanswered_s or mean_s,
                    unanswered_writes=later.unanswered,
                    failed_writes=later.failed,
                    refused_writes=later.refused,
                    hot=max(0, hot),
                    cold=max(0, cold),
                )
            )
        return points[::-1]
