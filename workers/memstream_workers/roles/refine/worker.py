"""Choosing what to refine next, and proposing its vectors.

Work runs on three *tracks*, each with its own queue of scopes and its own threads or requests,
so that none waits for another:

- Fresh memories, which ingest names as it announces them. They are read by their rows' keys, so
  the size of their scope does not matter.
- The backlog: all other memories, a batch from a scope at a time, and the newest first.
- Long texts, which take up to a minute each.
"""

import asyncio
import logging
import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from more_itertools import constrained_batches

from memstream.errors import Unavailable
from memstream_workers.domain.identity import Scope, slot
from memstream_workers.domain.log import Change
from memstream_workers.domain.memory import Content, Header
from memstream_workers.domain.priority import priority_of
from memstream_workers.domain.records import DeepVectors, Refined, encoded_size
from memstream_workers.domain.rows import ScopeMetadata, read_content, read_header
from memstream_workers.models.embeddings import EndpointModel
from memstream_workers.models.loader import Model
from memstream_workers.roles.refine.claims import BATCH_CHARS, Claims, claim_of
from memstream_workers.roles.refine.embedders import PART_MEMORIES, Embedder, Repeats, embedder_of
from memstream_workers.scopes.cache import ScopeCache
from memstream_workers.scopes.directory import Directory
from memstream_workers.scopes.due_queue import DueQueue
from memstream_workers.scopes.fair_queue import FairQueue
from memstream_workers.scopes.feed import of_scopes
from memstream_workers.scopes.submitter import Submitter
from memstream_workers.stores.hot.selections import to_refine
from memstream_workers.stores.log.base import Owns
from memstream_workers.support import faults, metrics, progress
from memstream_workers.support.retry import until_available

logger = logging.getLogger(__name__)

_RECORD_BYTES = 400_000
_SWEEP_EVERY_S = 2
_SCOPES_PER_SWEEP = 2000
_INGEST_WAIT_S = 5
_AWAY_WAIT_S = 0.25


class _Item(NamedTuple):
    scope: Scope
    header: Header
    content: Content


@dataclass(eq=False)
class _Track:
    embedder: Embedder
    lanes: int
    queue: FairQueue = field(default_factory=FairQueue)
    has_work: asyncio.Event = field(default_factory=asyncio.Event)


