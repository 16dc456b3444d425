"""The tiering role: demotes, expires, compacts and erases. It only ever proposes; ingest decides.

Any number of passes may run at once, and any may die at any step. The worst case is an object
that the next pass collects.
"""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from memstream.errors import Unavailable
from memstream_workers.keys import Scope
from memstream_workers.records import AddSegment, Swept, Tidy
from memstream_workers.retry import every, until_available
from memstream_workers.runtime import Runtime
from memstream_workers.scopes.mirror import View
from memstream_workers.scopes.state import ScopeState, Stored
from memstream_workers.storage.rows import Head
from memstream_workers.tiering.policy import Policy, in_segments, last_to_erase, to_rewrite

logger = logging.getLogger(__name__)

_ROUNDS = 4
_SCOPES_AT_ONCE = 4
_SCOPES_PER_SHED = 500


@dataclass(frozen=True, slots=True)
class _Plan:
    demote: list[Stored]
    rewrite: list[Stored]
    segments: int


class Tiering:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._policy = Policy.of(runtime.settings)

    def is_due(self, head: Head, now: float) -> bool:
        return head.policy != self._policy.fingerprint or (head.due is not None and head.due <= now)

    async def run_pass(self, scopes: Sequence[Scope]) -> Counter[str]:
        """Returns counts of what it did, once that is applied. One failing scope stops no other."""
        counts: Counter[str] = Counter()
        failures: list[Unavailable] = []
        slots = asyncio.Semaphore(_SCOPES_AT_ONCE)

        async def visit(scope: Scope) -> Swept | None:
            async with slots:
                try:
                    return await self._visit(scope, counts)
                except Unavailable as error:
                    failures.append(error)
                    return None

        async with self._runtime.tiering_lock:
            for start in range(0, len(scopes), _SCOPES_PER_SHED):
                visits = await asyncio.gather(*map(visit, scopes[start : start + _SCOPES_PER_SHED]))
                await self._finish([swept for swept in visits if swept is not None])
        if failures:
            raise Unavailable(f"{len(failures)} of {len(scopes)} scopes failed: {failures[0]}")
        return counts

    async def _finish(self, swept: list[Swept]) -> None:
        """Take the removed bytes out of Lite's files and the log before saying they are gone."""
        if not swept:
            return
        runtime = self._runtime

        def shed() -> None:
            for table in runtime.store.hot.tables():
                table.shed()

        await asyncio.to_thread(shed)
        if runtime.settings.kafka is None:
            await runtime.checkpoint(await runtime.log.acked())
        await runtime.submit(*swept)

    async def _visit(self, scope: Scope, counts: Counter[str]) -> Swept | None:
        runtime, now = self._runtime, time.time()
        head = await runtime.directory.head(scope)
        if head is None or not self.is_due(head, now):
            return None
        cold = runtime.store.cold
        # The bucket is listed before anything is written, so this pass's segments are no orphans.
        listed = await asyncio.to_thread(cold.names, scope.key)

        def survey(state: ScopeState) -> tuple[list[str], int]:
            expired = sum(stored.header.expired(now) for stored in state.memories.values())
            return [name for name in listed if name not in state.catalogue], expired

        orphans, expired = await runtime.headers.state(scope, survey)
        await runtime.submit(Tidy.of(scope, now, orphans=orphans))
        erase_through = await runtime.headers.state(scope, last_to_erase)
        pending = erase_through if erase_through > head.erased_through else 0
        counts.update(scopes=1, expired=expired, orphans=len(orphans))

        def plan(state: ScopeState) -> _Plan:
            names = to_rewrite(state, pending, fold_vectors=not state.unrefined)
            demote = [stored for stored, _ in self._policy.demotions(state, now)]
            return _Plan(
                demote, [s for s in state.memories.values() if s.segment in names], len(names)
            )

        done = False
        for _ in range(_ROUNDS):
            work = await runtime.headers.state(scope, plan)
            if done := not (work.demote or work.rewrite):
                break
            for run in in_segments(work.demote + work.rewrite):
                await self._add_segment(scope, run)
            counts.update(demoted=len(work.demote), compacted=work.segments)

        position, retired, unreadable = await runtime.headers.views([scope], _retired)
        await asyncio.to_thread(self._collect, scope, retired)
        erased = erase_through if done and not unreadable else 0
        return Swept.of(scope, now, erased_through=erased, collected_through=position)

    async def _add_segment(self, scope: Scope, run: list[Stored]) -> None:
        store = self._runtime.store
        if found := await asyncio.to_thread(store.read, scope, run, deep=True):
            name = await asyncio.to_thread(store.cold.write, scope.key, found)
            await self._runtime.submit(AddSegment.of(scope, time.time(), name=name))

    def _collect(self, scope: Scope, retired: set[str]) -> None:
        cold = self._runtime.store.cold
        cold.delete_drafts(scope.key)
        for name in retired.intersection(cold.names(scope.key)):
            cold.delete(scope.key, name)


def _retired(views: list[View]) -> tuple[int, set[str], bool]:
    state = views[0].state
    names = {name for name, entry in state.catalogue.items() if entry.value.retired}
    return views[0].position, names, bool(state.unreadable)


async def run(runtime: Runtime) -> None:
    share = await until_available("tiering", lambda: runtime.log.share("tiering"))
    tiering = Tiering(runtime)

    async def one_pass() -> None:
        now = time.time()
        due = [scope for scope, head in await runtime.owned(share) if tiering.is_due(head, now)]
        if counts := await tiering.run_pass(due):
            logger.info("tiering pass: %s", dict(counts))

    await every(runtime.settings.tier_every.total_seconds(), "tiering", one_pass)
