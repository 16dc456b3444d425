"""The refine role: adds deep vectors, a batch from each scope in turn, on spare CPU."""

import asyncio
import logging
import os
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from memstream.errors import Unavailable
from memstream_workers import metrics
from memstream_workers.embedding.deep import DeepModel
from memstream_workers.embedding.packing import pack
from memstream_workers.keys import Scope, slot
from memstream_workers.log.base import Change, Share
from memstream_workers.memory import Content
from memstream_workers.records import DeepVectors, Refined
from memstream_workers.retry import until_available
from memstream_workers.runtime import Runtime
from memstream_workers.scopes.state import ScopeState, Stored

logger = logging.getLogger(__name__)

_BATCH_MEMORIES = 128
_BATCH_CHARS = 40_000
_RECORD_BYTES = 400_000
_SWEEP_EVERY_S = 2
_INGEST_WAIT_S = 5
_PROPOSAL_LIFE_S = 60
_MAX_RETRY_S = 3600


@dataclass(slots=True)
class _Claims:
    """When each (key, version) of a scope may be taken up again, and how often it has failed."""

    until: dict[tuple[str, int], float] = field(default_factory=dict)
    failures: dict[tuple[str, int], int] = field(default_factory=dict)
    recounted: bool = False

    def take(self, state: ScopeState) -> list[Stored]:
        now, taken, chars = time.monotonic(), [], 0
        self.until = {
            claim: at
            for claim, at in self.until.items()
            if at > now and claim[0] in state.unrefined
        }
        for key in state.unrefined:
            stored = state.memories[key]
            if (key, stored.header.version) not in self.until:
                self.until[key, stored.header.version] = now + _PROPOSAL_LIFE_S
                taken.append(stored)
                chars += stored.header.size
                if len(taken) == _BATCH_MEMORIES or chars >= _BATCH_CHARS:
                    break
        return taken

    def release(self, stored: Stored, *, failed: bool) -> None:
        claim = stored.header.key, stored.header.version
        failures = self.failures[claim] = self.failures.get(claim, 0) + failed
        self.until[claim] = time.monotonic() + min(0.25 * 2 ** min(failures, 20), _MAX_RETRY_S)


class Refiner:
    def __init__(self, runtime: Runtime, model: DeepModel, share: Share) -> None:
        self._runtime = runtime
        self._model = model
        self._share = share
        self._queue: dict[Scope, None] = {}
        self._claims: dict[Scope, _Claims] = {}
        self._work = asyncio.Event()
        threads = runtime.settings.refine_threads or _cores()
        self._threads = ThreadPoolExecutor(threads, "refine", initializer=_yield_cpu)
        # The extra lane reads the next batch while the others embed.
        self._lanes = threads + 1
        runtime.news.subscribe(self)

    def on_change(self, change: Change) -> None:
        if change.head is not None and change.head.unrefined_for(self._model.id):
            self._enqueue(Scope(change.head.tenant, change.head.scope))

    def on_gap(self) -> None:
        """The next sweep finds whatever was missed."""

    def _owns(self, scope: Scope) -> bool:
        return self._share.owns(slot(scope.key, self._runtime.log.partitions))

    def _enqueue(self, scope: Scope) -> None:
        if self._owns(scope):
            self._queue[scope] = None
            self._work.set()

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as tasks:
                for _ in range(self._lanes):
                    tasks.create_task(self._lane())
                while True:
                    await until_available("refine", self._sweep)
                    await asyncio.sleep(self._runtime.directory.scan_pause_s(_SWEEP_EVERY_S))
        finally:
            self._threads.shutdown(wait=False, cancel_futures=True)

    async def _sweep(self) -> None:
        heads = (await self._runtime.directory.heads()).values()
        due = {Scope(h.tenant, h.scope) for h in heads if h.unrefined_for(self._model.id)}
        self._claims = {scope: claims for scope, claims in self._claims.items() if scope in due}
        for scope in due:
            self._enqueue(scope)
        if not due:
            metrics.LAST_SUCCESS.labels("refine").set_to_current_time()

    async def _lane(self) -> None:
        while True:
            while not self._queue:
                self._work.clear()
                await self._work.wait()
            scope = next(iter(self._queue))
            del self._queue[scope]
            try:
                if self._owns(scope):
                    await self._refine(scope)
            except Unavailable as error:
                logger.warning("refine will retry: %s", error)
                self._claims.pop(scope, None)
                await asyncio.sleep(1)

    async def _refine(self, scope: Scope) -> None:
        runtime, claims = self._runtime, self._claims.setdefault(scope, _Claims())
        # Thread priorities do not reach Milvus, so let ingest finish what is queued first. This
        # also keeps proposals from piling up behind a stalled partition.
        partition = slot(scope.key, runtime.log.partitions)
        queued = {partition: (await runtime.log.ends()).get(partition, 0)}
        if not await runtime.news.wait(queued, _INGEST_WAIT_S):
            self._enqueue(scope)
            return
        batch = await runtime.headers.state(scope, claims.take)
        if not batch:
            head = await runtime.directory.head(scope)
            if head is not None and head.model != self._model.id and not claims.recounted:
                # The head counts for another model. Any record makes ingest count again.
                claims.recounted = True
                await runtime.log.append([self._record(scope, [])])
            return
        # To the back of the queue, so that a flood in one scope cannot starve the others.
        self._enqueue(scope)
        found = await asyncio.to_thread(runtime.store.read, scope, batch)
        packed = await asyncio.get_running_loop().run_in_executor(
            self._threads, self._embed, [row.content for row in found]
        )
        results = {row.header.key: data for row, data in zip(found, packed, strict=True)}
        vectors = []
        for stored in batch:
            if data := results.get(stored.header.key):
                vectors.append(DeepVectors(stored.header.key, stored.header.version, data))
            else:
                claims.release(stored, failed=stored.header.key in results)
        await runtime.log.append([self._record(scope, run) for run in _in_records(vectors)])
        metrics.REFINED.inc(len(vectors))
        if vectors:
            metrics.LAST_SUCCESS.labels("refine").set_to_current_time()

    def _record(self, scope: Scope, vectors: list[DeepVectors]) -> Refined:
        return Refined.of(scope, time.time(), model=self._model.id, vectors=vectors)

    def _embed(self, contents: Sequence[Content]) -> list[bytes | None]:
        """None for each text that the model fails on, so that it holds up no other."""
        try:
            return [pack(vectors) for vectors in self._model.embed_memories(contents)]
        except Exception as error:
            if len(contents) > 1:
                half = len(contents) // 2
                return self._embed(contents[:half]) + self._embed(contents[half:])
            metrics.ERRORS.labels("embedding").inc()
            logger.warning("the model failed on a text: %s", type(error).__name__)
            return [None] * len(contents)


def _in_records(vectors: list[DeepVectors]) -> Iterator[list[DeepVectors]]:
    run: list[DeepVectors] = []
    size = 0
    for item in vectors:
        if run and size + len(item.packed) > _RECORD_BYTES:
            yield run
            run, size = [], 0
        run.append(item)
        size += len(item.packed)
    if run:
        yield run


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _yield_cpu() -> None:
    """On Linux a thread has a priority of its own. Ingest and search then always come first."""
    if sys.platform == "linux":
        os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), 19)


async def run(runtime: Runtime) -> None:
    while runtime.model.enabled and runtime.model.loaded is None:
        await asyncio.sleep(0.1)
    # Joining only now leaves the partitions to the copies that have a model.
    if runtime.model.loaded is not None:
        share = await until_available("refine", lambda: runtime.log.share("refine"))
        await Refiner(runtime, runtime.model.loaded, share).run()
