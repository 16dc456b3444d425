"""One batch's changes to one scope: what a record's handler works with."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec

from memstream_workers.domain import identity, importance, rows
from memstream_workers.domain.documents import TypedDocument
from memstream_workers.domain.memory import Content, Header, Layer, PackedMemory
from memstream_workers.domain.note import ANY_DIGEST, tags_of
from memstream_workers.domain.policy import Policy
from memstream_workers.domain.rows import Document, Listing, Row, Tombstone, Use
from memstream_workers.domain.state import ScopeState, Stored

_digestible = msgspec.json.Encoder(order="sorted").encode


def content_digest(content: Content) -> str:
    return identity.digest(_digestible(content), 12)


class ReadSegment(NamedTuple):
    size: int
    entries: list[Stored]


@dataclass(frozen=True, slots=True)
class Needs:
    """What the writer must read for a record, which cannot read anything itself."""

    bodies: Sequence[Stored] = ()
    segments: Sequence[str] = ()


@dataclass(slots=True)
class Fetched:
    """As much of a record's `Needs` as could be read."""

    bodies: dict[str, PackedMemory] = field(default_factory=dict)
    segments: dict[str, ReadSegment] = field(default_factory=dict)
    lost: set[str] = field(default_factory=set)
    """Segments that are missing or corrupt, and not just out of reach or too new."""


@dataclass(frozen=True, slots=True)
class ApplyRules:
    """What applying a record depends on, besides the record and its scope."""

    policy: Policy
    model: str | None
    is_wish: Callable[[str], bool]
    """Whether a text asks to remember or forget something."""
    publishes: bool
    """Whether the change feed is on."""


