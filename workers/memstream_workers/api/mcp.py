"""MCP over streamable HTTP, at `/mcp?scope=WRITABLE&read=OTHER`.

It keeps no sessions: each request is held to its own caller, and any copy of the API can answer.
"""

import asyncio
from functools import partial
from typing import Any

from fastapi import FastAPI, Request
from starlette.types import Receive, Scope, Send

from memstream import tools, wire
from memstream.errors import InvalidInput
from memstream.notes import AddNote, DeleteNote, UpdateNote
from memstream.tools import (
    DEFAULT_MAX_CHARS,
    ListItems,
    ListSessions,
    ReadFile,
    ReadSession,
    Toolbox,
)
from memstream.work import PrecedentRequest
from memstream_workers.api import notes, work
from memstream_workers.api.dependencies import Services
from memstream_workers.services.caller import Caller
from memstream_workers.services.read import sessions
from memstream_workers.services.read.precedents import find_precedents
from memstream_workers.services.write.forgetting import forget

_USAGE = "connect to /mcp?scope=NAME, with any &read=NAME and one &max_chars=N"


def install(app: FastAPI) -> None:
    app.router.add_route("/mcp", _Endpoint(), include_in_schema=False)  # type: ignore[arg-type]


class _Endpoint:
    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        box = _bind(Request(scope))
        # This imports the SDK, which is slow, so the first MCP client pays and not every start.
        server = await asyncio.to_thread(lambda: tools.server_of(box))
        from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

        # The guard has checked Host and Origin, as it does for every route.
        manager = StreamableHTTPSessionManager(server, json_response=True, stateless=True)
        async with manager.run():
            await manager.handle_request(scope, receive, send)


def _bind(request: Request) -> Toolbox:
    query, caller = request.query_params, request.state.caller
    writable, read = query.getlist("scope"), query.getlist("read")
    max_chars = query.get("max_chars", str(DEFAULT_MAX_CHARS))
    is_known = query.keys() <= {"scope", "read", "max_chars"}
    is_number = max_chars.isdecimal() and len(max_chars) < 10
    if not (is_known and is_number and (writable or read)) or len(writable) > 1:
        raise InvalidInput(_USAGE)
    ask = partial(_ask, request.app.state.services, caller)
    box = Toolbox(ask, next(iter(writable), None), read, int(max_chars))
    # So that the developer hears of a wrong binding when connecting, and not the model later.
    for name in (*writable, *read):
        caller.scope(name, "read")
    return box


async def _ask(api: Services, caller: Caller, request: wire.Request) -> Any:
    """What the routes run, each of which holds the request to the caller."""
    match request:
        case wire.SearchRequest():
            return await api.recall.search(caller, request)
        case wire.FetchRequest():
            return await api.recall.fetch(caller, request)
        case wire.TimelineRequest():
            return await api.recall.timeline(caller, request)
        case PrecedentRequest():
            return await find_precedents(api.recall, caller, request)
        case ReadSession(scope=scope, session=name, limit=limit):
            return await sessions.session(api.recall, caller, scope, name, limit)
        case ListSessions():
            return await sessions.sessions(api.recall, caller, request.scope, request.limit)
        case ListItems():
            return await work.open_items(api, caller, request.scope)
        case wire.ForgetRequest():
            return await forget(api.recall, caller, request)
        case ReadFile():
            return await notes.note_file(api, caller, request.scope, request.path)
        case AddNote():
            return await notes.add_note(request, api, caller)
        case UpdateNote():
            return await notes.update_note(request, api, caller)
        case DeleteNote():
            return await notes.delete_note(request, api, caller)
    raise AssertionError(type(request))
