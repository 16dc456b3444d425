"""Finding scopes by their metadata. Only the metadata that was lately asked for is cached."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass

from cachetools import LRUCache

from memstream_workers.domain.identity import Scope
from memstream_workers.domain.log import Change
from memstream_workers.domain.rows import ScopeMetadata
from memstream_workers.domain.tally import Tally
from memstream_workers.scopes.feed import Announcements
from memstream_workers.stores.hot.metadata_table import Walk
from memstream_workers.stores.hot.selections import Where
from memstream_workers.stores.hot.store import HotStore
from memstream_workers.stores.log.base import Log

_CACHED = 10_000


@dataclass(slots=True)
class _Known:
    """It only moves forward, because Milvus 2.3 may answer with a row that was since replaced."""

    scope_meta: ScopeMetadata | None = None
    is_read: bool = False

    def offer(self, scope_meta: ScopeMetadata | None) -> None:
        if scope_meta and (
            self.scope_meta is None or self.scope_meta.position <= scope_meta.position
        ):
            self.scope_meta = scope_meta


class Directory:
    """Every read raises Unavailable if Milvus does not answer."""

    def __init__(self, hot: HotStore, feed: Announcements, log: Log) -> None:
        self.hot = hot
        self.feed = feed
        self.log = log
        self._known: LRUCache[str, _Known] = LRUCache(_CACHED)
        feed.subscribe(self)

    def on_change(self, change: Change) -> None:
        if change.scope_meta is None:
            self._known.pop(change.scope, None)
        elif known := self._known.get(change.scope):
            known.offer(change.scope_meta)

    def on_gap(self) -> None:
        for key, known in list(self._known.items()):
            self._known[key] = _Known(known.scope_meta)

    async def scope_meta(self, scope: Scope) -> ScopeMetadata | None:
        return (await self.scope_metas([scope]))[scope]

    async def scope_metas(self, scopes: Iterable[Scope]) -> dict[Scope, ScopeMetadata | None]:
        """It takes at most one read of Milvus."""
        # Each collects changes from before the read starts, so nothing falls in between.
        known = {scope: self._known.setdefault(scope.key, _Known()) for scope in scopes}
        trusted = self.feed.confirmed
        if unread := {s.key: each for s, each in known.items() if not (trusted and each.is_read)}:
            found = await asyncio.to_thread(self.hot.scope_metas, unread)
            for key, each in unread.items():
                each.offer(found.get(key))
                each.is_read |= trusted
        return {scope: each.scope_meta for scope, each in known.items()}

    async def walk(self, where: Where) -> AsyncIterator[tuple[str, ScopeMetadata]]:
        """With their keys, in no order, and a page at a time."""
        walk = Walk()
        while not walk.done:
            page = await asyncio.to_thread(self.hot.metadata_table.page, walk, where)
            for key, scope_meta in page.items():
                if known := self._known.get(key):
                    known.offer(scope_meta)
                yield key, scope_meta

    async def tally(self, tenant: str | None) -> Tally:
        """With None, of all tenants."""
        return await asyncio.to_thread(self.hot.metadata_table.tally, tenant)

    def take_repeated(self) -> set[str]:
        """The keys of scopes that a late writer may have written since the last call."""
        keys = set(self.feed.repeated)
        self.feed.repeated.clear()
        return keys
