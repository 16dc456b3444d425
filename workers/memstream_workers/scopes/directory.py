"""Every scope's head, kept current from the news, so that finding due work reads nothing."""

import asyncio
import time

from memstream_workers.keys import Scope
from memstream_workers.log.base import Change
from memstream_workers.scopes.news import News
from memstream_workers.storage.hot import HotStore
from memstream_workers.storage.rows import Head

# News is only a hint. Stored state is read again now and then, whatever was heard.
_RELIST_S = 900
_HEADS_PER_PAUSE = 2000


class Directory:
    def __init__(self, hot: HotStore, news: News) -> None:
        self._hot = hot
        self._news = news
        self._heads: dict[str, Head] = {}
        self._list_at = 0.0
        self._listing = asyncio.Lock()
        news.subscribe(self)

    def on_change(self, change: Change) -> None:
        if change.head is None:
            self.on_gap()
        else:
            self._offer(change.scope, change.head)

    def on_gap(self) -> None:
        self._list_at = 0

    def _offer(self, key: str, head: Head) -> None:
        known = self._heads.get(key)
        if known is None or known.position <= head.position:
            self._heads[key] = head

    def scan_pause_s(self, least_s: float) -> float:
        """How long to leave between walks over every head, so that they stay a small load."""
        return least_s * max(1, len(self._heads) / _HEADS_PER_PAUSE)

    async def heads(self) -> dict[str, Head]:
        """By scope key, for all tenants. It changes at each `await`: copy what you iterate."""
        await self._news.subscribed()
        async with self._listing:
            if time.monotonic() >= self._list_at:
                self._list_at = time.monotonic() + _RELIST_S
                try:
                    listed = await asyncio.to_thread(self._hot.all_heads)
                except BaseException:
                    self._list_at = 0
                    raise
                for key, head in listed.items():
                    self._offer(key, head)
        return self._heads

    async def head(self, scope: Scope) -> Head | None:
        if self._list_at and self._news.confirmed and not self._listing.locked():
            return self._heads.get(scope.key)
        return (await asyncio.to_thread(self._hot.heads, [scope.key])).get(scope.key)
