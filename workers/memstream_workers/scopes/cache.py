"""Cached copies of scopes, kept current from ingest's announcements."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain, repeat
from typing import Any, NamedTuple

from memstream_workers.domain.identity import Scope
from memstream_workers.domain.memory import Memory, Vectors
from memstream_workers.domain.packing import unpack
from memstream_workers.domain.rows import SEGMENT, ScopeMetadata
from memstream_workers.domain.state import ScopeState, Stored, T
from memstream_workers.index.index import Index
from memstream_workers.scopes.feed import ChangeFeed
from memstream_workers.scopes.shelf import Shelf, Slot, Want
from memstream_workers.scopes.store import Store

_STATE_BYTES = 3000
_MEMORY_BYTES = 800
_TOMBSTONE_BYTES = 120
_RETRY_PARTIAL_S = 2


def state_bytes(state: ScopeState) -> int:
    memories, forgotten = len(state.memories), len(state.forgotten)
    return _STATE_BYTES + _MEMORY_BYTES * memories + _TOMBSTONE_BYTES * forgotten


@dataclass(slots=True)
class View:
    state: ScopeState
    index: Index
    """Empty unless the cache is `indexed`."""
    position: int


class News(NamedTuple):
    keys: list[str]
    position: int
    scope_meta: ScopeMetadata | None


_Slot = Slot[View]


class ScopeCache:
    """An `indexed` cache holds texts and vectors, for search. Any other holds headers alone."""

    def __init__(self, store: Store, feed: ChangeFeed, max_bytes: int, *, indexed: bool) -> None:
        self.store = store
        self.shelf: Shelf[Any] = Shelf(max_bytes, plus_largest=not indexed)
        self.feed = feed
        self._indexed = indexed
        feed.subscribe(self.shelf)

    async def changed(self, timeout_s: float) -> None:
        await self.feed.next(timeout_s)

    async def state(self, scope: Scope, use: Callable[[ScopeState], T]) -> T:
        return await self.views([scope], lambda views: use(views[0].state))

    async def views(
        self, scopes: Sequence[Scope], use: Callable[[list[View]], T], sizes: Sequence[int] = ()
    ) -> T:
        """With the `sizes` that they are expected to have, room is made before they are loaded."""
        await self.feed.subscribed()

        def run(slots: list[_Slot]) -> T:
            views = {slot: self._current(slot, self.feed.confirmed) for slot in set(slots)}
            return use([views[slot] for slot in slots])

        pairs = zip(scopes, chain(sizes, repeat(0)), strict=False)
        return await self.shelf.use([Want(scope, "whole", size) for scope, size in pairs], run)

    def _current(self, slot: _Slot, trust: bool) -> View:
        # If anything below fails, the view is gone with the changes that it was owed.
        view, slot.view = slot.view, None
        if view is None or not self._caught_up(slot, view, trust):
            view = self._load(slot.scope)
            if not self._caught_up(slot, view, trust=True):
                view = self._load(slot.scope)
        if view.state.unreadable and time.monotonic() >= slot.retry_at:
            view = self._completed(view)
            slot.retry_at = time.monotonic() + _RETRY_PARTIAL_S
        self._settle(view)
        slot.view, slot.size = view, state_bytes(view.state) + view.index.nbytes
        return view

    def stored_position(self, scope: Scope) -> int | None:
        scope_meta = self.store.hot.scope_metas([scope.key]).get(scope.key)
        return None if scope_meta is None else scope_meta.position

    def _load(self, scope: Scope) -> View:
        position = self.stored_position(scope)
        if position is None:
            return View(ScopeState(scope), Index(), 0)
        return View(self.store.load(scope, bodies=self._indexed), Index(), position)

    def news(self, slot: Slot[Any], position: int, trust: bool) -> News | None:
        """Takes the slot's changes. None unless they lead from `position` to the present."""
        keys: list[str] = []
        whole, told = True, None
        slot.pending_rows = 0
        while slot.changes:
            change = slot.changes.popleft()
            if change.rows is None or change.previous > position:
                whole = False
            elif change.position > position:
                keys += change.rows + change.deep
                position, told = change.position, change.scope_meta
        if not whole or (not trust and (self.stored_position(slot.scope) or 0) != position):
            return None
        return News(keys, position, told)

    def _caught_up(self, slot: _Slot, view: View, trust: bool) -> bool:
        if (news := self.news(slot, view.position, trust)) is None:
            return False
        keys, view.position, told = news
        if keys and not self.store.catch_up(view.state, set(keys), bodies=self._indexed):
            return False
        # Having skipped a segment that took in some vectors, it may count on rows that are gone.
        if not self._indexed and told and any(key[32] == SEGMENT for key in keys):
            return len(view.state.unrefined) >= told.unrefined or bool(view.state.unreadable)
        return True

    def _completed(self, view: View) -> View:
        """A segment may be readable by now, or may have been compacted away during the load."""
        if self.stored_position(view.state.scope) != view.position:
            return self._load(view.state.scope)
        before = len(view.state.unreadable)
        self.store.read_segments(view.state, bodies=self._indexed)
        return view if len(view.state.unreadable) == before else self._load(view.state.scope)

    def _settle(self, view: View) -> None:
        state = view.state
        if self._indexed and state.changed:
            view.index.remove([key for key in state.changed if key not in state.memories])
            view.index.put(
                [
                    Memory(s.header, s.content, _take_vectors(s, view.index), s.tier)
                    for key in state.changed
                    if (s := state.memories.get(key)) is not None and s.content is not None
                ]
            )
        state.changed, state.garbage = set(), set()


def _take_vectors(stored: Stored, index: Index) -> Vectors | None:
    """Only the index keeps them, so a memory that was just touched or moved has them there."""
    packed, stored.deep = stored.deep, None
    if packed:
        return unpack(packed)
    known = index.get(stored.header.key)
    return known.deep if known and known.header.version == stored.header.version else None
