"""What a scope holds, worked out from its rows.

Rows may be offered in any order and any number of times, with one result: for each memory the
highest position wins, and a tombstone hides every version up to its own. Ingest and all readers
share this one rule. It is what makes replays, late writes and half-finished moves harmless.
"""

import heapq
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Generic, TypeVar

from msgspec import Struct

from memstream_workers.domain.chronology import Chronology
from memstream_workers.domain.identity import Scope
from memstream_workers.domain.memory import Content, Header, Tier
from memstream_workers.domain.rows import (
    Document,
    Listing,
    Tombstone,
    Use,
    parse_key,
    tombstone_row,
)
from memstream_workers.domain.rules import Rules

T = TypeVar("T")

_RECENT, _FEW = 100, 8


class Stored(Struct, gc=False):
    """The current version of one memory, and where it is. The collector need not walk these."""

    header: Header
    row: str | None = None
    """Its row's key, while it is hot."""
    segment: str | None = None
    """Its segment's name, while it is cold."""
    deep_row: str | None = None
    deep_in_segment: bool = False
    content: Content | None = None
    """Set only while ingest applies the batch that wrote it."""
    use_row: str | None = None

    @property
    def tier(self) -> Tier:
        return "hot" if self.segment is None else "cold"

    @property
    def last_change(self) -> int:
        return parse_key(self.use_row).position if self.use_row else self.header.position

    @property
    def refined(self) -> bool:
        return self.deep_in_segment or self.deep_row is not None


@dataclass(slots=True)
class InRow(Generic[T]):
    value: T
    row: str


@dataclass(slots=True)
class Totals:
    hot: int = 0
    cold: int = 0
    notes: int = 0
    chars: int = 0
    hot_chars: int = 0


