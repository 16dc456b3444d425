"""The routes that write. Each returns once the next search will see what it did."""

import re
import uuid
from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal

from fastapi import APIRouter, Request
from more_itertools import chunked, map_reduce
from pydantic import Field, TypeAdapter, ValidationError

from memstream import wire
from memstream.curating import EditRequest
from memstream.errors import Conflict, InvalidInput, NotFound, Unavailable
from memstream.events import Name, explain, parse_event
from memstream_workers.api.dependencies import Api, Services, Who
from memstream_workers.api.mem0 import finding, requests, shapes
from memstream_workers.api.mem0.filters import read_filters
from memstream_workers.api.mem0.shapes import Json
from memstream_workers.services.caller import Caller
from memstream_workers.services.read import present
from memstream_workers.services.write import feedback as voting
from memstream_workers.services.write import forgetting, revising

router = APIRouter()

_VERDICTS = {"POSITIVE": "helpful", "NEGATIVE": "useless", "VERY_NEGATIVE": "wrong"}
# The scope, what the episodes' ids start with, their number, and the write's cursor.
_EVENT_ID = TypeAdapter(tuple[Name, Name, Annotated[int, Field(le=wire.MAX_EVENTS)], str])
# The ids that `add` gives, and those of an imported Mem0 export.
_OWN_ID = re.compile(r"[0-9a-f]{20}-[0-9]{4}$|mem0:")
_MARGIN = timedelta(seconds=5)
_NO_EVENT = "no event has this id, or its memories have been deleted"


@router.post("/v3/memories/add/")
async def add(request: requests.Add, api: Api, caller: Who) -> Json:
    scope, batch = shapes.scope_of(request.named()), uuid.uuid4().hex[:20]
    expires, now = request.expiration_date, datetime.now(UTC)
    if expires and expires <= now:
        raise InvalidInput("expiration_date: is in the past")
    app = {shapes.APP: request.app_id} if request.app_id else {}
    shared = {
        "scope": scope,
        "session": request.run_id,
        "agent": request.agent_id,
        # Knowledge is never dreamt.
        "kind": "message" if request.infer else "knowledge",
        "time": request.timestamp,
        # It counts from acceptance, a moment from now, and must not reach into the next day.
        "ttl": expires and max(expires - now - _MARGIN, _MARGIN),
        "metadata": shapes.own(request.metadata or {}) | app,
    }
    # A system prompt says nothing of the user, and would come again with every turn.
    said = [m for m in request.messages if m.content.strip() and m.role != "system"]
    if not said:
        raise InvalidInput("messages: none has text, apart from system messages")
    events = [
        parse_event(shared | {"id": id_, "text": m.content, "role": m.role, "actor": m.name})
        for id_, m in zip(_ids(batch, len(said)), said, strict=True)
    ]
    sent = await api.writing.send(caller, events, wait="searchable")
    event_id = shapes.token(scope, batch, len(events), sent.cursor)
    if sent.pending:
        return _event(event_id, None)
    if not (stored := await finding.by_ids(api, caller.scope(scope, "write"), sent.ids)):
        raise Conflict("nothing was stored: recording is switched off for this scope")
    return _event(event_id, stored)


@router.get("/v1/event/{event_id}/")
async def event(event_id: str, api: Api, caller: Who) -> Json:
    name, batch, count, cursor = shapes.parts_of(event_id, _EVENT_ID, _NO_EVENT)
    try:
        stored = await finding.by_ids(api, caller.scope(name, "read"), _ids(batch, count), cursor)
    except Unavailable:
        return _event(event_id, None)
    if not stored:
        raise NotFound(_NO_EVENT)
    return _event(event_id, stored)


def _ids(batch: str, count: int) -> list[str]:
    return [f"{batch}-{number:04}" for number in range(count)]


def _event(event_id: str, stored: list[wire.Memory] | None) -> Json:
    added = [shapes.shown(m) | {"event": "ADD", "data": {"memory": m.text}} for m in stored or ()]
    status = "PENDING" if stored is None else "SUCCEEDED"
    about = {"id": event_id, "event_id": event_id, "event_type": "ADD", "status": status}
    return about | {"results": added}


@router.put("/v1/memories/{memory_id}/")
async def update(memory_id: str, request: requests.Update, api: Api, caller: Who) -> Json:
    edit = _edit(await finding.one(api, caller, memory_id, "write"), request)
    edited = await _apply(api, caller, edit)
    return shapes.shown(edited) | {"text": edited.text}


