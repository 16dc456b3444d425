"""The log: the ordered, durable record of every change, and what ingest announces."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from memstream.errors import SetupError
from memstream_workers.domain.identity import slot
from memstream_workers.domain.log import (
    Address,
    Applied,
    DeadLetter,
    LogEntry,
    LogSurvey,
    Mark,
    Offsets,
    Unapplied,
)
from memstream_workers.domain.records import Forwarded, Record
from memstream_workers.stores.log.changes import ChangeStore
from memstream_workers.support.retry import until_available

NO_OP = b"\x02\xc0"
"""An entry that only takes up an offset: a version byte and MessagePack's nil."""


class Assigned(Protocol):
    """What applies the records of some partitions, for as long as this worker has them."""

    async def apply(self, entries: Sequence[LogEntry]) -> Offsets:
        """Apply and announce, retrying through outages. Once it returns, the batch may be acked.

        That is, below the offsets that it returns: there it still holds records, of this batch or
        an earlier one. Until it holds none, it is asked a few times a second, if need be with no
        entries. Raises Rewind, or an error that must stop the process.
        """

    async def close(self) -> None:
        """Stop work on the records that it holds, for their partitions may go to another worker."""


class Sink(Protocol):
    def assign(self) -> Assigned:
        """Called when partitions are assigned, and after a Rewind. It ends the one before."""

    @property
    def may_lose_writes(self) -> bool:
        """Whether an unclean stop of the store can lose what was applied since the last trim."""


@dataclass(frozen=True, slots=True)
class Batching:
    size: int
    """In events."""
    wait_s: float


class Rewind(Exception):
    """The store was away and may have lost rows: deliver everything not yet trimmed again."""


class LogReplaced(SetupError):
    """All that this process knows of offsets is of another log, so it must start again."""


class Follower(Protocol):
    def on_applied(self, applied: Applied) -> None: ...

    def on_confirmed(self, as_of: float, applied: Offsets) -> None:
        """All announced before `as_of` (time.monotonic) was delivered, and covers `applied`.

        Called at least four times a second while the log can be reached.
        """


Share = Callable[[int], bool]
"""Whether this copy of a role should do the work of that partition's scopes just now."""

Forward = Callable[[Sequence[Forwarded], float], Awaitable[object]]
"""Appends events and forgets that were accepted at this time, in order within each scope."""

Trim = Callable[[Offsets], Awaitable[None]]
"""Makes the effects of the records below these offsets durable, and then trims them."""

Owns = Callable[[str], bool]
"""Whether the scope with this key is this copy's to work on just now."""


class Log(ABC):
    """Every method raises Unavailable if the log is full or out of reach, unless it says not."""

    partitions: int
    """A scope's partition is `slot(scope.key, partitions)`. Known after `start`."""
    generation = 0
    changes: ChangeStore | None = None
    """The change feed, unless it is off. Known after `start`."""

    @abstractmethod
    async def start(self) -> None: ...

    @abstractmethod
    async def survey(self) -> LogSurvey: ...

    @abstractmethod
    async def enter(self, mark: Mark) -> None:
        """Become this store's log, in this generation. Call it before anything is appended."""

    @abstractmethod
    async def close(self) -> None: ...

    @abstractmethod
    async def append(self, records: Sequence[Record]) -> Offsets:
        """Returns once all the records are durable, in order within each scope."""

    @abstractmethod
    async def consume(self, sink: Sink, forward: Forward | None = None) -> None:
        """Feed this worker's partitions to the sink, in order, acking only what it has applied.

        Runs until cancelled, through outages. One batch is in flight at a time. The events of
        source topics reach the log by `forward`, or else at once.
        """

    @abstractmethod
    def consuming(self) -> list[int]:
        """The partitions that `consume` has just now."""

    @abstractmethod
    async def read(self, partition: int, span: range) -> list[LogEntry]:
        """A batch from the start of a span of plain offsets. It acks nothing."""

    async def batches(self, partition: int, span: range) -> AsyncIterator[list[LogEntry]]:
        """All of a span, as `read` gives it."""
        while span and (entries := await self.read(partition, span)):
            yield entries
            span = range(entries[-1].offset + 1, span.stop)

    @abstractmethod
    async def announce(self, applied: Sequence[Applied]) -> None: ...

    @abstractmethod
    async def follow(self, follower: Follower) -> None:
        """Deliver all partitions' announcements from now on, through outages, until cancelled."""

    @abstractmethod
    async def share(self, role: str) -> Share:
        """Join the copies of a role, which divide the partitions evenly, until `close`."""

    async def copies(self, role: str) -> int | None:
        """How many processes run a role. None if there are no workers besides this process."""
        return None

    @abstractmethod
    async def ends(self) -> Offsets: ...

    @abstractmethod
    async def starts(self) -> Offsets:
        """Everything below these has been trimmed."""

    @abstractmethod
    async def acked(self) -> Offsets: ...

    async def check_writable(self) -> None:
        """Raises Unavailable if an append would."""
        await self.ends()

    @abstractmethod
    async def trim(self, below: Offsets) -> None:
        """Drop records whose effects are known to be durable elsewhere."""

    @abstractmethod
    async def backlog(self) -> list[Unapplied]:
        """Of the log and each source topic. Needs no live worker."""

    @abstractmethod
    async def source_ends(self, tenant: str) -> dict[str, int]:
        """The end offset of each partition that feeds this tenant, by its `Origin.source`."""

    @abstractmethod
    async def bury(self, letters: Sequence[DeadLetter]) -> None:
        """Store dead letters durably, cutting any that would not fit."""

    @abstractmethod
    async def letter_spans(self) -> dict[int, range]:
        """The offsets that dead letters take, by partition."""

    @abstractmethod
    def letters(self, partition: int, span: range) -> AsyncIterator[tuple[Address, DeadLetter]]:
        """Every tenant's, oldest first."""

    @abstractmethod
    async def erase(self, scope_names: Sequence[str], trim: Trim) -> None:
        """Drop what the log can drop at once of these scopes."""

    async def join(self, role: str) -> Owns:
        """Take a share of a role's work, waiting out any outage."""
        share = await until_available(role, lambda: self.share(role))
        return lambda scope_key: share(slot(scope_key, self.partitions))
