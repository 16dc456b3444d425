"""The steps of a recovery, in order."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass, field

from msgspec.structs import replace

from memstream.errors import SetupError
from memstream_workers.apply.edit import ApplyRules
from memstream_workers.domain import rows
from memstream_workers.domain.log import Mark, in_generation
from memstream_workers.domain.positions import generation_of
from memstream_workers.domain.rows import Row
from memstream_workers.roles.ingest.recovery.restoring import OnProgress, Restoring
from memstream_workers.roles.ingest.recovery.salvage import Salvage
from memstream_workers.roles.ingest.worker import Ingest
from memstream_workers.scopes.archive.archiver import Archiver, joined_up
from memstream_workers.scopes.archive.journal import Journal
from memstream_workers.scopes.store import Store
from memstream_workers.scopes.store_identity import Found, is_older_copy, look
from memstream_workers.stores.cold.archive import Draft, Object, Unreadable
from memstream_workers.stores.log.base import Log


@dataclass
class Recovered:
    scopes: int = 0
    hot: int = 0
    cold: int = 0
    notes: int = 0
    unrefined: int = 0
    """With the four above, what Milvus holds now."""
    rows: int = 0
    """Those that came from the archive."""
    replayed: int = 0
    """Records of the log."""
    salvaged: int = 0
    """Cold memories of segments that the archive does not list."""
    lost: int = 0
    """Memories whose latest version was only in an unreadable object of the archive."""
    nameless: int = 0
    """Scopes with memories, whose names are not known."""
    losses: list[str] = field(default_factory=list)
    """Each thing that could not be restored."""


@dataclass
class Recovery:
    log: Log
    store: Store
    rules: ApplyRules
    accept_loss: bool = False
    new_log: bool = False
    """The operator knows that the store's earlier log is not replayed."""
    on_progress: OnProgress = lambda share: None
    _done: Recovered = field(default_factory=Recovered)

    def __post_init__(self) -> None:
        self._archiver = Archiver(self.log, self.store, is_recovering=True)
        self._archive = self._archiver.archive

    async def run(self) -> Recovered:
        log, store = self.log, self.store
        if await log.copies("ingest"):
            raise SetupError(
                "an ingest worker is running: stop every memstream process first "
                "(Kafka takes MEMSTREAM_KAFKA_SESSION_TIMEOUT to notice one that was killed)"
            )
        found = await look(log, store, bucket := await asyncio.to_thread(store.cold.mark))
        found.refuse_strangers()
        _mark_of_the_log(found)
        is_lost = found.milvus is None or bool(bucket and found.milvus.is_behind(bucket))
        is_lost = is_lost or await asyncio.to_thread(is_older_copy, store)
        damaged = await asyncio.to_thread(self._damaged)
        gaps = await asyncio.to_thread(lambda: list(self._gaps(found))) if is_lost else []
        if is_lost:
            self._refuse_losses(found, gaps, damaged)

        if await asyncio.to_thread(store.hot.arranged_for) is None:
            await asyncio.to_thread(store.hot.arrange, log.partitions)
        restoring, salvage = Restoring(store, self.rules), Salvage(store, self.rules)
        lost = await asyncio.to_thread(self._restore, restoring, list(damaged))
        if gaps or not is_lost:
            await asyncio.to_thread(salvage.run)

        found = await look(log, store, bucket, thorough=True)
        mark = _mark_of_the_log(found)
        await asyncio.to_thread(store.hot.arrange, mark.partitions)
        await log.enter(mark)
        if is_lost and not gaps:
            # Milvus holds only what the archive does, so a new log needs no full copy.
            await asyncio.to_thread(self._archive.advance, await log.starts())
        journal = await self._replay(found, mark)
        self._done.lost = await asyncio.to_thread(restoring.withhold, lost)
        await self._archiver.copy(await log.ends(), journal)
        await self._archiver.copy_whole(salvage.changed)
        for each in damaged:
            await self._archiver.replace(each)
        if found.log_is_behind(mark):
            await log.trim(await log.ends())
            mark = found.next_mark(mark)
        await asyncio.to_thread(self._finish, replace(mark, recoveries=mark.recoveries + is_lost))

        done = self._done
        done.rows, done.salvaged = restoring.written, salvage.memories
        done.losses += sorted({*restoring.unreadable, *salvage.unreadable})
        return done

    def _damaged(self) -> dict[Object, str]:
        def check(each: Object) -> Unreadable | None:
            try:
                self._archive.read(each)
            except Unreadable as error:
                return error
            return None

        found = self.store.cold.bucket.each(check, self._archive.objects())
        return {error.object: str(error) for error in found if error}

    def _gaps(self, found: Found) -> Iterator[str]:
        if (mark := found.bucket) is None:
            yield "the cold store has no archive"
            return
        archived, partitions = self._archive.offsets(), range(mark.partitions)
        if found.is_new_log(mark):
            starts = dict.fromkeys(partitions, 0)
            partitions_held = archived.keys()
        else:
            starts = {p: found.log.spans[p].start for p in partitions if p in found.log.spans}
            partitions_held = starts.keys()
        whole = joined_up(archived, in_generation(mark.generation, starts)).keys() & partitions_held
        if missing := mark.partitions - len(whole):
            yield f"the archive has no full copy of {missing} of {mark.partitions} partitions"

    def _refuse_losses(self, found: Found, gaps: list[str], damaged: dict[Object, str]) -> None:
        if found.bucket and found.is_new_log(found.bucket) and not self.new_log:
            raise SetupError(
                f"{found.log.name} is a new log, so what the earlier one held after its last "
                "checkpoint cannot be restored. If you still have that log, first run `memstream "
                "recover` with its settings. Then run this again with --new-log"
            )
        losses = [*gaps, *damaged.values()]
        if losses and not self.accept_loss:
            raise SetupError(
                f"not everything can be restored: {'; '.join(losses[:10])}. Nothing has been "
                "changed. Check MEMSTREAM_COLD, and put back what you have a copy of. To go on "
                "without the rest, run this again with --accept-loss"
            )
        self._done.losses += damaged.values()
        unknown = gaps + [why for each, why in damaged.items() if not self._archive.receipt(each)]
        self._done.losses += [
            f"{why}, and what it lacks is not known: memories, edits, forgets and switches may be "
            "missing or out of date"
            for why in unknown
        ]

    def _restore(self, restoring: Restoring, damaged: list[Object]) -> list[Row]:
        """Returns the memories' rows that only damaged objects held. Receipts have the others."""
        lost = []
        for each in damaged:
            held, draft = self._archive.receipt(each) or [], Draft()
            lost += [row for row in held if row.key[32] == rows.MEMORY]
            draft.add(row for row in held if row.key[32] != rows.MEMORY)
            self._archive.put(draft, each.prefix, 1)
        sound = [each for each in self._archive.objects() if each not in damaged]
        restoring.run(sound, self.on_progress)
        return lost

    async def _replay(self, found: Found, mark: Mark) -> Journal:
        ingest = Ingest(self.log, self.store, self.rules).assign()
        for partition, span in list(found.log.spans.items())[: mark.partitions]:
            async for entries in self.log.batches(partition, span):
                await ingest.apply(entries)
                self._done.replayed += len(entries)
        while await ingest.apply([]):
            await asyncio.sleep(0.05)
        return ingest.journal

    def _finish(self, mark: Mark) -> None:
        hot, done = self.store.hot, self._done
        hot.flush()
        hot.arrange(mark.partitions, afresh=True)
        # The marks are written last: no process runs until they agree.
        self.store.cold.put_mark(mark)
        hot.put_checkpoint(self._archive.offsets())
        hot.put_mark(mark)
        tally = hot.metadata_table.tally(None)
        done.scopes, done.hot, done.cold = tally.scopes, tally.hot, tally.cold
        done.notes, done.unrefined = tally.notes, tally.unrefined_for(hot.model)
        if done.losses:
            scope_metas = hot.all_scope_metas().values()
            done.nameless = sum(bool(each.memories and not each.tenant) for each in scope_metas)


def _mark_of_the_log(found: Found) -> Mark:
    """The mark under which the log's records got their positions, or are to get them."""
    highest = max(found.positions.values(), default=0)
    marks = [mark for mark in (found.milvus, found.bucket) if mark]
    if not marks:
        return found.first_mark(highest)
    mark = max(marks, key=lambda each: (each.generation, each.recoveries))
    if not found.is_new_log(mark):
        return mark
    if found.is_trimmed:
        raise SetupError(
            f"{found.log.name} is not this store's latest log, and its records could undo later "
            "ones: name the right one, or delete this one"
        )
    return found.next_mark(replace(mark, generation=max(mark.generation, generation_of(highest))))
