"""A scope's sketch: loading it, keeping it current, and reading the memories that it points to."""

from collections.abc import Collection, Iterable
from contextlib import suppress

import numpy as np
from more_itertools import chunked, map_reduce

from memstream.errors import Unavailable
from memstream_workers.domain import rows
from memstream_workers.domain.identity import Scope
from memstream_workers.domain.memory import Memory, PackedMemory, Tier
from memstream_workers.domain.packing import unpack
from memstream_workers.domain.rows import DEEP, MEMORY, SEGMENT, TOMBSTONE, USE, Listing
from memstream_workers.domain.state import ScopeState
from memstream_workers.index.postings import Ints
from memstream_workers.index.sketch import HOT, Sketch
from memstream_workers.ranking.query import Query
from memstream_workers.scopes import hot_pieces
from memstream_workers.scopes.store import Store, superseded
from memstream_workers.stores.cold.segments import Damaged, Indexed, Reader
from memstream_workers.support.turns import give_way
from memstream_workers.text.quick import quick_embedder

_ROWS_AT_ONCE = 1000
_USE_BYTES = 150


class Sketched:
    """Every method blocks, and raises Unavailable if Milvus does not answer."""

    def __init__(self, store: Store, scope: Scope, position: int) -> None:
        self._store = store
        self.position = position
        self.state = ScopeState(scope)
        """Its tombstones and its catalogue. The memories are in `sketch` instead."""
        self.sketch = Sketch()
        self._readers: list[Reader] = []
        """By `source`."""
        self._sources: dict[str, int] = {}
        self._uses: dict[str, int] = {}
        """By key, the position of each memory's latest `Use`."""
        self._buried_rows = 0

    @property
    def nbytes(self) -> int:
        readers = sum(reader.nbytes for reader in self._readers)
        return self.sketch.nbytes + readers + _USE_BYTES * len(self._uses)

    def load(self) -> None:
        hot, scope_key = self._store.hot, self.state.scope.key
        keys = hot.rows.keys(scope_key)
        self._offer_others(key for key in keys if key[32] in (TOMBSTONE, SEGMENT))
        self._note_uses(key for key in keys if key[32] == USE)
        absent = {key for key in keys if key[32] == MEMORY}
        self.sketch.reserve(len(absent) + sum(listing.rows for listing in self.state.segments()))
        with suppress(Unavailable):  # Milvus has all that they hold.
            for _, found in self._store.cold.hot_pieces.of(scope_key) if absent else ():
                if found is not None:
                    own = hot_pieces.row_keys(scope_key, found)
                    current = np.array([key in absent for key in own])
                    self.sketch.add_hot(*found, current=current)
                    absent.difference_update(own)
                    give_way()
        self._add_hot(absent)
        self.read_segments()
        if hot.model is not None and len(unrefined := self.sketch.unrefined()) and hot.deep.open():
            self._refine(hot_pieces.deep_keys(hot, scope_key, self.sketch.versions(unrefined)))

    def catch_up(self, keys: Collection[str]) -> bool:
        """As `Store.catch_up`."""
        by_type = map_reduce(keys, lambda key: key[32])
        missing = self._offer_others([*by_type.get(TOMBSTONE, ()), *by_type.get(SEGMENT, ())])
        missing |= self._add_hot(by_type.get(MEMORY, ()))
        self._note_uses(by_type.get(USE, ()))
        self.read_segments(retry=False)
        if DEEP in by_type and self._store.hot.deep.open():
            self._refine(by_type[DEEP])
        gone = [key for key in map(rows.parse_key, missing) if not superseded(self.state, key)]
        held = self.sketch.find(key.name for key in gone if key.type == MEMORY)
        positions = self.sketch.rows["position"][held].tolist()
        latest = dict(zip(self.sketch.keys(held), positions, strict=True))
        return all(latest.get(key.name, -1) >= key.position for key in gone)

    def _offer_others(self, keys: Iterable[str]) -> set[str]:
        """Tombstones and listings. Returns the keys of those that are gone."""
        missing = set(keys)
        for row in self._store.hot.rows.get(missing, bodies=False) if missing else ():
            missing.discard(row.key)
            if row.key[32] == SEGMENT:
                self.state.offer_listing(row.key, rows.read_listing(row.meta))
            else:
                self.state.offer_tombstone(tombstone := rows.read_tombstone(row.meta))
                if len(self.sketch):
                    self.sketch.bury(dict.fromkeys(tombstone.keys, tombstone.position))
        self.state.garbage.clear()
        return missing

    def _note_uses(self, keys: Iterable[str]) -> None:
        for _, key, position in map(rows.parse_key, keys):
            self._uses[key] = max(position, self._uses.get(key, 0))

    def _add_hot(self, keys: Iterable[str]) -> set[str]:
        missing = set(keys)
        for some in chunked(list(missing), _ROWS_AT_ONCE):
            if found := self._store.hot.rows.get(some):
                self.sketch.add_hot(*hot_pieces.piece_of(found, ()))
                missing.difference_update(row.key for row in found)
        return missing

    def _refine(self, deep_keys: Iterable[str]) -> None:
        for some in chunked(deep_keys, _ROWS_AT_ONCE):
            self.sketch.refine(hot_pieces.vectors_of(self._store.hot.deep.get(some)))

    def read_segments(self, *, retry: bool = True) -> None:
        """Take in the catalogue's new segments, and drop those that it has retired."""
        state, sketch, cold = self.state, self.sketch, self._store.cold

        def read(listing: Listing) -> Indexed | str:
            try:
                return cold.indexed(state.scope.key, listing.name)
            except (Damaged, Unavailable) as error:
                return str(error)

        new = [each for each in state.segments() if each.name not in self._sources]
        new = [each for each in new if retry or each.name not in state.unreadable]
        for listing, found in zip(new, cold.bucket.each(read, new), strict=True):
            if isinstance(found, str):
                state.unreadable[listing.name] = found
                continue
            state.unreadable.pop(listing.name, None)
            source = self._sources[listing.name] = len(self._readers)
            self._readers.append(found.reader)
            sketch.add(found.piece, range(len(found.piece.rows)), source, listing.position)
            give_way()
        for name in [name for name in self._sources if state.catalogue[name].value.retired]:
            sketch.kill(np.flatnonzero(sketch.rows["source"] == self._sources.pop(name)))
        self._bury_new()
        sketch.settle()

    def _bury_new(self) -> None:
        new, forgotten = np.arange(self._buried_rows, len(self.sketch)), self.state.forgotten
        keys = self.sketch.keys(new) if len(new) < len(forgotten) else forgotten
        self.sketch.bury({key: forgotten[key].position for key in keys if key in forgotten})
        self._buried_rows = len(self.sketch)

    def nearest(self, query: Query, limit: int) -> Ints:
        """The hot rows that Milvus' vector index puts first. None, if it has no real one."""
        hot, scope_key = self._store.hot, self.state.scope.key
        if not hot.rows.is_indexed:
            return np.zeros(0, np.intp)
        if query.deep is not None and hot.deep.open():
            found = hot.deep.nearest(scope_key, query.deep.tolist(), limit)
        else:
            (quick,) = quick_embedder().index_vectors([query.head])
            found = hot.rows.nearest(scope_key, quick.tolist(), limit)
        keys = (key for key in map(rows.parse_key, found) if key.type in (MEMORY, DEEP))
        return self.sketch.find(key.name for key in keys)

    def read(
        self, wanted: Ints, unreadable: dict[str, str], *, deep: bool
    ) -> dict[int, Memory | None]:
        """By row. None for one that has moved or gone, and nothing for one that is `unreadable`."""
        sketch, scope_key = self.sketch, self.state.scope.key
        is_hot = sketch.rows["source"][wanted] == HOT
        packed = self._read_hot(wanted[is_hot]) | self._read_cold(wanted[~is_hot], unreadable)
        vectors = {}
        if deep and len(refined := wanted[sketch.rows["deep_parts"][wanted] > 0]):
            pairs = zip(sketch.versions(refined), sketch.rows["deep_parts"][refined], strict=True)
            keys = [rows.row_key(scope_key, (DEEP, *version), n) for version, n in pairs]
            vectors = hot_pieces.vectors_of(self._store.hot.deep.get(keys))
        found: dict[int, Memory | None] = dict.fromkeys(packed)
        hot, buried = set(wanted[is_hot].tolist()), []
        for row, each in packed.items():
            give_way()
            if each is None:
                continue
            # A rule hides by tags, which only a header has.
            if self.state.buried(header := each.header):
                buried.append(row)
                continue
            own = vectors.get((header.key, header.version), (each.deep,))[0] if deep else None
            tier: Tier = "hot" if row in hot else "cold"
            found[row] = Memory(header, each.content, unpack(own) if own else None, tier)
        if buried:
            sketch.kill(np.array(buried))
            sketch.settle()
        return found

    def _read_hot(self, wanted: Ints) -> dict[int, PackedMemory | None]:
        table, scope_key = self.sketch.rows, self.state.scope.key
        names = self.sketch.keys(wanted)
        places = zip(names, table["position"][wanted].tolist(), strict=True)
        keys = [
            rows.row_key(scope_key, (MEMORY, *place), parts)
            for place, parts in zip(places, table["slot"][wanted].tolist(), strict=True)
        ]
        used = [
            rows.row_key(scope_key, (USE, n, self._uses[n]), 1) for n in names if n in self._uses
        ]
        by_type = map_reduce(self._store.hot.rows.get(keys + used), lambda row: row.key[32])
        read = (rows.read_use(row.meta) for row in by_type.get(USE, ()))
        uses = {(use.key, use.amends): use for use in read}
        found = {}
        for row in by_type.get(MEMORY, ()):
            header = rows.read_header(row.meta)
            if use := uses.get((header.key, header.position)):
                header = use.applied_to(header)
            found[row.key] = PackedMemory(header, rows.read_content(row.body), None)
        return dict(zip(wanted.tolist(), map(found.get, keys), strict=True))

    def _read_cold(
        self, wanted: Ints, unreadable: dict[str, str]
    ) -> dict[int, PackedMemory | None]:
        table, wanted = self.sketch.rows, np.sort(wanted)

        def read(own: Ints) -> dict[int, PackedMemory]:
            give_way()
            reader = self._readers[table["source"][own[0]]]
            try:
                return dict(
                    zip(own.tolist(), reader.rows(table["slot"][own].tolist()), strict=True)
                )
            except (Damaged, Unavailable) as error:
                unreadable[reader.name if isinstance(error, Damaged) else ""] = str(error)
                return {}

        sources = np.split(wanted, 1 + np.flatnonzero(np.diff(table["source"][wanted])))
        each = self._store.cold.bucket.each(read, sources if len(wanted) else [])
        return {row: memory for found in each for row, memory in found.items()}
