"""Deferred queues: holding a scope's records back, in order, so that its partition can go on.

A scope gets one when the writer leaves it out of a batch, because its work is slow or has failed.
"""

import asyncio
import threading
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field

from more_itertools import constrained_batches

from memstream_workers.domain.identity import Scope
from memstream_workers.domain.log import Applied, Change, Held, Offsets
from memstream_workers.roles.ingest.writer import Batch, Item, Stopped
from memstream_workers.support.turns import FairSemaphore

AT_ONCE = 4
_MAX_BYTES, _MAX_SCOPES = 64 << 20, 1000
"""While the queues together hold more than either, no further batch is taken from the log."""
_BATCH_BYTES = 1 << 20

Write = Callable[[Scope, Sequence[Item]], Awaitable[list[Change]]]
Announce = Callable[[list[Applied]], Awaitable[None]]


@dataclass(slots=True)
class _Queue:
    items: deque[Item] = field(default_factory=deque)
    """A record stays in the queue until it is written and announced."""

    @property
    def partition(self) -> int:
        return self.items[0][0].partition

    @property
    def offset(self) -> int:
        return self.items[0][0].end - 1


class DeferredQueues:
    """One assignment's queues. What they hold when it ends is unacked, and is delivered again."""

    def __init__(
        self, write: Write, announce: Announce, earlier: "DeferredQueues | None" = None
    ) -> None:
        self._write = write
        self._announce = announce
        self._queues: dict[Scope, _Queue] = {}
        self._tasks: dict[Scope, asyncio.Task[None]] = {}
        self._leaving = earlier._running() if earlier else {}
        """An earlier assignment's writes. They cannot be interrupted, so their scopes must wait."""
        if earlier:
            earlier.stopped.set()
        self._passed: Offsets = {}
        self._bytes = 0
        self.stopped: threading.Event = threading.Event()
        """Once it is set, no further write begins."""
        # One tenant's slow scopes always leave a thread for the others.
        self._turns = FairSemaphore(AT_ONCE, each=AT_ONCE - 1)
        self._announcing = asyncio.Lock()
        self._failure: Exception | None = None

    def __contains__(self, scope: Scope) -> bool:
        leaving = self._leaving.get(scope)
        return scope in self._queues or (leaving is not None and not leaving.done())

    @property
    def held(self) -> Offsets:
        """The offset of the first queued record, for each partition that has one."""
        latest_first = sorted(self._queues.values(), key=lambda each: -each.offset)
        return {each.partition: each.offset for each in latest_first}

    @property
    def through(self) -> Offsets:
        """All records below these offsets are in effect."""
        return self._passed | self.held

    async def make_room(self) -> None:
        """Waits while the queues are full. Raises the error that ended any queue's work."""
        while self._is_full() and not (self._failure or self.stopped.is_set()):
            await asyncio.sleep(0.02)
        if self._failure:
            raise self._failure

    def _is_full(self) -> bool:
        return self._bytes > _MAX_BYTES or len(self._queues) > _MAX_SCOPES

    async def close_batch(
        self, ends: Offsets, changes: Iterable[tuple[int, Change]], aside: Batch
    ) -> None:
        """Announce a batch's changes, and queue the records that the writer left `aside`."""
        async with self._announcing:
            self._passed |= ends
            for scope, items in aside.items():
                if scope not in self._queues:
                    self._queues[scope] = _Queue()
                    self._tasks[scope] = asyncio.create_task(self._work_off(scope))
                self._queues[scope].items.extend(items)
                self._bytes += sum(map(_size, items))
            applied = {partition: self._applied(partition) for partition in ends}
            for partition, change in changes:
                applied[partition].changes.append(change)
            await self._announce(list(applied.values()))

    def _applied(self, partition: int, done: Scope | None = None, count: int = 0) -> Applied:
        """The partition's announcement, counting the next `count` records of `done` as written."""
        held = [
            Held(scope.tenant, scope.key, queue.items[skip][0].end - 1)
            for scope, queue in self._queues.items()
            if queue.partition == partition
            if (skip := count if scope == done else 0) < len(queue.items)
        ]
        passed = self._passed[partition]
        first = min((each.offset for each in held), default=passed)
        return Applied(partition, first, [], passed if held else 0, held)

    async def _work_off(self, scope: Scope) -> None:
        try:
            if leaving := self._leaving.pop(scope, None):
                await asyncio.wait([leaving])
            while scope in self._queues:
                await self._turns.acquire(scope.tenant)
                try:
                    await self._step(scope, self._queues[scope])
                finally:
                    self._turns.release(scope.tenant)
        except Stopped:
            pass
        except Exception as error:
            self._failure = error
        finally:
            del self._tasks[scope]

    async def _step(self, scope: Scope, queue: _Queue) -> None:
        items = next(constrained_batches(queue.items, _BATCH_BYTES, get_len=_size, strict=False))
        changes = await self._write(scope, items)
        async with self._announcing:
            applied = self._applied(queue.partition, scope, len(items))
            applied.changes.extend(changes)
            # Only now may they be acked, or a crash would leave the readers' caches behind.
            await self._announce([applied])
            for _ in items:
                self._bytes -= _size(queue.items.popleft())
            if not queue.items:
                del self._queues[scope]

    def _running(self) -> dict[Scope, asyncio.Task[None]]:
        return {s: task for s, task in (self._leaving | self._tasks).items() if not task.done()}

    async def close(self) -> None:
        """Returns once the writes under way are announced."""
        self.stopped.set()
        if running := self._running():
            await asyncio.wait(running.values())

    def abandon(self) -> None:
        self.stopped.set()
        for task in self._running().values():
            task.cancel()


def _size(item: Item) -> int:
    return len(item[0].value)
