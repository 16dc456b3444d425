"""Reading the changes that a caller may see, and waiting for them."""

import asyncio
import heapq
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple
from weakref import WeakValueDictionary

from pydantic import ValidationError

from memstream.changes import ChangeEvent, ChangePage
from memstream.errors import CursorExpired, InvalidInput, NotFound
from memstream_workers.domain.identity import Scope
from memstream_workers.domain.log import Change, Offsets
from memstream_workers.scopes.submitter import Submitter
from memstream_workers.services.caller import Caller
from memstream_workers.services.changes.publishing import source_of
from memstream_workers.services.cursors import from_cursor, later_of, to_cursor
from memstream_workers.stores.hot.store import HotStore
from memstream_workers.stores.log.changes import ChangeStore, Kept

_SCAN_S = 2
"""How long one request may pass over other callers' changes, beyond its wait."""
_LOOK_EVERY_S = 3
"""Ingest's announcements end a wait at once, but exports are not announced."""
_PAUSE_S = 0.05
_ANNOUNCED_S = 2
_GO_ON = "Read again what you keep of the memories, and go on without `after`"


class _Found(NamedTuple):
    event: ChangeEvent
    partition: int
    offset: int


class _Reader:
    """One request's view of the feed."""

    def __init__(self, caller: Caller, scope: Scope | None) -> None:
        self.tenant = caller.tenant
        self.scope_key = scope.key if scope else None
        self.names: dict[str, str] | None = None
        """By key, the only scopes that it may see."""
        if scope is not None:
            self.names = {scope.key: scope.name}
        elif caller.scopes is not None:
            self.names = {Scope(caller.tenant, name).key: name for name in caller.scopes}
        self._needle = (self.scope_key or source_of(caller.tenant)).encode()

    def among(self, partition: int, entries: list[tuple[int, bytes]]) -> Iterator[_Found]:
        for offset, value in entries:
            if self._needle not in value:  # This only saves parsing most of what others wrote.
                continue
            with suppress(ValidationError):
                event = ChangeEvent.model_validate_json(value)
                is_named = self.names is None or event.partitionkey in self.names
                if is_named and event.data.tenant == self.tenant:
                    yield _Found(event, partition, offset)


class ChangeReading:
    def __init__(self, submitter: Submitter, hot: HotStore) -> None:
        self._store = submitter.log.changes
        self._announcements = submitter.feed
        self._hot = hot
        self._waiting = WeakValueDictionary[tuple[str, str | None], asyncio.Event]()
        """By tenant and scope key, what the requests that wait for those are woken with."""
        submitter.feed.subscribe(self)

    def on_change(self, change: Change) -> None:
        if self._waiting and change.scope_meta is not None:
            for key in (change.scope, None):
                if heard := self._waiting.pop((change.scope_meta.tenant, key), None):
                    heard.set()

    def on_gap(self) -> None:
        """Each wait looks again soon anyway."""

    async def page(
        self, caller: Caller, name: str | None, after: str | None, wait_s: float, limit: int
    ) -> ChangePage:
        caller.require("read")
        scope = None if name is None else caller.scope(name, "read")
        if (store := self._store) is None:
            raise NotFound("the change feed is off: MEMSTREAM_CHANGES_RETENTION is 0")
        reader, deadline = _Reader(caller, scope), time.monotonic() + wait_s
        while True:
            heard = self._waiting.setdefault((caller.tenant, reader.scope_key), asyncio.Event())
            page = await _read(store, reader, after, limit)
            after, left_s = page.next, deadline - time.monotonic()
            if page.changes or left_s <= (-_SCAN_S if page.more else 0):
                await self._finish(page.changes, reader)
                return page
            if not page.more:
                with suppress(TimeoutError):
                    await asyncio.wait_for(heard.wait(), min(left_s, _LOOK_EVERY_S))
                await asyncio.sleep(_PAUSE_S if heard.is_set() else 0)

    async def _finish(self, events: list[ChangeEvent], reader: _Reader) -> None:
        """Name the scopes that the store did not, and let this process's caches catch up."""
        names = reader.names or {}
        if unknown := {each.partitionkey for each in events if not each.subject} - names.keys():
            found = await asyncio.to_thread(self._hot.scope_metas, unknown)
            names = {key: scope_meta.scope for key, scope_meta in found.items()}
        offsets: Offsets = {}
        for event in events:
            event.subject = event.subject or names.get(event.partitionkey) or None
            offsets = later_of(offsets, from_cursor(event.data.cursor))
        keys = {event.partitionkey for event in events}
        await self._announcements.wait(offsets, _ANNOUNCED_S, lambda held: held.scope in keys)


async def _read(store: ChangeStore, reader: _Reader, after: str | None, limit: int) -> ChangePage:
    kept = await store.kept(reader.scope_key)
    starts = _starts(after, kept)
    spans = {
        n: range(starts[n], span.stop) for n, span in kept.spans.items() if starts[n] < span.stop
    }
    entries = await store.read(spans) if spans else {}
    if spans:
        # Retention may have overtaken the read.
        _check(kept.id, starts, await store.kept(reader.scope_key))

    def first() -> list[_Found]:
        runs = (reader.among(partition, own) for partition, own in entries.items())
        return list(islice(heapq.merge(*runs, key=lambda each: each.event.time), limit))

    found = await asyncio.to_thread(first) if entries else []
    if len(found) == limit:
        reached = starts | {each.partition: each.offset + 1 for each in found}
    else:
        reached = starts | {n: own[-1][0] + 1 for n, own in entries.items() if own}
    return ChangePage(
        changes=[each.event for each in found],
        next=f"{kept.id}.{to_cursor(reached)}",
        more=any(reached[n] < span.stop for n, span in kept.spans.items()),
    )


def _starts(after: str | None, kept: Kept) -> Offsets:
    if after == "now":
        return {n: span.stop for n, span in kept.spans.items()}
    feed, _, cursor = (after or f"{kept.id}.c").partition(".")
    try:
        given = from_cursor(cursor or "none")
    except InvalidInput:
        raise InvalidInput("after: is neither `now` nor the `next` of a page of changes") from None
    starts = {n: given.get(n, span.start) for n, span in kept.spans.items()}
    _check(feed, starts, kept)
    return starts


def _check(feed: str, starts: Offsets, kept: Kept) -> None:
    if feed != kept.id or any(starts[n] > span.stop for n, span in kept.spans.items()):
        raise CursorExpired(f"the cursor is of another feed, or this one was made anew. {_GO_ON}")
    if any(starts[n] < span.start for n, span in kept.spans.items()):
        raise CursorExpired(f"the cursor is too old: changes after it have expired. {_GO_ON}")
