"""Working out which rows of some archive objects still count, by the rule that readers use."""

import math
from collections.abc import Iterator, Sequence

from memstream_workers.domain import rows
from memstream_workers.domain.identity import Scope
from memstream_workers.domain.rows import Row, ScopeMetadata
from memstream_workers.domain.state import ScopeState, Stored
from memstream_workers.stores.cold.archive import METADATA, Archive, Object, metadata_row
from memstream_workers.stores.cold.segments import ColdStore, Damaged, Segment


class Leaf:
    """The objects of one prefix. They need not hold all the rows of their scopes.

    Making one blocks, and raises what `Archive.read` does. It holds no texts but compressed ones.
    """

    def __init__(self, cold: ColdStore, objects: Sequence[Object], *, whole: bool = False) -> None:
        """If `whole`, the states include every cold memory."""
        self.states: dict[str, ScopeState] = {}
        self.scope_metas: dict[str, ScopeMetadata] = {}
        self._cold = cold
        self._contents = list(cold.bucket.each(Archive(cold.bucket).read, objects))
        self._uses: list[Row] = []
        self._new: set[str] = set()
        """The keys of the rows that no merge has looked at beside the others."""
        merged = sum(not each.waits_since for each in objects)
        for each, contents in zip(objects, self._contents, strict=True):
            for row in contents.rows(bodies=False):
                self._offer(row)
                if each.waits_since or merged > 1:
                    self._new.add(row.key)
        self._offer_segments(whole)
        self._offer_uses()
        for state in self.states.values():
            state.drop_spent_tombstones()

    def current(self) -> Iterator[Row]:
        """Each row that still counts, once, apart from the scope metadata."""
        seen = {key for state in self.states.values() for key in state.garbage}
        for contents in self._contents:
            for row in contents.rows(bodies=True):
                if row.key not in seen and row.key[32] != METADATA:
                    seen.add(row.key)
                    yield row

    def metadata_rows(self) -> Iterator[Row]:
        return (metadata_row(key, each) for key, each in self.scope_metas.items())

    def _offer(self, row: Row) -> None:
        key, kind = row.key[:32], row.key[32]
        if (state := self.states.get(key)) is None:
            state = self.states[key] = ScopeState(Scope.nameless(key))
        if kind == rows.MEMORY:
            state.offer_memory(Stored(rows.read_header(row.meta), row.key))
        elif kind == METADATA:
            new, old = rows.read_scope_meta(row.meta), self.scope_metas.get(key)
            self.scope_metas[key] = old if old and old.position > new.position else new
        elif kind == rows.DOCUMENT:
            if (document := rows.read_document(row.meta)).name.startswith(rows.OUTBOX):
                state.garbage.add(row.key)  # It was copied in passing, and may name forgotten ids.
            else:
                state.offer_document(row.key, document)
        elif kind == rows.TOMBSTONE:
            state.offer_tombstone(rows.read_tombstone(row.meta))
        elif kind == rows.SEGMENT:
            state.offer_listing(row.key, rows.read_listing(row.meta))
        elif kind == rows.USE:
            self._uses.append(row)

    def _offer_segments(self, whole: bool) -> None:
        """So a hot row is dropped for its cold copy only once that has been read."""
        wanted = [
            (state, name)
            for state in self.states.values()
            if state.catalogue
            for name in ([s.name for s in state.segments()] if whole else self._unchecked(state))
        ]

        def read(pair: tuple[ScopeState, str]) -> Segment | Damaged:
            try:
                return self._cold.read(pair[0].scope.key, pair[1])
            except Damaged as error:
                return error

        for (state, name), found in zip(wanted, self._cold.bucket.each(read, wanted), strict=True):
            if isinstance(found, Damaged):
                state.unreadable[name] = str(found)
            else:
                state.offer_segment(name, found.entries())

    def _unchecked(self, state: ScopeState) -> list[str]:
        """The segments that may supersede hot rows with which they were never compared."""
        hot = state.memories.values()
        oldest = min((s.header.position for s in hot), default=math.inf)
        oldest_new = min((s.header.position for s in hot if s.row in self._new), default=math.inf)
        return [
            name
            for name, entry in state.catalogue.items()
            if not entry.value.retired
            and entry.value.position > (oldest if entry.row in self._new else oldest_new)
        ]

    def _offer_uses(self) -> None:
        """A use stays while the row that it amends may be in another object."""
        for row in self._uses:
            state, use = self.states[row.key[:32]], rows.read_use(row.meta)
            stored, tombstone = state.memories.get(use.key), state.forgotten.get(use.key)
            reached = stored.header.position if stored else tombstone.position if tombstone else 0
            if reached >= use.amends:
                state.offer_use(row.key, use)