@dataclass(eq=False)
class Refiner:
    scopes: ScopeCache
    directory: Directory
    submitter: Submitter
    model: Model
    owns: Owns
    at_once: int | None = None
    """Threads, or requests in flight, for each of the first two tracks. None: one per core."""

    def __post_init__(self) -> None:
        self._claims: dict[Scope, Claims] = {}
        self._resting = faults.RestingScopes("refine")
        self._repeats = Repeats()
        at_once = self.at_once or _cores()
        self._fresh = _Track(embedder_of(self.model, at_once), at_once)
        # The extra lane reads the next batch while the others embed.
        self._backlog = _Track(embedder_of(self.model, at_once), at_once + 1)
        self._long = _Track(embedder_of(self.model, 1), 1)
        self._due_queue = DueQueue(
            self.directory, self.owns, to_refine(self.model.id), self._when, self._on_work
        )

    def _when(self, scope_meta: ScopeMetadata) -> float | None:
        return 0 if scope_meta.unrefined_for(self.model.id) else None

    def _on_work(self, scope_meta: ScopeMetadata, change: Change) -> None:
        scope, left = scope_meta.owner, scope_meta.unrefined_for(self.model.id)
        if change.fresh:
            self._put(self._fresh, scope)
            left -= len(change.fresh) * self._claims_of(scope).offer_fresh(change.fresh)
        if left:
            self._put(self._backlog, scope)

    def _put(self, track: _Track, scope: Scope) -> None:
        if (scope_meta := self._due_queue.get(scope.key)) is not None:
            track.queue.put(scope, priority_of(scope_meta, time.time()))
            track.has_work.set()

    def _claims_of(self, scope: Scope) -> Claims:
        return self._claims.setdefault(scope, Claims())

    async def run(self) -> None:
        tracks = self._fresh, self._backlog, self._long
        try:
            with progress.watching("refine"):
                async with asyncio.TaskGroup() as tasks:
                    for track in tracks:
                        for _ in range(track.lanes):
                            tasks.create_task(self._lane(track))
                    while True:
                        await until_available("refine", self._sweep)
                        rounds = max(1, len(self._due_queue) / _SCOPES_PER_SWEEP)
                        await asyncio.sleep(_SWEEP_EVERY_S * rounds)
        finally:
            for track in tracks:
                track.embedder.close()

    async def _sweep(self) -> None:
        self._repeats.expire()
        due = {each.owner: None for each in await self._due_queue.due(0)}
        self._claims = {scope: claims for scope, claims in self._claims.items() if scope in due}
        for scope in due:
            self._put(self._backlog, scope)
        if not due:
            progress.made("refine")
            metrics.LAST_SUCCESS.labels("refine").set_to_current_time()

    async def _lane(self, track: _Track) -> None:
        while True:
            if not track.queue:
                track.has_work.clear()
                await track.has_work.wait()
            elif isinstance(self.model, EndpointModel) and self.model.is_away:
                # The process stays ready, since it may well be the one that answers searches.
                progress.made("refine")
                await asyncio.sleep(_AWAY_WAIT_S)
            else:
                await self._take_turn(track)

    async def _take_turn(self, track: _Track) -> None:
        fresh: list[str] = []

        def size_of(scope: Scope) -> int:
            if track is self._fresh:
                fresh.extend(rows := self._claims_of(scope).take_fresh())
                return len(rows)
            scope_meta = self._due_queue.get(scope.key)
            waiting = scope_meta.unrefined_for(self.model.id) if scope_meta else 0
            return PART_MEMORIES if track is self._long else waiting

        scopes = self._next_scopes(track, size_of)
        try:
            if track is self._fresh:
                items = await self._read_fresh(scopes, fresh)
            else:
                items = await self._read_batches(scopes, track)
            await self._refine(items, track.embedder)
            progress.made("refine")
        except Exception as error:
            if faults.is_fault(error):
                faults.report("refine", f"a turn of {len(scopes)} scopes", error)
            elif isinstance(error, Unavailable):
                logger.warning("refine will retry: %s", error)
            else:
                raise
            # The sweep finds them again, and the backlog reads each scope by itself.
            for scope in scopes:
                self._claims.pop(scope, None)
            await asyncio.sleep(1)

    def _next_scopes(self, track: _Track, size_of: Callable[[Scope], int]) -> list[Scope]:
        """Scopes with little work share a turn, so that they fill a request between them."""
        scopes, size = [], 0
        while track.queue and size < PART_MEMORIES:
            scope = track.queue.pop()
            if (own := size_of(scope)) and self.owns(scope.key) and scope.key not in self._resting:
                scopes.append(scope)
                size += own
        return scopes

    async def _read_fresh(self, scopes: list[Scope], keys: list[str]) -> list[_Item]:
        by_key = {scope.key: scope for scope in scopes}
        keys = [key for key in keys if key[:32] in by_key]
        found = await asyncio.to_thread(self.scopes.store.hot.rows.get, keys) if keys else []
        for key in set(keys) - {row.key for row in found}:
            self._claims_of(by_key[key[:32]]).release(claim_of(key), failed=False)
        return [
            _Item(by_key[row.key[:32]], read_header(row.meta), read_content(row.body))
            for row in found
        ]

    async def _read_batches(self, scopes: list[Scope], track: _Track) -> list[_Item]:
        # Thread priorities do not reach Milvus, so let ingest finish what is queued first. This
        # also keeps proposals from piling up behind a stalled partition.
        log, feed, items = self.submitter.log, self.submitter.feed, []
        ends, deadline = await log.ends() if scopes else {}, time.monotonic() + _INGEST_WAIT_S
        for scope in scopes:
            partition = slot(scope.key, log.partitions)
            queued = {partition: ends.get(partition, 0)}
            if await feed.wait(queued, deadline - time.monotonic(), of_scopes(scope)):
                with self._resting.on_fault(scope.key):
                    items += await self._read_batch(scope, track)
            else:
                self._put(track, scope)
        return items

    async def _read_batch(self, scope: Scope, track: _Track) -> list[_Item]:
        claims = self._claims_of(scope)
        batch = await self.scopes.state(scope, partial(claims.take, long=track is self._long))
        if not batch:
            await self._see_to_the_rest(scope, track)
            return []
        # To the back of the queue, so that a flood in one scope cannot starve the others.
        self._put(track, scope)
        found = await asyncio.to_thread(self.scopes.store.read, scope, batch)
        keys = {memory.header.key for memory in found}
        for header in (stored.header for stored in batch if stored.header.key not in keys):
            claims.release((header.key, header.position), failed=False)
        return [_Item(scope, memory.header, memory.content) for memory in found]

    async def _see_to_the_rest(self, scope: Scope, track: _Track) -> None:
        """Of a scope that is due, though the track found nothing to do in it."""
        if (scope_meta := self._due_queue.get(scope.key)) is None:
            return
        if scope_meta.chars > BATCH_CHARS and track is not self._long:
            self._put(self._long, scope)
        if scope_meta.model != self.model.id and not (claims := self._claims_of(scope)).recounted:
            # The scope metadata counts for another model. Any record makes ingest count again.
            claims.recounted = True
            await self.submitter.log.append([self._record(scope, [])])

    async def _refine(self, items: list[_Item], embedder: Embedder) -> None:
        texts = [(item.scope.tenant, item.content) for item in items]
        packed = await self._repeats.embed(embedder, texts)
        vectors: dict[Scope, list[DeepVectors]] = {}
        for (scope, header, _), data in zip(items, packed, strict=True):
            if data is None:
                self._claims_of(scope).release((header.key, header.position), failed=True)
            else:
                vectors.setdefault(scope, []).append(DeepVectors(header.key, header.version, data))
        records = [
            self._record(scope, list(run))
            for scope, own in vectors.items()
            for run in constrained_batches(own, _RECORD_BYTES, None, encoded_size, strict=False)
        ]
        if records:
            await self.submitter.log.append(records)
            metrics.REFINED.inc(sum(map(len, vectors.values())))
            metrics.LAST_SUCCESS.labels("refine").set_to_current_time()

    def _record(self, scope: Scope, vectors: list[DeepVectors]) -> Refined:
        return Refined.of(scope, time.time(), model=self.model.id, vectors=vectors)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
