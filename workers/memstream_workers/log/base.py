"""The log: the ordered, durable record of every change, and the news of what was applied."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from msgspec import Struct

from memstream_workers.records import Record
from memstream_workers.storage.rows import Head

Offsets = dict[int, int]
"""For each partition, the offset just past the records that are meant."""


@dataclass(frozen=True, slots=True)
class Entry:
    partition: int
    offset: int
    time: float
    """When the log took it."""
    value: bytes


class Change(Struct, frozen=True, omit_defaults=True):
    """What a batch did to one scope. It holds no memory's text."""

    scope: str
    previous: int
    position: int
    rows: list[str] | None = None
    """The keys of the rows written. None means: load the scope again."""
    deep: list[str] = []
    head: Head | None = None


class Applied(Struct, frozen=True):
    """A partition's records below `offset` are in effect. It may be repeated, or arrive late."""

    partition: int
    offset: int
    changes: list[Change]


class DeadLetter(Struct, frozen=True, omit_defaults=True):
    source: str
    """The topic that held the record."""
    partition: int
    offset: int
    time: float
    reason: str
    value: bytes
    tenant: str | None = None
    truncated: bool = False
    """The value was cut so that the letter fits its topic."""


@dataclass(frozen=True, slots=True)
class Backlog:
    """What ingest has yet to apply from one topic."""

    topic: str
    records: int
    oldest: float | None
    """When the oldest of them was accepted."""


class Sink(Protocol):
    async def apply(self, entries: Sequence[Entry]) -> None:
        """Apply and announce, retrying through outages. Once it returns, the batch may be acked.

        Raises Rewind, or an error that must stop the process.
        """

    def reset(self) -> None:
        """Drop cached state, because another worker may have written these scopes."""

    @property
    def may_lose_writes(self) -> bool:
        """Whether an unclean stop of the store can lose what was applied since the last trim."""


class Rewind(Exception):
    """The store was away and may have lost rows: deliver everything not yet trimmed again."""


class Follower(Protocol):
    def on_applied(self, news: Applied) -> None: ...

    def on_confirmed(self, as_of: float, applied: Offsets) -> None:
        """All news published before `as_of` (time.monotonic) was delivered, and covers `applied`.

        Called at least four times a second while the log can be reached.
        """


class Share(Protocol):
    def owns(self, partition: int) -> bool:
        """Whether this copy of a role should do the work of that partition's scopes just now."""


class Log(ABC):
    """Every method raises Unavailable if the log is full or out of reach, unless it says not."""

    partitions: int
    """A scope's partition is `keys.slot(scope.key, partitions)`. Known after `start`."""

    @abstractmethod
    async def start(self) -> None: ...

    @abstractmethod
    async def close(self) -> None: ...

    @abstractmethod
    async def append(self, records: Sequence[Record]) -> Offsets:
        """Returns once all the records are durable, in order within each scope."""

    @abstractmethod
    async def consume(self, sink: Sink) -> None:
        """Feed this worker's partitions to the sink, in order, acking only what it has applied.

        Runs until cancelled, through outages. One batch is in flight at a time.
        """

    @abstractmethod
    async def announce(self, news: Sequence[Applied]) -> None: ...

    @abstractmethod
    async def follow(self, follower: Follower) -> None:
        """Deliver the news of all partitions from now on. Runs until cancelled, through outages."""

    @abstractmethod
    async def share(self, role: str) -> Share:
        """Join the copies of a role, which divide the partitions evenly, until `close`."""

    @abstractmethod
    async def ends(self) -> Offsets: ...

    @abstractmethod
    async def acked(self) -> Offsets: ...

    @abstractmethod
    async def trim(self, below: Offsets) -> None:
        """Drop records whose effects are known to be durable elsewhere."""

    @abstractmethod
    async def backlog(self) -> list[Backlog]:
        """Of the log and each source topic. Needs no live worker."""

    @abstractmethod
    async def source_ends(self, tenant: str) -> dict[str, int]:
        """The end offset of each `topic:partition` that feeds this tenant."""

    @abstractmethod
    async def bury(self, letters: Sequence[DeadLetter]) -> None:
        """Store dead letters durably, cutting any that would not fit."""

    @abstractmethod
    async def dead_letters(self, limit: int) -> list[DeadLetter]:
        """The newest dead letters, newest first."""
