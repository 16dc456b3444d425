"""The ingest role: the one writer of each scope in its partitions."""

import asyncio
import itertools
import logging
import time
from concurrent.futures import ThreadPoolExecutor

from memstream_workers.apply.edit import ApplyRules
from memstream_workers.domain.log import Offsets
from memstream_workers.roles.ingest.assignment import Assignment
from memstream_workers.roles.ingest.deferred import AT_ONCE
from memstream_workers.roles.ingest.writer import Writer
from memstream_workers.scopes.archive.archiver import Archiver
from memstream_workers.scopes.store import Store
from memstream_workers.stores.log.base import Forward, Log
from memstream_workers.support.retry import every, until_available

logger = logging.getLogger(__name__)

_LOOK_EVERY_S = 0.5


class Ingest:
    """The log's sink. It outlives each assignment of partitions, and keeps none of their state."""

    def __init__(self, log: Log, store: Store, rules: ApplyRules) -> None:
        self._log = log
        self._store = store
        self._rules = rules
        self._threads = ThreadPoolExecutor(AT_ONCE, "deferred")
        self._current = Assignment(log, Writer(store, rules), self._threads)
        self._reached: Offsets = {}
        """How far earlier assignments came."""

    @property
    def may_lose_writes(self) -> bool:
        return self._store.hot.milvus.may_lose_writes

    def assign(self) -> Assignment:
        self._reached |= self._current.through
        writer = Writer(self._store, self._rules)
        self._current = Assignment(self._log, writer, self._threads, self._current)
        return self._current

    async def run(self, archiver: Archiver, checkpoint_every_s: float, forward: Forward) -> None:
        pause_s = min(checkpoint_every_s, _LOOK_EVERY_S)

        async def checkpoint() -> None:
            due = time.monotonic() + checkpoint_every_s - pause_s
            while (left := due - time.monotonic()) > 0 and not self._current.journal.is_due:
                await asyncio.sleep(min(left, pause_s))
            await self._current.checkpoint(archiver)

        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._log.consume(self, forward))
                tasks.create_task(every(pause_s, "checkpoint", checkpoint))
        finally:
            self._current.deferred.abandon()

    async def replayed(self) -> None:
        """Return once this worker, if it is the only one, has applied all that the log holds.

        The log's acks cannot tell that: they may be for writes that Milvus has since lost.
        """
        starts = await until_available("start", self._log.starts)
        ends = await until_available("start", self._log.ends)
        for waited in itertools.count(1):
            reached = starts | self._reached | self._current.through
            if not (left := sum(max(0, end - reached[part]) for part, end in ends.items())):
                return
            if not waited % 250:
                logger.info("replaying the log: %d records to go", left)
            await asyncio.sleep(0.02)
