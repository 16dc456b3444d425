"""Letting a tenant's events into the log no faster than ingest applies them.

A partition is applied in order, so the others wait for whatever one tenant has queued there.
Events therefore go in by *slices*, and each waits until few enough earlier ones are unapplied.
Slices are smaller while the log is *shared*, which is when several tenants have lately written.
"""

import asyncio
import time
from collections import Counter, defaultdict, deque
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from more_itertools import constrained_batches, map_reduce

from memstream.errors import Unavailable
from memstream_workers.domain.identity import slot
from memstream_workers.domain.log import Change, Offsets
from memstream_workers.domain.records import Addressed, Forget, Forwarded, pack_events
from memstream_workers.scopes.feed import Whose, of_scopes, of_tenant
from memstream_workers.scopes.submitter import Submitter

MAX_WAITING = 200_000
"""The most events that one tenant may have in the unanswered requests to one API copy."""
_SLICE_ALONE, _SLICE_SHARED = 1000, 128
"""Events in a slice from HTTP. A tenant may have two slices unapplied in a partition."""
_FORWARDED_ALONE, _FORWARDED_SHARED = 2000, 400
"""Events in a slice from intake, which may have two unapplied in all partitions together."""
_SHARED_FOR_S = 60
_CHARS_PER_EVENT = 1000
_LEAST_PER_S = 500
_STALLED_AFTER_S = 5


@dataclass(slots=True)
class _Slice:
    weight: int
    whose: Whose
    offsets: Offsets | None = None
    """None until it is in the log."""


@dataclass(slots=True)
class _Lane:
    """The unapplied slices that count towards one limit."""

    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    unapplied: deque[_Slice] = field(default_factory=deque)
    weight: int = 0
    moved_at: float = 0


@dataclass(slots=True)
class _Sharing:
    """Whether more than one tenant has lately written, here or through any other process."""

    last: str = ""
    last_at: float = -_SHARED_FOR_S
    until: float = 0

    @property
    def is_shared(self) -> bool:
        return time.monotonic() < self.until

    def note(self, tenant: str) -> None:
        if tenant != self.last:
            self.until = self.last_at + _SHARED_FOR_S
        self.last, self.last_at = tenant, time.monotonic()

    def on_change(self, change: Change) -> None:
        if change.scope_meta and change.growth and change.growth.accepted:
            self.note(change.scope_meta.tenant)

    def on_gap(self) -> None:
        """A missed announcement does no harm, since the next ones name the same tenants."""


class Pacing:
    """Nothing waits for an ingest that has stalled, so the log still takes writes in an outage."""

    def __init__(self, submitter: Submitter) -> None:
        self._log, self._feed = submitter.log, submitter.feed
        self._lanes = defaultdict[tuple[str, int, bool], _Lane](_Lane)
        self._intake = _Lane()
        self._sharing = _Sharing()
        self._feed.subscribe(self._sharing, repeats=False)
        self._waiting: Counter[str] = Counter()
        self._threads = defaultdict[str, asyncio.Lock](asyncio.Lock)

    @asynccontextmanager
    async def admitting(self, tenant: str, events: int) -> AsyncIterator[asyncio.Lock]:
        """Counts a request's events as waiting. Raises Unavailable if the tenant has too many.

        Yields a lock to hold while working in a thread, so that a tenant takes only one thread.
        """
        if self._waiting[tenant] + events > MAX_WAITING:
            raise Unavailable(
                f"too many of this tenant's events are waiting; the limit is {MAX_WAITING:,}"
            )
        self._waiting[tenant] += events
        try:
            yield self._threads[tenant]
        finally:
            self._waiting[tenant] -= events

    async def append(
        self, tenant: str, events: Sequence[Addressed], at: float, *, live: bool
    ) -> Offsets:
        """Returns once all are durable, in order within each scope."""
        # Small writes have a lane of their own, so that they do not wait for a bulk import.
        bulk = len(events) > _SLICE_SHARED
        self._sharing.note(tenant)

        async def into(partition: int, own: list[Addressed]) -> Offsets:
            lane, sizes = self._lanes[tenant, partition, bulk], (_SLICE_ALONE, _SLICE_SHARED)
            return await self._feed_in(lane, sizes, of_tenant(tenant), own, at, live)

        parts = map_reduce(events, lambda event: slot(event[0].key, self._log.partitions))
        writes = [asyncio.ensure_future(into(*part)) for part in parts.items()]
        # A slice that went in after its request had failed could overtake a later forget.
        await asyncio.gather(*writes, return_exceptions=True)
        return {partition: end for each in writes for partition, end in each.result().items()}

    async def forward(self, events: Sequence[Forwarded], at: float) -> None:
        """Appends intake's events, so that a flood from producers waits in their own topic."""
        # A slice mixes scopes, so it must not wait for any one scope's deferred queue.
        sizes = _FORWARDED_ALONE, _FORWARDED_SHARED
        await self._feed_in(self._intake, sizes, of_scopes(), events, at, True)

    async def _feed_in(
        self,
        lane: _Lane,
        sizes: tuple[int, int],
        whose: Whose,
        events: Sequence[Forwarded],
        at: float,
        live: bool,
    ) -> Offsets:
        """Appends a slice at a time. The second size applies while the log is shared."""
        offsets: Offsets = {}
        while events:
            size = sizes[self._sharing.is_shared]
            some = next(constrained_batches(events, size, get_len=_weight, strict=False))
            await self._enter(lane, slice_ := _Slice(sum(map(_weight, some)), whose), 2 * size)
            try:
                offsets = await self._log.append(list(pack_events(some, at, live=live)))
            finally:
                slice_.offsets = offsets
            events = events[len(some) :]
        return offsets

    async def _enter(self, lane: _Lane, slice_: _Slice, room: int) -> None:
        weight = slice_.weight
        async with lane.turn:
            deadline = time.monotonic() + weight / _LEAST_PER_S
            while self._still_unapplied(lane) and lane.weight + weight > room:
                if (now := time.monotonic()) > lane.moved_at + _STALLED_AFTER_S:
                    return
                if now >= deadline:
                    break
                await self._feed.next(deadline - now)
            lane.unapplied.append(slice_)
            lane.weight += weight

    def _still_unapplied(self, lane: _Lane) -> bool:
        slices, before = lane.unapplied, lane.weight
        while slices and self._is_applied(slices[0]):
            lane.weight -= slices.popleft().weight
        if lane.weight < before or not slices:
            lane.moved_at = time.monotonic()
        return bool(slices)

    def _is_applied(self, slice_: _Slice) -> bool:
        return slice_.offsets is not None and self._feed.covers(slice_.offsets, slice_.whose)


def _weight(event: Forwarded) -> int:
    _, item = event
    return 1 if isinstance(item, Forget) else 1 + len(item.content.text) // _CHARS_PER_EVENT
