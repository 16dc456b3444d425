"""What an ingest worker remembers of its scopes between batches."""

import math
import threading
import time
from collections import OrderedDict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import msgspec

from memstream_workers.apply.edit import Edit
from memstream_workers.domain.identity import Scope
from memstream_workers.domain.policy import Policy, awaits_tidying, last_to_erase, to_rewrite
from memstream_workers.domain.positions import Progress
from memstream_workers.domain.records import Forget, Record, Tidy
from memstream_workers.domain.rows import ScopeMetadata
from memstream_workers.domain.state import ScopeState
from memstream_workers.roles.ingest.deadlines import Deadlines
from memstream_workers.scopes.cache import state_bytes
from memstream_workers.scopes.store import Store

HUGE = 5000
"""From this many memories on, loading a scope or going through it would delay its neighbours."""
_MAX_BYTES = 256 << 20
_RETRY_PARTIAL_S = 30
_SMALL_DOCUMENT_BYTES = 512


@dataclass(slots=True)
class OwnedScope:
    """A scope's state, without texts. It stays current because nobody else writes the scope."""

    state: ScopeState
    scope_meta: ScopeMetadata
    loaded_at: float = field(default_factory=time.monotonic)
    size: int = 0
    going_cold: Deadlines = field(default_factory=Deadlines)
    expiring: Deadlines = field(default_factory=Deadlines)
    vectors_to_fold: set[str] = field(default_factory=set)
    """The keys of cold memories whose deep vectors are still hot."""

    def close_batch(
        self, edit: Edit, progress: Progress, policy: Policy, model: str | None
    ) -> None:
        """Work out the new scope metadata, and let go of the batch's texts."""
        state = self.state
        edit.finish_batch()
        for key in state.changed:
            if stored := state.memories.get(key):
                stored.content = None
            if stored and stored.segment and stored.deep_row:
                self.vectors_to_fold.add(key)
            else:
                self.vectors_to_fold.discard(key)
        next_cold = self.going_cold.first(
            state.memories, state.changed, lambda s: None if s.segment else policy.cold_at(s.header)
        )
        next_expiry = self.expiring.first(state.memories, state.changed, lambda s: s.header.expires)
        state.changed = set()

        totals, segments = state.totals, state.segments()
        erased = max(self.scope_meta.erased_through, edit.erased_through)
        collected = max(self.scope_meta.collected_through, edit.collected_through)
        due = [at for at in (next_cold, next_expiry) if at is not None]
        over_cap = policy.over_cap(totals.hot) and next_cold is not None
        if needs_a_pass := over_cap or self._needs_a_pass(erased, collected):
            due += [progress.log_time, self.scope_meta.due or math.inf]
        # A tiering pass needs the scope's name to submit records, so the name is erased last.
        is_erased = state.last_removal and not (state.memories or segments or needs_a_pass)
        self.scope_meta = ScopeMetadata(
            tenant=state.scope.tenant,
            scope="" if is_erased else state.scope.name,
            position=progress.position,
            log_time=progress.log_time,
            epoch_time=progress.epoch_time,
            hot=totals.hot,
            cold=totals.cold + sum(s.rows for s in segments if s.name in state.unreadable),
            notes=totals.notes,
            unrefined=len(state.unrefined),
            model=model,
            chars=totals.chars,
            hot_bytes=totals.hot_chars,
            cold_bytes=sum(listing.size for listing in segments),
            last_episode=state.last_episode,
            last_accepted=state.last_accepted,
            last_tool_event=max(self.scope_meta.last_tool_event, edit.last_tool_event),
            last_removal=state.last_removal,
            erased_through=erased,
            collected_through=collected,
            due=min(due, default=None),
            policy=policy.fingerprint,
            next_expiry=next_expiry,
            next_cold=next_cold,
            documents={
                name: entry.value.value
                for name, entry in state.documents.items()
                if len(msgspec.json.encode(entry.value.value)) <= _SMALL_DOCUMENT_BYTES
            },
        )

    def _needs_a_pass(self, erased: int, collected: int) -> bool:
        state = self.state
        listings = (entry.value for entry in state.catalogue.values())
        return bool(
            last_to_erase(state) > erased
            or awaits_tidying(state)
            or any(listing.retired and listing.position > collected for listing in listings)
            or (self.vectors_to_fold and not state.unrefined)
            or to_rewrite(state, 0, fold_vectors=False)
        )


class OwnedScopes:
    """A cache bounded in bytes. Threads may share it, as long as they share no scope.

    Its largest scope is not counted, or each write to any other would push a huge one out.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._cached: OrderedDict[str, OwnedScope] = OrderedDict()
        self._bytes = 0
        self._largest = ""
        self._has_taken_over = False
        self._lock = threading.Lock()

    def is_huge(self, scope: Scope) -> bool:
        """As far as the cache knows."""
        owned = self._cached.get(scope.key)
        return owned is not None and owned.scope_meta.memories >= HUGE

    def take(
        self, records: Mapping[Scope, Sequence[Record]], *, load_huge: bool
    ) -> dict[Scope, OwnedScope]:
        """The scopes of these records. They leave the cache, so a failed batch cannot spoil it."""
        afresh = {s for s in records if any(isinstance(r, Tidy) and r.afresh for r in records[s])}
        taken, missing = {}, []
        with self._lock:
            for scope in records:
                owned = self._cached.pop(scope.key, None)
                self._bytes -= owned.size if owned else 0
                if owned is None or scope in afresh or _due_for_retry(owned, records[scope]):
                    missing.append(scope)
                else:
                    taken[scope] = owned
            if missing and not self._has_taken_over:
                self._store.hot.milvus.take_over()
                self._has_taken_over = True
        if missing:
            # An evicted worker may have written late, and only a read that waits sees its rows.
            since = self._store.hot.moment(as_writer=not afresh)
            taken |= self._load(missing, since, math.inf if load_huge else HUGE)
        return taken

    def _load(self, scopes: list[Scope], since: int, below: float) -> dict[Scope, OwnedScope]:
        stored = self._store.hot.scope_metas((scope.key for scope in scopes), since=since)
        scope_metas = {s: stored.get(s.key) or ScopeMetadata(s.tenant, s.name) for s in scopes}
        wanted = [scope for scope in scopes if scope_metas[scope].memories < below]
        states = self._store.load_all([scope for scope in wanted if scope.key in stored], since)
        return {s: OwnedScope(states.get(s) or ScopeState(s), scope_metas[s]) for s in wanted}

    def give_back(self, owned_scopes: Collection[OwnedScope]) -> None:
        with self._lock:
            for owned in owned_scopes:
                owned.size = state_bytes(owned.state)
                self._bytes += owned.size
                self._cached[owned.state.scope.key] = owned
                if owned.size > self._uncounted():
                    self._largest = owned.state.scope.key
            in_use = len(owned_scopes)
            while self._bytes - self._uncounted() > _MAX_BYTES and len(self._cached) > in_use:
                self._bytes -= self._cached.popitem(last=False)[1].size

    def _uncounted(self) -> int:
        return self._cached[self._largest].size if self._largest in self._cached else 0


def _due_for_retry(owned: OwnedScope, records: Sequence[Record]) -> bool:
    """Whether to try its unreadable segments again. A forget by filter cannot do without them."""
    return bool(owned.state.unreadable) and (
        time.monotonic() > owned.loaded_at + _RETRY_PARTIAL_S
        or any(isinstance(record, Forget) and record.selector for record in records)
    )
