"""The refine role: adds deep vectors, a batch from each scope in turn, on spare CPU."""

import asyncio
import logging
import os
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial

from more_itertools import chunked, constrained_batches, flatten

from memstream.errors import Unavailable
from memstream_workers.domain.identity import Scope, slot
from memstream_workers.domain.memory import Content
from memstream_workers.domain.packing import pack
from memstream_workers.domain.policy import in_runs
from memstream_workers.domain.records import DeepVectors, Refined, encoded_size
from memstream_workers.domain.rows import ScopeMetadata
from memstream_workers.domain.state import ScopeState, Stored
from memstream_workers.models.deep import DeepModel
from memstream_workers.scopes.directory import Directory
from memstream_workers.scopes.due_queue import DueQueue
from memstream_workers.scopes.feed import of_scopes
from memstream_workers.scopes.ports import Scopes
from memstream_workers.scopes.submitter import Submitter
from memstream_workers.stores.hot.selections import to_refine
from memstream_workers.stores.log.base import Owns
from memstream_workers.support import faults, metrics, progress
from memstream_workers.support.retry import until_available
from memstream_workers.support.threads import yield_cpu

logger = logging.getLogger(__name__)

_BATCH_MEMORIES = 128
_BATCH_CHARS = 40_000
_PART_MEMORIES = 32
_RECORD_BYTES = 400_000
_SWEEP_EVERY_S = 2
_SCOPES_PER_SWEEP = 2000
_INGEST_WAIT_S = 5
_PROPOSAL_LIFE_S = 60
_MAX_RETRY_S = 3600


@dataclass(slots=True)
class _Claims:
    """When each (key, version) of a scope may be taken up again, and how often it has failed."""

    until: dict[tuple[str, int], float] = field(default_factory=dict)
    failures: dict[tuple[str, int], int] = field(default_factory=dict)
    recounted: bool = False

    def take(self, state: ScopeState, *, long: bool) -> list[Stored]:
        """With `long`, one text that is more than a batch by itself. Otherwise none of those."""
        now = time.monotonic()
        self.until = {
            claim: at
            for claim, at in self.until.items()
            if at > now and claim[0] in state.unrefined
        }
        stored = (state.memories[key] for key in state.unrefined)
        unrefined = (s for s in stored if (s.header.size > _BATCH_CHARS) == long)
        free = (s for s in unrefined if (s.header.key, s.header.version) not in self.until)
        taken = next(in_runs(free, _BATCH_MEMORIES, _BATCH_CHARS), [])
        self.until |= {(s.header.key, s.header.version): now + _PROPOSAL_LIFE_S for s in taken}
        return taken

    def release(self, stored: Stored, *, failed: bool) -> None:
        claim = stored.header.key, stored.header.version
        failures = self.failures[claim] = self.failures.get(claim, 0) + failed
        self.until[claim] = time.monotonic() + min(0.25 * 2 ** min(failures, 20), _MAX_RETRY_S)


class _Track:
    """Scopes that await a turn, and the threads that embed for them."""

    def __init__(self, threads: int, *, long: bool) -> None:
        self.long = long
        self.pool = ThreadPoolExecutor(threads, "refine", initializer=yield_cpu)
        self._queue: dict[Scope, None] = {}
        self._work = asyncio.Event()

    def put(self, scope: Scope) -> None:
        self._queue[scope] = None
        self._work.set()

    async def get(self) -> Scope:
        while not self._queue:
            self._work.clear()
            await self._work.wait()
        scope = next(iter(self._queue))
        del self._queue[scope]
        return scope


