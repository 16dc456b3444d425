"""The operators' routes: their requests and replies, and the calls that the server's CLI makes."""

from collections.abc import Iterator
from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, model_validator

from memstream._transport import Call, SyncTransport, get
from memstream.events import within
from memstream.lifecycle import RestoreResult
from memstream.topics import MAX_EVENT_BYTES
from memstream.wire import Request, Stats

MAX_LETTERS = 1000

LetterId = Annotated[str, Field(pattern=r"^[0-9]{1,5}-[0-9]{1,18}$")]


class Point(BaseModel):
    """One step of the recent past. A time is None if nothing was timed in that step."""

    time: datetime
    added_per_s: float
    """New episodes that became searchable."""
    freshness_s: float | None
    """The longest that the newest event of a batch took to become searchable, or had waited."""
    write_latency_s: float | None
    """The mean time to acknowledge the tenant's events at this API copy, or the longest wait of
    an unanswered write. Kafka producers write past the API, so they are not timed."""
    unanswered_writes: int = 0
    """Those that had waited a whole step for the log."""
    failed_writes: int = 0
    """Those that the server could not take."""
    refused_writes: int = 0
    """Those of which no event was valid and permitted."""
    hot: int
    cold: int


class Lag(BaseModel):
    """What awaits ingest, of the scopes that the caller may see."""

    source: str
    records: int
    events: int = 0
    """How many those records hold."""
    oldest_s: float


class Status(BaseModel):
    version: str
    tenant: str
    level: str
    key_id: str | None
    stats: Stats
    scopes: int
    stats_current: bool = True
    """False while Milvus does not answer. `stats` and `scopes` are then old, or zero."""
    lag: list[Lag]
    dead_letters: int | None = None
    """How many wait to be replayed or dismissed. None for a key that may not see them."""
    archive_complete: bool | None = None
    """Whether the bucket and the log could rebuild Milvus. None if the bucket does not answer."""
    problems: list[str]
    history: list[Point]
    """Oldest first. Empty for a key that is limited to scopes."""


class Letter(BaseModel):
    id: str
    source: str
    partition: int
    offset: int
    time: datetime
    reason: str
    size: int
    """Bytes of the value that were kept."""
    truncated: bool
    replayable: bool
    """Whether today's mapping and validation accept it as it is."""
    replayed: str | None = None
    """The outcome of its last replay that was not refused."""
    dismissed: bool = False
    value: str | None = None
    """Left out of lists, like the fields below."""
    headers: dict[str, str] | None = None
    scope: str | None = None
    memory_id: str | None = None
    """With `scope`, the memory that a replay made of it, unless that is gone."""


class LetterList(BaseModel):
    letters: list[Letter]
    next: str | None
    """The `page` that follows. It may follow a page that is short, or empty."""


class DismissRequest(Request):
    ids: list[LetterId] = Field(min_length=1, max_length=MAX_LETTERS)


class ReplayRequest(Request):
    ids: list[LetterId] = Field(min_length=1, max_length=MAX_LETTERS)
    value: Annotated[str, within(MAX_EVENT_BYTES)] | None = Field(
        None, description="A corrected record, to read in place of one letter's."
    )

    @model_validator(mode="after")
    def _one_value_one_letter(self) -> Self:
        if self.value is not None and len(self.ids) > 1:
            raise ValueError("a corrected value goes with one id")
        return self


class Replayed(BaseModel):
    id: str
    outcome: Literal["stored", "pending", "superseded", "dropped", "dismissed", "refused"]
    detail: str | None = None
    scope: str | None = None
    memory_id: str | None = None


class ReplayResult(BaseModel):
    results: list[Replayed]


def read_status(client: SyncTransport) -> Status:
    return client._run(get("/v1/status", Status))


def download_export(client: SyncTransport, scope: str | None) -> Iterator[bytes]:
    """In chunks of any size. Only its last line says whether it is whole."""
    return client._stream(get("/v1/export", RestoreResult, scope=scope).slowly())


def restore_piece(client: SyncTransport, piece: bytes) -> RestoreResult:
    return client._run(Call("/v1/restore", RestoreResult, piece, slow=True))
