"""Sharing threads, and the interpreter, between tenants."""

import asyncio
import threading
import time
from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")

_BRIEF_S, _HEAD_START_S = 0.15, 0.03
_STRETCH_S = 0.002
_PAUSES_PER_STRETCH = 2

_started: dict[int, float] = {}
"""When each thread that has work began it."""
_own = threading.local()


class FairSemaphore:
    """A semaphore whose waiting tenants take turns, and of which none holds more than `each`."""

    def __init__(self, total: int, each: int) -> None:
        self._free, self._each = total, each
        self._held: Counter[str] = Counter()
        self._waiting: dict[str, deque[asyncio.Future[None]]] = {}

    async def acquire(self, tenant: str) -> None:
        turn = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(tenant, deque()).append(turn)
        self._deal()
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self.release(tenant)
            raise

    def release(self, tenant: str) -> None:
        self._free += 1
        self._held -= Counter([tenant])
        self._deal()

    def _deal(self) -> None:
        while self._free:
            tenant = next((t for t in self._waiting if self._held[t] < self._each), None)
            if tenant is None:
                return
            line = self._waiting.pop(tenant)
            if not (turn := line.popleft()).cancelled():
                turn.set_result(None)
                self._free -= 1
                self._held[tenant] += 1
            if line:
                self._waiting[tenant] = line


def start(threads: ThreadPoolExecutor, work: Callable[[], T]) -> "asyncio.Future[T]":
    """Work that is started this way can `give_way`, and is given way to while it is brief."""

    def run() -> T:
        _started[threading.get_ident()] = _own.paused_at = time.monotonic()
        try:
            return work()
        finally:
            del _started[threading.get_ident()]

    return asyncio.get_running_loop().run_in_executor(threads, run)


def give_way() -> None:
    """Pause for newer work. Long loops call it often, and keep a third of the time at least.

    A search lets go of the GIL at each array operation, and would wait a switch interval for it
    each time while another thread runs Python.
    """
    now = time.monotonic()
    if now - (began := _started.get(threading.get_ident(), now)) < _HEAD_START_S:
        return
    if (stretch_s := now - _own.paused_at) < _STRETCH_S:
        return
    until = now + _PAUSES_PER_STRETCH * min(stretch_s, _BRIEF_S)
    while now < until and max(_started.copy().values()) > max(began, now - _BRIEF_S):
        time.sleep(0.001)
        now = time.monotonic()
    _own.paused_at = now
