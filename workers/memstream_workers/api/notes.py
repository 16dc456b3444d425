"""The routes for notes, dreaming and a scope's switches."""

import asyncio
import time
from collections import Counter
from typing import Annotated, TypeVar

from fastapi import APIRouter, Query

from memstream import notes as wire
from memstream.errors import InvalidInput, NotFound, Unavailable
from memstream.events import Event, Name
from memstream_workers.api.dependencies import Api, Services, Who
from memstream_workers.domain import documents
from memstream_workers.domain.categories import WHOLE_TENANT
from memstream_workers.domain.identity import Scope
from memstream_workers.domain.records import SetSwitches
from memstream_workers.extraction import tree
from memstream_workers.services.notes import editing
from memstream_workers.services.notes.dreaming.account import account
from memstream_workers.services.notes.present import Presenter
from memstream_workers.services.notes.snapshot import read_notes

Written = TypeVar("Written", wire.AddNote, wire.UpdateNote)
_READER_WAIT_S = 5

router = APIRouter(prefix="/v1")


@router.get("/notes")
async def notes(
    api: Api,
    caller: Who,
    scope: Name,
    limit: Annotated[int | None, Query(ge=1, description="Default: all.")] = None,
    page: Annotated[str | None, Query(description="The `next` of the page before.")] = None,
    dropped: Annotated[bool, Query(description="Those that a new reading did not keep.")] = False,
) -> wire.NoteList:
    """The scope's current notes, the standing ones first."""
    snapshot = await read_notes(api.scopes, caller.scope(scope, "read"))
    status = "dropped" if dropped else "current"
    return await asyncio.to_thread(lambda: Presenter(snapshot.statements).page(status, limit, page))


@router.get("/notes/history")
async def note_history(api: Api, caller: Who, scope: Name, id: Name) -> wire.NoteHistory:
    """A current note, with its repetitions, what it superseded, and its earlier texts."""
    snapshot = await read_notes(api.scopes, caller.scope(scope, "read"))
    return Presenter(snapshot.statements).history(editing.current_note(snapshot, id))


@router.get("/notes/file")
async def note_file(
    api: Api, caller: Who, scope: Name, path: Name = wire.INDEX_PATH
) -> wire.NoteFile:
    """One Markdown file of the scope's tree. `memory.md` indexes the others."""
    snapshot = await read_notes(api.scopes, caller.scope(scope, "read"))
    current = [s for s in snapshot.statements.values() if s.status == "current"]
    text = await asyncio.to_thread(tree.render, current, path, time.time())
    if text is None:
        raise NotFound(f"the scope has no such file; {wire.INDEX_PATH} lists those that it has")
    return wire.NoteFile(path=path, text=text)


@router.post("/notes")
async def add_note(request: wire.AddNote, api: Api, caller: Who) -> wire.Note:
    """Add a note, and return once it is searchable."""
    scope = caller.scope(request.scope, "write")
    reader = await api.readers.best(_READER_WAIT_S)
    return await editing.add(api.scopes, api.submitter, scope, _masked(api, request), reader)


@router.post("/notes/update")
async def update_note(request: wire.UpdateNote, api: Api, caller: Who) -> wire.Note:
    """Change a note, unless it has changed since it was read."""
    scope = caller.scope(request.scope, "write")
    return await editing.update(api.scopes, api.submitter, scope, _masked(api, request))


@router.post("/notes/delete")
async def delete_note(request: wire.DeleteNote, api: Api, caller: Who) -> wire.Deleted:
    """Delete a note and its history. The same episodes will not yield it again."""
    await editing.delete(api.scopes, api.submitter, caller.scope(request.scope, "write"), request)
    return wire.Deleted(id=request.id)


@router.post("/notes/restore")
async def restore_note(request: wire.RestoreNote, api: Api, caller: Who) -> wire.Note:
    """Bring back an entry of a history, or a dropped note. Nothing said so far will retire it."""
    scope = caller.scope(request.scope, "write")
    return await editing.restore(api.scopes, api.submitter, scope, request.id)


@router.post("/dream")
async def dream(
    api: Api, caller: Who, request: wire.DreamRequest | None = None
) -> wire.DreamResult:
    """Run one dreaming pass, and return once it is applied."""
    name, again = (request.scope, request.again) if request else (None, False)
    caller.require("admin" if name is None else "write")
    await api.settle()
    outcomes: Counter[str] = Counter()
    failure: Unavailable | None = None
    found = await api.scope_stats.scope_metas(caller, name)
    scopes = [scope for scope, _ in found if scope.name != WHOLE_TENANT]
    for scope in scopes:
        try:
            outcomes += await api.dreamer.dream(scope, again=again)
        except Unavailable as error:
            failure = error
    if failure is not None:
        raise Unavailable(f"dreaming failed, and keeps its checkpoint: {failure}")
    return wire.DreamResult.model_validate({**outcomes, "reason": account(outcomes, len(scopes))})


@router.get("/switches")
async def switches(api: Api, caller: Who, scope: Name) -> wire.Switches:
    """Whether the scope records events, and whether it is dreamt."""
    return await _switches(api, caller.scope(scope, "read"))


@router.post("/switches")
async def set_switches(request: wire.SetSwitches, api: Api, caller: Who) -> wire.Switches:
    """Turn recording or dreaming off or on. What is left out stays as it is."""
    scope, changes = caller.scope(request.scope, "write"), request.model_dump(exclude={"scope"})
    await api.submitter.submit(SetSwitches.of(scope, time.time(), **changes))
    return await _switches(api, scope)


async def _switches(api: Services, scope: Scope) -> wire.Switches:
    stored = await api.scopes.state(scope, documents.Switches.of)
    return wire.Switches(recording=stored.recording, dreaming=stored.dreaming)


def _masked(api: Services, request: Written) -> Written:
    def event(**fields: object) -> Event:
        return api.writing.masked(Event.model_validate({"scope": request.scope} | fields))

    changes: dict[str, object] = {}
    for name in ("text", "subject"):
        if given := getattr(request, name):
            changes[name] = event(text=given).text
            if not changes[name]:
                raise InvalidInput(f"{name}: all of it is private, so there is nothing to store")
    if request.metadata:
        changes["metadata"] = event(text="", metadata=request.metadata).metadata
    return request.model_copy(update=changes)
