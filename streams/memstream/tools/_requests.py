"""What the tools ask of a server, and how a client asks it."""

from collections.abc import Awaitable, Callable
from typing import Any

from pydantic import BaseModel

from memstream import notes, wire
from memstream._transport import Call, get, post
from memstream.events import Name


class ReadFile(wire.Request):
    scope: Name
    path: Name


Ask = Callable[[wire.Request], Awaitable[Any]]
"""Gives the reply of the request's route, or raises its error."""

_POSTS: dict[type[wire.Request], tuple[str, type[BaseModel]]] = {
    wire.SearchRequest: ("/v1/search", wire.SearchResult),
    wire.FetchRequest: ("/v1/fetch", wire.FetchResult),
    wire.ForgetRequest: ("/v1/forget", wire.Receipt),
    notes.AddNote: ("/v1/notes", notes.Note),
    notes.UpdateNote: ("/v1/notes/update", notes.Note),
    notes.DeleteNote: ("/v1/notes/delete", notes.Deleted),
}


def as_call(request: wire.Request) -> Call[Any]:
    fields = request.model_dump(mode="json", exclude_unset=True)
    if isinstance(request, ReadFile):
        return get("/v1/notes/file", notes.NoteFile, **fields)
    return post(*_POSTS[type(request)], **fields)