@dataclass(eq=False)
class Refiner:
    scopes: Scopes
    directory: Directory
    submitter: Submitter
    model: DeepModel
    owns: Owns
    threads: int | None = None

    def __post_init__(self) -> None:
        self._claims: dict[Scope, _Claims] = {}
        self._resting = faults.RestingScopes("refine")
        threads = self.threads or _cores()
        # A long text takes up to a minute, in which it must hold up no other.
        self._short, self._long = _Track(threads, long=False), _Track(1, long=True)
        # The extra lane reads the next batch while the others embed.
        self._lanes = [*[self._short] * (threads + 1), self._long]
        self._due_queue = DueQueue(
            self.directory, self.owns, to_refine(self.model.id), self._when, self._short.put
        )

    def _when(self, scope_meta: ScopeMetadata) -> float | None:
        return 0 if scope_meta.unrefined_for(self.model.id) else None

    async def run(self) -> None:
        try:
            with progress.watching("refine"):
                async with asyncio.TaskGroup() as tasks:
                    for track in self._lanes:
                        tasks.create_task(self._lane(track))
                    while True:
                        await until_available("refine", self._sweep)
                        rounds = max(1, len(self._due_queue) / _SCOPES_PER_SWEEP)
                        await asyncio.sleep(_SWEEP_EVERY_S * rounds)
        finally:
            for track in (self._short, self._long):
                track.pool.shutdown(wait=False, cancel_futures=True)

    async def _sweep(self) -> None:
        due = {each.owner: None for each in await self._due_queue.due(0)}
        self._claims = {scope: claims for scope, claims in self._claims.items() if scope in due}
        for scope in due:
            self._short.put(scope)
        if not due:
            progress.made("refine")
            metrics.LAST_SUCCESS.labels("refine").set_to_current_time()

    async def _lane(self, track: _Track) -> None:
        while True:
            scope = await track.get()
            try:
                if self.owns(scope.key) and scope.key not in self._resting:
                    with self._resting.on_fault(scope.key):
                        await self._refine(scope, track)
                progress.made("refine")
            except Unavailable as error:
                logger.warning("refine will retry: %s", error)
                self._claims.pop(scope, None)
                await asyncio.sleep(1)

    async def _refine(self, scope: Scope, track: _Track) -> None:
        log, claims = self.submitter.log, self._claims.setdefault(scope, _Claims())
        # Thread priorities do not reach Milvus, so let ingest finish what is queued first. This
        # also keeps proposals from piling up behind a stalled partition.
        partition = slot(scope.key, log.partitions)
        queued = {partition: (await log.ends()).get(partition, 0)}
        if not await self.submitter.feed.wait(queued, _INGEST_WAIT_S, of_scopes(scope)):
            track.put(scope)
            return
        batch = await self.scopes.state(scope, partial(claims.take, long=track.long))
        if not batch:
            scope_meta = self._due_queue.get(scope.key)
            if scope_meta is not None and scope_meta.chars > _BATCH_CHARS and not track.long:
                self._long.put(scope)
            if (
                scope_meta is not None
                and scope_meta.model != self.model.id
                and not claims.recounted
            ):
                # The scope metadata counts for another model. Any record makes ingest count again.
                claims.recounted = True
                await log.append([self._record(scope, [])])
            return
        # To the back of the queue, so that a flood in one scope cannot starve the others.
        track.put(scope)
        found = await asyncio.to_thread(self.scopes.store.read, scope, batch)
        # In parts, so that a scope's last batch does not leave the other threads idle.
        parts = chunked((row.content for row in found), _PART_MEMORIES)
        embedding = (asyncio.wrap_future(track.pool.submit(self._embed, part)) for part in parts)
        packed = flatten(await asyncio.gather(*embedding))
        results = {row.header.key: data for row, data in zip(found, packed, strict=True)}
        vectors = []
        for stored in batch:
            if data := results.get(stored.header.key):
                vectors.append(DeepVectors(stored.header.key, stored.header.version, data))
            else:
                claims.release(stored, failed=stored.header.key in results)
        runs = constrained_batches(vectors, _RECORD_BYTES, None, encoded_size, strict=False)
        await log.append([self._record(scope, list(run)) for run in runs])
        metrics.REFINED.inc(len(vectors))
        if vectors:
            metrics.LAST_SUCCESS.labels("refine").set_to_current_time()

    def _record(self, scope: Scope, vectors: list[DeepVectors]) -> Refined:
        return Refined.of(scope, time.time(), model=self.model.id, vectors=vectors)

    def _embed(self, contents: Sequence[Content]) -> list[bytes | None]:
        """None for each text that the model fails on, so that it holds up no other."""
        try:
            return [pack(vectors) for vectors in self.model.embed_memories(contents)]
        except Exception as error:
            if len(contents) > 1:
                half = len(contents) // 2
                return self._embed(contents[:half]) + self._embed(contents[half:])
            metrics.ERRORS.labels("embedding").inc()
            faults.report("refine", "a text that the model fails on", error)
            return [None] * len(contents)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
