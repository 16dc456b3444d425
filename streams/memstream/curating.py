"""Seeing and correcting what is remembered: requests, replies and the clients' methods."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any, Literal, Self, TypedDict, Unpack

from pydantic import BaseModel, Field, model_validator

from memstream._outbox import hand_over
from memstream._transport import Call, endpoint, get, post
from memstream.copies import Copy
from memstream.events import Metadata, Name, Role, Text
from memstream.wire import MAX_HITS, Forgotten, Layer, Memory, Read, Request, Selection

Moment = datetime | str | float
Order = Literal["oldest", "newest"]
ScopeOrder = Literal["latest", "name"]


class EditRequest(Request):
    """What is left out stays as it is."""

    scope: Name
    id: Name
    version: Name = Field(description="As it was read. If it is stale, the answer is 409.")
    text: Text | None = None
    metadata: Metadata | None = Field(None, description="Replaces all of it.")

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if self.text is None and self.metadata is None:
            raise ValueError("give text or metadata")
        return self


class ListRequest(Selection):
    limit: int = Field(100, ge=1, le=MAX_HITS)
    order: Order = Field("oldest", description="Which come first.")
    start: Name | None = Field(None, description="The id of the memory to begin with.")
    page: str | None = Field(None, description="The `next` of the page before.")
    after: str | None = Field(None, description="A write's cursor, to read that write.")


class MemoryPage(Read):
    memories: list[Memory]
    next: str | None
    """The `page` that follows, if any."""


class ScopeSummary(BaseModel):
    scope: str
    hot: int
    cold: int
    notes: int
    last_accepted: datetime | None
    revision: str = Field("", description="Opaque. It changes with whatever the scope holds.")


class ScopeList(BaseModel):
    scopes: list[ScopeSummary]
    total: int
    next: str | None = None
    """The `page` that follows, if any."""


class Remains(BaseModel):
    where: str
    until: str


class Erasure(BaseModel):
    scope: str
    known: bool = Field(description="False if it has never held a memory.")
    complete: bool = Field(description="memstream has removed all the forgotten bytes that it can.")
    memories: int = Field(description="How many have not been forgotten.")
    hidden: int = Field(0, description="How many of those a spoken request to forget hides.")
    name_stored: bool
    pending: list[Remains] = Field(description="What memstream has yet to remove.")
    may_remain: list[Remains] = Field(description="What it can neither remove nor look at.")


class FilterOptions(TypedDict, total=False):
    session: str | None
    now: Moment | None
    timezone: str | None
    layers: Sequence[Layer] | None
    since: Moment | None
    until: Moment | None
    kinds: Sequence[str] | None
    roles: Sequence[Role] | None
    actor: str | None
    agent: str | None
    tool: str | None
    metadata: Mapping[str, Any] | None


class ListOptions(FilterOptions, total=False):
    containing: str | None
    limit: int
    order: Order
    start: str | None
    page: str | None
    after: str | None


class ForgetOptions(FilterOptions, total=False):
    containing: str | None
    ids: Sequence[str] | None
    all: bool
    dry_run: bool


class ScopeOptions(TypedDict, total=False):
    contains: str | None
    name: str | None
    order: ScopeOrder
    limit: int
    page: str | None


class EpisodeChanges(TypedDict, total=False):
    text: str | None
    metadata: Mapping[str, Any] | None


class CuratingMethods:
    @endpoint
    def scopes(self, **options: Unpack[ScopeOptions]) -> Call[ScopeList]:
        """A page of the scopes that hold anything. Pass its `next` as `page` for more."""
        return get("/v1/scopes", ScopeList, **options)

    @endpoint
    def memories(self, scope: str, **options: Unpack[ListOptions]) -> Call[MemoryPage]:
        """A page of the episodes and notes, by time. Pass its `next` as `page` for more."""
        return post("/v1/list", MemoryPage, scope=scope, **options)

    @endpoint
    def forget(self, scope: str, **selection: Unpack[ForgetOptions]) -> Call[Forgotten]:
        """Returns once it is in effect, unless the reply says `pending`.

        What waits in this machine's spool for the same URL and key is sent first, and so covered.
        """
        return replace(post("/v1/forget", Forgotten, scope=scope, **selection), first=hand_over)

    @endpoint
    def erasure(self, scope: str) -> Call[Erasure]:
        """Whether what was forgotten has left the files, and where bytes may remain."""
        return get("/v1/erasure", Erasure, scope=scope)

    @endpoint
    def copy(self, scope: str) -> Call[Copy]:
        """All that the scope remembers, for its owner. Raises NotFound if that is nothing."""
        return get("/v1/copy", Copy, scope=scope).slowly()

    @endpoint
    def edit(
        self, scope: str, id: str, version: str, **changes: Unpack[EpisodeChanges]
    ) -> Call[Memory]:
        """Raises Conflict if the episode has changed since `version` was read, or NotFound."""
        return post("/v1/edit", Memory, scope=scope, id=id, version=version, **changes)