@router.put("/v1/batch/")
async def batch_update(request: requests.BatchUpdate, api: Api, caller: Who) -> Json:
    """Nothing changes unless every id is known."""
    if len({each.memory_id for each in request.memories}) < len(request.memories):
        raise InvalidInput("memories: an id is given twice")
    edits = [
        _edit(await finding.one(api, caller, each.memory_id, "write"), each)
        for each in request.memories
    ]
    for edit in edits:
        await _apply(api, caller, edit)
    return {"message": f"Successfully updated {len(edits)} memories"}


def _edit(old: wire.Memory, request: requests.Update) -> EditRequest:
    metadata = shapes.edited_metadata(old, request.metadata)
    try:
        return EditRequest(
            scope=old.scope,
            id=old.id,
            version=old.version or "",
            text=request.text,
            metadata=metadata,
        )
    except ValidationError as error:
        raise InvalidInput(f"with its history, {explain(error.errors())}") from None


async def _apply(api: Services, caller: Caller, edit: EditRequest) -> wire.Memory:
    scope = caller.scope(edit.scope, "write")
    return present.memory(scope, await revising.edit(api.recall, api.writing, scope, edit))


@router.delete("/v1/memories/{memory_id}/")
async def delete(memory_id: str, api: Api, caller: Who) -> Json:
    memory = await finding.one(api, caller, memory_id, "write")
    await _forget(api, caller, wire.ForgetRequest(scope=memory.scope, ids=[memory.id]))
    return {"message": "Memory deleted successfully"}


@router.delete("/v1/batch/")
async def batch_delete(request: requests.BatchDelete, api: Api, caller: Who) -> Json:
    """Nothing goes unless every id is known."""
    found = [await finding.one(api, caller, each.memory_id, "write") for each in request.memories]
    count = 0
    for scope, ids in map_reduce(found, lambda m: m.scope, lambda m: m.id).items():
        count += await _forget(api, caller, wire.ForgetRequest(scope=scope, ids=ids))
    return {"message": f"Successfully deleted {count} memories"}


@router.delete("/v1/memories/")
async def delete_all(http: Request, api: Api, caller: Who) -> Json:
    given = http.query_params
    # Dropping an empty or a repeated filter would widen the delete.
    if not all(given.values()) or len(given.multi_items()) > len(given):
        raise InvalidInput("a filter is empty, or is given twice")
    try:
        request = requests.DeleteAll.model_validate(dict(given))
    except ValidationError as error:
        raise InvalidInput(explain(error.errors())) from None
    return await _delete_matching(api, caller, request.conditions())


@router.delete("/v1/entities/{kind}/{name:path}/")
@router.delete("/v2/entities/{kind}/{name:path}/")
async def delete_entity(
    kind: Literal["user", "agent", "app", "run"], name: Name, api: Api, caller: Who
) -> Json:
    """Only Mem0's memories go, since `reset` sends this for every scope that the key sees."""
    return await _delete_matching(api, caller, [{f"{kind}_id": name}], own_only=True)


async def _delete_matching(
    api: Services, caller: Caller, conditions: list[Json], *, own_only: bool = False
) -> Json:
    wanted, count, kept = read_filters(conditions), 0, 0
    if not wanted.anchored:
        raise InvalidInput(f"a delete must name whose memories go, and {shapes.ANY} names nobody")
    for scope in await finding.scopes(api, caller, wanted, "write"):
        if wanted.within(scope.name) is None and not own_only:
            count += await _forget(api, caller, wire.ForgetRequest(scope=scope.name, all=True))
            continue
        if not await api.submitter.caught_up_with(scope):
            raise Unavailable("ingest has yet to apply earlier writes; delete again")
        matching = await finding.matching(api, scope, wanted, hidden_too=True)
        found = [memory.content.id for memory in matching]
        doomed = list(filter(_OWN_ID.match, found)) if own_only else found
        kept += len(found) - len(doomed)
        for ids in chunked(doomed, wire.MAX_IDS):
            count += await _forget(api, caller, wire.ForgetRequest(scope=scope.name, ids=ids))
    others = f", and kept {kept} that did not come from Mem0" if kept else ""
    return {"message": f"Successfully deleted {count} memories{others}"}


async def _forget(api: Services, caller: Caller, request: wire.ForgetRequest) -> int:
    result = await forgetting.forget(api.recall, caller, request)
    if result.pending:
        raise Unavailable("ingest is behind: some of the delete is recorded, so delete again")
    return result.episodes or 0


@router.post("/v1/feedback/")
async def feedback(request: requests.Feedback, api: Api, caller: Who) -> Json:
    memory = await finding.one(api, caller, request.memory_id, "write")
    vote = {"scope": memory.scope, _VERDICTS[request.feedback]: [memory.id]}
    await voting.give(api.recall, api.writing, caller, wire.FeedbackRequest.model_validate(vote))
    return {"id": request.memory_id, "message": "Feedback recorded", **request.model_dump()}
