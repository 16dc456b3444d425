"""Appending records, and waiting for ingest to apply them."""

from dataclasses import dataclass

from memstream.errors import Unavailable
from memstream_workers.domain.identity import Scope, slot
from memstream_workers.domain.log import Offsets
from memstream_workers.domain.records import Record
from memstream_workers.scopes.feed import Announcements, Whose, anyones, of_scopes
from memstream_workers.stores.log.base import Log


@dataclass(frozen=True)
class Submitter:
    log: Log
    feed: Announcements
    timeout_s: float
    """How long a request waits for its write."""

    async def submit(self, *records: Record) -> Offsets:
        """Waits until they are applied. Raises Unavailable if ingest makes no progress."""
        offsets = await self.log.append(records)
        await self._applied(offsets, of_scopes(*(record.owner for record in records)))
        return offsets

    async def caught_up(self) -> None:
        await self._applied(await self.log.ends(), anyones)

    async def caught_up_with(self, scope: Scope) -> bool:
        """Whether all that was written to the scope so far was applied in time."""
        own, ends = slot(scope.key, self.log.partitions), await self.log.ends()
        offsets = {part: end for part, end in ends.items() if part == own}
        return await self.in_time(offsets, of_scopes(scope))

    async def in_time(self, offsets: Offsets, whose: Whose) -> bool:
        """Whether these were applied within the time that a request may wait."""
        return await self.feed.wait(offsets, self.timeout_s, whose)

    async def _applied(self, offsets: Offsets, whose: Whose) -> None:
        while before := self.feed.behind(offsets, whose):
            await self.in_time(offsets, whose)
            if self.feed.behind(offsets, whose) == before:
                raise Unavailable("ingest is not applying the log; is a worker running?")
