"""Which of a caller's events await ingest. The log only counts all tenants' records together."""

import asyncio
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

from memstream.errors import InvalidInput, SetupError
from memstream_workers.domain import records
from memstream_workers.domain.identity import Scope
from memstream_workers.domain.log import LogEntry, plain
from memstream_workers.services.caller import Caller
from memstream_workers.stores.log.base import Log
from memstream_workers.support.refreshing import Refresher

_WAIT_S = 1
# Watching a backlog must not take the processor from whatever is working it off.
_BYTES_A_LOOK = 8 << 20


class Backlog(NamedTuple):
    records: int = 0
    events: int = 0
    oldest_s: float = 0


class _Counted(NamedTuple):
    offset: int
    time: float
    scope: Scope | None
    """None for a record that cannot be read, which counts for no caller."""
    events: int


class WaitingEvents:
    """Reads each unapplied record once."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._refresher = Refresher(self._look)
        self._counted: dict[int, deque[_Counted]] = {}
        self._unread: dict[int, range] = {}

    async def of(self, caller: Caller) -> Backlog:
        """Only what has been read so far. An estimate of the rest would count others' records."""
        await self._refresher.refresh(_WAIT_S)
        own = [
            each
            for each in chain.from_iterable(self._counted.values())
            if each.scope is not None and caller.sees(each.scope.tenant, each.scope.name)
        ]
        now = time.time()
        oldest = min((each.time for each in own), default=now)
        return Backlog(len(own), sum(each.events for each in own), max(0, now - oldest))

    @property
    def is_counting(self) -> bool:
        return any(self._unread.values())

    async def _look(self) -> None:
        acked, ends = await self._log.acked(), await self._log.ends()
        for partition, end in ends.items():
            start, counted = plain(acked[partition]), self._counted.setdefault(partition, deque())
            while counted and counted[0].offset < start:
                counted.popleft()
            self._unread[partition] = range(
                counted[-1].offset + 1 if counted else start, plain(end)
            )
        room = _BYTES_A_LOOK
        for partition, span in self._unread.items():
            while room > 0 and span:
                entries = await self._log.read(partition, span)
                self._counted[partition].extend(await asyncio.to_thread(_count, entries))
                read_to = entries[-1].offset + 1 if entries else span.stop
                span = self._unread[partition] = range(read_to, span.stop)
                room -= sum(len(entry.value) for entry in entries)


def _count(entries: Sequence[LogEntry]) -> list[_Counted]:
    found = []
    for entry in entries:
        scope, events = None, 0
        with suppress(InvalidInput, SetupError):
            record = records.decode(entry.value)
            scope = record.owner
            events = len(record.events) if isinstance(record, records.Events) else 0
        found.append(_Counted(entry.offset, entry.time, scope, events))
    return found
