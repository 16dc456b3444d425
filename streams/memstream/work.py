"""Open items and precedents: their requests and replies, and the clients' methods for them."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal, Unpack

from pydantic import BaseModel, Field

from memstream._transport import Call, endpoint, get, post
from memstream.curating import FilterOptions
from memstream.events import Name
from memstream.notes import NoteList
from memstream.records import SessionRecord
from memstream.wire import QueryText, Read, ReadRequest

Result = Literal["succeeded", "failed", "unknown"]


class PrecedentRequest(ReadRequest):
    """The filters choose among the sessions' opening requests."""

    query: QueryText = Field(description="The task, as the user put it.")
    session: Name | None = Field(None, description="The conversation under way. It is left out.")
    limit: int = Field(3, ge=1, le=20)


class Precedent(BaseModel):
    scope: str
    session: str
    time: datetime = Field(description="When it began.")
    result: Result
    outcome: float | None
    similarity: float = Field(description="From 0 to 1: how like the task its opening was.")
    successes: int = Field(description="How many like sessions worked this way and succeeded.")
    failures: int = Field(description="How many worked this way and failed.")
    record: SessionRecord


class Precedents(Read):
    precedents: list[Precedent]


class PrecedentOptions(FilterOptions, total=False):
    limit: int
    after: str | None


class WorkMethods:
    @endpoint
    def open_items(self, scope: str) -> Call[NoteList]:
        """The open tasks, promises and plans. `update_note` with `done=True` closes one."""
        return get("/v1/open-items", NoteList, scope=scope)

    @endpoint
    def precedents(
        self, scope: str | Sequence[str], query: str, **options: Unpack[PrecedentOptions]
    ) -> Call[Precedents]:
        """Earlier sessions that began like this task, with their steps and how they went."""
        scopes = [scope] if isinstance(scope, str) else list(scope)
        return post("/v1/precedents", Precedents, query=query, scopes=scopes, **options)
