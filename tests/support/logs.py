"""Recording sinks and followers, and other parts of the log's tests."""

import asyncio
import contextlib
import inspect
import time

import pytest

from memstream_workers.app.settings import Settings
from memstream_workers.domain.identity import Scope, slot
from memstream_workers.domain.memory import Content
from memstream_workers.domain.records import Accepted, Events, decode
from memstream_workers.stores.log.base import NO_OP


def kafka_settings(stack, **changes):
    """Settings for a deployment with topics and groups of its own."""
    env = {name.removeprefix("MEMSTREAM_").lower(): v for name, v in stack.env("kafka").items()}
    return Settings(**env | changes)


def record(text, scope="kiln"):
    now = time.time()
    return Events(
        tenant="default", scope=scope, at=now, events=[Accepted(Content(text[:40], text), now)]
    )


def numbered(count, start=0):
    """Records of a dozen scopes, which between them use each of four partitions."""
    return [record(str(n), f"scope-{n % 12}") for n in range(start, start + count)]


def partition_of(log, scope="kiln"):
    return slot(Scope("default", scope).key, log.partitions)


async def eventually(check, timeout_s=60):
    deadline = time.monotonic() + timeout_s
    while True:
        result = check()
        if result := (await result if inspect.isawaitable(result) else result):
            return result
        if time.monotonic() > deadline:
            pytest.fail(f"not within {timeout_s} s: {inspect.getsource(check).strip()}")
        await asyncio.sleep(0.05)


async def newest_letters(log, limit):
    spans = (await log.letter_spans()).items()
    letters = [letter for part, span in spans async for _, letter in log.letters(part, span)]
    return letters[::-1][:limit]


async def drained(log):
    async def empty():
        return not any(backlog.records for backlog in await log.backlog())

    await eventually(empty)


@contextlib.asynccontextmanager
async def running(job):
    task = asyncio.create_task(job)
    try:
        yield task
    finally:
        task.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await task


class RecordingSink:
    """`before` is awaited ahead of each batch, to inject faults."""

    def __init__(self, *, may_lose_writes=False, before=None):
        self.may_lose_writes = may_lose_writes
        self.before = before
        self.batches = []
        self.held = {}
        self.assignments = 0
        self._applying = False

    async def apply(self, entries):
        assert not self._applying, "two batches are in flight"
        self._applying = True
        try:
            if entries:
                if self.before:
                    await self.before(entries)
                self.batches.append([entry for entry in entries if entry.value != NO_OP])
        finally:
            self._applying = False
        return dict(self.held)

    def assign(self):
        self.assignments += 1
        return self

    async def close(self):
        pass

    @property
    def entries(self):
        return [entry for batch in self.batches for entry in batch]

    @property
    def records(self):
        return [decode(entry.value) for entry in self.entries]

    @property
    def events(self):
        return [event for record in self.records for event in record.events]

    @property
    def texts(self):
        return [event.content.text for event in self.events]


class RecordingFollower:
    def __init__(self):
        self.announced = []
        self.confirmations = []

    def on_applied(self, announced):
        self.announced.append(announced)

    def on_confirmed(self, as_of, applied):
        self.confirmations.append((as_of, dict(applied), list(self.announced)))
