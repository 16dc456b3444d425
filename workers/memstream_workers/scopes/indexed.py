"""The view of a scope that serves reads: loading its index, and keeping that current."""

from collections.abc import Collection, Iterable

import numpy as np
from more_itertools import chunked, map_reduce

from memstream.errors import Unavailable
from memstream_workers.domain import rows
from memstream_workers.domain.identity import Scope
from memstream_workers.domain.rows import (
    DEEP,
    MEMORY,
    SEGMENT,
    TOMBSTONE,
    USE,
    Listing,
    Row,
    ScopeMetadata,
)
from memstream_workers.domain.state import ScopeState
from memstream_workers.index.index import Index
from memstream_workers.index.segment import UNSEARCHED, IndexSegment, keys_of
from memstream_workers.scopes import index_files
from memstream_workers.scopes.cache import state_bytes
from memstream_workers.scopes.storage import ScopeStorage, memories_of, vectors_of
from memstream_workers.scopes.store import Store, superseded
from memstream_workers.stores.cold.segments import Damaged, Indexed
from memstream_workers.support.turns import give_way

_ROWS_AT_ONCE = 1000
_WARMED_AT_ONCE = 500
_MOST_MISSES = 3


class IndexedView:
    """Every method blocks, and raises Unavailable if Milvus does not answer."""

    def __init__(
        self, store: Store, scope: Scope, scope_meta: ScopeMetadata | None, room: int
    ) -> None:
        """Loads the scope. Its texts and full vectors may take `room` bytes."""
        self._store, self._key = store, scope.key
        self.position = scope_meta.position if scope_meta else 0
        self._state = ScopeState(scope)
        """Its tombstones and its catalogue. The memories are in the index instead."""
        self.storage = ScopeStorage(store, scope.key)
        self.index = Index(self.storage)
        self.index.bodies.room = room
        self._sources: dict[str, int] = {}
        """The cold segments that are in the index, by name."""
        self._stored: dict[str, IndexSegment] = {}
        self._checked_rows = self._warmed_rows = 0
        self._is_large = scope_meta is not None and index_files.is_large(scope_meta)
        if scope_meta is not None:
            self.index.reserve(scope_meta.memories)
            (self._load_large if self._is_large else self._load_whole)()

    @property
    def nbytes(self) -> int:
        return self.index.nbytes + self.storage.nbytes + state_bytes(self._state)

    @property
    def warnings(self) -> list[str]:
        """Why some of the scope cannot be read."""
        failures, listed = self.storage.failures, self._sources.values()
        lost = [why for source, why in failures.items() if source in listed]
        return list(dict.fromkeys([*self._state.unreadable.values(), *lost]))

    @property
    def is_partial(self) -> bool:
        return bool(self.warnings)

    def _load_whole(self) -> None:
        hot, since = self._store.hot, self._store.hot.moment()
        found, _ = hot.rows.scan_scopes([self._key], bodies=True, since=since)
        self._note_uses(row.key for row in found if row.key[32] == USE)
        self._take(found)
        self._read_segments()
        if hot.has_deep():
            found, _ = hot.deep.scan_scopes([self._key], bodies=True, since=since)
            self.index.refine(vectors_of(found))

    def _load_large(self) -> None:
        """Reads index segments where there are any, and texts only where there are none."""
        hot, index = self._store.hot, self.index
        files = self._store.cold.index_files.promptly(self._key)
        by_type = map_reduce(hot.rows.keys(self._key), lambda key: key[32])
        self._note_uses(by_type.get(USE, ()))
        self._fetch([*by_type.get(TOMBSTONE, ()), *by_type.get(SEGMENT, ())])
        absent = set(by_type.get(MEMORY, ()))
        for file in files:
            if file.cold_segment is not None:
                self._stored[file.cold_segment] = file.segment
                continue
            new, own = index.add(file.segment, file.parts), index_files.row_keys(self._key, file)
            index.rows["deep_parts"][new] = file.deep_parts
            index.kill(new[[key not in absent for key in own]])
            absent.difference_update(own)
            give_way()
        self._fetch(absent)
        self._read_segments()
        self._stored.clear()
        searched = index.rows["alive"] & (index.rows["layer"] != UNSEARCHED)
        unrefined = np.flatnonzero(searched & ~index.rows["refined"])
        if len(unrefined) and hot.has_deep():
            known = index_files.deep_rows(hot, self._key)
            self._refine(filter(None, map(known.get, index.versions(unrefined) if known else ())))

    def catch_up(self, keys: Collection[str], told: ScopeMetadata | None) -> bool:
        if self.storage.misses >= _MOST_MISSES:
            return False  # No announcement came to say where a row went.
        if not keys:
            return True
        self._is_large = index_files.is_large(told) if told else self._is_large
        by_type = map_reduce(keys, lambda key: key[32])
        self._note_uses(by_type.get(USE, ()))
        missing = self._fetch(key for key in keys if key[32] in (MEMORY, TOMBSTONE, SEGMENT))
        self._read_segments(retry=False)
        if USE in by_type:
            self._amend(self._store.hot.rows.get(by_type[USE], bodies=False))
        if DEEP in by_type and self._store.hot.has_deep():
            self._refine(by_type[DEEP])
        return self._accounts_for(missing) and not self.index.is_worn

    def _accounts_for(self, missing: Iterable[str]) -> bool:
        """Whether each of these announced rows is gone because something later replaced it."""
        gone = [key for key in map(rows.parse_key, missing) if not superseded(self._state, key)]
        table, held = self.index.rows, self.index.find(k.name for k in gone if k.type == MEMORY)
        latest = dict(zip(keys_of(table, held), table["position"][held].tolist(), strict=True))
        return all(latest.get(key.name, -1) >= key.position for key in gone)

    def retry(self) -> bool:
        self.storage.failures.clear()
        self.leave_out_unreadable()
        self._read_segments()
        return True

    def leave_out_unreadable(self) -> None:
        """Reads go on without the rows whose bodies are neither resident nor readable."""
        lost = np.isin(self.index.rows["source"], list(self.storage.failures))
        lost[list(self.index.bodies.entries)] = False
        self.index.set_lost(lost)

    def warm(self) -> bool:
        """Make a few more bodies resident. False once there are no more, or no room."""
        table, bodies, start = self.index.rows, self.index.bodies, self._warmed_rows
        if start >= len(table) or bodies.nbytes > 0.9 * bodies.room or self.is_partial:
            return False
        bodies.fetch(start + np.flatnonzero(table["alive"][start : start + _WARMED_AT_ONCE]))
        self._warmed_rows += _WARMED_AT_ONCE
        return True

    @property
    def is_warm(self) -> bool:
        return not self._is_large or self._warmed_rows > 0

    def shed(self) -> int:
        """Drop all that can be fetched or worked out again, and return the size that is left."""
        self.index.bodies.clear()
        self.index.derived.clear()
        self._warmed_rows = 0
        return self.nbytes

    def _note_uses(self, keys: Iterable[str]) -> None:
        for _, key, position in map(rows.parse_key, keys):
            self.storage.uses[key] = max(position, self.storage.uses.get(key, 0))

    def _fetch(self, keys: Iterable[str]) -> set[str]:
        """Take in these rows, and return the keys of those that are gone."""
        missing = set(keys)
        for some in chunked(list(missing), _ROWS_AT_ONCE):
            self._take(found := self.storage.hot_rows(some))
            missing.difference_update(row.key for row in found)
        return missing

    def _take(self, found: list[Row]) -> None:
        for row in found:
            if row.key[32] == SEGMENT:
                self._state.offer_listing(row.key, rows.read_listing(row.meta))
            elif row.key[32] == TOMBSTONE:
                self._state.offer_tombstone(tombstone := rows.read_tombstone(row.meta))
                if self._checked_rows:
                    self.index.bury(dict.fromkeys(tombstone.keys, tombstone.position))
                    self.index.bury_tagged([tombstone] * (tombstone.tags is not None))
        self._state.garbage.clear()
        memories = memories_of(found)
        self.index.put(list(memories.values()), list(map(rows.parts_of, memories)))

    def _amend(self, use_rows: list[Row]) -> None:
        uses, bodies = [rows.read_use(row.meta) for row in use_rows], self.index.bodies
        held = self.index.find(use.key for use in uses)
        row_of = dict(zip(keys_of(self.index.rows, held), held.tolist(), strict=True))
        for use in sorted(uses, key=lambda use: use.position):
            entry = bodies.entries.get(row := row_of.get(use.key, -1))
            is_hot = entry is not None and self.index.rows["source"][row] < 0
            if entry is not None and is_hot and entry.header.position == use.amends:
                bodies.put(row, entry._replace(header=use.applied_to(entry.header)))

    def _refine(self, deep_keys: Iterable[str]) -> None:
        for some in chunked(deep_keys, _ROWS_AT_ONCE):
            self.index.refine(vectors_of(self._store.hot.deep.get(some)))

    def _read_segments(self, *, retry: bool = True) -> None:
        """Take in the catalogue's new segments, drop those that it has retired, and settle."""
        state, index, cold = self._state, self.index, self._store.cold

        def read(listing: Listing) -> Indexed | str:
            stored = self._stored.get(listing.name)
            try:
                return cold.indexed(self._key, listing.name, stored, bodies=not self._is_large)
            except (Damaged, Unavailable) as error:
                return str(error)

        new = [each for each in state.segments() if each.name not in self._sources]
        new = [each for each in new if retry or each.name not in state.unreadable]
        for listing, found in zip(new, cold.bucket.each(read, new), strict=True):
            if isinstance(found, str):
                state.unreadable[listing.name] = found
                continue
            state.unreadable.pop(listing.name, None)
            source = self._sources[listing.name] = len(self.storage.readers)
            self.storage.readers.append(found.reader)
            if isinstance(held := found.held, IndexSegment):
                index.add(held, np.arange(len(held.rows)), source, listing.position)
            else:
                index.put(held, np.arange(len(held)), source, listing.position)
            give_way()
        self._bury_new()
        # Settling first lets the rows of a retired segment move to its successor.
        index.settle()
        for name in [name for name in self._sources if state.catalogue[name].value.retired]:
            index.kill(np.flatnonzero(index.rows["source"] == self._sources.pop(name)))

    def _bury_new(self) -> None:
        """Hide the new rows that were forgotten before they were read."""
        table, forgotten = self.index.rows, self._state.forgotten
        if len(new := np.arange(self._checked_rows, len(table))):
            keys = keys_of(table, new) if len(new) < len(forgotten) else forgotten
            self.index.bury({key: forgotten[key].position for key in keys if key in forgotten})
            earliest = table["version"][new].min()
            self.index.bury_tagged([r for r in self._state.rules if r.position >= earliest])
        self._checked_rows = len(table)
