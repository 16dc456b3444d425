"""One batch's changes to one scope: what a record's handler works with."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

from memstream_workers import importance, keys
from memstream_workers.memory import Content, Header, Layer
from memstream_workers.scopes.state import ScopeState, Stored
from memstream_workers.scopes.store import Store
from memstream_workers.settings import Settings
from memstream_workers.storage import rows
from memstream_workers.storage.cold import ColdRow
from memstream_workers.storage.parts import Row
from memstream_workers.storage.rows import Document, Listing, Tombstone

_digestible = msgspec.json.Encoder(order="sorted").encode


def content_digest(content: Content) -> str:
    return keys.digest(_digestible(content), 12)


class Edit:
    """Each change shows in `state` at once, and reaches Milvus when the batch is written.

    A record may be applied again, to a state that already holds it and later ones. So every
    method here does nothing to a row whose position is at or past the record's.
    """

    def __init__(self, state: ScopeState, store: Store, settings: Settings) -> None:
        self.state = state
        self.store = store
        self.settings = settings
        self.position = 0
        """That of the record being applied."""
        self.rows: dict[str, Row] = {}
        self.texts: dict[str, str] = {}
        """By row key, what needs a quick vector."""
        self.deep: dict[str, tuple[Row, bytes]] = {}
        self.erased_through = 0
        self.collected_through = 0
        self.outcomes: Counter[str] = Counter()
        self.accepted: list[float] = []
        """When each event that was stored was accepted."""
        self.refined: list[float] = []
        self._sources_changed = False

    def put(self, header: Header, content: Content) -> bool:
        """Store a hot row. False if it is superseded or forgotten already."""
        old = self.state.memories.get(header.key)
        if (old is not None and old.header.position >= header.position) or self.state.buried(
            header
        ):
            return False
        row = rows.memory_row(self.state.scope.key, header, content)
        self.rows[row.key], self.texts[row.key] = row, content.text
        self.state.offer_memory(Stored(header, row.key, content=content))
        self._sources_changed |= old is not None and old.header.digest != header.digest
        return True

    def put_derived(
        self, content: Content, layer: Layer, at: float, sources: Sequence[tuple[str, str]] = ()
    ) -> bool:
        """Store a note or summary that drew on the episodes with these (key, digest) pairs.

        False if any of them is gone or changed. It expires with the first of them to expire.
        """
        found = [self.state.live(key, at) for key, _ in sources]
        pairs = zip(found, sources, strict=True)
        if any(stored is None or stored.header.digest != digest for stored, (_, digest) in pairs):
            return False
        expiries = [s.header.expires for s in found if s and s.header.expires is not None]
        header = Header(
            key=keys.memory_key(content.id),
            version=self.position,
            position=self.position,
            digest=content_digest(content),
            accepted=at,
            touched=at,
            layer=layer,
            size=len(content.text),
            importance=importance.initial(content),
            expires=min(expiries, default=None),
            sources=tuple(sources),
        )
        return self.put(header, content)

    def restamp(self, changes: Iterable[tuple[Stored, dict[str, Any]]]) -> None:
        """Write these memories again, hot, each with some fields of its header changed."""
        due = {
            s.header.key: (s, fields) for s, fields in changes if s.header.position < self.position
        }
        for header, content, packed in self.read([stored for stored, _ in due.values()]):
            stored, fields = due[header.key]
            self.put(msgspec.structs.replace(header, position=self.position, **fields), content)
            if stored.segment is not None:
                self.outcomes["promoted"] += 1
            if stored.deep_in_segment and packed is not None:
                self.put_deep(header.key, header.version, packed)

    def read(self, wanted: Sequence[Stored]) -> list[ColdRow]:
        """Bodies, including those that this batch has yet to write."""
        here = [ColdRow(s.header, s.content, None) for s in wanted if s.content and s.row]
        elsewhere = [stored for stored in wanted if not (stored.content and stored.row)]
        return here + self.store.read(self.state.scope, elsewhere)

    def put_deep(self, key: str, version: int, packed: bytes) -> None:
        row = rows.deep_row(self.state.scope.key, key, version, packed)
        self.deep[row.key] = row, packed
        self.state.offer_deep(row.key, key, version, None)

    def remove(self, memory_keys: Iterable[str], **selection: Any) -> None:
        """Hide these keys' versions so far, for good, with all that was derived from them.

        `selection` holds further fields of the `Tombstone`.
        """
        doomed = set(memory_keys)
        doomed.update(self._orphaned(doomed))
        if doomed or selection:
            tombstone = Tombstone(self.position, sorted(doomed), **selection)
            row = rows.tombstone_row(self.state.scope.key, tombstone)
            if not self._has(tombstone):
                self.rows[row.key] = row
                self.state.offer_tombstone(tombstone)

    def _has(self, tombstone: Tombstone) -> bool:
        if tombstone.tags is not None and tombstone.position not in self.state.rules:
            return False
        known = (self.state.forgotten.get(key) for key in tombstone.keys)
        return all(other is not None and other.position >= tombstone.position for other in known)

    def _orphaned(self, doomed: set[str]) -> list[str]:
        """The derived memories that have lost a source, or are about to."""
        memories, forgotten = self.state.memories, self.state.forgotten

        def lost(key: str, digest: str) -> bool:
            stored = memories.get(key)
            if stored is None:
                return key in forgotten or key in doomed  # If not, its segment is unreadable.
            removed = key in doomed and stored.header.version <= self.position
            return removed or stored.header.digest != digest

        return [
            key
            for key in self.state.derived
            if (header := memories[key].header).version <= self.position
            and any(lost(*source) for source in header.sources)
        ]

    def list_segment(self, listing: Listing) -> None:
        row = rows.listing_row(self.state.scope.key, listing)
        self.rows[row.key] = row
        self.state.offer_listing(row.key, listing)

    def retire(self, name: str) -> None:
        self.list_segment(Listing(name, self.position, retired=True))

    def put_document(self, name: str, value: Any) -> None:
        old = self.state.document(name)
        if old is None or old.position < self.position or self._is_pending(name):
            document = Document(name, self.position, value)
            row = rows.document_row(self.state.scope.key, document)
            self.rows[row.key] = row
            self.state.offer_document(row.key, document)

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
