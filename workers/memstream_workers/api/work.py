"""The routes for work that is still open, and for work like this that was done before."""

import time

from fastapi import APIRouter, Response

from memstream import notes as note_wire
from memstream import work as wire
from memstream.events import Name
from memstream_workers.api.dependencies import Api, Who, reply
from memstream_workers.extraction.agenda import open_items as still_open
from memstream_workers.services.notes.present import Presenter
from memstream_workers.services.notes.snapshot import read_notes
from memstream_workers.services.read.precedents import find_precedents

router = APIRouter(prefix="/v1")


@router.get("/open-items")
async def open_items(api: Api, caller: Who, scope: Name) -> note_wire.NoteList:
    """The tasks, promises and plans that are open: dated ones by date, then the newest first."""
    snapshot = await read_notes(api.scopes, caller.scope(scope, "read"))
    shown = Presenter(snapshot.statements)
    found = still_open(snapshot.statements.values(), time.time())
    return note_wire.NoteList(notes=list(map(shown.note, found)))


@router.post("/precedents", response_model=wire.Precedents)
async def precedents(request: wire.PrecedentRequest, api: Api, caller: Who) -> Response:
    """Find earlier sessions that began like this task, with their steps and how they went."""
    return reply(await find_precedents(api.recall, caller, request))
