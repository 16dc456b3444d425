"""What a scope's rows in Milvus hold. This is a stored format.

A row's key is `<scope key><type letter><name>.<position>-<parts>`. A row is never changed: a
later position supersedes it. So a late write by an evicted worker cannot undo a newer one.
"""

import base64
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from memstream_workers.domain.filters import Selector
from memstream_workers.domain.identity import Scope, digest
from memstream_workers.domain.memory import Content, Header

FORMAT = 3

MEMORY, TOMBSTONE, SEGMENT, DOCUMENT, USE, DEEP = "mtsduv"


MAX_VARCHAR_BYTES = 65_535
# A character takes at most four bytes.
PART_CHARS = 16_000


@dataclass(slots=True)
class Row:
    key: str
    """Starts with its scope's key, and ends with `-N` for the N parts that it is stored in."""
    meta: str
    """JSON: all that a reader needs but the text. Milvus has it in the column `head`."""
    body: str = ""

    @classmethod
    def of(cls, name: str, meta: str, body: str = "") -> "Row":
        longest = max(meta, body, key=len)
        fits = len(longest) <= PART_CHARS or all(
            len(text.encode()) <= MAX_VARCHAR_BYTES for text in (meta, body)
        )
        return cls(f"{name}-{1 if fits else -(-len(longest) // PART_CHARS)}", meta, body)


class Tombstone(Struct, frozen=True, omit_defaults=True):
    """Hides the versions of `keys` up to `position`."""

    position: int
    keys: list[str]
    tags: tuple[str, ...] | None = None
    """Also hides whatever else carries these, such as rows of a segment that was unreadable."""
    source_ends: dict[str, int] = {}
    at: float = 0
    selector: Selector | None = None
    """Keeps out what it selects among late events and restores. A header cannot tell."""
    request: str = ""
    """Names the forget that wrote it, which thereby learns how many of each went."""
    episodes: int = 0
    notes: int = 0


class Listing(Struct, frozen=True, omit_defaults=True):
    """A cold segment's entry in its scope's catalogue. A retired name never comes back."""

    name: str
    position: int
    rows: int = 0
    chars: int = 0
    size: int = 0
    """The object's bytes."""
    retired: bool = False
    stale: bool = False
    """It was proposed with rows that had been superseded, and perhaps forgotten, meanwhile."""


OUTBOX = "outbox-"
"""Starts the name of a document that holds a record's changes, with ids, until published."""


class Document(Struct, frozen=True):
    """A named piece of a scope's state, such as a checkpoint. It holds no user text."""

    name: str
    position: int
    value: Any


class Use(Struct, frozen=True, array_like=True):
    """Amends a hot row's header, so that a read need not write its text again."""

    key: str
    position: int
    amends: int
    """That row's position."""
    touched: float
    uses: int

    def applied_to(self, header: Header) -> Header:
        return msgspec.structs.replace(header, touched=self.touched, uses=self.uses)


class ScopeMetadata(Struct, frozen=True, omit_defaults=True):
    """One row a scope, written last in each batch. Losing it costs only repeated work."""

    tenant: str
    scope: str
    position: int = 0
    log_time: float = 0
    """The latest time of any log entry applied."""
    epoch_time: float = 0
    """If format 1 ever raised this scope's epoch, the time of the entry that did."""
    hot: int = 0
    cold: int = 0
    notes: int = 0
    unrefined: int = 0
    model: str | None = None
    """The deep model that `unrefined` refers to."""
    chars: int = 0
    hot_bytes: int = 0
    cold_bytes: int = 0
    last_episode: int = 0
    """The highest version of any episode."""
    last_accepted: float = 0
    last_live: float = 0
    """When it was last sent an event that was not imported."""
    last_read: float = 0
    """Of the reads that were recorded, which includes some whenever it is behind."""
    last_tool_event: int = 0
    """The position of the latest, so that a pass can tell if any awaits a review for noise."""
    last_removal: int = 0
    """The position of the latest tombstone."""
    erased_through: int = 0
    """The bytes of everything removed up to this position are gone."""
    collected_through: int = 0
    """So are the objects of segments retired up to this one."""
    due: float | None = None
    """No tiering pass has anything to do before this time, under `policy`."""
    policy: str = ""
    next_expiry: float | None = None
    next_cold: float | None = None
    """When the first hot memory goes cold, under `policy`."""
    documents: dict[str, Any] = {}
    """The scope's small documents, so that a worker can tell what is due without a read."""

    @property
    def owner(self) -> Scope:
        return Scope(self.tenant, self.scope)

    @property
    def memories(self) -> int:
        return self.hot + self.cold + self.notes

    def unrefined_for(self, model: str | None) -> int:
        if model is None:
            return 0
        return self.unrefined if model == self.model else self.memories


class RowKey(NamedTuple):
    type: str
    name: str
    position: int


def parse_key(key: str) -> RowKey:
    name, _, rest = key[33:].partition(".")
    return RowKey(key[32], name, int(rest.partition("-")[0], 16))


def row_key(scope_key: str, key: tuple[str, str, int], parts: int) -> str:
    return f"{scope_key}{key[0]}{key[1]}.{key[2]:x}-{parts}"


def parts_of(key: str) -> int:
    return int(key.rpartition("-")[2])


def _row(scope_key: str, key: RowKey, meta: object, body: str = "") -> Row:
    name = f"{scope_key}{key.type}{key.name}.{key.position:x}"
    return Row.of(name, msgspec.json.encode(meta).decode(), body)


def memory_row(scope_key: str, header: Header, content: Content) -> Row:
    body = msgspec.json.encode(content).decode()
    return _row(scope_key, RowKey(MEMORY, header.key, header.position), header, body)


def tombstone_row(scope_key: str, tombstone: Tombstone) -> Row:
    name = digest("".join(tombstone.keys).encode(), 8)
    return _row(scope_key, RowKey(TOMBSTONE, name, tombstone.position), tombstone)


def listing_row(scope_key: str, listing: Listing) -> Row:
    # One record may add a segment and find it dead, so the two rows need different keys.
    position = listing.position + listing.retired
    return _row(scope_key, RowKey(SEGMENT, listing.name, position), listing)


def document_name(name: str) -> str:
    return digest(name.encode(), 8)


def document_row(scope_key: str, document: Document) -> Row:
    key = RowKey(DOCUMENT, document_name(document.name), document.position)
    return _row(scope_key, key, document)


def use_row(scope_key: str, use: Use) -> Row:
    return _row(scope_key, RowKey(USE, use.key, use.position), use)


def deep_row(scope_key: str, key: str, version: int, packed: bytes) -> Row:
    return _row(scope_key, RowKey(DEEP, key, version), None, base64.b64encode(packed).decode())


def deep_of(row: Row) -> bytes | None:
    return base64.b64decode(row.body) if row.body else None


read_header = msgspec.json.Decoder(Header).decode
read_content = msgspec.json.Decoder(Content).decode
read_tombstone = msgspec.json.Decoder(Tombstone).decode
read_listing = msgspec.json.Decoder(Listing).decode
read_document = msgspec.json.Decoder(Document).decode
read_use = msgspec.json.Decoder(Use).decode
read_scope_meta = msgspec.json.Decoder(ScopeMetadata).decode
