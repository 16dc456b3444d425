"""Comparing each scope's rows in Milvus with the bucket, without using any cache."""

import asyncio
import time
from collections.abc import Sequence

from more_itertools import chunked

from memstream.lifecycle import Problem, VerifyResult
from memstream_workers.domain.identity import Scope
from memstream_workers.domain.records import Tidy
from memstream_workers.domain.state import ScopeState
from memstream_workers.scopes.archive.archiver import Archiver
from memstream_workers.scopes.cache import ScopeCache
from memstream_workers.scopes.store import Store
from memstream_workers.scopes.submitter import Submitter
from memstream_workers.services.tiering.archive_check import ArchiveCheck
from memstream_workers.services.tiering.leftovers import find_leftovers, stranded
from memstream_workers.stores.cold.segments import Damaged, TooNew, path

_SCOPES_AT_ONCE = 5000


async def verify_scopes(
    scopes: ScopeCache,
    log: Submitter,
    archiver: Archiver,
    wanted: Sequence[Scope],
    *,
    abandon: bool,
) -> VerifyResult:
    """Raises Unavailable if Milvus or the bucket does not answer: that says nothing of damage."""
    problems: list[Problem] = []
    segments = 0
    # Neighbours by key share objects of the archive.
    for some in chunked(sorted(wanted, key=lambda scope: scope.key), _SCOPES_AT_ONCE):
        count, found = await _verify(scopes, log, archiver, some, abandon)
        segments += count
        problems += found
    ok = all(problem.kind in ("orphan", "archive") or problem.abandoned for problem in problems)
    return VerifyResult(ok=ok, scopes=len(wanted), segments=segments, problems=problems)


async def _verify(
    scopes: ScopeCache, log: Submitter, archiver: Archiver, wanted: Sequence[Scope], abandon: bool
) -> tuple[int, list[Problem]]:
    problems: list[Problem] = []
    segments = 0
    archive = ArchiveCheck(archiver, wanted)
    await archive.read()
    for scope in wanted:
        count, found = await asyncio.to_thread(_inspect, scopes.store, scope, archive)
        if found:
            # A pass or a write under way can look like damage, so a problem must show twice.
            await log.caught_up()
            count, again = await asyncio.to_thread(_inspect, scopes.store, scope, archive)
            found = {name: problem for name, problem in again.items() if name in found}
        lost = [name for name, problem in found.items() if problem.kind in ("missing", "corrupt")]
        if abandon and lost and scope.name:
            await log.submit(Tidy.of(scope, time.time(), abandon=lost))
            listed = await scopes.state(scope, _names)
            for name in lost:
                found[name].abandoned = name not in listed
        segments += count
        problems += found.values()
    return segments, problems + await archive.mend()


def _names(state: ScopeState) -> set[str]:
    return {listing.name for listing in state.segments()}


def _inspect(store: Store, scope: Scope, archive: ArchiveCheck) -> tuple[int, dict[str, Problem]]:
    """How many segments the scope lists, and its problems by segment."""
    listed = store.cold.names(scope.key)
    scope_meta = store.hot.scope_metas([scope.key]).get(scope.key)
    state = store.load(scope)
    archive.compare(state)
    found = {}
    for name in state.unreadable:
        try:
            store.cold.read(scope.key, name)
        except Damaged as error:
            rows, exists = state.catalogue[name].value.rows, name in listed
            found[name] = Problem(
                scope=scope.name,
                kind="newer" if isinstance(error, TooNew) else "corrupt" if exists else "missing",
                path=path(scope.key, name),
                detail=f"{error}; it held up to {rows:,} memories",
            )
    for name in set(listed) - _names(state):
        where = path(scope.key, name)
        if name not in state.catalogue and stranded(store.cold, state, name):
            detail = f"{where} holds memories that Milvus lacks: run `memstream recover`"
            found[name] = Problem(scope=scope.name, kind="unlisted", path=where, detail=detail)
        else:
            detail = f"{where} is not in the catalogue, and a pass will delete it"
            found[name] = Problem(scope=scope.name, kind="orphan", path=where, detail=detail)
    if late := find_leftovers(store, scope.key).hot:
        detail = f"Milvus holds {len(late):,} forgotten or replaced rows: run `memstream tier`"
        # A batch under way has leftovers too. Keyed by a row, the problem shows twice only if
        # that same row is still there.
        found[min(late)] = Problem(scope=scope.name, kind="leftover", detail=detail)
    still = scope_meta == store.hot.scope_metas([scope.key]).get(scope.key)
    if scope_meta and still and state.highest <= scope_meta.position and not state.unreadable:
        totals = state.totals
        if (lost := scope_meta.memories - totals.hot - totals.cold - totals.notes) > 0:
            detail = (
                f"Milvus lacks the rows of {lost:,} memories that it had: run `memstream recover`"
            )
            found[""] = Problem(scope=scope.name, kind="rows", detail=detail)
    return len(state.segments()), found
