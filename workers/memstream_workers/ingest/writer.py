"""Turning a batch of records into rows in Milvus."""

import logging
import time
from collections.abc import Mapping, Sequence

from memstream_workers import metrics
from memstream_workers.embedding.packing import unit_rows, unpack
from memstream_workers.embedding.quick import quick_embedder
from memstream_workers.ingest import handlers
from memstream_workers.ingest.edit import Edit
from memstream_workers.ingest.ledgers import Ledger, Ledgers
from memstream_workers.ingest.positions import Progress
from memstream_workers.keys import Scope
from memstream_workers.log.base import Change, Entry
from memstream_workers.notes import handlers as note_handlers
from memstream_workers.records import Record, Tidy
from memstream_workers.scopes.store import Store
from memstream_workers.settings import Settings
from memstream_workers.storage import rows
from memstream_workers.tiering.policy import Policy

logger = logging.getLogger(__name__)

_HANDLERS = handlers.HANDLERS | note_handlers.HANDLERS

Batch = Mapping[Scope, Sequence[tuple[Entry, Record]]]


class Writer:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._settings = settings
        self._policy = Policy.of(settings)
        self._ledgers = Ledgers(store)

    def reset(self) -> None:
        self._ledgers = Ledgers(self._store)

    def write(self, batch: Batch) -> dict[Scope, Change]:
        """Blocks. After Unavailable, or a crash, writing the same records again is safe."""
        cache = self._ledgers  # A reset in mid-batch must not get these ledgers back.
        afresh = {s for s, items in batch.items() if any(type(r) is Tidy for _, r in items)}
        ledgers = cache.take(batch, afresh)
        edits, changes = [], {}
        for scope, items in batch.items():
            edit, changes[scope] = self._apply(ledgers[scope], items)
            edits.append(edit)
        self._commit(edits, list(ledgers.values()))
        cache.give_back(ledgers.values())
        _report(edits)
        return changes

    def _apply(self, ledger: Ledger, items: Sequence[tuple[Entry, Record]]) -> tuple[Edit, Change]:
        before, state = ledger.head, ledger.state
        progress = Progress(before.position, before.log_time, before.epoch_time)
        edit = Edit(state, self._store, self._settings)
        # Rows past the head were written by a batch that failed before it could announce them.
        after_crash = unannounced = state.highest > before.position
        for entry, record in items:
            if (position := progress.place(entry)) is None:
                continue
            edit.position = position
            _HANDLERS[type(record)](edit, record)
            edit.finish_record(after_crash=after_crash)
            # A replay that writes anything is restoring rows that were lost.
            unannounced |= position <= before.position and bool(edit.rows or edit.deep)
        edit.rows = {key: row for key, row in edit.rows.items() if key not in state.garbage}
        edit.deep = {key: pair for key, pair in edit.deep.items() if key not in state.garbage}
        ledger.close_batch(edit, progress, self._policy, self._store.hot.model)
        written = None if unannounced or edit.reload else list(edit.rows)
        return edit, Change(
            state.scope.key,
            before.position,
            progress.position,
            written,
            list(edit.deep),
            ledger.head,
        )

    def _commit(self, edits: Sequence[Edit], ledgers: Sequence[Ledger]) -> None:
        hot = self._store.hot
        texts = [
            (row, e.texts[key]) for e in edits for key, row in e.rows.items() if key in e.texts
        ]
        quick = quick_embedder().index_vectors([text for _, text in texts]).tolist()
        for (row, _), vector in zip(texts, quick, strict=True):
            row.vector = vector
        deep = [pair for edit in edits for pair in edit.deep.values()]
        for row, packed in deep:
            row.vector = unit_rows(unpack(packed).mean(axis=0, keepdims=True))[0].tolist()
        garbage = [key for edit in edits for key in edit.state.garbage]

        with metrics.WRITE_LATENCY.labels("upsert").time():
            # New rows before deletes: a crash in between leaves a duplicate, never a hole.
            hot.rows.upsert(row for edit in edits for row in edit.rows.values())
            if deep:
                hot.deep.open(dim=len(deep[0][0].vector or ()))
                hot.deep.upsert(row for row, _ in deep)
            hot.rows.delete(key for key in garbage if key[32] != rows.DEEP)
            stale_vectors = [key for key in garbage if key[32] == rows.DEEP]
            if stale_vectors and hot.deep.open():
                hot.deep.delete(stale_vectors)
            hot.put_heads({ledger.state.scope.key: ledger.head for ledger in ledgers})
        for edit in edits:
            edit.state.garbage = set()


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
