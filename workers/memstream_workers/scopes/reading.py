"""The one way that a read reaches its scopes' indexes."""

import asyncio
import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple, TypeVar

from memstream.errors import Unavailable
from memstream_workers.domain.identity import Scope
from memstream_workers.domain.rows import ScopeMetadata
from memstream_workers.index.index import Index
from memstream_workers.scopes.cache import ViewCache
from memstream_workers.scopes.feed import Announcements
from memstream_workers.scopes.indexed import IndexedView
from memstream_workers.scopes.lru import LruCache, Want
from memstream_workers.scopes.storage import Lost, Moved
from memstream_workers.scopes.store import Store

logger = logging.getLogger(__name__)

T = TypeVar("T")

_LEAST_ROOM = 64 << 20
"""However small the cache is, the read under way may keep this many bytes of bodies."""
_WAITS_S = (0, 0.25, 0.25, 0, 0.25, 0.25)
"""After a row has moved, how long each further attempt first waits for an announcement."""


class _Size(NamedTuple):
    """What a scope is expected to take of the cache, in bytes."""

    columns: int
    bodies: int

    @classmethod
    def of(cls, scope_meta: ScopeMetadata | None) -> "_Size":
        memories, chars = (scope_meta.memories, scope_meta.chars) if scope_meta else (0, 0)
        return cls(360 * memories + chars // 2, 1 + 1700 * memories + 3 * chars)


class IndexCache(ViewCache[IndexedView]):
    def __init__(self, store: Store, feed: Announcements, max_bytes: int) -> None:
        lru = LruCache(max_bytes, spared_above=max_bytes, shed=IndexedView.shed)
        super().__init__(store, feed, lru)
        self._warming: dict[Scope, asyncio.Task[None]] = {}

    async def read(
        self,
        scopes: Sequence[Scope],
        scope_metas: Mapping[Scope, ScopeMetadata | None],
        use: Callable[[list[Index]], T],
    ) -> tuple[T, list[str]]:
        """Call `use` in a thread with the scopes' indexes. It may be called more than once.

        Also returns the reasons why any part of the scopes had to be left out.
        """
        sizes = {scope: _Size.of(scope_metas[scope]) for scope in scopes}
        spare = max(self.lru.max_bytes - sum(size.columns for size in sizes.values()), _LEAST_ROOM)
        bodies = sum(size.bodies for size in sizes.values())
        rooms = {scope: spare * size.bodies // bodies for scope, size in sizes.items()}
        wants = [Want(s, sizes[s].columns + min(sizes[s].bodies, rooms[s])) for s in scopes]

        def load(scope: Scope, scope_meta: ScopeMetadata | None) -> IndexedView:
            return IndexedView(self.store, scope, scope_meta, rooms[scope])

        def run(views: list[IndexedView]) -> tuple[T, list[str], list[Want]]:
            for scope, view in zip(scopes, views, strict=True):
                view.index.bodies.room = rooms[scope]
            while True:
                try:
                    result = use([view.index for view in views])
                except Lost:
                    for view in views:
                        view.leave_out_unreadable()
                else:
                    for view in views:
                        view.storage.misses = 0
                    cold = [wants[n] for n, view in enumerate(views) if not view.is_warm]
                    return result, [why for view in views for why in view.warnings], cold

        async def warm(want: Want) -> None:
            try:
                with suppress(Moved, Lost):
                    while self.lru.has_room(want) and await self._use([want], load, _warm):
                        pass
            except Unavailable as error:
                logger.warning("a large scope's texts were not loaded: %s", error)
            finally:
                del self._warming[want.scope]

        for wait_s in (*_WAITS_S, None):
            try:
                result, warnings, cold = await self._use(wants, load, run)
                break
            except Moved:
                if wait_s is None:
                    raise Unavailable("the scope's memories are being moved; try again") from None
                await self.changed(wait_s)
        for want in cold if bodies <= spare else ():
            if want.scope not in self._warming:
                self._warming[want.scope] = asyncio.create_task(warm(want))
        return result, warnings


def _warm(views: list[IndexedView]) -> bool:
    return views[0].warm()
