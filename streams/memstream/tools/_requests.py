"""What the tools ask of a server, and how a client asks it."""

from collections.abc import Awaitable, Callable
from typing import Any

from pydantic import BaseModel

from memstream import notes, wire, work
from memstream._transport import Call, get, post
from memstream.events import Name


class ReadFile(wire.Request):
    scope: Name
    path: Name


class ListSessions(wire.Request):
    scope: Name
    limit: int


class ReadSession(ListSessions):
    session: Name


class ListItems(wire.Request):
    scope: Name


Ask = Callable[[wire.Request], Awaitable[Any]]
"""Gives the reply of the request's route, or raises its error."""

_GETS: dict[type[wire.Request], tuple[str, type[BaseModel]]] = {
    ReadFile: ("/v1/notes/file", notes.NoteFile),
    ListSessions: ("/v1/sessions", wire.SessionList),
    ReadSession: ("/v1/session", wire.SessionPage),
    ListItems: ("/v1/open-items", notes.NoteList),
}
_POSTS: dict[type[wire.Request], tuple[str, type[BaseModel]]] = {
    wire.SearchRequest: ("/v1/search", wire.SearchResult),
    wire.FetchRequest: ("/v1/fetch", wire.FetchResult),
    wire.TimelineRequest: ("/v1/timeline", wire.Timeline),
    work.PrecedentRequest: ("/v1/precedents", work.Precedents),
    wire.ForgetRequest: ("/v1/forget", wire.Receipt),
    notes.AddNote: ("/v1/notes", notes.Note),
    notes.UpdateNote: ("/v1/notes/update", notes.Note),
    notes.DeleteNote: ("/v1/notes/delete", notes.Deleted),
}


def as_call(request: wire.Request) -> Call[Any]:
    fields = request.model_dump(mode="json", exclude_unset=True)
    if type(request) in _GETS:
        return get(*_GETS[type(request)], **fields)
    return post(*_POSTS[type(request)], **fields)
