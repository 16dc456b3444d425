"""Rebuilding what Milvus has lost, from the bucket and the log.

It writes rows as ingest does, so it needs every worker stopped. It only adds, and may be run again.
"""

import asyncio
import time
from collections.abc import Iterable
from dataclasses import dataclass, field

from msgspec.structs import replace

from memstream.errors import SetupError
from memstream_workers.apply.edit import ApplyRules, Edit
from memstream_workers.domain import rows
from memstream_workers.domain.documents import Checkpoint
from memstream_workers.domain.identity import Scope
from memstream_workers.domain.log import Mark
from memstream_workers.domain.policy import last_copies
from memstream_workers.domain.positions import Progress, generation_of
from memstream_workers.domain.rows import Listing, ScopeMetadata
from memstream_workers.domain.state import ScopeState
from memstream_workers.roles.ingest.owned import OwnedScope
from memstream_workers.roles.ingest.worker import Ingest
from memstream_workers.scopes.store import Store
from memstream_workers.scopes.store_identity import Found, look
from memstream_workers.stores.cold.ledgers import Ledger, Ledgers
from memstream_workers.stores.cold.segments import Damaged, Segment
from memstream_workers.stores.log.base import Log


@dataclass
class Recovered:
    scopes: int = 0
    segments: int = 0
    memories: int = 0
    """In those segments, and neither forgotten nor superseded."""
    forgets: int = 0
    replayed: int = 0
    """Records of the log."""
    lost: int = 0
    """At least this many memories that the ledgers count are in neither the bucket nor the log."""
    nameless: int = 0
    """Scopes with memories, whose names no ledger gives."""
    unreadable: list[str] = field(default_factory=list)


