"""The records of the log. Every change to a scope is one of these.

This is a stored format: one byte of format version, then MessagePack.
"""

from collections.abc import Iterable, Iterator
from typing import Any, Self

import msgspec
from more_itertools import constrained_batches
from msgspec import Struct

from memstream.errors import InvalidInput, SetupError
from memstream_workers.domain.chunks import Span
from memstream_workers.domain.feedback import Verdict, Vote
from memstream_workers.domain.filters import Selector
from memstream_workers.domain.identity import Scope
from memstream_workers.domain.memory import Content, Header, Hiding, Layer, Origin
from memstream_workers.domain.note import Statement

FORMAT = 3
MAX_EVENTS = 1024
"""Per record: a position has ten bits for an event's index."""
MAX_BYTES = 900_000
"""Per record. The largest event fits, and so does Kafka's default limit of 1 MiB."""
_TARGET_BYTES = 200_000
_PART_BYTES = 300_000

_TYPES: dict[str, type["Record"]] = {}


class Record(Struct, frozen=True, kw_only=True, omit_defaults=True, tag=True):
    tenant: str
    scope: str
    at: float
    """When it was made, in epoch seconds."""
    by: str | None = None
    """The id of the API key that asked for it."""

    def __init_subclass__(cls) -> None:
        _TYPES[cls.__name__] = cls

    @classmethod
    def of(cls, scope: Scope, at: float, **fields: Any) -> Self:
        return cls(tenant=scope.tenant, scope=scope.name, at=at, by=scope.by, **fields)

    @property
    def owner(self) -> Scope:
        return Scope(self.tenant, self.scope)


class Accepted(Struct, frozen=True, array_like=True, gc=False):
    content: Content
    accepted: float
    origin: Origin | None = None


Addressed = tuple[Scope, Accepted]


class Events(Record, frozen=True):
    events: list[Accepted]
    live: bool = True
    """False for an import or a restore, which never brings back a forgotten id."""


class Forget(Record, frozen=True):
    """Forgets `keys`, or, without them, everything that carries all of `tags`."""

    keys: list[str] | None = None
    tags: tuple[str, ...] = ()
    source_ends: dict[str, int] = {}
    """Events below these offsets were sent before the forget, however late they arrive."""
    selector: Selector | None = None
    """Also forgets what this selects. Tags alone match only metadata that is spelt the same."""
    request: str = ""
    """A random name, which its tombstone keeps."""
    origin: Origin | None = None
    """The record of a source topic that asked for it, which intake may forward again."""


Forwarded = tuple[Scope, Accepted | Forget]


class Revise(Record, frozen=True):
    """An edit of an episode. It applies only while the episode's digest is `expects`."""

    content: Content
    expects: str


class Taken(Struct, frozen=True, array_like=True):
    """A memory that a spoken request to forget takes, while its digest is this one."""

    key: str
    digest: str
    spans: tuple[Span, ...] = ()
    """If it takes only these stretches of an episode's text: in order, and apart."""


class Hide(Record, frozen=True):
    """Hides these memories, at most `MAX_EVENTS`, and what was derived from them."""

    request: str
    """The key that the request has once it is hidden."""
    taken: list[Taken]


class BringBack(Record, frozen=True):
    """Shows these memories again, at most `MAX_EVENTS`, if this request hides them."""

    request: str
    keys: list[str]
    """Episodes before what was derived from them."""
    removals: list[str] = []
    """The keys of the summaries that were written without them."""


class Touch(Record, frozen=True):
    """These memories were returned to a caller. Cold ones become hot."""

    keys: list[str]


class Pin(Record, frozen=True):
    keys: list[str]
    pinned: bool


class Feedback(Record, frozen=True):
    verdicts: dict[str, Verdict]
    """By key."""
    quick: bytes = b""
    """With `deep`, the sign bits of the query that they were for, if any."""
    deep: bytes = b""


class DeepVectors(Struct, frozen=True, array_like=True):
    key: str
    version: int
    packed: bytes


class Refined(Record, frozen=True):
    model: str
    vectors: list[DeepVectors]


class AddSegment(Record, frozen=True):
    """A verified cold segment: a demotion, or the result of a compaction."""

    name: str
    rows: int = 0
    """With `chars` and `size`, its `Listing`, for a worker that cannot read it. Not in format 1."""
    chars: int = 0
    size: int = 0


class Tidy(Record, frozen=True):
    """Removes what has expired or been superseded, and retires objects that nothing needs."""

    orphans: list[str] = []
    abandon: list[str] = []
    """Damaged segments that an operator has given up on."""
    afresh: bool = True
    """Read the scope again first, and delete what a late writer left. The partition waits."""


class Swept(Record, frozen=True):
    """A tiering pass has finished. See the fields of `ScopeMetadata` with these names."""

    erased_through: int
    collected_through: int


class Reviewed(Record, frozen=True):
    """The tool events up to a position were read for noise."""

    through: int
    noise: list[tuple[str, int]]
    """The key and version of each memory that was found to be noise."""


