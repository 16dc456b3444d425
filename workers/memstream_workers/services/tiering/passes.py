"""A tiering pass, which demotes, expires, compacts and erases.

To *demote* a memory is to move it to the bucket. To *shed* is to have Milvus Lite rewrite its files
without the deleted rows. An *orphan* is an object in the bucket that no catalogue lists.

A pass changes a scope only by proposing records, which ingest may refuse. So any number of passes
may run at once, and any may die at any step. At worst it leaves an orphan for the next to delete.
"""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from more_itertools import chunked

from memstream.errors import SetupError, Unavailable
from memstream_workers.domain.due import awaits_review
from memstream_workers.domain.identity import Scope
from memstream_workers.domain.log import Offsets
from memstream_workers.domain.policy import (
    Policy,
    awaits_tidying,
    in_segments,
    last_to_erase,
    to_rewrite,
)
from memstream_workers.domain.records import AddSegment, Swept, Tidy
from memstream_workers.domain.rows import ScopeMetadata
from memstream_workers.domain.state import ScopeState, Stored
from memstream_workers.scopes import index_files
from memstream_workers.scopes.archive.archiver import Archiver
from memstream_workers.scopes.cache import ScopeCache, View
from memstream_workers.scopes.directory import Directory
from memstream_workers.scopes.feed import anyones
from memstream_workers.scopes.store_identity import claim_bucket
from memstream_workers.scopes.submitter import Submitter
from memstream_workers.services.tiering.leftovers import (
    Forgotten,
    few_forgotten,
    is_disturbed,
    stranded,
)
from memstream_workers.services.tiering.review import review
from memstream_workers.services.tiering.sweeping import Sweeper
from memstream_workers.stores.hot.selections import to_visit
from memstream_workers.support import faults, metrics, progress

logger = logging.getLogger(__name__)

_ROUNDS = 4
_SCOPES_AT_ONCE = 4
_SCOPES_PER_SHED = 500
_DEMOTIONS_WORTH_A_SHED = 1000
_ORPHANS_PER_RECORD = 10_000


@dataclass(frozen=True, slots=True)
class _Moves:
    demote: list[Stored]
    rewrite: list[Stored]
    segments: int


@dataclass(frozen=True, slots=True)
class _Visit:
    """What is left to do for a scope once its proposals are applied."""

    swept: Swept
    retired: set[str]
    erasing: bool
    demoted: int


