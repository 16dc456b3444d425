"""The routes by which people see, correct and take away what is remembered."""

import asyncio
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response

from memstream import wire
from memstream.copies import Copy
from memstream.curating import EditRequest, Erasure, ListRequest, MemoryPage, ScopeList, ScopeOrder
from memstream.events import Name
from memstream_workers.api.dependencies import Api, Who, reply
from memstream_workers.services.admin.scope_list import list_scopes
from memstream_workers.services.changes.publishing import publish_reading
from memstream_workers.services.read import copying, listing, present
from memstream_workers.services.write import revising

router = APIRouter(prefix="/v1")

_MARKDOWN = "text/markdown"


@router.get("/scopes")
async def scopes(
    api: Api,
    caller: Who,
    contains: Annotated[Name | None, Query(description="Part of the name, in any case.")] = None,
    name: Annotated[Name | None, Query(description="The whole name, exactly.")] = None,
    order: Annotated[ScopeOrder, Query(description="`latest`: last written first.")] = "latest",
    limit: Annotated[int, Query(ge=1, le=wire.MAX_HITS)] = 100,
    page: Annotated[str | None, Query(description="The `next` of the page before.")] = None,
) -> ScopeList:
    """Page through the scopes that the caller may read and that hold anything."""
    return await list_scopes(api.scope_stats, caller, name, contains or "", order, limit, page)


@router.post("/list", response_model=MemoryPage)
async def memories(request: ListRequest, api: Api, caller: Who) -> Response:
    """Page through a scope's episodes and notes, by time. Listing them does not make them hot."""
    return reply(await listing.list_memories(api.recall, caller, request))


@router.post("/edit")
async def edit(request: EditRequest, api: Api, caller: Who) -> wire.Memory:
    """Correct an episode, which keeps its place and its other fields. Returns once searchable."""
    scope = caller.scope(request.scope, "write")
    return present.memory(scope, await revising.edit(api.recall, api.writing, scope, request))


@router.get("/erasure")
async def erasure(api: Api, caller: Who, scope: Name) -> Erasure:
    """Whether what was forgotten has left the files, and where bytes may remain."""
    return await api.erasures.of(caller.scope(scope, "read"))


@router.get("/copy", response_model=Copy, responses={200: {"content": {_MARKDOWN: {}}}})
async def copy(
    api: Api, caller: Who, scope: Name, format: Literal["json", "markdown"] = "json"
) -> Response:
    """All that a scope remembers, for its owner: with plain dates, and without vectors."""
    found = await copying.copy_of(api.scopes, own := caller.scope(scope, "read"))
    await publish_reading(api.submitter.log, "scope.copied", [own])
    if format == "json":
        return await asyncio.to_thread(reply, found)
    text = await asyncio.to_thread(found.markdown)
    return Response(text, headers={"x-content-type-options": "nosniff"}, media_type=_MARKDOWN)