@dataclass
class Recovery:
    log: Log
    store: Store
    rules: ApplyRules
    _done: Recovered = field(default_factory=Recovered)
    _counted: dict[str, int] = field(default_factory=dict)

    async def run(self) -> Recovered:
        log, store, done = self.log, self.store, self._done
        if await log.copies("ingest"):
            raise SetupError(
                "an ingest worker is running: stop every memstream process first "
                "(Kafka takes MEMSTREAM_KAFKA_SESSION_TIMEOUT to notice one that was killed)"
            )
        bucket = await asyncio.to_thread(store.cold.mark)
        (await look(log, store, bucket)).refuse_strangers()
        if await asyncio.to_thread(store.hot.arranged_for) is None:
            await asyncio.to_thread(store.hot.arrange, log.partitions)
        await asyncio.to_thread(self._rebuild_all)

        found = await look(log, store, bucket, thorough=True)
        mark = _mark_of_the_log(found)
        await asyncio.to_thread(store.hot.arrange, mark.partitions)
        await self._replay(found, mark)
        if found.log_is_behind(mark):
            await log.trim(await log.ends())
            mark = found.next_mark(mark)
        await asyncio.to_thread(store.hot.arrange, mark.partitions, afresh=True)
        # The marks are written last: no process runs until they agree.
        await asyncio.to_thread(store.cold.put_mark, mark)
        await asyncio.to_thread(store.hot.put_mark, mark)

        scope_metas = await asyncio.to_thread(store.hot.all_scope_metas)
        done.nameless = sum(bool(each.memories and not each.scope) for each in scope_metas.values())
        done.lost = sum(max(0, n - scope_metas[key].memories) for key, n in self._counted.items())
        return done

    async def _replay(self, found: Found, mark: Mark) -> None:
        await self.log.enter(mark)
        ingest = Ingest(self.log, self.store, self.rules).assign()
        for partition, span in list(found.log.spans.items())[: mark.partitions]:
            while span and (entries := await self.log.read(partition, span)):
                await ingest.apply(entries)
                self._done.replayed += len(entries)
                span = range(entries[-1].offset + 1, span.stop)
        while await ingest.apply([]):
            await asyncio.sleep(0.05)
        await asyncio.to_thread(self.store.hot.flush)

    def _rebuild_all(self) -> None:
        ledgers, scope_metas = Ledgers(self.store.cold.bucket), self.store.hot.all_scope_metas()
        for key in sorted(self.store.cold.scope_keys() | ledgers.scope_keys()):
            self._rebuild(key, scope_metas.get(key), list(ledgers.read(key)))

    def _rebuild(self, key: str, before: ScopeMetadata | None, ledgers: list[Ledger]) -> None:
        known: ScopeMetadata | Ledger = before or ScopeMetadata("", "")
        if ledgers and not known.scope:
            known = ledgers[-1]
        scope = (
            Scope(known.tenant, known.scope) if known.scope else Scope.nameless(key, known.tenant)
        )
        edit = Edit(state := self.store.load(scope), self.rules)
        upheld = {rows.tombstone_row(key, each).key for each in Ledger.of(state, 0).tombstones}
        for tombstone in (each for ledger in ledgers for each in ledger.tombstones):
            if (row := rows.tombstone_row(key, tombstone)).key not in upheld:
                edit.rows[row.key] = row
                state.offer_tombstone(tombstone)
        self._done.forgets += len(edit.rows)
        held = len(state.memories)
        self._relist(edit)
        self._done.memories += len(state.memories) - held
        self._done.unreadable += state.unreadable.values()
        if ledgers:
            self._counted[key] = ledgers[-1].memories
        if before and not edit.rows and before.position >= state.highest:
            return

        before = before or ScopeMetadata("", "")
        edit.position = max(before.position, state.highest)
        # Dreaming these again would bring back the notes that were deleted.
        if state.memories and state.document(Checkpoint.name) is None and not before.position:
            edit.keep(Checkpoint(read=state.last_episode, removal=state.last_removal))
        owned = OwnedScope(state, replace(before, erased_through=0))
        progress = Progress(edit.position, time.time(), before.epoch_time)
        owned.close_batch(edit, progress, self.rules.policy, self.rules.model)
        self.store.hot.rows.upsert(edit.rows.values())
        self.store.hot.put_scope_metas({key: owned.scope_meta})
        self._done.scopes += 1

    def _relist(self, edit: Edit) -> None:
        """List each segment that holds a memory's last copy. Tiering deletes the others."""
        state = edit.state
        taken = {entry.value.position for entry in state.catalogue.values()}
        for segment in self._unlisted(state):
            headers = segment.headers()
            if not (needed := last_copies(state, headers, time.time())):
                continue
            # The listing must outrank the segment's rows, but no record that came later.
            position = max(header.position for header in headers) + 1
            while position in taken:
                position += 1
            taken.add(position)
            chars, stale = sum(header.size for header in headers), needed < len(headers)
            edit.list_segment(
                Listing(segment.name, position, len(headers), chars, segment.size, stale=stale)
            )
            state.offer_segment(segment.name, segment.entries(bodies=False))
            self._done.segments += 1

    def _unlisted(self, state: ScopeState) -> Iterable[Segment]:
        for name in sorted(set(self.store.cold.names(state.scope.key)) - state.catalogue.keys()):
            try:
                yield self.store.cold.read(state.scope.key, name)
            except Damaged as error:
                self._done.unreadable.append(str(error))


def _mark_of_the_log(found: Found) -> Mark:
    """The mark under which the log's records got their positions, or are to get them."""
    highest = max(found.positions.values(), default=0)
    marks = [mark for mark in (found.milvus, found.bucket) if mark]
    if not marks:
        return found.first_mark(highest)
    mark = max(marks, key=lambda each: each.generation)
    if not found.is_new_log(mark):
        return mark
    if found.is_trimmed:
        raise SetupError(
            f"{found.log.name} is not this store's latest log, and its records could undo later "
            "ones: name the right one, or delete this one"
        )
    return found.next_mark(replace(mark, generation=max(mark.generation, generation_of(highest))))
