"""Sweeping the scopes whose turn it is, for the rows that late writers left."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from more_itertools import chunked

from memstream_workers.domain.identity import Scope
from memstream_workers.domain.rows import ScopeMetadata
from memstream_workers.scopes.directory import Directory
from memstream_workers.scopes.store import Store
from memstream_workers.scopes.store_identity import claim_bucket
from memstream_workers.services.tiering.leftovers import Forgotten, Sweep, has_rows_of, sweep
from memstream_workers.services.tiering.sweep_schedule import SweepSchedule
from memstream_workers.support.faults import RestingScopes

_SCOPES_AT_ONCE = 8


@dataclass(frozen=True)
class Sweeper:
    store: Store
    directory: Directory
    schedule: SweepSchedule | None
    """None if only one process can write, since there are then no late writers."""
    _watched: dict[str, Forgotten] = field(default_factory=dict)
    _resting: RestingScopes = field(default_factory=lambda: RestingScopes("tiering"))

    async def in_turn(self, mine: Callable[[str, ScopeMetadata], bool]) -> list[Scope]:
        """Returns the scopes that need a thorough pass as well."""
        if self.schedule is None:
            return []
        await asyncio.to_thread(claim_bucket, self.store)
        for key in self.directory.take_repeated():
            self.schedule.bring_forward(key)
        for key, forgotten in list(self._watched.items()):
            with self._resting.on_fault(key):
                if await asyncio.to_thread(has_rows_of, self.store, key, forgotten):
                    self.schedule.bring_forward(key)
            if self._watched.get(key) is forgotten:
                del self._watched[key]
        turn = await asyncio.to_thread(self.schedule.take, self.store.hot.metadata_table, mine)
        return await self.sweep(
            [each.owner if each.scope else Scope.nameless(key) for key, each in turn.items()]
        )

    async def sweep(self, scopes: Sequence[Scope]) -> list[Scope]:
        found = []
        for some in chunked(scopes, _SCOPES_AT_ONCE):
            found += await asyncio.gather(*map(self._sweep_one, some))
        if any(each.rows for each in found):
            await asyncio.to_thread(self._shed)
        return [scope for scope, each in zip(scopes, found, strict=True) if each.needs_a_pass]

    async def _sweep_one(self, scope: Scope) -> Sweep:
        with self._resting.on_fault(scope.key):
            return await asyncio.to_thread(sweep, self.store, scope.key, named=bool(scope.name))
        return Sweep(0, needs_a_pass=False)

    def watch(self, scope: Scope, forgotten: Forgotten | None) -> None:
        """Have the next pass check again, since a late write could restore what was just erased."""
        if self.schedule is None:
            return
        if forgotten is None or scope.key in self._watched:
            self.schedule.bring_forward(scope.key)
        else:
            self._watched[scope.key] = forgotten

    def _shed(self) -> None:
        for table in self.store.hot.tables():
            table.shed()
