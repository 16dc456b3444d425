"""How many events await ingest. The log counts only its records, which hold up to a thousand."""

import asyncio
from collections import Counter, deque
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from memstream.errors import InvalidInput, SetupError
from memstream_workers.domain import records
from memstream_workers.domain.log import LogEntry, plain
from memstream_workers.stores.log.base import Log
from memstream_workers.support.refreshing import Refresher

_WAIT_S = 1
# Watching a backlog must not take the processor from whatever is working it off.
_BYTES_A_LOOK = 8 << 20


class _Counted(NamedTuple):
    offset: int
    tenant: str
    events: int


class WaitingEvents:
    """Reads each unapplied record once."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._refresher = Refresher(self._look)
        self._counted: dict[int, deque[_Counted]] = {}
        self._unread: dict[int, range] = {}
        self._totals: Counter[str] = Counter()

    async def of(self, tenant: str) -> int:
        """While a long backlog is being read, its rest is taken to be like its start."""
        await self._refresher.refresh(_WAIT_S)
        read, unread = (sum(map(len, each.values())) for each in (self._counted, self._unread))
        return round(self._totals[tenant] * (1 + unread / read)) if read else unread

    async def _look(self) -> None:
        acked, ends = await self._log.acked(), await self._log.ends()
        for partition, end in ends.items():
            start, counted = plain(acked[partition]), self._counted.setdefault(partition, deque())
            while counted and counted[0].offset < start:
                _, tenant, events = counted.popleft()
                self._totals[tenant] -= events
            self._unread[partition] = range(
                counted[-1].offset + 1 if counted else start, plain(end)
            )
        room = _BYTES_A_LOOK
        for partition, span in self._unread.items():
            while room > 0 and span and (entries := await self._log.read(partition, span)):
                found = await asyncio.to_thread(_count, entries)
                self._counted[partition].extend(found)
                for _, tenant, events in found:
                    self._totals[tenant] += events
                span = self._unread[partition] = range(entries[-1].offset + 1, span.stop)
                room -= sum(len(entry.value) for entry in entries)


def _count(entries: Sequence[LogEntry]) -> list[_Counted]:
    found = []
    for entry in entries:
        tenant, events = "", 0
        with suppress(InvalidInput, SetupError):
            if isinstance(record := records.decode(entry.value), records.Events):
                tenant, events = record.tenant, len(record.events)
        found.append(_Counted(entry.offset, tenant, events))
    return found
