"""The routes that write, find and forget memories."""

import time
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import JSONResponse

from memstream import cloudevents, wire
from memstream.errors import InvalidInput
from memstream.events import Name
from memstream.jsonio import split_values
from memstream_workers.api.access import Caller, Who
from memstream_workers.api.services import Api, Services, reply
from memstream_workers.keys import memory_key
from memstream_workers.records import Pin
from memstream_workers.scopes.state import ScopeState

router = APIRouter(prefix="/v1")

_EVENT = {"$ref": "#/components/schemas/Event"}
_EVENTS_BODY = {
    "required": True,
    "content": {
        "application/json": {"schema": {"oneOf": [_EVENT, {"type": "array", "items": _EVENT}]}},
        "application/x-ndjson": {"schema": _EVENT},
    },
}


@router.post("/events", response_model=wire.SendResult, openapi_extra={"requestBody": _EVENTS_BODY})
async def send(
    request: Request,
    api: Api,
    caller: Who,
    wait: wire.Wait | None = None,
    revive: Annotated[bool, Query(description="False: a forgotten id stays forgotten.")] = True,
    after: Annotated[str | None, Query(description="A cursor for this one to include.")] = None,
    scope: Annotated[Name | None, Query(description="For CloudEvents that name none.")] = None,
) -> Response:
    """Accept an event, an array of them, JSON Lines, or CloudEvents."""
    body = await request.body()
    values = cloudevents.from_http(body, request.headers, scope)
    if values is None:
        values = split_values(body) if body.strip() else []
    if not values:
        raise InvalidInput("the body holds no events")
    result = await api.writing.send(caller, values, wait=wait, revive=revive, after=after)
    if not result.accepted:
        return JSONResponse(result.model_dump() | {"error": result.rejected[0].error}, 422)
    return reply(result)


@router.post("/search", response_model=wire.SearchResult)
async def search(request: wire.SearchRequest, api: Api, caller: Who) -> Response:
    """Rank the hot and cold memories of one or more scopes."""
    return reply(await api.reading.search(caller, request))


@router.post("/fetch", response_model=wire.FetchResult)
async def fetch(request: wire.FetchRequest, api: Api, caller: Who) -> Response:
    """Read memories by id, whole or a range of each."""
    return reply(await api.reading.fetch(caller, request))


@router.post("/forget", response_model=wire.Receipt)
async def forget(request: wire.ForgetRequest, api: Api, caller: Who) -> Response:
    """Forget memories, in both tiers, with all that was derived from them."""
    return reply(await api.writing.forget(caller, request))


@router.post("/pin", response_model=wire.Receipt)
async def pin(request: wire.PinRequest, api: Api, caller: Who) -> Response:
    """Keep memories hot."""
    return await _set_pinned(request, api, caller, pinned=True)


@router.post("/unpin", response_model=wire.Receipt)
async def unpin(request: wire.PinRequest, api: Api, caller: Who) -> Response:
    """Let memories go cold again."""
    return await _set_pinned(request, api, caller, pinned=False)


async def _set_pinned(
    request: wire.PinRequest, api: Services, caller: Caller, *, pinned: bool
) -> Response:
    scope, keys = caller.scope(request.scope, "write"), [memory_key(id_) for id_ in request.ids]
    return reply(await api.writing.apply(Pin.of(scope, time.time(), keys=keys, pinned=pinned)))


@router.get("/stats")
async def stats(api: Api, caller: Who, scope: Name | None = None) -> wire.Stats:
    """Count one scope's memories, or those of all that the caller may see."""
    runtime, now = api.runtime, time.time()
    found = await api.heads(caller, scope)
    heads = [head for _, head in found]

    def expired(state: ScopeState) -> list[str]:
        gone = (stored for stored in state.memories.values() if stored.header.expired(now))
        return [s.tier if s.header.layer == "episode" else s.header.layer for s in gone]

    # What has expired is hidden at once, but stays in the head's counts until a pass removes it.
    hidden: list[str] = []
    for each, head in found:
        if head.next_expiry is not None and head.next_expiry <= now:
            hidden += await runtime.headers.state(each, expired)
    return wire.Stats(
        hot=sum(head.hot for head in heads) - hidden.count("hot"),
        cold=sum(head.cold for head in heads) - hidden.count("cold"),
        notes=sum(head.notes for head in heads) - hidden.count("note"),
        unrefined=sum(head.unrefined_for(runtime.store.hot.model) for head in heads),
        hot_bytes=sum(head.hot_bytes for head in heads),
        cold_bytes=sum(head.cold_bytes for head in heads),
        model=runtime.model.name if runtime.model.enabled else None,
        model_error=runtime.model.problem,
    )
