"""Storing dead letters' events, so that each letter becomes at most one memory.

A replay first *claims* its letter with a `pending` receipt. The receipts' order settles which of
two claims wins, whichever API copies made them, and only the winner's event goes into the log.
"""

import asyncio
import time
from collections.abc import Mapping
from contextlib import suppress

from more_itertools import map_reduce

from memstream.errors import Unavailable
from memstream_workers.apply.edit import content_digest
from memstream_workers.domain.due import is_named
from memstream_workers.domain.identity import Scope, memory_key
from memstream_workers.domain.log import Address, Target
from memstream_workers.domain.records import Accepted, Addressed, pack_events
from memstream_workers.domain.state import ScopeState
from memstream_workers.scopes.cache import ScopeCache
from memstream_workers.scopes.feed import of_scopes
from memstream_workers.scopes.submitter import Submitter
from memstream_workers.services.admin.replays import PENDING, STORED, WAITING, Receipt, Replays
from memstream_workers.support.refreshing import Refresher

# This long after a claim, its event has either reached the log or never will.
_APPENDED_WITHIN_S = 120


class Replayer:
    def __init__(self, submitter: Submitter, scopes: ScopeCache, replays: Replays) -> None:
        self._submitter = submitter
        self._scopes = scopes
        self._replays = replays
        self.settle = Refresher(self._settle).refresh
        """Finds out what became of the replays that were left pending."""

    async def replay(
        self, tenant: str, events: Mapping[Address, Addressed], buried_at: Mapping[Address, float]
    ) -> dict[Address, str]:
        """The outcomes, but for the letters that are bound to another memory.

        `buried_at` holds the times of the letters that ingest set aside.
        """
        targets = {place: _target(*event) for place, event in events.items()}
        await self._replays.record(
            {place: Receipt(tenant, PENDING, target) for place, target in targets.items()}
        )
        held = {place: self._replays.receipt(place) for place in events}
        if not all(receipt and receipt.binds for receipt in held.values()):
            raise Unavailable("nothing was replayed: the dead letters could not be read in time")
        outcomes = {
            place: receipt.outcome
            for place, receipt in held.items()
            if receipt and receipt.target == targets[place]
        }
        claimed = {place: events[place] for place in outcomes if outcomes[place] == PENDING}
        due = [
            event
            for place, event in claimed.items()
            if place not in buried_at or not await self._is_rewritten(*event, buried_at[place])
        ]
        offsets = await self._submitter.log.append(list(pack_events(due, time.time())))
        # The events are durable, so an outage from here on only leaves the outcomes pending.
        with suppress(Unavailable):
            if await self._submitter.in_time(offsets, of_scopes(*(scope for scope, _ in due))):
                for place, (scope, _) in claimed.items():
                    outcomes[place] = await self._outcome(scope, targets[place]) or "dropped"
                await self._replays.record(
                    {place: Receipt(tenant, outcomes[place], targets[place]) for place in claimed}
                )
        return outcomes

    async def memory_of(self, target: Target) -> tuple[str, str] | None:
        """The scope's name and the memory's id, while there is such a memory."""
        if (scope := await self._scope(target.scope)) is None:
            return None
        stored = await self._scopes.state(scope, lambda state: state.memories.get(target.key))
        read = await asyncio.to_thread(self._scopes.store.read, scope, [stored]) if stored else []
        return (scope.name, read[0].content.id) if read else None

    async def _settle(self) -> None:
        if not (pending := dict(self._replays.pending)):
            return
        appended_before = time.time() - _APPENDED_WITHIN_S
        await self._submitter.caught_up()
        settled = {}
        for key, places in map_reduce(pending, lambda place: pending[place].target.scope).items():
            scope = await self._scope(key)
            for place in places:
                tenant, target, claimed_at = pending[place]
                outcome = await self._outcome(scope, target) if scope else None
                if outcome == STORED or claimed_at < appended_before:
                    # Without a memory, the event was dropped or never appended. A replay will tell.
                    settled[place] = Receipt(tenant, outcome or WAITING, target)
        await self._replays.record(settled)

    async def _scope(self, key: str) -> Scope | None:
        found = (await asyncio.to_thread(self._scopes.store.hot.scope_metas, [key])).get(key)
        return found.owner if found and is_named(key, found) else None

    async def _is_rewritten(self, scope: Scope, event: Accepted, since: float) -> bool:
        """An event that ingest set aside has no source offset by which ingest could tell."""
        key = memory_key(event.content.id)
        stored = await self._scopes.state(scope, lambda state: state.memories.get(key))
        return stored is not None and stored.header.accepted > since

    async def _outcome(self, scope: Scope, target: Target) -> str | None:
        def found(state: ScopeState) -> str | None:
            if (stored := state.memories.get(target.key)) is None:
                return None
            return STORED if stored.header.digest == target.digest else "superseded"

        return await self._scopes.state(scope, found)


def _target(scope: Scope, event: Accepted) -> Target:
    return Target(scope.key, memory_key(event.content.id), content_digest(event.content))
