"""The cache's memory and threads, which all scopes share.

A reader waits on the event loop, and never in a thread. It waits first for its scopes, then for
room to load them, and then for its tenant's turn. So however many readers one scope has, it
holds only one thread.
"""

import asyncio
import time
from collections import OrderedDict, deque
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Generic, NamedTuple, TypeVar

from memstream_workers.domain.identity import Scope
from memstream_workers.domain.log import Change
from memstream_workers.support.turns import FairSemaphore, start

T = TypeVar("T")
V = TypeVar("V")

_EMPTY_BYTES = 3000
_MAX_PENDING_ROWS = 20_000
_THREADS, _TENANTS_THREADS = 16, 6
_LARGE_LOADS, _TENANTS_LARGE_LOADS = 4, 2
_SMALL_LOADS_IN_BUDGET = 64
_LATELY_S = 60


class Want(NamedTuple):
    scope: Scope
    size: int = 0
    """The bytes that it is expected to take."""


@dataclass(slots=True, eq=False)
class Slot(Generic[V]):
    """Its reader keeps `view` current from `changes`, and says what it now weighs in `size`."""

    scope: Scope
    view: V | None = None
    size: int = _EMPTY_BYTES
    changes: deque[Change] = field(default_factory=deque)
    pending_rows: int = 0
    retry_at: float = 0
    counted: int = 0
    is_shed: bool = False
    readers: int = 0
    read_at: float = 0
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


class LruCache(Generic[V]):
    """The least recently read scopes go first. One that is being read stays, as does the last."""

    def __init__(
        self, max_bytes: int, *, spared_above: int, shed: Callable[[V], int] | None = None
    ) -> None:
        """The largest scope does not count against `max_bytes`, if it is above `spared_above`.

        Otherwise each read of a huge scope would push out all the others, and they in turn it.
        `shed` makes a view smaller and returns its new size. It is tried before a view is dropped.
        """
        self._spared_above, self._shed = spared_above, shed
        self._largest: Slot[V] | None = None
        self.max_bytes = max_bytes
        self.bytes = 0
        """With the room that is set aside for loads under way."""
        self._slots: OrderedDict[str, Slot[V]] = OrderedDict()
        self._threads = ThreadPoolExecutor(_THREADS, "read")
        self._turns = FairSemaphore(_THREADS, _TENANTS_THREADS)
        self._loading_turns = FairSemaphore(_LARGE_LOADS, _TENANTS_LARGE_LOADS)
        self._loads = 0
        self._loaded = asyncio.Event()

    def on_change(self, change: Change) -> None:
        if (slot := self._slots.get(change.scope)) is not None:
            slot.changes.append(change)
            slot.pending_rows += 1 + len(change.rows or ()) + len(change.deep)
            if slot.pending_rows > _MAX_PENDING_ROWS:
                self._drop(slot)

    def on_gap(self) -> None:
        for slot in list(self._slots.values()):
            slot.changes.append(Change(slot.scope.key, 0, 0))
            self._drop(slot)

    def has_room(self, want: Want) -> bool:
        """Whether a cached scope can grow to this size beside all that was read lately."""
        since, own = time.monotonic() - _LATELY_S, self._slots.get(want.scope.key)
        lately = takewhile(lambda slot: slot.read_at > since, reversed(self._slots.values()))
        others = sum(slot.counted for slot in lately if slot is not own)
        return own is not None and want.size + others <= self.max_bytes

    def _drop(self, slot: Slot[V]) -> None:
        """Unless it is being read."""
        if not slot.readers:
            self.bytes -= self._slots.pop(slot.scope.key).counted
            self._largest = None if slot is self._largest else self._largest

    async def use(self, wants: Sequence[Want], work: Callable[[list[Slot[V]]], T]) -> T:
        """Call `work` in a thread, with a slot for each, which no other thread has meanwhile."""
        tenant = wants[0].scope.tenant if wants else ""
        # A slot collects changes from before its load starts, so nothing falls in between.
        slots = [self._slot(want) for want in wants]
        sizes = {slot: want.size for slot, want in zip(slots, wants, strict=True)}
        async with AsyncExitStack() as held:
            for slot in sizes:
                slot.readers += 1
            held.callback(self._leave, list(sizes))
            for slot in sorted(sizes, key=lambda slot: slot.scope.key):
                await held.enter_async_context(slot.lock)
            if absent := {slot: size for slot, size in sizes.items() if slot.view is None}:
                await held.enter_async_context(self._room_for(tenant, absent))
            await self._turns.acquire(tenant)
            held.callback(self._turns.release, tenant)
            done = start(self._threads, lambda: work(slots))
            try:
                return await asyncio.shield(done)
            except asyncio.CancelledError:
                # A thread cannot be stopped, so it keeps what it holds until it ends.
                _after(done, held.pop_all())
                raise

    def _slot(self, want: Want) -> Slot[V]:
        if (slot := self._slots.get(key := want.scope.key)) is None:
            slot = self._slots[key] = Slot(want.scope)
        self._slots.move_to_end(key)
        slot.read_at, slot.is_shed = time.monotonic(), False
        return slot

    @asynccontextmanager
    async def _room_for(self, tenant: str, sizes: dict[Slot[V], int]) -> AsyncIterator[None]:
        """A large load waits for other large ones, if it would not fit beside them."""
        needed = sum(sizes.values())
        if needed * _SMALL_LOADS_IN_BUDGET <= self.max_bytes:
            yield
            return
        await self._loading_turns.acquire(tenant)
        try:
            while self._loads and self._in_use() + needed > self.max_bytes:
                await self._loaded.wait()
            for slot, size in sizes.items():
                self._count(slot, size)
            self._make_room()
            self._loads += 1
            try:
                yield
            finally:
                self._loads -= 1
                self._loaded.set()
                self._loaded = asyncio.Event()
        finally:
            self._loading_turns.release(tenant)

    def _in_use(self) -> int:
        return sum(slot.counted for slot in self._slots.values() if slot.readers)

    def _count(self, slot: Slot[V], size: int) -> None:
        self.bytes += size - slot.counted
        slot.counted = size
        if size > self._uncounted():
            self._largest = slot

    def _uncounted(self) -> int:
        size = self._largest.counted if self._largest else 0
        return size if size > self._spared_above else 0

    def _leave(self, slots: list[Slot[V]]) -> None:
        for slot in slots:
            if not slot.lock.locked():
                slot.size = _EMPTY_BYTES if slot.view is None else slot.size
                self._count(slot, slot.size)
        self._make_room()
        for slot in slots:
            slot.readers -= 1

    def _make_room(self) -> None:
        with suppress(StopIteration):
            while self.bytes - self._uncounted() > self.max_bytes:
                idle = next(slot for slot in self._slots.values() if not slot.readers)
                if self._shed is None or idle.view is None or idle.is_shed:
                    self._drop(idle)
                else:
                    idle.size, idle.is_shed = self._shed(idle.view), True
                    self._count(idle, idle.size)


_unwinding: set[asyncio.Task[None]] = set()


def _after(done: "asyncio.Future[T]", held: AsyncExitStack) -> None:
    async def unwind() -> None:
        async with held:
            with suppress(Exception):
                await done

    _unwinding.add(task := asyncio.create_task(unwind()))
    task.add_done_callback(_unwinding.discard)
