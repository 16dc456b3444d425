"""Turns and room, with work that holds its thread until the test lets it go."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from memstream_workers.domain.identity import Scope
from memstream_workers.domain.log import Change
from memstream_workers.scopes.lru import LruCache, Want
from memstream_workers.support import turns

MB = 1 << 20


class Readers:
    def __init__(self, max_bytes):
        self.lru, self.gate = LruCache(max_bytes, spared_above=max_bytes), threading.Event()
        self.running, self.most_bytes = [], 0

    def read(self, tenant, name, size=0, *, held=True):
        def work(slots):
            self.running.append(name)
            self.most_bytes = max(self.most_bytes, self.lru.bytes)
            assert not held or self.gate.wait(30)
            slots[0].view, slots[0].size = name, size
            self.running.remove(name)
            return [change.rows for change in slots[0].changes]

        return asyncio.create_task(self.lru.use([Want(Scope(tenant, name), size=size)], work))

    async def until_running(self, count):
        async with asyncio.timeout(30):
            while len(self.running) < count:
                await asyncio.sleep(0.001)


@pytest.fixture
def readers():
    readers = Readers(100 * MB)
    yield readers
    readers.gate.set()


async def test_a_scopes_readers_hold_one_thread(readers):
    crowd = [readers.read("a", "big") for _ in range(100)]
    await readers.until_running(1)
    await readers.read("a", "small", held=False)
    assert readers.running == ["big"]
    readers.gate.set()
    await asyncio.gather(*crowd)


async def test_a_tenant_leaves_threads_to_the_others(readers):
    crowd = [readers.read("a", f"scope-{n}") for n in range(100)]
    await readers.until_running(6)
    await readers.read("b", "small", held=False)
    assert len(readers.running) == 6
    readers.gate.set()
    await asyncio.gather(*crowd)


async def test_first_reads_queue_for_room_and_small_ones_pass(readers):
    crowd = [readers.read(f"tenant-{n}", f"scope-{n}", 40 * MB) for n in range(12)]
    await readers.until_running(2)
    await readers.read("b", "small", MB, held=False)
    assert len(readers.running) == 2
    readers.gate.set()
    await asyncio.gather(*crowd)
    assert 80 * MB <= readers.most_bytes <= 100 * MB


async def test_a_scope_larger_than_the_cache_and_the_small_ones_leave_each_other_in(readers):
    async def is_cached(name, size):
        def work(slots):
            found, slots[0].view, slots[0].size = slots[0].view, name, size
            return found is not None

        return await readers.lru.use([Want(Scope("a", name), size=size)], work)

    sizes = {"small": 30 * MB, "huge": 150 * MB, "other": 60 * MB}
    assert [await is_cached(*each) for each in sizes.items()] == [False] * 3
    assert [await is_cached(*each) for each in sizes.items()] == [True] * 3
    await is_cached("third", 60 * MB)
    assert readers.lru.bytes <= 100 * MB + sizes["huge"]
    assert not await is_cached("small", sizes["small"])


async def test_a_cancelled_reader_keeps_its_scope_until_its_thread_ends(readers):
    first = readers.read("a", "s")
    await readers.until_running(1)
    first.cancel()
    second = readers.read("a", "s", held=False)
    await readers.read("a", "other", held=False)
    assert (first.cancelled(), second.done(), readers.running) == (True, False, ["s"])
    readers.gate.set()
    await second


async def test_a_scope_that_is_being_read_hears_of_a_gap(readers):
    reader = readers.read("a", "s")
    await readers.until_running(1)
    readers.lru.on_change(Change(Scope("a", "s").key, 1, 2, ["row"]))
    readers.lru.on_gap()
    readers.gate.set()
    assert await reader == [["row"], None]


async def test_long_work_pauses_for_newer_work_but_not_for_good(monkeypatch):
    clock = SimpleNamespace(now=0.0)

    def sleep(seconds):
        clock.now += seconds

    monkeypatch.setattr(turns, "time", SimpleNamespace(monotonic=lambda: clock.now, sleep=sleep))
    newer_began, over = threading.Event(), threading.Event()

    def paused_after(worked_s):
        sleep(worked_s)
        before = clock.now
        turns.give_way()
        return clock.now - before

    def long_work():
        alone = paused_after(1)
        sleep(0.0001)
        loop.call_soon_threadsafe(turns.start, threads, newer_work)
        assert newer_began.wait(30)
        pauses = alone, paused_after(0.01), paused_after(1)
        over.set()
        return pauses

    def newer_work():
        newer_began.set()
        over.wait(30)

    loop = asyncio.get_running_loop()
    with ThreadPoolExecutor(2) as threads:
        assert await turns.start(threads, long_work) == pytest.approx((0, 0.02, 0), abs=0.0015)


async def test_waiting_tenants_alternate():
    one_at_a_time, order = turns.FairSemaphore(1, 1), []

    async def take(tenant):
        await one_at_a_time.acquire(tenant)
        order.append(tenant)
        await asyncio.sleep(0)
        one_at_a_time.release(tenant)

    await asyncio.gather(*map(take, "aaaaabb"))
    assert "".join(order) == "aababaa"