@dataclass(eq=False)
class Tiering:
    scopes: ScopeCache
    directory: Directory
    submitter: Submitter
    policy: Policy
    archiver: Archiver
    sweeper: Sweeper
    _resting: faults.RestingScopes = field(
        default_factory=lambda: faults.RestingScopes("tiering"), init=False
    )
    # Two passes at once are safe, but undo each other's work.
    _lock: asyncio.Lock = field(default_factory=asyncio.Lock, init=False)

    def is_due(self, scope_meta: ScopeMetadata, now: float) -> bool:
        return self._needs_a_visit(scope_meta, now) or awaits_review(scope_meta)

    def _needs_a_visit(self, scope_meta: ScopeMetadata, now: float) -> bool:
        return self._is_outdated(scope_meta) or (
            scope_meta.due is not None and scope_meta.due <= now
        )

    async def run_due(
        self, mine: Callable[[str, ScopeMetadata], bool], *, in_background: bool = False
    ) -> Counter[str]:
        """A pass over whichever of these scopes are due, and a sweep of those whose turn it is."""
        now = time.time()
        due = [
            scope_meta.owner
            async for key, scope_meta in self.directory.walk(to_visit(self.policy.fingerprint, now))
            if mine(key, scope_meta) and self.is_due(scope_meta, now)
            if not (in_background and key in self._resting)
        ]
        # The sweep comes first, or a scope that keeps failing would put it off for good.
        disturbed = await self.sweeper.in_turn(mine)
        run_pass = partial(self.run_pass, in_background=in_background)
        counts = await run_pass([scope for scope in due if scope not in disturbed])
        counts.update(await run_pass(disturbed, thorough=True))
        return counts

    async def run_pass(
        self, scopes: Sequence[Scope], *, thorough: bool = False, in_background: bool = False
    ) -> Counter[str]:
        """Returns counts of what it did, once that is applied. One failing scope stops no other.

        A `thorough` pass tidies each scope, whether or not anything is due. At its end a pass
        raises Unavailable if any scope failed. In the background, it does so only for an outage.
        """
        counts: Counter[str] = Counter()
        failures: list[str] = []
        slots = asyncio.Semaphore(_SCOPES_AT_ONCE)

        async def visit(scope: Scope) -> _Visit | None:
            async with slots:
                try:
                    with self._resting.on_fault(scope.key):
                        done = await self._visit(scope, counts, thorough)
                        progress.made("tiering")
                        return done
                    if not in_background:
                        failures.append("it was set aside, and the server's log says why")
                except Unavailable as error:
                    failures.append(str(error))
                return None

        if scopes:
            await asyncio.to_thread(claim_bucket, self.scopes.store)
        async with self._lock:
            for some in chunked(scopes, _SCOPES_PER_SHED):
                visits = await asyncio.gather(*map(visit, some))
                if done := [each for each in visits if each is not None]:
                    await self._finish(done)
        if failures:
            raise Unavailable(f"{len(failures)} of {len(scopes)} scopes failed: {failures[0]}")
        return counts

    async def _visit(self, scope: Scope, counts: Counter[str], thorough: bool) -> _Visit | None:
        now = time.time()
        scope_meta = await self.directory.scope_meta(scope)
        if scope_meta is None:
            return None
        if awaits_review(scope_meta):
            counts.update(noise=await review(self.scopes, self.submitter, scope))
            scope_meta = await self.directory.scope_meta(scope) or scope_meta
        if not (thorough or self._needs_a_visit(scope_meta, now)):
            return None
        if thorough:
            await self.sweeper.sweep([scope])
        # The bucket is listed before anything is written, so this pass's segments are no orphans.
        listed = await asyncio.to_thread(self.scopes.store.cold.names, scope.key)
        orphans, strays = await self.scopes.state(scope, lambda s: self._unlisted(s, listed))
        if strays:
            logger.warning("kept %d segments that Milvus does not list: run verify", len(strays))
        erase_through = await self._tidy(scope, scope_meta, orphans, now, counts, thorough)
        pending = erase_through if erase_through > scope_meta.erased_through else 0
        if pending or thorough:
            await self.scopes.state(
                scope, partial(index_files.erase, self.scopes.store.cold.index_files)
            )
        demoted, done = await self._move(scope, pending, now, counts)
        position, retired, unreadable = await self.scopes.views([scope], _retired)
        erased = erase_through if done and not unreadable and not strays else 0
        swept = Swept.of(scope, now, erased_through=erased, collected_through=position)
        if pending:
            self.sweeper.watch(scope, await self._few_forgotten(scope_meta))
        return _Visit(swept, retired, bool(pending), demoted)

    def _unlisted(self, state: ScopeState, listed: list[str]) -> tuple[list[str], list[str]]:
        """The objects that nothing needs, and those that may hold the last copy of a memory."""
        unlisted = [name for name in listed if name not in state.catalogue][:_ORPHANS_PER_RECORD]
        kept = [name for name in unlisted if stranded(self.scopes.store.cold, state, name)]
        return [name for name in unlisted if name not in kept], kept

    async def _tidy(
        self,
        scope: Scope,
        scope_meta: ScopeMetadata,
        orphans: list[str],
        now: float,
        counts: Counter[str],
        thorough: bool,
    ) -> int:
        """Returns the position up to which there may be bytes to erase."""

        may_expire = scope_meta.next_expiry is not None and scope_meta.next_expiry <= now

        def survey(state: ScopeState) -> tuple[int, bool, bool]:
            memories = state.memories.values() if may_expire else ()
            expired = sum(stored.header.expired(now) for stored in memories)
            return expired, awaits_tidying(state), last_to_erase(state) > scope_meta.erased_through

        expired, waiting, erasing = await self.scopes.state(scope, survey)
        counts.update(scopes=1, expired=expired, orphans=len(orphans))
        # The pass looks for late rows itself: in ingest, that would hold up the partition.
        afresh = waiting
        if not waiting and (thorough or (erasing and self.sweeper.schedule is not None)):
            among = None if thorough else await self._few_forgotten(scope_meta)
            afresh = await asyncio.to_thread(is_disturbed, self.scopes.store, scope_meta, among)
        due = afresh or thorough or erasing or orphans or expired
        if due or await asyncio.to_thread(self._has_old_vectors, scope):
            await self.submitter.submit(Tidy.of(scope, now, orphans=orphans, afresh=afresh))
        return await self.scopes.state(scope, last_to_erase)

    async def _few_forgotten(self, scope_meta: ScopeMetadata) -> Forgotten | None:
        find = partial(few_forgotten, after=scope_meta.erased_through)
        return await self.scopes.state(scope_meta.owner, find)

    def _is_outdated(self, scope_meta: ScopeMetadata) -> bool:
        return scope_meta.policy != self.policy.fingerprint

    def _has_old_vectors(self, scope: Scope) -> bool:
        tables = self.scopes.store.hot.other_deep_tables()
        return any(any(table.scan(scope.key, bodies=False)) for table in tables)

    async def _move(
        self, scope: Scope, erase_through: int, now: float, counts: Counter[str]
    ) -> tuple[int, bool]:
        """Demote and compact. Returns how many went cold, and whether nothing is left to do."""

        scope_meta = await self.directory.scope_meta(scope)
        may_demote = scope_meta is None or self._may_demote(scope_meta, now)

        def plan(state: ScopeState) -> _Moves:
            names = to_rewrite(state, erase_through, fold_vectors=not state.unrefined)
            demotions = self.policy.demotions(state, now) if may_demote else []
            rewrite = [s for s in state.memories.values() if s.segment in names] if names else []
            return _Moves([stored for stored, _ in demotions], rewrite, len(names))

        proposed: set[str] = set()

        def went_cold(state: ScopeState) -> int:
            return sum(
                key in state.memories and state.memories[key].tier == "cold" for key in proposed
            )

        done = False
        for _ in range(_ROUNDS):
            work = await self.scopes.state(scope, plan)
            if done := not (work.demote or work.rewrite):
                break
            for run in in_segments(work.demote + work.rewrite):
                await self._add_segment(scope, run)
            proposed.update(stored.header.key for stored in work.demote)
            counts.update(compacted=work.segments)
        demoted = await self.scopes.state(scope, went_cold)
        counts.update(demoted=demoted)
        # A busy scope always has more to demote. That must not keep its erasure pending.
        return demoted, done or not (await self.scopes.state(scope, plan)).rewrite

    def _may_demote(self, scope_meta: ScopeMetadata, now: float) -> bool:
        is_time = scope_meta.next_cold is not None and scope_meta.next_cold <= now
        return is_time or self._is_outdated(scope_meta) or self.policy.over_cap(scope_meta.hot) > 0

    async def _add_segment(self, scope: Scope, run: list[Stored]) -> None:
        store = self.scopes.store
        if found := await asyncio.to_thread(store.read, scope, run, deep=True):
            # A small scope is read whole. If it grows, its segments get index files.
            scope_meta = await self.directory.scope_meta(scope)
            is_large = scope_meta is not None and index_files.is_large(scope_meta)
            new = await asyncio.to_thread(store.cold.write, scope.key, found, indexed=is_large)
            about = {"rows": len(found), "chars": sum(each.header.size for each in found)}
            await self.submitter.submit(
                AddSegment.of(scope, time.time(), name=new.name, size=new.size, **about)
            )

    async def _finish(self, visits: list[_Visit]) -> None:
        """Take the removed bytes out of every file before saying that they are gone."""
        erasing = {visit.swept.owner.key: visit.swept.scope for visit in visits if visit.erasing}
        # Shedding reads all of Lite's rows, so a pass that only demotes a few skips it.
        shed = erasing or sum(visit.demoted for visit in visits) >= _DEMOTIONS_WORTH_A_SHED
        unwanted = await asyncio.to_thread(self._unwanted, visits)
        # An archive that still listed a deleted segment could not be restored.
        await self.archiver.copy_scopes({*erasing, *(key for key, _ in unwanted)})
        await asyncio.to_thread(self._collect, unwanted, shed=bool(shed))
        if erasing:
            await self.submitter.log.erase(list(erasing.values()), self._trim)
            await self.archiver.merge(erasing)
        await self.submitter.submit(*(visit.swept for visit in visits))
        await self._erase_names([visit.swept.owner for visit in visits])
        if erasing:
            await asyncio.to_thread(self._ask_to_compact)

    async def _trim(self, below: Offsets) -> None:
        if not await self.submitter.in_time(below, anyones):
            raise Unavailable("ingest has yet to apply all that it has taken from the log")
        await self.archiver.trim(below)

    def _ask_to_compact(self) -> None:
        """A refusal does not fail the pass: `erasure` names a Milvus server's files in any case."""
        try:
            for table in self.scopes.store.hot.tables():
                table.ask_to_compact()
        except (SetupError, Unavailable) as error:
            metrics.ERRORS.labels("compaction").inc()
            logger.warning("Milvus did not compact after an erasure: %s", error)

    async def _erase_names(self, scopes: list[Scope]) -> None:
        """An erased scope's last record, and the metadata that it replaced, still hold its name."""
        scope_metas = await self.directory.scope_metas(scopes)
        if erased := [scope.key for scope, each in scope_metas.items() if each and not each.scope]:
            await asyncio.to_thread(self.scopes.store.hot.shed_scope_metas)
            await self.archiver.copy_scopes(erased)
            await self.submitter.log.erase([], self._trim)
            await self.archiver.merge(erased)

    def _unwanted(self, visits: list[_Visit]) -> list[tuple[str, str]]:
        """The scope's key and the name of each retired segment that is still in the bucket."""
        cold, unwanted = self.scopes.store.cold, []
        for visit in visits:
            key = visit.swept.owner.key
            cold.delete_drafts(key)
            unwanted += [(key, name) for name in visit.retired.intersection(cold.names(key))]
        return unwanted

    def _collect(self, unwanted: list[tuple[str, str]], *, shed: bool) -> None:
        hot, cold = self.scopes.store.hot, self.scopes.store.cold
        for table in hot.tables() if shed else ():
            table.shed()
        if unwanted:
            # If Lite lost the row that retires an object, replaying the log would need it again.
            hot.rows.flush()
        for key, name in unwanted:
            cold.delete(key, name)


def _retired(views: list[View]) -> tuple[int, set[str], bool]:
    state = views[0].state
    names = {name for name, entry in state.catalogue.items() if entry.value.retired}
    return views[0].position, names, bool(state.unreadable)
