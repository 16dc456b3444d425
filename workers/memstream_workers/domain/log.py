"""What the log carries, and what ingest announces once it has applied that."""

from dataclasses import dataclass
from typing import NamedTuple

import msgspec
from msgspec import Struct

from memstream_workers.domain.rows import ScopeMetadata

Offsets = dict[int, int]
"""For each partition, the offset just past the records that are meant.

Its top bits are the log's generation, so offsets go on rising when a log is replaced.
"""

OFFSET_BITS = 44


def in_generation(generation: int, offsets: Offsets) -> Offsets:
    return {partition: generation << OFFSET_BITS | end for partition, end in offsets.items()}


def plain(offset: int) -> int:
    """Without its generation: as Kafka or SQLite counts it."""
    return offset & ((1 << OFFSET_BITS) - 1)


@dataclass(frozen=True, slots=True)
class LogEntry:
    partition: int
    offset: int
    time: float
    """When the log took it."""
    value: bytes
    generation: int = 0

    @property
    def end(self) -> int:
        """As in `Offsets`."""
        return self.generation << OFFSET_BITS | self.offset + 1


class Mark(Struct, frozen=True):
    """A store's identity, and the log that orders it. Milvus and the bucket each hold a copy."""

    store: str
    log: str
    """The log's own id, which changes when it is made anew."""
    generation: int
    partitions: int
    """Fixed for a generation, since it decides which partition orders each scope."""
    recoveries: int = 0
    """How often Milvus was rebuilt. It keeps anyone from going back to the one that was left."""

    def is_behind(self, other: "Mark") -> bool:
        return (self.generation, self.recoveries) < (other.generation, other.recoveries)


@dataclass(frozen=True, slots=True)
class LogSurvey:
    """A log as it is found, before it has joined a store."""

    name: str
    id: str
    """Empty if the broker gives its topics no ids."""
    store: str | None
    """The store that it says it belongs to."""
    spans: dict[int, range]
    """The plain offsets that each partition still holds."""


class Growth(Struct, frozen=True, array_like=True):
    """How a batch changed a scope's counts, for those who do not know what they were."""

    hot: int = 0
    cold: int = 0
    added: int = 0
    """New episodes."""
    accepted: float = 0
    """When the latest of the batch's episodes was, if it had any."""

    @classmethod
    def between(cls, old: ScopeMetadata, new: ScopeMetadata) -> "Growth":
        hot, cold = new.hot - old.hot, new.cold - old.cold
        added = max(0, hot + cold) if new.last_episode > old.last_episode else 0
        accepted = new.last_accepted if new.last_accepted > old.last_accepted else 0
        return cls(hot, cold, added, accepted)


class Change(Struct, frozen=True, omit_defaults=True):
    """What a batch did to one scope. It holds no memory's text."""

    scope: str
    previous: int
    position: int
    rows: list[str] | None = None
    """The keys of the rows written. None means: load the scope again."""
    deep: list[str] = []
    scope_meta: ScopeMetadata | None = msgspec.field(default=None, name="head")
    growth: Growth | None = None
    fresh: list[str] = []
    """Those of the rows whose memories refine should take first."""


class Held(Struct, frozen=True, array_like=True):
    """A scope whose records, from this offset on, ingest has set aside for now."""

    tenant: str
    scope: str
    offset: int


class Applied(Struct, frozen=True, omit_defaults=True):
    """A partition's records below `offset` are in effect. It may be repeated, or arrive late."""

    partition: int
    offset: int
    changes: list[Change]
    ahead: int = 0
    """So are those below this, but for the `held`."""
    held: list[Held] = []


class Target(Struct, frozen=True, array_like=True, gc=False):
    """The memory that a replay makes. It is all hashes, since a forget cannot reach a receipt."""

    scope: str
    key: str
    digest: str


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
    headers: list[tuple[str, bytes]] = []
    answers: tuple[int, int] | None = None
    """Set only in a receipt: the letter's address. `reason` is then the outcome."""
    target: Target | None = None


@dataclass(frozen=True, slots=True)
class Unapplied:
    """What ingest has yet to apply from one topic."""

    topic: str
    records: int
    oldest: float | None
    """When the oldest of them was accepted."""


class Address(NamedTuple):
    """Where a dead letter itself is kept. As text, it is the letter's id."""

    partition: int
    offset: int

    @classmethod
    def of(cls, letter_id: str) -> "Address":
        return cls(*map(int, letter_id.split("-")))

    def __str__(self) -> str:
        return f"{self.partition}-{self.offset}"
