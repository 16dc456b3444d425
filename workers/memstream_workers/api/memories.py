"""The routes that write, find and forget memories."""

import time
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import JSONResponse

from memstream import cloudevents, wire
from memstream.errors import InvalidInput
from memstream.events import Name
from memstream.jsonio import split_values
from memstream_workers.api.dependencies import Api, Services, Who, reply
from memstream_workers.api.errors import TooLarge
from memstream_workers.domain.identity import memory_key
from memstream_workers.domain.records import Pin
from memstream_workers.services.caller import Caller
from memstream_workers.services.write import feedback as voting
from memstream_workers.services.write import forgetting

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
    exact: Annotated[bool, Query(description="Refuse an event that masking would change.")] = False,
    after: Annotated[str | None, Query(description="A cursor for this one to include.")] = None,
    scope: Annotated[Name | None, Query(description="For CloudEvents that name none.")] = None,
) -> Response:
    """Accept an event, an array of them, JSON Lines, or CloudEvents."""
    body = await request.body()
    values = cloudevents.from_http(body, request.headers, scope)
    if values is None:
        values = split_values(body, wire.MAX_EVENTS + 1) if body.strip() else []
    if not values:
        raise InvalidInput("the body holds no events")
    caller.require("write")
    if len(values) > wire.MAX_EVENTS:
        raise TooLarge(f"the request has too many events; the limit is {wire.MAX_EVENTS:,}")
    result = await api.writing.send(
        caller, values, wait=wait, revive=revive, exact=exact, after=after
    )
    if not result.accepted:
        return JSONResponse(result.model_dump() | {"error": result.rejected[0].error}, 422)
    return reply(result)


@router.post("/search", response_model=wire.SearchResult)
async def search(request: wire.SearchRequest, api: Api, caller: Who) -> Response:
    """Rank the hot and cold memories of one or more scopes."""
    return reply(await api.recall.search(caller, request))


@router.post("/fetch", response_model=wire.FetchResult)
async def fetch(request: wire.FetchRequest, api: Api, caller: Who) -> Response:
    """Read memories by id, whole or a range of each."""
    return reply(await api.recall.fetch(caller, request))


@router.post("/forget", response_model=wire.Forgotten)
async def forget(request: wire.ForgetRequest, api: Api, caller: Who) -> Response:
    """Forget memories, in both tiers, with all that was derived from them."""
    return reply(await forgetting.forget(api.recall, caller, request))


@router.post("/feedback", response_model=wire.FeedbackReceipt)
async def feedback(request: wire.FeedbackRequest, api: Api, caller: Who) -> Response:
    """Say which memories helped, and which were useless or wrong, or how a session went."""
    return reply(await voting.give(api.recall, api.writing, caller, request))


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
    return await api.scope_stats.stats(caller, scope)
