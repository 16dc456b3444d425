"""The routes that export and restore."""

import asyncio

from fastapi import APIRouter, Request
from fastapi.responses import StreamingResponse

from memstream.errors import NotFound
from memstream.events import Name
from memstream.lifecycle import RestoreResult
from memstream_workers.api.dependencies import Api, Who
from memstream_workers.services.admin.backup import export as exporting
from memstream_workers.services.admin.backup.restore import Restoring
from memstream_workers.services.admin.backup.validation import read_piece
from memstream_workers.services.changes.publishing import publish_reading

router = APIRouter(prefix="/v1")

_LINES = "application/x-ndjson"
_CONTENT = {_LINES: {"schema": {"type": "string"}}}


@router.get("/export", response_class=StreamingResponse, responses={200: {"content": _CONTENT}})
async def export(api: Api, caller: Who, scope: Name | None = None) -> StreamingResponse:
    """Stream one scope, or all that the caller may see. It is whole if its last line is `end`."""
    caller.require("admin")
    await api.settle()
    found = await api.scope_stats.scope_metas(caller, scope)
    scopes = sorted((each for each, _ in found), key=lambda each: each.name)
    if scope is not None and not scopes:
        raise NotFound("nothing was ever written to that scope")
    # That of an erased scope would store its name again.
    await publish_reading(api.submitter.log, "scope.exported", (s for s, m in found if m.scope))
    return StreamingResponse(exporting.export(api.scopes, scopes), media_type=_LINES)


@router.post("/restore", openapi_extra={"requestBody": {"required": True, "content": _CONTENT}})
async def restore(request: Request, api: Api, caller: Who) -> RestoreResult:
    """Restore an export, or its first line and the next run of others. Returns once applied."""
    caller.require("admin")
    start, items = await asyncio.to_thread(read_piece, await request.body())
    scopes = {name: caller.scope(name, "admin") for name in {item.scope for item in items}}
    await api.settle()
    return RestoreResult(
        **await Restoring(api.scopes, api.submitter, api.model.loaded, start).run(items, scopes)
    )
