"""The routes that turn memory into something to read: a prompt's context, and whole sessions."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from memstream import wire
from memstream.events import Name
from memstream_workers.api.dependencies import Api, Who, reply
from memstream_workers.services.read import sessions as reading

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
    return reply(await reading.sessions(api.recall, caller, scope, limit, page, after))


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
    """Read one session's record, and its episodes, oldest first. That makes nothing hot."""
    return reply(await reading.session(api.recall, caller, scope, session, limit, page, after))
