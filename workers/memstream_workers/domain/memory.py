"""A memory, as every worker sees it. Times are epoch seconds.

`Content` and `Header` are stored formats: add fields at the end, with defaults, and rename none.
"""

import math
import sys
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import force_setattr
from numpy.typing import NDArray

from memstream.events import Event
from memstream.unrecorded import stored_text
from memstream_workers.domain.feedback import Vote

Vectors = NDArray[np.float32]
"""One unit-length row per chunk of a text."""

Layer = Literal["episode", "note", "summary"]
UNSEARCHED: Layer = "summary"
"""The layer that search never returns. Summaries gave it its stored name, and it also holds the
statements that are not current."""
Tier = Literal["hot", "cold"]
Place = tuple[float, int, str]
"""What orders a scope's memories: time, then `Header.order`, then key."""


class Content(Struct, frozen=True, omit_defaults=True, gc=False):
    """What was said, less what is never stored. `time` is None if the producer gave none."""

    id: str
    text: str
    time: float | None = None
    session: str | None = None
    kind: str = "message"
    role: str | None = None
    actor: str | None = None
    agent: str | None = None
    tool: str | None = None
    metadata: dict[str, Any] = {}
    importance: float | None = None
    ttl_s: float | None = None
    pinned: bool = False

    def __post_init__(self) -> None:
        # msgspec omits a default only if it is the same object. A digest must not hang on that.
        force_setattr(self, "kind", sys.intern(self.kind))

    @classmethod
    def of(cls, event: Event, memory_id: str) -> "Content":
        return cls(
            id=memory_id,
            text=stored_text(event),
            time=None if event.time is None else event.time.timestamp(),
            session=event.session,
            kind=event.kind,
            role=event.role,
            actor=event.actor,
            agent=event.agent,
            tool=event.tool,
            metadata=event.metadata,
            importance=event.importance,
            ttl_s=None if event.ttl is None else event.ttl.total_seconds(),
            pinned=event.pinned,
        )


class Origin(Struct, frozen=True, array_like=True, gc=False):
    """The record of a source topic that an event came from."""

    source: str
    """`topic:partition`."""
    offset: int
    time: float
    """The record's timestamp. It tells a recreated topic, whose offsets start again."""


class Cut(Struct, frozen=True, array_like=True, gc=False):
    """Where the hidden part of an episode was cut from."""

    key: str
    digest: str
    """Of what was left. The part fits back in only while that is unchanged."""
    pieces: tuple[tuple[int, int], ...]
    """For each piece of the part's text in turn: its offset in what was left, and its length."""

    def joined(self, part: str, rest: str) -> str:
        """The episode's text as it was."""
        texts, in_rest, in_part = [], 0, 0
        for offset, length in self.pieces:
            texts += [rest[in_rest:offset], part[in_part : in_part + length]]
            in_rest, in_part = offset, in_part + length
        return "".join(texts) + rest[in_rest:]


class Hiding(Struct, frozen=True, array_like=True, gc=False):
    """What a spoken request to forget did to a memory."""

    request: str
    """The key of the episode that holds the request."""
    spared: bool = False
    """It is shown: a person brought it back, or it is what a cut left. The mark stays, so that
    the request never acts on it again."""
    cut: Cut | None = None


class Header(Struct, frozen=True, array_like=True, gc=False):
    """What memstream knows about a memory. It holds none of the user's text."""

    key: str
    """`memory_key` of the id."""
    version: int
    """The log position that wrote this content."""
    position: int
    """The log position that wrote this row: the version, or a later pin or promotion."""
    digest: str
    accepted: float
    touched: float
    layer: Layer = "episode"
    size: int = 0
    """Characters of text."""
    importance: float = 0.5
    """From kind and content, or the producer's own; before use and age."""
    uses: int = 0
    pinned: bool = False
    expires: float | None = None
    tags: tuple[str, ...] = ()
    origins: tuple[Origin, ...] = ()
    sources: tuple[tuple[str, str], ...] = ()
    """The (key, digest) of each episode that dreamt text drew on."""
    edited_from: int = 0
    """Once it has been edited, the version that was sent."""
    votes: tuple[Vote, ...] = ()
    """Callers' feedback, oldest first."""
    hiding: Hiding | None = None

    @property
    def hidden(self) -> bool:
        return self.hiding is not None and not self.hiding.spared

    @property
    def request(self) -> str | None:
        return self.hiding.request if self.hiding else None

    @property
    def cut(self) -> Cut | None:
        return self.hiding.cut if self.hiding else None

    @property
    def shown_until(self) -> float:
        """Up to this time, and only then, a read may return it."""
        if self.hidden:
            return 0
        return math.inf if self.expires is None else self.expires

    def shown(self, now: float) -> bool:
        return now < self.shown_until

    @property
    def edited(self) -> bool:
        return self.edited_from > 0

    @property
    def order(self) -> int:
        """Among memories whose times are equal. An edit does not change it."""
        return self.edited_from or self.version

    def expired(self, now: float) -> bool:
        return self.expires is not None and self.expires <= now


@dataclass(slots=True)
class Memory:
    header: Header
    content: Content
    deep: Vectors | None = None
    """The current model's vectors, once refined."""
    tier: Tier = "hot"

    @property
    def time(self) -> float:
        return self.header.accepted if self.content.time is None else self.content.time

    @property
    def place(self) -> Place:
        return self.time, self.header.order, self.header.key


class PackedMemory(NamedTuple):
    """A memory of either tier, with its deep vectors as they are stored."""

    header: Header
    content: Content
    deep: bytes | None