@dataclass(slots=True)
class ScopeState:
    scope: Scope
    memories: dict[str, Stored] = field(default_factory=dict)
    """By key. One that has expired stays here until it is removed: check its header."""
    forgotten: dict[str, Tombstone] = field(default_factory=dict)
    """The latest tombstone of each key."""
    rules: Rules = field(default_factory=Rules)
    tombstones: dict[str, Tombstone] = field(default_factory=dict)
    """All of them, by their rows' keys."""
    by_sources: dict[frozenset[str], dict[str, Tombstone]] = field(default_factory=dict)
    """Each key's latest tombstone, among those that cover the same source partitions."""
    forgotten_below: dict[str, int] = field(default_factory=dict)
    """For each source partition, the offset from which on no forget covers its records."""
    unnamed: dict[str, int] = field(default_factory=dict)
    """For each key, the highest position that a rule hides and that no tombstone may name.

    A forget cannot name the memories of a segment that is unreadable at the time.
    """
    catalogue: dict[str, InRow[Listing]] = field(default_factory=dict)
    live_rows: dict[str, int] = field(default_factory=dict)
    """For each segment that could be read, how many of its rows are current."""
    unreadable: dict[str, str] = field(default_factory=dict)
    """Why each other segment could not be. While there are any, the state is partial."""
    documents: dict[str, InRow[Document]] = field(default_factory=dict)
    derived: set[str] = field(default_factory=set)
    """The keys of memories that are not episodes."""
    hidden: dict[str, str] = field(default_factory=dict)
    """For the key of each hidden memory, the request that hides it. They are in `memories`."""
    unrefined: dict[str, None] = field(default_factory=dict)
    totals: Totals = field(default_factory=Totals)
    highest: int = 0
    """The highest position of any row seen."""
    last_episode: int = 0
    last_accepted: float = 0
    last_removal: int = 0
    changed: set[str] = field(default_factory=set)
    """Keys whose entry changed. Whoever owns the state drains this, and `garbage`."""
    garbage: set[str] = field(default_factory=set)
    """The keys of rows that were superseded."""
    _chronology: Chronology[Stored] | None = field(default=None, compare=False)

    @property
    def episodes(self) -> Chronology[Stored]:
        if self._chronology is None or self._chronology.is_mostly_gone:
            self._chronology = Chronology(self.memories)
        return self._chronology

    def live(self, key: str, now: float) -> Stored | None:
        """The memory, if a read may return it."""
        stored = self.memories.get(key)
        return stored if stored is not None and stored.header.shown(now) else None

    def held(self, key: str, now: float) -> Stored | None:
        """As `live`, but also if it is hidden."""
        stored = self.memories.get(key)
        return None if stored is None or stored.header.expired(now) else stored

    def just_before(self, version: int, tags: tuple[str, ...]) -> list[Header]:
        """The few episodes before one with these fields in its session, the last first."""
        recent = (stored.header for stored in islice(self.episodes.before(version), _RECENT))
        own = (header for header in recent if header.tags[:1] == tags[:1])
        return heapq.nlargest(_FEW, own, key=lambda header: header.order)

    def document(self, name: str) -> Document | None:
        found = self.documents.get(name)
        return None if found is None else found.value

    def value_of(self, name: str, default: Any = None) -> Any:
        return self.documents[name].value.value if name in self.documents else default

    def segments(self) -> list[Listing]:
        return [entry.value for entry in self.catalogue.values() if not entry.value.retired]

    def certain(self, stored: Stored) -> bool:
        """False if an unreadable segment may hold a later row of this memory."""
        return stored.segment is None or all(
            self.catalogue[name].value.position < stored.header.position for name in self.unreadable
        )

    def buried(self, header: Header) -> bool:
        if not self.tombstones:
            return False
        return self._named(header) or any(
            header.version <= rule.position for rule in self.rules.of(header.tags)
        )

    def forgets_of(self, key: str) -> list[Tombstone]:
        """Its latest tombstone, and earlier ones that may keep other source records out."""
        indexes = self.forgotten, *self.by_sources.values()
        return [latest[key] for latest in indexes if key in latest]

    def _named(self, header: Header) -> bool:
        tombstone = self.forgotten.get(header.key)
        return tombstone is not None and header.version <= tombstone.position

    def _note_buried(self, header: Header) -> None:
        if not self._named(header):
            self.unnamed[header.key] = max(header.position, self.unnamed.get(header.key, 0))

    def offer_memory(self, new: Stored) -> None:
        self.highest = max(self.highest, new.header.position)
        old = self.memories.get(new.header.key)
        if buried := self.buried(new.header):
            self._note_buried(new.header)
        if buried or (old is not None and self._rank(old) >= self._rank(new)):
            if new.row is not None and (old is None or old.row != new.row):
                self.garbage.add(new.row)
            return
        if old is not None:
            self._drop(old)
            if old.header.version == new.header.version:
                new.content = new.content or old.content
                if old.deep_row is not None and not new.deep_in_segment:
                    new.deep_row = old.deep_row
                    self.garbage.discard(old.deep_row)
        self.memories[new.header.key] = new
        self._count(new, 1)

    def offer_deep(self, row: str) -> None:
        """Unlike other rows, this one must be offered after its memory."""
        _, key, version = parse_key(row)
        stored = self.memories.get(key)
        if stored is None or stored.header.version != version or stored.deep_in_segment:
            self.garbage.add(row)
            return
        stored.deep_row = row
        self.garbage.discard(row)
        self.unrefined.pop(key, None)
        self.changed.add(key)

    def offer_use(self, row: str, use: Use) -> None:
        """After its memory, too. A row that is written later, hot or cold, includes the use."""
        self.highest = max(self.highest, use.position)
        stored = self.memories.get(use.key)
        is_amended = stored and stored.row and stored.header.position == use.amends
        if not (stored and is_amended) or stored.last_change > use.position:
            self.garbage.add(row)
            return
        if stored.use_row and stored.use_row != row:
            self.garbage.add(stored.use_row)
        stored.header, stored.use_row = use.applied_to(stored.header), row
        self.changed.add(use.key)

    def overtaken(self, copies: Iterable[Stored]) -> list[Stored]:
        """The hot memories that were read after these copies of them were made."""
        return [
            stored
            for copy in copies
            if (stored := self.memories.get(copy.header.key)) and stored.use_row
            if stored.header.position == copy.header.position
            if stored.header.uses != copy.header.uses
        ]

    def offer_tombstone(self, tombstone: Tombstone) -> None:
        self.highest = max(self.highest, tombstone.position)
        self.last_removal = max(self.last_removal, tombstone.position)
        self.tombstones[tombstone_row(self.scope.key, tombstone).key] = tombstone
        for source, end in tombstone.source_ends.items():
            name = source.partition("@")[0]
            self.forgotten_below[name] = max(end, self.forgotten_below.get(name, 0))
        indexes = [self.forgotten]
        if tombstone.source_ends:
            indexes.append(self.by_sources.setdefault(frozenset(tombstone.source_ends), {}))
        for key in tombstone.keys:
            for latest in indexes:
                if key not in latest or latest[key].position < tombstone.position:
                    latest[key] = tombstone
            if self.unnamed.get(key, 0) <= tombstone.position:
                self.unnamed.pop(key, None)
            if (stored := self.memories.get(key)) is not None and self._named(stored.header):
                self._drop(stored)
        if tombstone.tags is None:
            return
        self.rules.add(tombstone)
        tags = frozenset(tombstone.tags)
        for stored in [s for s in self.memories.values() if tags.issubset(s.header.tags)]:
            if stored.header.version <= tombstone.position:
                self._note_buried(stored.header)
                self._drop(stored)

    def drop_spent_tombstones(self) -> None:
        """Those become garbage that hide only what later ones hide too."""
        needed = {self.last_removal, *(rule.position for rule in self.rules)}
        for latest in (self.forgotten, *self.by_sources.values()):
            needed.update(tombstone.position for tombstone in latest.values())
        for row in [row for row, each in self.tombstones.items() if each.position not in needed]:
            del self.tombstones[row]
            self.garbage.add(row)

    def offer_listing(self, row: str, listing: Listing) -> None:
        """Offer a segment's listing before its rows."""
        self.highest = max(self.highest, listing.position)
        old = self.catalogue.get(listing.name)
        if old is not None and old.row != row:
            wins = (listing.retired, listing.position) > (old.value.retired, old.value.position)
            self.garbage.add(old.row if wins else row)
            if not wins:
                return
        self.catalogue[listing.name] = InRow(listing, row)
        if listing.retired:
            self.unreadable.pop(listing.name, None)
            if self.live_rows.get(listing.name):
                for stored in [s for s in self.memories.values() if s.segment == listing.name]:
                    self._drop(stored)
            self.live_rows.pop(listing.name, None)

    def offer_segment(self, name: str, entries: Iterable[Stored]) -> None:
        self.unreadable.pop(name, None)
        self.live_rows.setdefault(name, 0)
        for stored in entries:
            self.offer_memory(stored)

    def offer_document(self, row: str, document: Document) -> None:
        self.highest = max(self.highest, document.position)
        old = self.documents.get(document.name)
        if old is not None and old.value.position > document.position:
            self.garbage.add(row)
            return
        if old is not None and old.row != row:
            self.garbage.add(old.row)
        self.documents[document.name] = InRow(document, row)

    def _rank(self, stored: Stored) -> tuple[int, int]:
        """A cold copy beats the hot row it was made from, and a compacted copy beats that."""
        if stored.segment is None:
            return stored.header.position, -1
        return stored.header.position, self.catalogue[stored.segment].value.position

    def _drop(self, stored: Stored) -> None:
        del self.memories[stored.header.key]
        self.garbage.update(filter(None, (stored.row, stored.deep_row, stored.use_row)))
        self._count(stored, -1)

    def _count(self, stored: Stored, sign: int) -> None:
        header, totals = stored.header, self.totals
        self.changed.add(header.key)
        totals.chars += sign * header.size
        if stored.segment is not None:
            totals.cold += sign
            self.live_rows[stored.segment] = self.live_rows.get(stored.segment, 0) + sign
        else:
            totals.hot_chars += sign * header.size
            totals.hot += sign * (header.layer == "episode")
            totals.notes += sign * (header.layer == "note")
        if sign < 0:
            self.derived.discard(header.key)
            self.hidden.pop(header.key, None)
            self.unrefined.pop(header.key, None)
            return
        if header.hiding and header.hidden:
            self.hidden[header.key] = header.hiding.request
        if header.layer != "episode":
            self.derived.add(header.key)
        else:
            self.last_episode = max(self.last_episode, header.version)
            self.last_accepted = max(self.last_accepted, header.accepted)
            if self._chronology is not None:
                self._chronology.add(header)
        if not stored.refined and header.layer in ("episode", "note"):
            self.unrefined[header.key] = None
