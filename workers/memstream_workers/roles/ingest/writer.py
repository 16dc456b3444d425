"""Turning a batch of records into rows in Milvus."""

import logging
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from memstream.errors import Unavailable
from memstream_workers.apply.edit import ApplyRules, Edit, Fetched, Needs, ReadSegment
from memstream_workers.apply.selecting import runs_filters
from memstream_workers.apply.table import HANDLERS
from memstream_workers.domain import rows
from memstream_workers.domain.identity import Scope
from memstream_workers.domain.log import Change, Growth, LogEntry
from memstream_workers.domain.positions import Progress, first_of
from memstream_workers.domain.records import Events, Record, Refined, Tidy
from memstream_workers.domain.state import ScopeState
from memstream_workers.roles.ingest.outbox import Draft, Outbox
from memstream_workers.roles.ingest.owned import OwnedScope, OwnedScopes
from memstream_workers.roles.ingest.urgency import fresh_rows, with_use
from memstream_workers.scopes.archive.journal import Journal
from memstream_workers.scopes.store import Store
from memstream_workers.stores.cold.segments import Damaged, TooNew
from memstream_workers.support import metrics
from memstream_workers.support.faults import is_fault

logger = logging.getLogger(__name__)

Item = tuple[LogEntry, Record]
Batch = Mapping[Scope, Sequence[Item]]


class Stopped(Exception):
    """The scope's partition was revoked, so its records are left for the next owner."""


