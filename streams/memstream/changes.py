"""The change feed: its CloudEvents, and the client's method."""

from datetime import datetime
from typing import Literal, TypedDict, Unpack, get_args

from pydantic import BaseModel, Field

from memstream._transport import Call, endpoint, get

MAX_CHANGES = 1000
MAX_WAIT_S = 30
TYPE_PREFIX = "memstream."

ChangeType = Literal[
    "memory.stored",
    "memory.edited",
    "memory.hidden",
    "memory.brought_back",
    "memory.forgotten",
    "memory.expired",
    "note.added",
    "note.changed",
    "note.retired",
    "note.forgotten",
    "erasure.completed",
    "scope.exported",
    "scope.copied",
]


class ChangeData(BaseModel):
    tenant: str
    ids: list[str] = Field([], description="Of the episodes or notes: at most 1,024.")
    all: bool = Field(False, description="The whole scope was forgotten, so no ids are listed.")
    partial: bool = Field(False, description="Some cold memories' ids could not be read.")
    key_id: str | None = Field(None, description="The API key that made the change, if one did.")
    cursor: str | None = Field(None, description="A read with this as `after` sees the change.")


class ChangeEvent(BaseModel):
    """One change to one scope, as a CloudEvent. It holds no memory's text."""

    specversion: Literal["1.0"] = "1.0"
    id: str = Field(description="The same whenever this change is delivered.")
    source: str = Field(description="`/memstream/` and the tenant.")
    type: str = Field(
        description=f"`{TYPE_PREFIX}` and one of {', '.join(get_args(ChangeType))}. "
        "A later release may add others."
    )
    subject: str | None = Field(None, description="The scope. Null if its name has been erased.")
    partitionkey: str = Field(description="A hash of the tenant and the scope.")
    time: datetime
    datacontenttype: Literal["application/json"] = "application/json"
    data: ChangeData


class ChangePage(BaseModel):
    changes: list[ChangeEvent] = Field(description="In order within each scope.")
    next: str = Field(description="The `after` that goes on from here, with the same `scope`.")
    more: bool = Field(description="The feed goes on, even if this page is empty.")


class ChangeOptions(TypedDict, total=False):
    after: str | None
    wait: float
    limit: int


class ChangeMethods:
    @endpoint
    def changes(
        self, scope: str | None = None, **options: Unpack[ChangeOptions]
    ) -> Call[ChangePage]:
        """The changes `after` a page's `next`, or after "now". Raises CursorExpired.

        If there are none, it waits up to `wait` seconds for one.
        """
        return get("/v1/changes", ChangePage, scope=scope, **options)
