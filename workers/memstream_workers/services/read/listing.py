"""Listing memories in pages. Listing does not count as use, so it makes nothing hot."""

from dataclasses import replace

from memstream.curating import ListRequest, MemoryPage
from memstream.errors import NotFound
from memstream_workers.domain.identity import memory_key
from memstream_workers.domain.memory import Place
from memstream_workers.index.paging import cursor_at, place_of
from memstream_workers.ranking.listing import ListQuery
from memstream_workers.services.caller import Caller
from memstream_workers.services.read import present, queries
from memstream_workers.services.read.recall import Recall


async def list_memories(recall: Recall, caller: Caller, request: ListRequest) -> MemoryPage:
    scope, limit = caller.scope(request.scope, "read"), request.limit
    newest_first = request.order == "newest"
    listing = ListQuery(
        queries.filtered(request), request.containing, newest_first, limit=limit + 1
    )
    if request.page is not None:
        listing = replace(listing, start=place_of(request.page, Place), past_start=True)
    elif request.start is not None:
        first, _ = await recall.by_keys(scope, [memory_key(request.start)], request.after)
        if not first:
            raise NotFound("start: the scope has no memory with this id")
        listing = replace(listing, start=first[0].place)
    found, status = await recall.read(
        [scope], request.after, lambda indexes: listing.of(indexes[0])
    )
    return MemoryPage(
        memories=[present.memory(scope, memory) for memory in found[:limit]],
        next=cursor_at(found[limit - 1].place) if len(found) > limit else None,
        **dict(status),
    )
