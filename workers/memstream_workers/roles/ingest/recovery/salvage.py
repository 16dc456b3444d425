"""Listing the cold segments that neither Milvus nor the archive knows of.

That happens only to a store of an earlier release, whose Milvus was lost before it had an archive.
"""

import time
from collections.abc import Iterable
from dataclasses import dataclass, field

from msgspec.structs import replace

from memstream_workers.apply.edit import ApplyRules, Edit
from memstream_workers.domain import rows
from memstream_workers.domain.documents import Checkpoint
from memstream_workers.domain.identity import Scope
from memstream_workers.domain.policy import last_copies
from memstream_workers.domain.rows import Listing, ScopeMetadata
from memstream_workers.domain.state import ScopeState
from memstream_workers.roles.ingest.recovery.restoring import metadata_after
from memstream_workers.scopes.store import Store
from memstream_workers.stores.cold import ledgers
from memstream_workers.stores.cold.segments import Damaged, Segment


@dataclass
class Salvage:
    store: Store
    rules: ApplyRules
    changed: list[str] = field(default_factory=list)
    """Scopes' keys."""
    memories: int = 0
    unreadable: list[str] = field(default_factory=list)

    def run(self) -> None:
        """Blocks."""
        cold, scope_metas = self.store.cold, self.store.hot.all_scope_metas()
        for key in sorted(cold.scope_keys() | ledgers.scope_keys(cold.bucket)):
            self._salvage(key, scope_metas.get(key) or ScopeMetadata("", ""))

    def _salvage(self, key: str, before: ScopeMetadata) -> None:
        edit = Edit(state := self.store.load(Scope.nameless(key)), self.rules)
        for ledger in ledgers.read(self.store.cold.bucket, key):
            if not before.position:
                before = replace(before, tenant=ledger.tenant, scope=ledger.scope)
            for tombstone in ledger.tombstones:
                if (row := rows.tombstone_row(key, tombstone)).key not in state.tombstones:
                    edit.rows[row.key] = row
                    state.offer_tombstone(tombstone)
        held = len(state.memories)
        self._relist(edit)
        self.memories += len(state.memories) - held
        self.unreadable += state.unreadable.values()
        if not edit.rows and before.position >= state.highest:
            return

        edit.position = max(before.position, state.highest)
        # Dreaming these again would bring back the notes that were deleted.
        if state.memories and state.document(Checkpoint.name) is None and not before.position:
            edit.keep(Checkpoint(read=state.last_episode, removal=state.last_removal))
        scope_meta = metadata_after(edit, replace(before, erased_through=0, log_time=time.time()))
        self.store.hot.rows.upsert(edit.rows.values())
        self.store.hot.put_scope_metas({key: scope_meta})
        self.changed.append(key)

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
            state.offer_segment(segment.name, segment.entries())

    def _unlisted(self, state: ScopeState) -> Iterable[Segment]:
        for name in sorted(set(self.store.cold.names(state.scope.key)) - state.catalogue.keys()):
            try:
                yield self.store.cold.read(state.scope.key, name)
            except Damaged as error:
                self.unreadable.append(str(error))
