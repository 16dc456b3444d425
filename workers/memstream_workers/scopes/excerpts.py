"""Which of a read's scopes are ranked whole, and which by excerpts from their sketches."""

import asyncio
import logging
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

from memstream.errors import Unavailable
from memstream_workers.domain.identity import Scope
from memstream_workers.domain.memory import Memory
from memstream_workers.domain.rows import ScopeMetadata
from memstream_workers.index.index import Index
from memstream_workers.scopes.big import BigScope
from memstream_workers.scopes.cache import ScopeCache, state_bytes
from memstream_workers.scopes.shelf import Slot, Want
from memstream_workers.scopes.sketched import Sketched

logger = logging.getLogger(__name__)

BIG = 20_000
"""The memories from which on loading a scope whole takes too long to wait for."""

_RETRY_PARTIAL_S = 2
_ATTEMPTS, _ANNOUNCEMENT_S = 3, 0.25

Pick = Callable[[BigScope], list[Memory]]


class Size(NamedTuple):
    """What a scope is expected to take of the cache, in bytes."""

    whole: int = 0
    sketch: int = 0
    is_big: bool = False

    @classmethod
    def of(cls, scope_meta: ScopeMetadata | None) -> "Size":
        if scope_meta is None:
            return cls()
        memories, chars = scope_meta.memories, scope_meta.chars
        return cls(2600 * memories + 3 * chars, 280 * memories + chars // 2, memories >= BIG)


class Excerpts:
    """Sketches share the cache's room and turns."""

    def __init__(self, cache: ScopeCache) -> None:
        self._cache, self._shelf = cache, cache.shelf
        self._loading: dict[Scope, asyncio.Task[None]] = {}

    def plan(self, sizes: Mapping[Scope, Size]) -> dict[Scope, bool]:
        """Those that are not to be read whole, and whether each would fit once it is loaded."""
        room, plan = self._shelf.max_bytes - sum(size.sketch for size in sizes.values()), {}
        for scope, size in sorted(sizes.items(), key=lambda pair: pair[1]):
            room -= size.whole - size.sketch
            if room < 0 or (size.is_big and not self._shelf.holds(scope, "whole")):
                plan[scope] = room >= 0
        return plan

    async def of(self, scope: Scope, size: Size, pick: Pick) -> tuple[Index, list[str]]:
        """With the reasons why some of the scope could not be read."""
        await self._cache.feed.subscribed()
        for left in reversed(range(_ATTEMPTS)):
            work = partial(self._excerpt, pick, reload=not left)
            index, big = await self._shelf.use([Want(scope, "sketch", size.sketch)], work)
            if not (big.missed and left):
                break
            await self._cache.changed(_ANNOUNCEMENT_S)
        return index, list(big.unreadable.values())

    def load_whole(self, scope: Scope, size: Size) -> None:
        """In the background, unless that would push out scopes that are in use."""

        async def load() -> None:
            try:
                await self._cache.views([scope], lambda _: None, [size.whole])
                self._shelf.drop(scope, "sketch")
            except Unavailable as error:
                logger.warning("a big scope was not loaded: %s", error)
            finally:
                del self._loading[scope]

        if scope not in self._loading and self._shelf.has_room(size.whole - size.sketch):
            self._loading[scope] = asyncio.create_task(load())

    def _excerpt(
        self, pick: Pick, slots: list[Slot[Sketched]], *, reload: bool
    ) -> tuple[Index, BigScope]:
        (slot,) = slots
        # If catching up fails, the view is gone with the changes that it was owed.
        view, slot.view = slot.view, None
        if reload or view is None or not self._caught_up(slot, view, self._cache.feed.confirmed):
            del view
            view = self._load(slot.scope)
            if not self._caught_up(slot, view, trust=True):
                del view
                view = self._load(slot.scope)
        if view.state.unreadable and time.monotonic() >= slot.retry_at:
            view.read_segments()
            slot.retry_at = time.monotonic() + _RETRY_PARTIAL_S
        slot.view, slot.size = view, view.nbytes + state_bytes(view.state)
        big = BigScope(view)
        return big.excerpt(pick), big

    def _load(self, scope: Scope) -> Sketched:
        position = self._cache.stored_position(scope)
        view = Sketched(self._cache.store, scope, position or 0)
        if position is not None:
            view.load()
        return view

    def _caught_up(self, slot: Slot[Sketched], view: Sketched, trust: bool) -> bool:
        if (news := self._cache.news(slot, view.position, trust)) is None:
            return False
        view.position = news.position
        return not news.keys or (view.catch_up(set(news.keys)) and not view.sketch.is_worn)