class Edit:
    """Each change shows in `state` at once, and reaches Milvus when the batch is written.

    A record may be applied again, to a state that already holds it and later ones. So every
    method here does nothing to a row whose position is at or past the record's.
    """

    def __init__(self, state: ScopeState, rules: ApplyRules) -> None:
        self.state = state
        self.rules = rules
        self.fetched = Fetched()
        self.position = 0
        """That of the record being applied."""
        self.rows: dict[str, Row] = {}
        self.deep: dict[str, tuple[Row, bytes]] = {}
        self.erased_through = 0
        self.collected_through = 0
        self.last_tool_event = 0
        self.reload = False
        """Readers cannot work out this batch's effect from its rows, and must load the scope."""
        self.drop_old_vectors = False
        """Other models' vectors may go, once this batch is written."""
        self.outcomes: Counter[str] = Counter()
        self.accepted: list[float] = []
        """When each event that was stored was accepted."""
        self.refined: list[float] = []
        self.effects: list[tuple[Stored | None, Stored | None]] = []
        """Each memory that the record wrote or removed, as it was before and is after."""
        self._sources_changed = False
        self._retirements: list[str] = []

    def _write(self, row: Row) -> None:
        self.rows[row.key] = row
        # A crash may have left some parts of this very row, which the load took for garbage.
        self.state.garbage.discard(row.key)

    def put(self, header: Header, content: Content) -> bool:
        """Store a hot row. False if it is superseded or forgotten already."""
        old = self.state.memories.get(header.key)
        superseded = old is not None and old.header.position >= header.position
        if superseded or self.state.buried(header):
            return False
        row = rows.memory_row(self.state.scope.key, header, content)
        self._write(row)
        self.state.offer_memory(new := Stored(header, row.key, content=content))
        self.effects.append((old, new))
        self._sources_changed |= old is not None and (
            old.header.digest != header.digest or header.hidden > old.header.hidden
        )
        return True

    def put_derived(
        self, content: Content, layer: Layer, at: float, sources: Sequence[tuple[str, str]] = ()
    ) -> bool:
        """Store a note or summary that drew on the episodes with these (key, digest) pairs.

        False if any of them is gone or changed. It expires with the first of them, or sooner.
        """
        if (found := self.sources(sources, at)) is None:
            return False
        expiries = [header.expires for header in found if header.expires is not None]
        if content.ttl_s is not None and content.time is not None:
            expiries.append(content.time + content.ttl_s)
        old = self.state.memories.get(identity.memory_key(content.id))
        header = Header(
            key=identity.memory_key(content.id),
            version=self.position,
            position=self.position,
            digest=content_digest(content),
            accepted=at,
            touched=at,
            layer=layer,
            size=len(content.text),
            importance=importance.initial(content),
            expires=min(expiries, default=None),
            tags=tags_of(content),
            sources=tuple(sources),
            # A note is written again when it moves or gains a source, with the same text.
            votes=old.header.votes if old and old.header.size == len(content.text) else (),
        )
        return self.put(header, content)

    def sources(self, sources: Sequence[tuple[str, str]], at: float) -> list[Header] | None:
        """The headers of the episodes with these (key, digest) pairs, unless one is not there."""
        found = [
            stored.header
            for key, digest in sources
            if (stored := self.state.live(key, at))
            and digest in (stored.header.digest, ANY_DIGEST)
            and stored.header.version <= self.position
        ]
        return found if len(found) == len(sources) else None

    def may_restamp(self, stored: Stored) -> bool:
        """Writing an old version again would put it above the one that cannot be read."""
        return stored.header.position < self.position and self.state.certain(stored)

    def body(self, stored: Stored) -> PackedMemory | None:
        """None unless it was read, and the memory may be written again."""
        body = self.fetched.bodies.get(stored.header.key)
        # A body that this batch has yet to write is still at hand.
        if body is None and stored.content and stored.row:
            body = PackedMemory(stored.header, stored.content, None)
        return body if self.may_restamp(stored) else None

    def restamp(self, changes: Iterable[tuple[Stored, dict[str, Any]]]) -> None:
        """Write these memories again, hot, each with some fields of its header changed."""
        for stored, fields in list(changes):
            if (body := self.body(stored)) is None:
                continue
            header, content, packed = body
            self.put(msgspec.structs.replace(header, position=self.position, **fields), content)
            if stored.segment is not None:
                self.outcomes["promoted"] += 1
            if stored.deep_in_segment and packed is not None:
                self.put_deep(header.key, header.version, packed)

    def put_use(self, stored: Stored, touched: float, uses: int) -> None:
        """Of a hot memory."""
        if stored.last_change < self.position:
            use = Use(stored.header.key, self.position, stored.header.position, touched, uses)
            row = rows.use_row(self.state.scope.key, use)
            self._write(row)
            self.state.offer_use(row.key, use)

    def put_deep(self, key: str, version: int, packed: bytes) -> None:
        row = rows.deep_row(self.state.scope.key, key, version, packed)
        self.deep[row.key] = row, packed
        self.state.offer_deep(row.key)

    def remove(self, memory_keys: Iterable[str], **selection: Any) -> None:
        """Remove these keys' versions so far, for good, with all that was derived from them.

        `selection` holds further fields of the `Tombstone`.
        """
        doomed = set(memory_keys)
        doomed.update(self._parts_of(doomed))
        doomed.update(self._orphaned(doomed))
        if doomed or selection:
            tombstone = Tombstone(self.position, sorted(doomed), **selection)
            if not self._has(tombstone):
                self._bury(self._counted(tombstone))

    def schedule_erasure(self) -> None:
        """Have the next pass take superseded text out of the files, as it does after a forget."""
        if self.state.last_removal < self.position:
            self._bury(Tombstone(self.position, []))

    def _bury(self, tombstone: Tombstone) -> None:
        self._write(rows.tombstone_row(self.state.scope.key, tombstone))
        memories = self.state.memories
        held = [memories[key] for key in tombstone.keys if key in memories]
        self.state.offer_tombstone(tombstone)
        self.effects += [(old, None) for old in held if old.header.key not in memories]

    def _counted(self, tombstone: Tombstone) -> Tombstone:
        found = (self.state.held(key, tombstone.at) for key in tombstone.keys)
        layers = Counter(s.header.layer for s in found if s and s.header.version <= self.position)
        return msgspec.structs.replace(tombstone, episodes=layers["episode"], notes=layers["note"])

    def _has(self, tombstone: Tombstone) -> bool:
        if tombstone.tags is not None and not self.state.rules.cover(tombstone):
            return False
        known = (self.state.forgotten.get(key) for key in tombstone.keys)
        return all(other is not None and other.position >= tombstone.position for other in known)

    def _parts_of(self, doomed: set[str]) -> list[str]:
        """What requests to forget cut out of these episodes."""
        headers = (self.state.memories[key].header for key in self.state.hidden if doomed)
        return [
            header.key
            for header in headers
            if header.cut and header.cut.key in doomed and header.version <= self.position
        ]

    def _orphaned(self, doomed: set[str]) -> list[str]:
        """The derived memories that have lost a source, or are about to."""
        memories, forgotten, hidden = self.state.memories, self.state.forgotten, self.state.hidden

        def lost(key: str, digest: str) -> bool:
            stored = memories.get(key)
            if stored is None:
                return key in forgotten or key in doomed  # If not, its segment is unreadable.
            removed = key in doomed and stored.header.version <= self.position
            changed = digest not in (stored.header.digest, ANY_DIGEST)
            return removed or (changed and self.state.certain(stored))

        return [
            key
            for key in self.state.derived
            if (header := memories[key].header).version <= self.position
            and any(
                lost(source, digest) or (source in hidden and not header.hidden)
                for source, digest in header.sources
            )
        ]

    def list_segment(self, listing: Listing) -> None:
        row = rows.listing_row(self.state.scope.key, listing)
        self._write(row)
        self.state.offer_listing(row.key, listing)
        if listing.retired:
            self._retirements.append(row.key)

    def retire(self, name: str) -> None:
        self.list_segment(Listing(name, self.position, retired=True))

    def put_document(self, name: str, value: Any) -> None:
        old = self.state.document(name)
        if old is None or old.position < self.position or self._is_pending(name):
            document = Document(name, self.position, value)
            row = rows.document_row(self.state.scope.key, document)
            self._write(row)
            self.state.offer_document(row.key, document)

    def keep(self, document: TypedDocument) -> None:
        self.put_document(document.name, msgspec.to_builtins(document))

    def _is_pending(self, name: str) -> bool:
        stored = self.state.documents[name]
        return stored.value.position == self.position and stored.row in self.rows

    def finish_record(self, *, after_crash: bool) -> None:
        """Follow up what the record's changes imply."""
        if self._sources_changed or after_crash:
            self.remove([])
            self._sources_changed = False
        for name in [name for name, live in self.state.live_rows.items() if not live]:
            if self.state.catalogue[name].value.position <= self.position:
                self.retire(name)

    def finish_batch(self) -> None:
        """A segment must not be retired before the rows that replace its own are written."""
        for key in self._retirements:
            if key in self.rows:
                self.rows[key] = self.rows.pop(key)