class Saved(Struct, frozen=True, omit_defaults=True):
    """A memory as it is exported: all that does not depend on one store's log."""

    content: Content
    accepted: float
    touched: float
    importance: float
    layer: Layer = "episode"
    uses: int = 0
    pinned: bool = False
    expires: float | None = None
    sources: tuple[tuple[str, str], ...] = ()
    votes: tuple[Vote, ...] = ()
    edited: bool = False
    hiding: Hiding | None = None

    @classmethod
    def of(cls, header: Header, content: Content) -> Self:
        return cls(content, *(getattr(header, name) for name in cls.__struct_fields__[1:]))


class Dreams(Struct, frozen=True):
    """How far an exported scope was dreamt: its first `episodes`, of which `last` is the last."""

    last: str
    episodes: int
    settled: bool
    """No edit or removal had come since."""
    format: int = 2
    """That of its checkpoint, which tells whether an earlier release did the dreaming."""


class Restore(Record, frozen=True):
    """Part of an export. It never brings back what is forgotten, or replaces anything newer."""

    forgotten: list[tuple[float, list[str]]] = []
    """Keys, by when the exporting store forgot them."""
    memories: list[Saved] = []
    model: str | None = None
    vectors: list[tuple[str, str, bytes]] = []
    """The key and digest of a memory, and its deep vectors."""


class Restored(Record, frozen=True):
    """All of an exported scope's memories have come."""

    switches: dict[str, Any] | None = None
    dreams: Dreams | None = None


class Write(Struct, frozen=True, array_like=True):
    content: Content
    layer: Layer
    sources: tuple[tuple[str, str], ...]

    @classmethod
    def of(cls, statement: Statement) -> "Write":
        return cls(statement.content(), statement.layer, statement.rests_on)


def in_parts(writes: list[Write], removals: list[str]) -> list[tuple[list[Write], list[str]]]:
    """In order, the writes first, cut so that each part fits a record. At least one part."""
    items: list[Write | str] = [*writes, *removals]
    parts = constrained_batches(items, _PART_BYTES, get_len=encoded_size, strict=False)
    return [
        ([w for w in part if isinstance(w, Write)], [key for key in part if isinstance(key, str)])
        for part in parts
    ] or [([], [])]


class Changes(Record, frozen=True):
    change: str
    """A random name for this record."""
    writes: list[Write] = []
    removals: list[str] = []
    """Keys."""


class NoteEdit(Changes, frozen=True):
    """An explicit add, update or delete."""

    expects: tuple[str, int] | None = None
    """It applies only while the memory with this key is at this version."""


class Dreamt(Changes, frozen=True):
    """Part of a pass. The last part moves the checkpoint."""

    follows: str = ""
    """It applies only while this is the latest change to the scope's notes."""
    saw_removal: int | None = None
    """Nor does it apply if anything that it writes was removed after this position."""
    read: int | None = None
    removal: int = 0
    again: int = -1
    provisional: int | None = None
    format: int = 2
    """That of the checkpoint. A pass that an earlier release left in the log names none."""


class SetSwitches(Record, frozen=True):
    recording: bool | None = None
    dreaming: bool | None = None


class _Envelope(Struct):
    type: str


def encoded_size(value: object) -> int:
    return len(msgspec.msgpack.encode(value))


def encode(record: Record) -> bytes:
    data = bytes([FORMAT]) + msgspec.msgpack.encode(record)
    if len(data) > MAX_BYTES:
        raise InvalidInput(
            f"the request encodes to {len(data):,} bytes; the limit is {MAX_BYTES:,}"
        )
    return data


def decode(data: bytes) -> Record:
    """Raises InvalidInput for what is no record, and SetupError for one from a newer release."""
    body = memoryview(data)[1:]
    try:
        kind = msgspec.msgpack.decode(body, type=_Envelope).type
        if data[0] > FORMAT or kind not in _TYPES:
            raise SetupError(
                f"the log holds a {kind[:40]!r} record of format {data[0]}, from a newer "
                f"memstream; this one reads format {FORMAT}. Upgrade this worker."
            )
        return msgspec.msgpack.decode(body, type=_TYPES[kind])
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InvalidInput(f"not a log record: {error}") from None


def pack_events(events: Iterable[Forwarded], at: float, *, live: bool = True) -> Iterator[Record]:
    """Group events into as few records as fit, keeping each scope's order. A forget stays whole."""

    def packed(scope: Scope, own: list[Accepted]) -> Iterator[Events]:
        for run in constrained_batches(own, _TARGET_BYTES, MAX_EVENTS, encoded_size, strict=False):
            yield Events.of(scope, at, events=list(run), live=live)

    groups: dict[Scope, list[Accepted]] = {}
    for scope, event in events:
        if isinstance(event, Forget):
            yield from packed(scope, groups.pop(scope, []))
            yield event
        else:
            groups.setdefault(scope, []).append(event)
    for scope, own in groups.items():
        yield from packed(scope, own)
