"""The due queue: the scopes for which one copy of a role has work, and when each is due."""

import math
import time
from collections.abc import Callable, Container
from operator import itemgetter

from memstream_workers.domain.due import is_named
from memstream_workers.domain.log import Change
from memstream_workers.domain.rows import ScopeMetadata
from memstream_workers.scopes.directory import Directory
from memstream_workers.stores.hot.selections import Where
from memstream_workers.stores.log.base import Owns
from memstream_workers.support import faults

# An announcement may be missed, so the queue is also listed from Milvus now and then. The pause
# grows with the number of scopes that a listing reads.
_RELIST_S = 60
_MOST_RELIST_S = 900
_SCOPES_PER_RELIST = 5000


class DueQueue:
    """It holds only the scopes that this copy owns and that have work.

    `when` gives the time from which a scope has work, or None. `where` is the filter for
    Milvus, and must select at least those scopes. `notify` is called as ingest announces each.
    """

    def __init__(
        self,
        directory: Directory,
        owns: Owns,
        where: Where,
        when: Callable[[ScopeMetadata], float | None],
        notify: Callable[[ScopeMetadata, Change], object] = lambda *_: None,
    ) -> None:
        self._directory = directory
        self._owns = owns
        self._where = where
        self._when = when
        self._notify = notify
        self._entries: dict[str, tuple[float, ScopeMetadata]] = {}
        self._first = math.inf
        """No entry is due before this."""
        self._share: list[bool] = []
        self._list_at = 0.0
        self._heard: set[str] | None = None
        """The scopes that were announced during a listing. What it says of them may be older."""
        directory.feed.subscribe(self, repeats=False)

    def __len__(self) -> int:
        return len(self._entries)

    def on_change(self, change: Change) -> None:
        if change.scope_meta is None:
            self.on_gap()
        elif self._owns(change.scope):
            if self._heard is not None:
                self._heard.add(change.scope)
            if self._offer(change.scope, change.scope_meta):
                self._notify(change.scope_meta, change)

    def on_gap(self) -> None:
        self._list_at = 0

    def widen(self, where: Where) -> None:
        self._where, self._list_at = where, 0

    def get(self, scope_key: str) -> ScopeMetadata | None:
        return self._entries[scope_key][1] if scope_key in self._entries else None

    def is_due(self, scope_key: str, now: float) -> bool:
        return scope_key in self._entries and self._entries[scope_key][0] <= now

    async def due(self, now: float, skip: Container[str] = ()) -> list[ScopeMetadata]:
        """Those that have waited longest come first. Raises Unavailable."""
        await self._directory.feed.subscribed()
        # A partition's number, written as a key, maps to that partition. So this tells which
        # partitions are ours, and a change in them calls for a new listing.
        share = [self._owns(f"{number:08x}") for number in range(self._directory.log.partitions)]
        if share != self._share or time.monotonic() >= self._list_at:
            self._share = share
            await self._list()
        if now < self._first:
            return []
        self._first = min((at for at, _ in self._entries.values()), default=math.inf)
        due = (entry for key, entry in self._entries.items() if entry[0] <= now and key not in skip)
        return [each for _, each in sorted(due, key=itemgetter(0))]

    def _offer(self, key: str, scope_meta: ScopeMetadata) -> bool:
        try:
            at = self._when(scope_meta) if is_named(key, scope_meta) else None
        except Exception as error:
            faults.report("scheduling", f"the scope {key}", error)
            at = None
        if at is None:
            self._entries.pop(key, None)
            return False
        self._entries[key] = at, scope_meta
        self._first = min(self._first, at)
        return True

    async def _list(self) -> None:
        heard = self._heard = set()
        unlisted, read, self._list_at = set(self._entries), 0, math.inf
        try:
            async for key, scope_meta in self._directory.walk(self._where):
                read += 1
                if not self._owns(key):
                    self._entries.pop(key, None)
                elif key not in heard:
                    self._offer(key, scope_meta)
                unlisted.discard(key)
        except BaseException:
            self._list_at = 0
            raise
        finally:
            self._heard = None
        for key in unlisted - heard:
            self._entries.pop(key, None)
        pause_s = min(_RELIST_S * max(1, read / _SCOPES_PER_RELIST), _MOST_RELIST_S)
        self._list_at = min(self._list_at, time.monotonic() + pause_s)
