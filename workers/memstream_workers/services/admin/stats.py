"""Which scopes a caller has, and how much they hold."""

import asyncio
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import NamedTuple

from cachetools import LRUCache

from memstream import wire
from memstream.errors import Unavailable
from memstream_workers.domain.due import is_named
from memstream_workers.domain.identity import Scope
from memstream_workers.domain.rows import ScopeMetadata
from memstream_workers.domain.state import ScopeState
from memstream_workers.domain.tally import Tally
from memstream_workers.models.loader import ModelLoader
from memstream_workers.scopes.cache import ScopeCache
from memstream_workers.scopes.directory import Directory
from memstream_workers.services.caller import Caller
from memstream_workers.stores.hot import selections
from memstream_workers.stores.hot.selections import EVERY, Where

_TOTALS_WAIT_S = 5
_REMEMBERED_CALLERS = 1000


class Totals(NamedTuple):
    stats: wire.Stats
    scopes: int
    is_current: bool = True


@dataclass(frozen=True)
class ScopeStats:
    directory: Directory
    scopes: ScopeCache
    model: ModelLoader
    _last: LRUCache[Caller, Totals] = field(default_factory=lambda: LRUCache(_REMEMBERED_CALLERS))

    async def walk(
        self, caller: Caller, name: str | None, where: Where = EVERY
    ) -> AsyncIterator[tuple[str, ScopeMetadata]]:
        """The scope named, or else all that the caller may see, even erased ones, by key.

        `where` only saves work: scopes that it does not select may be given too.
        """
        if name is not None:
            scope = caller.scope(name, "read")
            if scope_meta := await self.directory.scope_meta(scope):
                yield scope.key, scope_meta
        elif caller.scopes is not None:
            keys = [Scope(caller.tenant, each).key for each in caller.scopes]
            found = await asyncio.to_thread(self.directory.hot.scope_metas, keys)
            for key, scope_meta in found.items():
                if caller.sees(scope_meta.tenant, scope_meta.scope):
                    yield key, scope_meta
        else:
            where = selections.both(selections.of_tenant(caller.tenant), where)
            async for key, scope_meta in self.directory.walk(where):
                if scope_meta.tenant == caller.tenant:
                    yield key, scope_meta

    async def scope_metas(
        self, caller: Caller, name: str | None, where: Where = EVERY
    ) -> list[tuple[Scope, ScopeMetadata]]:
        """The scope named, if it exists, or else all that the caller may see."""
        found = self.walk(caller, name, where)
        if name is not None:
            return [(caller.scope(name, "read"), each) async for _, each in found]
        named = (each async for key, each in found if is_named(key, each))
        return [(caller.scope(each.scope, "read"), each) async for each in named]

    async def in_use(self, caller: Caller) -> list[ScopeMetadata]:
        """The scopes that hold anything."""
        found = self.walk(caller, None, selections.in_use(caller.tenant))
        return [each async for _, each in found if each.memories]

    async def tally(self, caller: Caller, name: str | None = None) -> Tally:
        if name is None and caller.scopes is None:
            return await self.directory.tally(caller.tenant)
        return Tally.sum([Tally.of(each) async for _, each in self.walk(caller, name)])

    async def stats(self, caller: Caller, scope: str | None = None) -> wire.Stats:
        return (await self._totals(caller, scope)).stats

    async def totals(self, caller: Caller) -> Totals:
        """In an outage, when an operator needs them most, gives the last totals that it read."""
        try:
            async with asyncio.timeout(_TOTALS_WAIT_S):
                totals = self._last[caller] = await self._totals(caller, None)
        except (Unavailable, TimeoutError):
            totals = self._last.get(caller) or Totals(self._stats(Tally(), []), 0)
            return totals._replace(is_current=False)
        return totals

    async def _totals(self, caller: Caller, name: str | None) -> Totals:
        now = time.time()
        tally, expiring = await asyncio.gather(
            self.tally(caller, name),
            self.scope_metas(caller, name, selections.expiring(caller.tenant, now)),
        )

        def expired(state: ScopeState) -> list[str]:
            gone = (stored for stored in state.memories.values() if stored.header.expired(now))
            return [s.tier if s.header.layer == "episode" else s.header.layer for s in gone]

        # What has expired is hidden at once, but is counted until a pass removes it.
        hidden: list[str] = []
        for scope, scope_meta in expiring:
            if scope_meta.next_expiry is not None and scope_meta.next_expiry <= now:
                hidden += await self.scopes.state(scope, expired)
        return Totals(self._stats(tally, hidden), tally.scopes)

    def _stats(self, tally: Tally, hidden: list[str]) -> wire.Stats:
        return wire.Stats(
            hot=tally.hot - hidden.count("hot"),
            cold=tally.cold - hidden.count("cold"),
            notes=tally.notes - hidden.count("note"),
            unrefined=tally.unrefined_for(self.model.id),
            hot_bytes=tally.hot_bytes,
            cold_bytes=tally.cold_bytes,
            model=self.model.name if self.model.enabled else None,
            model_error=self.model.problem,
        )
