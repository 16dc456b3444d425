"""The routes that read."""

import heapq
from itertools import accumulate
from typing import Annotated

from fastapi import APIRouter, Query, Request

from memstream import wire
from memstream.errors import InvalidInput
from memstream.times import from_epoch
from memstream_workers.api.dependencies import Api, Services, Who
from memstream_workers.api.mem0 import finding, requests, shapes
from memstream_workers.api.mem0.filters import Filter, read_filters
from memstream_workers.api.mem0.shapes import Json
from memstream_workers.domain.identity import Scope
from memstream_workers.services.caller import Caller
from memstream_workers.services.read import present

MAX_SCOPES = 256

router = APIRouter()

Page = Annotated[int, Query(ge=1)]
PageSize = Annotated[int | None, Query(ge=1, le=wire.MAX_HITS)]


@router.get("/v1/ping/")
async def ping(caller: Who) -> Json:
    # Both clients name their own telemetry after `user_email`, so it tells them nothing.
    return {"status": "ok", "org_id": "memstream", "project_id": "default", "user_email": "nobody"}


@router.post("/v3/memories/search/")
async def search(request: requests.Search, api: Api, caller: Who) -> Json:
    wanted = read_filters(request.conditions())
    scored: list[tuple[float, wire.Hit]] = []
    for scope in await _scopes(api, caller, wanted):
        asked = wire.SearchRequest(
            scope=scope.name,
            query=request.query,
            layers=["episode"],
            limit=request.top_k,
            min_relevance=request.threshold,
            now=request.reference_date,
        )
        found = await api.recall.search(caller, asked, wanted.within(scope.name))
        finding.require_whole(found)
        if cut := {hit.id: hit for hit in found.hits if hit.passage}:
            for whole in await finding.by_ids(api, scope, list(cut)):
                cut[whole.id].text = whole.text
        # Callers sort by `score`, so no hit may have a lower one than those that it outranks.
        scores = list(accumulate((hit.relevance for hit in reversed(found.hits)), max))
        scored += zip(reversed(scores), found.hits, strict=True)
    best = heapq.nlargest(request.top_k, scored, key=lambda pair: pair[0])
    return {"results": [_chosen(hit, request) | {"score": score} for score, hit in best]}


@router.post("/v3/memories/")
async def get_all(
    request: requests.GetAll,
    http: Request,
    api: Api,
    caller: Who,
    page: Page = 1,
    page_size: PageSize = None,
) -> Json:
    wanted, size = read_filters(request.conditions()), page_size or 100
    found = [
        (scope, memory)
        for scope in await _scopes(api, caller, wanted)
        for memory in await finding.matching(api, scope, wanted)
    ]
    newest = heapq.nlargest(page * size, found, key=lambda pair: pair[1].place)
    results = [_chosen(present.memory(*pair), request) for pair in newest[(page - 1) * size :]]
    return _paged(http, results, len(found), page, size)


@router.get("/v1/memories/{memory_id}/")
async def get(memory_id: str, api: Api, caller: Who) -> Json:
    return shapes.shown(await finding.one(api, caller, memory_id, "read"))


@router.get("/v1/memories/{memory_id}/history/")
async def history(memory_id: str, api: Api, caller: Who) -> list[Json]:
    return shapes.history(await finding.one(api, caller, memory_id, "read"))


@router.get("/v1/entities/")
async def users(
    http: Request, api: Api, caller: Who, page: Page = 1, page_size: PageSize = None
) -> Json:
    """All of them unless a size is given, since `reset` deletes only those of the first page."""
    scope_metas = sorted(await api.scope_stats.in_use(caller), key=lambda each: each.scope)
    size, results = page_size or len(scope_metas), []
    for each in scope_metas[(page - 1) * size : page * size]:
        entity, name = shapes.owner_of(each.scope)
        about = {"id": name, "name": name, "type": entity.removesuffix("_id"), "metadata": {}}
        times = {"created_at": None, "updated_at": from_epoch(each.last_accepted)}
        results.append(about | times | {"total_memories": each.hot + each.cold})
    return _paged(http, results, len(scope_metas), page, size)


async def _scopes(api: Services, caller: Caller, wanted: Filter) -> list[Scope]:
    found = await finding.scopes(api, caller, wanted, "read")
    if len(found) > MAX_SCOPES:
        raise InvalidInput(
            f"filters: span {len(found):,} users, and the limit is {MAX_SCOPES}; name the "
            "user_id, or give null for the memories that have none"
        )
    return found


def _chosen(memory: wire.Memory, request: requests.Read) -> Json:
    whole = shapes.shown(memory)
    return {name: whole.get(name) for name in ("id", *request.fields)} if request.fields else whole


def _paged(http: Request, results: list[Json], count: int, page: int, size: int) -> Json:
    def link(number: int) -> str:
        return str(http.url.include_query_params(page=number))

    return {
        "count": count,
        "next": link(page + 1) if page * size < count else None,
        "previous": link(page - 1) if page > 1 else None,
        "results": results,
    }
