"""Cached views of scopes, kept current by ingest's announcements.

A view is what a process knows of one scope at one position of the log. `ViewCache` decides when
one is loaded, brought up to date or loaded again. There are two kinds: the `View` here holds a
scope's headers, for background work, and `indexed.IndexedView` serves reads.
"""

import time
from collections.abc import Callable, Collection, Sequence
from typing import Generic, Protocol, TypeVar

from memstream_workers.domain.identity import Scope
from memstream_workers.domain.rows import SEGMENT, ScopeMetadata
from memstream_workers.domain.state import ScopeState, T
from memstream_workers.scopes.feed import Announcements
from memstream_workers.scopes.lru import LruCache, Slot, Want
from memstream_workers.scopes.store import Store

_STATE_BYTES = 3000
_MEMORY_BYTES = 800
_TOMBSTONE_BYTES = 120
_RETRY_PARTIAL_S = 2


class Following(Protocol):
    """A kind of view. Its methods block, and return False if it must be loaded again."""

    position: int

    @property
    def nbytes(self) -> int: ...

    @property
    def is_partial(self) -> bool:
        """Whether a cold segment could not be read."""

    def catch_up(self, keys: Collection[str], told: ScopeMetadata | None) -> bool:
        """Take in the announced rows, if there are any. `told` came with the last of them."""

    def retry(self) -> bool:
        """Try the unreadable segments again."""


V = TypeVar("V", bound=Following)
Load = Callable[[Scope, ScopeMetadata | None], V]
"""Blocks. It is given no metadata for a scope that was never written to."""


class ViewCache(Generic[V]):
    def __init__(self, store: Store, feed: Announcements, lru: LruCache[V]) -> None:
        self.store, self.feed, self.lru = store, feed, lru
        feed.subscribe(lru)

    async def changed(self, timeout_s: float) -> None:
        """Return when ingest next applies anything, or after the time-out."""
        await self.feed.next(timeout_s)

    async def _use(self, wants: Sequence[Want], load: Load[V], use: Callable[[list[V]], T]) -> T:
        """Call `use` in a thread, with these scopes' views current and still. It must keep none."""
        await self.feed.subscribed()

        def run(slots: list[Slot[V]]) -> T:
            views = {slot: self._current(slot, load) for slot in set(slots)}
            try:
                return use([views[slot] for slot in slots])
            finally:
                for slot, view in views.items():
                    slot.size = view.nbytes

        return await self.lru.use(wants, run)

    def _current(self, slot: Slot[V], load: Load[V]) -> V:
        # If anything below fails, the view is gone together with the changes that it was owed.
        view, slot.view = slot.view, None
        is_current = view is not None and self._caught_up(slot, view, self.feed.confirmed)
        if view and is_current and view.is_partial and time.monotonic() >= slot.retry_at:
            slot.retry_at = time.monotonic() + _RETRY_PARTIAL_S
            is_current = view.retry()
        if view is None or not is_current:
            del view
            view = load(slot.scope, self._metadata(slot.scope))
            # What was announced during the load may have moved rows from under it.
            if not self._caught_up(slot, view, trust=True) or self._missed_a_move(slot, view):
                del view
                view = load(slot.scope, self._metadata(slot.scope))
        slot.view, slot.size = view, view.nbytes
        return view

    def _missed_a_move(self, slot: Slot[V], view: V) -> bool:
        """A segment may be unreadable only because it was compacted away during the load."""
        return view.is_partial and self._position(slot.scope) != view.position

    def _caught_up(self, slot: Slot[V], view: V, trust: bool) -> bool:
        """Takes the slot's changes. Without `trust`, Milvus must confirm that they are all."""
        keys: list[str] = []
        is_unbroken, told, slot.pending_rows = True, None, 0
        while slot.changes:
            change = slot.changes.popleft()
            if change.rows is None or change.previous > view.position:
                is_unbroken = False
            elif change.position > view.position:
                keys += change.rows + change.deep
                view.position, told = change.position, change.scope_meta
        if not is_unbroken or (not trust and self._position(slot.scope) != view.position):
            return False
        return view.catch_up(set(keys), told)

    def _metadata(self, scope: Scope) -> ScopeMetadata | None:
        return self.store.hot.scope_metas([scope.key]).get(scope.key)

    def _position(self, scope: Scope) -> int:
        return scope_meta.position if (scope_meta := self._metadata(scope)) else 0


def state_bytes(state: ScopeState) -> int:
    memories, forgotten = len(state.memories), len(state.forgotten)
    return _STATE_BYTES + _MEMORY_BYTES * memories + _TOMBSTONE_BYTES * forgotten


class View:
    """A scope's state, without any texts."""

    def __init__(self, store: Store, scope: Scope, scope_meta: ScopeMetadata | None) -> None:
        self._store = store
        self.position = scope_meta.position if scope_meta else 0
        self.state = state = store.load(scope) if scope_meta else ScopeState(scope)
        # Later rows join at the end, so that is where refine finds the newest.
        by_age = sorted(state.unrefined, key=lambda key: state.memories[key].header.version)
        state.unrefined = dict.fromkeys(by_age)

    @property
    def nbytes(self) -> int:
        return state_bytes(self.state)

    @property
    def is_partial(self) -> bool:
        return bool(self.state.unreadable)

    def catch_up(self, keys: Collection[str], told: ScopeMetadata | None) -> bool:
        state = self.state
        if keys and not self._store.catch_up(state, keys):
            return False
        state.changed, state.garbage = set(), set()
        # A view that skipped a segment which took in some vectors may count on rows that are gone.
        if told and any(key[32] == SEGMENT for key in keys):
            return len(state.unrefined) >= told.unrefined or self.is_partial
        return True

    def retry(self) -> bool:
        before = len(self.state.unreadable)
        self._store.read_segments(self.state)
        return len(self.state.unreadable) == before


class ScopeCache(ViewCache[View]):
    """Scopes' headers. A read raises Unavailable if Milvus does not answer."""

    def __init__(self, store: Store, feed: Announcements, max_bytes: int) -> None:
        super().__init__(store, feed, LruCache(max_bytes, spared_above=0))

    async def state(self, scope: Scope, use: Callable[[ScopeState], T]) -> T:
        return await self.views([scope], lambda views: use(views[0].state))

    async def views(self, scopes: Sequence[Scope], use: Callable[[list[View]], T]) -> T:
        wants = list(map(Want, scopes))
        return await self._use(wants, lambda scope, meta: View(self.store, scope, meta), use)
