"""Listing a caller's scopes, with no more than a page of them in memory."""

import asyncio
import heapq
import math
import time

from memstream.curating import ScopeList, ScopeOrder, ScopeSummary
from memstream.errors import InvalidInput
from memstream.times import from_epoch
from memstream_workers.domain.rows import ScopeMetadata
from memstream_workers.index.paging import cursor_at, place_of
from memstream_workers.services.admin.stats import ScopeStats
from memstream_workers.services.caller import Caller
from memstream_workers.stores.hot import selections

_Place = tuple[float, str, str]
_KEPT_BETWEEN_CUTS = 2000


async def list_scopes(
    scope_stats: ScopeStats,
    caller: Caller,
    name: str | None,
    containing: str,
    order: ScopeOrder,
    limit: int,
    cursor: str | None,
) -> ScopeList:
    """Milvus can filter scopes by when they were written. Going by name reads all of them."""
    tenant, part = caller.tenant, containing.casefold()
    passed: _Place | None = None if cursor is None else place_of(cursor, _Place)
    if passed is not None and math.isnan(passed[0]):
        raise InvalidInput("page: is not a cursor that the page before gave")

    def place(each: ScopeMetadata) -> _Place:
        return -each.last_accepted if order == "latest" else 0, each.scope.casefold(), each.scope

    def is_ahead(each: ScopeMetadata) -> bool:
        return each.tenant == tenant and (passed is None or place(each) > passed)

    if order == "latest" and not part and name is None and caller.scopes is None:
        where = selections.in_use(tenant, None if passed is None else -passed[0])
        least = scope_stats.directory.hot.metadata_table.least
        found, tally = await asyncio.gather(
            asyncio.to_thread(least, where, "recency", place, limit + 1, is_ahead),
            scope_stats.tally(caller),
        )
        total = tally.scopes
    else:
        found, total = [], 0
        async for _, each in scope_stats.walk(caller, name, selections.in_use(tenant)):
            if each.memories and part in each.scope.casefold():
                total += 1
                found += [each] * is_ahead(each)
            if len(found) > limit + _KEPT_BETWEEN_CUTS:
                found = heapq.nsmallest(limit + 1, found, key=place)
        found.sort(key=place)
    following = cursor_at(place(found[limit - 1])) if len(found) > limit else None
    return ScopeList(scopes=list(map(_summary, found[:limit])), total=total, next=following)


def _summary(scope_meta: ScopeMetadata) -> ScopeSummary:
    now = time.time()
    # Memories expire without any write, until a pass removes them.
    expiring = scope_meta.next_expiry is not None and scope_meta.next_expiry <= now
    return ScopeSummary(
        scope=scope_meta.scope,
        hot=scope_meta.hot,
        cold=scope_meta.cold,
        notes=scope_meta.notes,
        last_accepted=from_epoch(scope_meta.last_accepted) if scope_meta.last_accepted else None,
        revision=f"{scope_meta.position:x}.{int(now) if expiring else 0:x}",
    )
