"""Adding to the archive, and trimming from the log what the archive then holds."""

import asyncio
import logging
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from memstream.errors import InvalidInput, Unavailable
from memstream_workers.domain import records
from memstream_workers.domain.identity import slot
from memstream_workers.domain.log import LogEntry, Offsets, plain
from memstream_workers.domain.positions import first_at, is_format_1
from memstream_workers.domain.rows import Row
from memstream_workers.scopes.archive import copying
from memstream_workers.scopes.archive.journal import Changes, Journal
from memstream_workers.scopes.archive.merging import LEAF_BYTES, Merge
from memstream_workers.scopes.store import Store
from memstream_workers.scopes.store_identity import check_unchanged
from memstream_workers.stores.cold import ledgers
from memstream_workers.stores.cold.archive import Archive, Draft, Object, Overtaken, Unreadable
from memstream_workers.stores.hot.metadata_table import Walk
from memstream_workers.stores.log.base import Log
from memstream_workers.support import metrics

logger = logging.getLogger(__name__)

_MOST_MERGES = 10
_PROMPTLY_S = 2


def joined_up(archived: Offsets, starts: Offsets) -> Offsets:
    """The archive's offsets, for the partitions in which it and the log together hold everything.

    The others need a full copy: an earlier release trimmed them, or the log or the bucket is new.
    """
    return {p: at for p, start in starts.items() if (at := archived.get(p, 0)) >= start}


@dataclass(eq=False)
class Archiver:
    """Any process may use one. Every method raises Unavailable if a store does not answer."""

    log: Log
    store: Store
    is_recovering: bool = False
    """Then nothing else is running, and Milvus gets its mark and checkpoint only at the end."""
    _lock: asyncio.Lock = field(default_factory=asyncio.Lock, init=False)
    _was_complete: bool = field(default=False, init=False)

    @property
    def archive(self) -> Archive:
        return Archive(self.store.cold.bucket)

    async def trim(self, below: Offsets, journal: Journal | None = None) -> None:
        """Nothing leaves the log until the bucket holds it. These records must be applied."""
        await self.copy(below, journal)
        await asyncio.to_thread(self.store.hot.flush)
        await self.log.trim(below)

    async def copy(self, below: Offsets, journal: Journal | None = None) -> None:
        """Archive the effects of the records below these offsets, which must be applied."""
        journal = journal or Journal()
        async with self._lock:
            changes = journal.take()
            try:
                await self._copy(below, changes, below | journal.first)
            except BaseException:
                journal.give_back(changes)
                raise

    async def _copy(self, below: Offsets, changes: Changes, journalled: Offsets) -> None:
        """The effects of the records below `journalled` are not among the changes."""
        starts = await self.log.starts()
        archived = await asyncio.to_thread(self.archive.offsets)
        reached = joined_up(archived, starts)
        for partition in journalled.keys() & reached.keys():
            await self._note_scopes(partition, reached[partition], journalled[partition], changes)
        if new := journalled.keys() - reached.keys():
            logger.info("copying all of %d partitions to the archive", len(new))
            await self._copy_all(lambda key: slot(key, self.log.partitions) in new)
        await self._put(changes.to_read, changes.all_rows())
        ends = {p: end for p in below if (end := max(below[p], starts[p])) > archived.get(p, -1)}
        if ends:
            await asyncio.to_thread(self._advance, ends)

    def _advance(self, below: Offsets) -> None:
        self._check()
        if not self.is_recovering:
            self.store.hot.put_checkpoint(below)
        self.archive.advance(below)

    def _check(self) -> None:
        """Raises if what was read from Milvus, or written there, is not to be trusted."""
        if not self.is_recovering:
            check_unchanged(self.store)

    async def _note_scopes(self, partition: int, start: int, stop: int, changes: Changes) -> None:
        """Another worker applied these records, or this one did before it was last assigned."""

        def note(entries: list[LogEntry]) -> None:
            for entry in entries:
                with suppress(InvalidInput):
                    key = records.decode(entry.value).owner.key
                    changes.read_from(key, 0 if is_format_1(entry) else first_at(start))

        span = range(plain(start), plain(stop)) if start < stop else range(0)
        async for entries in self.log.batches(partition, span):
            await asyncio.to_thread(note, entries)

    async def _copy_all(self, wanted: Callable[[str], bool]) -> None:
        walk, keys = Walk(), list[str]()
        while not walk.done:
            keys += filter(
                wanted, await asyncio.to_thread(self.store.hot.metadata_table.page, walk)
            )
        await self.copy_whole(keys)

    async def copy_whole(self, scope_keys: Iterable[str]) -> None:
        await self._put(dict.fromkeys(scope_keys, 0))

    async def copy_scopes(self, scope_keys: Collection[str]) -> None:
        """Archive all that has been applied to these scopes, ahead of their next checkpoint."""
        if scope_keys:
            async with self._lock:
                reached, partitions = await self.reached(), self.log.partitions
                await self._put(
                    {key: first_at(reached.get(slot(key, partitions), 0)) for key in scope_keys}
                )

    async def reached(self) -> Offsets:
        starts = await self.log.starts()
        return joined_up(await asyncio.to_thread(self.archive.offsets), starts)

    async def is_complete(self) -> bool:
        self._was_complete = len(await self.reached()) == self.log.partitions
        return self._was_complete

    async def seems_complete(self) -> bool | None:
        """It asks only if the last answer was no. None if the bucket does not answer promptly."""
        with suppress(Unavailable, TimeoutError):
            async with asyncio.timeout(_PROMPTLY_S):
                return self._was_complete or await self.is_complete()
        return None

    async def _put(self, since: Mapping[str, int], later: Iterable[Row] = ()) -> None:
        """`later` goes last. Without the rows before them, a replay would go wrong on them."""
        groups = copying.in_groups(self.store.hot, since)

        def fill(draft: Draft) -> bool:
            group = next(groups, None)
            draft.add(later if group is None else group)
            return group is None

        def put(draft: Draft) -> None:
            self._check()
            self.archive.put(draft, "", time.time())

        draft, is_done = Draft(), False
        while not is_done:
            is_done = await asyncio.to_thread(fill, draft)
            if draft.rows and (is_done or draft.size > LEAF_BYTES):
                await asyncio.to_thread(put, draft)
                draft = Draft()

    async def merge(self, erasing: Collection[str] = ()) -> None:
        """Merge what is due, and erase what the scopes with these keys have forgotten."""
        for _ in range(_MOST_MERGES):
            try:
                await asyncio.to_thread(Merge(self.store.cold, erasing).run)
            except Overtaken:
                continue
            except Unreadable as error:
                metrics.ERRORS.labels("archive").inc()
                logger.warning("%s; copying its scopes again", error)
                await self.replace(error.object)
            else:
                return await self._drop_ledgers()
        raise Overtaken("the archive kept changing, or has more damage than one pass mends")

    async def replace(self, unreadable: Object) -> None:
        """Copy an object's scopes from Milvus again, and then delete it."""
        if (held := await asyncio.to_thread(self.archive.receipt, unreadable)) is None:
            await self._copy_all(lambda key: key.startswith(unreadable.prefix))
        else:
            await self.copy_whole(row.key[:32] for row in held)
        await asyncio.to_thread(self._check)
        await asyncio.to_thread(self.archive.delete, [unreadable])

    async def _drop_ledgers(self) -> None:
        bucket = self.store.cold.bucket
        if (
            keys := await asyncio.to_thread(ledgers.scope_keys, bucket)
        ) and await self.is_complete():
            await asyncio.to_thread(ledgers.delete, bucket, keys)
