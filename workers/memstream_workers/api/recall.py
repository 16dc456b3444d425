"""The routes that turn memory into something to read: a prompt's context, and whole sessions."""

import time
from typing import Annotated

from fastapi import APIRouter, Query, Response

from memstream import wire
from memstream.events import Name
from memstream.times import from_epoch
from memstream_workers.api.dependencies import Api, Who, reply
from memstream_workers.index.sessions import list_sessions, read_session
from memstream_workers.services.read import present

router = APIRouter(prefix="/v1")

Limit = Annotated[int, Query(ge=1, le=wire.MAX_HITS)]
Page = Annotated[str | None, Query(description="The `next` of the page before.")]


@router.post("/context", response_model=wire.Context)
async def context(request: wire.ContextRequest, api: Api, caller: Who) -> Response:
    """Build the block that an agent puts before the user's message."""
    return reply(await api.recall.context(caller, request))


@router.post("/timeline", response_model=wire.Timeline)
async def timeline(request: wire.TimelineRequest, api: Api, caller: Who) -> Response:
    """List everything about one order, person, file or error, oldest first."""
    return reply(await api.recall.timeline(caller, request))


@router.get("/sessions", response_model=wire.SessionList)
async def sessions(
    api: Api,
    caller: Who,
    scope: Name,
    limit: Limit = 50,
    page: Page = None,
    after: str | None = None,
) -> Response:
    """List a scope's sessions, newest first."""
    found, status = await api.recall.read(
        [caller.scope(scope, "read")],
        after,
        lambda indexes: list_sessions(indexes[0], clock=time.time(), limit=limit, cursor=page),
    )
    listed = [
        wire.Session(
            session=each.name,
            title=each.title,
            first=from_epoch(each.first),
            last=from_epoch(each.last),
            count=each.count,
        )
        for each in found.items
    ]
    return reply(wire.SessionList(sessions=listed, next=found.cursor, **dict(status)))


@router.get("/session", response_model=wire.SessionPage)
async def session(
    api: Api,
    caller: Who,
    scope: Name,
    session: Name,
    limit: Limit = 100,
    page: Page = None,
    after: str | None = None,
) -> Response:
    """Read one session's episodes, oldest first. Reading them does not make them hot."""
    owner = caller.scope(scope, "read")
    found, status = await api.recall.read(
        [owner],
        after,
        lambda indexes: read_session(
            indexes[0], session, clock=time.time(), limit=limit, cursor=page
        ),
    )
    memories = [present.memory(owner, memory) for memory in found.items]
    return reply(wire.SessionPage(memories=memories, next=found.cursor, **dict(status)))