class Writer:
    """Its writes block. After Unavailable, or a crash, writing the same records again is safe."""

    def __init__(self, store: Store, rules: ApplyRules) -> None:
        self._store = store
        self._rules = rules
        self._owned = OwnedScopes(store)
        self.outbox = Outbox(store)
        self.journal = Journal()

    @property
    def may_lose_writes(self) -> bool:
        return self._store.hot.milvus.may_lose_writes

    def write(self, batch: Batch) -> dict[Scope, Change]:
        """Write the scopes whose work is quick. The caller passes the others to `write_alone`.

        It leaves out a huge scope that it would have to load or do more to than add, a scope whose
        records run a filter, and every scope whose write meets a fault.
        """
        cache = self._owned
        light = {s: items for s, items in batch.items() if _adds(items) or not cache.is_huge(s)}
        with _unless_faulty():
            applied = {}
            for scope, owned in cache.take(_records(light), load_huge=False).items():
                if any(runs_filters(owned.state, record) for _, record in batch[scope]):
                    cache.give_back([owned])
                    continue
                with _unless_faulty():
                    applied[scope] = owned, *self._apply(owned, batch[scope])
            self._commit([(owned, edit) for owned, edit, _ in applied.values()])
            return {scope: change for scope, (_, _, change) in applied.items()}
        return {}

    def write_alone(self, scope: Scope, items: Sequence[Item], stopped: threading.Event) -> Change:
        """It may run beside `write`. Raises Stopped if `stopped` is set before it has loaded."""
        if not stopped.is_set():
            owned = self._owned.take(_records({scope: items}), load_huge=True)[scope]
            if not stopped.is_set():
                edit, change = self._apply(owned, items)
                self._commit([(owned, edit)])
                return change
        raise Stopped

    def _apply(self, owned: OwnedScope, items: Sequence[Item]) -> tuple[Edit, Change]:
        before, state = owned.scope_meta, owned.state
        progress = Progress(before.position, before.log_time, before.epoch_time)
        edit = Edit(state, self._rules)
        draft = Draft(edit, before, self._store)
        # A row newer than the scope's metadata is from a batch that failed before announcing it.
        after_crash = unannounced = state.highest > before.position
        for entry, record in items:
            if (position := progress.place(entry)) is None:
                continue
            edit.position = position
            # An earlier attempt, or a late writer, may have written rows that this one will not.
            if isinstance(record, Tidy) and record.afresh:
                self.journal.read_from(state.scope.key, 0)
            elif after_crash or position <= before.position:
                self.journal.read_from(state.scope.key, min(first_of(position), before.position))
            handler = HANDLERS[type(record)]
            if handler.needs is not None:
                edit.fetched = self._fetch(edit, handler.needs(edit, record))
            handler.apply(edit, record)
            edit.finish_record(after_crash=after_crash)
            draft.note(record, entry.partition)
            # If a replayed record writes anything, those rows were lost and readers lack them.
            unannounced |= position <= before.position and bool(edit.rows or edit.deep)
        edit.rows = {key: row for key, row in edit.rows.items() if key not in state.garbage}
        edit.deep = {key: pair for key, pair in edit.deep.items() if key not in state.garbage}
        draft.close()
        owned.close_batch(edit, progress, self._rules.policy, self._rules.model)
        records = [record for _, record in items]
        owned.scope_meta = with_use(owned.scope_meta, before, records)
        written = None if unannounced or edit.reload else list(edit.rows)
        self.outbox.propose(state.scope, draft)
        return edit, Change(
            state.scope.key,
            before.position,
            progress.position,
            written,
            list(edit.deep),
            owned.scope_meta,
            Growth.between(before, owned.scope_meta),
            fresh_rows(state, records, edit.rows) if self._rules.model else [],
        )

    def _fetch(self, edit: Edit, needs: Needs) -> Fetched:
        scope, fetched = edit.state.scope, Fetched()
        for name in needs.segments:
            try:
                segment = self._store.cold.read(scope.key, name)
            except (TooNew, Unavailable):
                continue
            except Damaged:
                fetched.lost.add(name)
            else:
                fetched.segments[name] = ReadSegment(segment.size, segment.entries())
        copies = (copy for read in fetched.segments.values() for copy in read.entries)
        needed = (*needs.bodies, *edit.state.overtaken(copies))
        wanted = [s for s in needed if not (s.content and s.row) and edit.may_restamp(s)]
        bodies = self._store.read(scope, [stored for stored in wanted if stored.segment is None])
        # Waiting for the bucket would hold up the whole partition.
        with suppress(Unavailable):
            bodies += self._store.read(scope, [stored for stored in wanted if stored.segment])
        fetched.bodies = {body.header.key: body for body in bodies}
        return fetched

    def _drop_old_vectors(self, state: ScopeState) -> None:
        """Another model's vectors go only once replaced, in case its name was only mistyped."""
        for table in self._store.hot.other_deep_tables():
            found, unwanted = table.scan(state.scope.key, bodies=False)
            for row in found:
                _, key, version = rows.parse_key(row.key)
                stored = state.memories.get(key)
                if stored is None or stored.header.version != version or stored.refined:
                    unwanted.append(row.key)
            table.delete(unwanted)

    def _commit(self, applied: Sequence[tuple[OwnedScope, Edit]]) -> None:
        hot = self._store.hot
        owned_scopes, edits = [owned for owned, _ in applied], [edit for _, edit in applied]
        written = [row for edit in edits for row in edit.rows.values()]
        scope_metas = {owned.state.scope.key: owned.scope_meta for owned in owned_scopes}
        garbage = [key for edit in edits for key in edit.state.garbage]

        with metrics.WRITE_LATENCY.labels("upsert").time():
            # New rows before deletes: a crash in between leaves a duplicate, never a hole.
            hot.rows.upsert([*self.outbox.rows_of(edit.state.scope for edit in edits), *written])
            hot.put_deep([pair for edit in edits for pair in edit.deep.values()])
            hot.rows.delete(key for key in garbage if key[32] != rows.DEEP)
            stale_vectors = [key for key in garbage if key[32] == rows.DEEP]
            if stale_vectors and hot.deep.open():
                hot.deep.delete(stale_vectors)
            hot.put_scope_metas(scope_metas)
        self.journal.add(written, garbage, scope_metas)
        for edit in edits:
            edit.state.garbage = set()
            if edit.drop_old_vectors:
                self._drop_old_vectors(edit.state)
        self.outbox.confirm(edit.state.scope for edit in edits)
        self._owned.give_back(owned_scopes)
        _report(edits)


@contextmanager
def _unless_faulty() -> Iterator[None]:
    """The fault is not reported here: it recurs in `write_alone`, where its record can be found."""
    try:
        yield
    except Exception as error:
        if not is_fault(error):
            raise


def _adds(items: Sequence[Item]) -> bool:
    return all(isinstance(record, Events | Refined) for _, record in items)


def _records(batch: Batch) -> dict[Scope, list[Record]]:
    return {scope: [record for _, record in items] for scope, items in batch.items()}


def _report(edits: Sequence[Edit]) -> None:
    now, events = time.time(), 0
    for edit in edits:
        for accepted in edit.accepted:
            metrics.INDEX_FRESHNESS.observe(max(0, now - accepted))
        for accepted in edit.refined:
            metrics.REFINE_FRESHNESS.observe(max(0, now - accepted))
        for outcome, count in edit.outcomes.items():
            if outcome in ("promoted", "demoted"):
                metrics.MOVES.labels("hot" if outcome == "promoted" else "cold").inc(count)
            elif outcome == "other_model":
                logger.warning("ignored vectors of another model: set one MEMSTREAM_MODEL for all")
            else:
                metrics.EVENTS.labels(outcome).inc(count)
                events += count
    if events:
        metrics.BATCH_SIZE.observe(events)
