"""Finding and deleting leftovers: the rows that a late writer put into Milvus.

A *late writer* is an ingest worker that froze, lost its partitions, and then finished its write.
It may die before it announces that. Milvus has no conditional write with which to refuse it.
Readers ignore such rows, but they may hold forgotten text. So every scope is *swept* for them in
turn, even if it has no other work due.
"""

import time
from collections.abc import Mapping
from typing import NamedTuple

from memstream_workers.domain import rows
from memstream_workers.domain.identity import Scope
from memstream_workers.domain.policy import last_copies
from memstream_workers.domain.rows import ScopeMetadata
from memstream_workers.domain.state import ScopeState, Stored
from memstream_workers.scopes import index_files
from memstream_workers.scopes.store import Store
from memstream_workers.stores.cold.segments import ColdStore, Damaged, TooNew

Forgotten = Mapping[str, int]
"""For each forgotten memory's key, the position of its tombstone."""
_FEW = 50


class Leftovers(NamedTuple):
    state: ScopeState
    """The scope as its rows in Milvus describe it, without reading the bucket."""
    hot: list[str]
    deep: list[str]
    """The keys of rows that are forgotten or superseded."""
    miscounted: bool
    """The scope metadata does not describe the rows."""


def find_leftovers(store: Store, scope_key: str) -> Leftovers:
    """Blocks. A batch that is being written also shows leftovers, and deleting those is safe."""
    hot, state = store.hot, ScopeState(Scope.nameless(scope_key))
    for row in hot.rows.scan(scope_key, bodies=False)[0]:
        match rows.parse_key(row.key).type:
            case rows.MEMORY:
                state.offer_memory(Stored(rows.read_header(row.meta), row.key))
            case rows.TOMBSTONE:
                state.offer_tombstone(rows.read_tombstone(row.meta))
            case rows.SEGMENT:
                state.offer_listing(row.key, rows.read_listing(row.meta))
    deep = []
    if state.forgotten and hot.has_deep():
        for row in hot.deep.scan(scope_key, bodies=False)[0]:
            _, key, version = rows.parse_key(row.key)
            if key in state.forgotten and version <= state.forgotten[key].position:
                deep.append(row.key)
    scope_meta = hot.scope_metas([scope_key]).get(scope_key) or ScopeMetadata("", "")
    miscounted = state.highest > scope_meta.position or state.totals.hot > scope_meta.hot
    late = [key for key in state.garbage if rows.parse_key(key).type == rows.MEMORY]
    return Leftovers(state, late, deep, miscounted)


def few_forgotten(state: ScopeState, after: int) -> Forgotten | None:
    """What was forgotten after this position, or None if reading the whole scope costs less."""
    tombstones = [each for each in state.tombstones.values() if each.position > after]
    # A tombstone without keys stands for texts that were replaced, and does not say which.
    if len(state.memories) < index_files.LARGE or not all(each.keys for each in tombstones):
        return None
    if sum(len(each.keys) for each in tombstones) > _FEW:
        return None
    # Release 0.2.0 let a restore store a key that ends in a newline. No row has such a key.
    keys = (key for each in tombstones for key in each.keys if key.isalnum())
    return {key: state.forgotten[key].position for key in keys}


def has_rows_of(store: Store, scope_key: str, forgotten: Forgotten) -> bool:
    """Blocks. Whether Milvus still holds a row or a vector of any of these memories."""
    hot = store.hot
    found = hot.rows.keys_named(scope_key, (rows.MEMORY + key for key in forgotten))
    if hot.has_deep():
        found += hot.deep.keys_named(scope_key, (rows.DEEP + key for key in forgotten))
    return any(key.position <= forgotten[key.name] for key in map(rows.parse_key, found))


def is_disturbed(store: Store, scope_meta: ScopeMetadata, forgotten: Forgotten | None) -> bool:
    """Blocks. Whether Milvus holds rows that ingest does not know of.

    If `forgotten` is given, only those memories are looked up.
    """
    if forgotten is not None:
        return has_rows_of(store, scope_meta.owner.key, forgotten)
    state = store.load(scope_meta.owner)
    if state.highest <= scope_meta.position and state.totals.hot != scope_meta.hot:
        return True
    # Vectors are read after memories, so a very new vector may seem to have no memory.
    keys = map(rows.parse_key, state.garbage)
    return any(key.type != rows.DEEP or key.position <= scope_meta.position for key in keys)


def stranded(cold: ColdStore, state: ScopeState, name: str) -> bool:
    """Whether an object that is not in the catalogue may hold the last copy of anything."""
    try:
        return last_copies(state, cold.read(state.scope.key, name).headers(), time.time()) > 0
    except Damaged as error:
        return isinstance(error, TooNew)


class Sweep(NamedTuple):
    rows: int
    """How many were deleted."""
    needs_a_pass: bool


def sweep(store: Store, scope_key: str, *, named: bool) -> Sweep:
    """Blocks. Any process may delete these rows, because nothing can make them current again."""
    state, hot, deep, miscounted = find_leftovers(store, scope_key)
    if hot:
        store.hot.rows.delete(hot)
    if deep:
        store.hot.deep.delete(deep)
    strays = set(store.cold.names(scope_key)) - {listing.name for listing in state.segments()}
    if not named and not state.memories and not state.segments():
        # An erased scope has no name, so no record can retire these objects or list them again.
        for name in strays:
            if not stranded(store.cold, state, name):
                store.cold.delete(scope_key, name)
    return Sweep(len(hot) + len(deep), named and (miscounted or bool(strays)))
