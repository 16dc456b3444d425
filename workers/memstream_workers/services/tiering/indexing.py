"""Keeping the index files of large scopes nearly current, so that a first search is quick."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial

from memstream_workers.domain.log import Change
from memstream_workers.domain.policy import SEGMENT_ROWS
from memstream_workers.domain.rows import MEMORY
from memstream_workers.scopes import index_files
from memstream_workers.scopes.store import Store
from memstream_workers.scopes.store_identity import claim_bucket
from memstream_workers.support.faults import RestingScopes
from memstream_workers.support.retry import every
from memstream_workers.support.turns import start

_CHANGED_SHARE = 0.02
_EVERY_S = 0.5
_QUIET_S, _PATIENCE_S = 2, 600
_MOST_NEW_KEYS = 200_000


@dataclass(slots=True)
class _Drift:
    """How a scope has changed since its files were renewed."""

    erased_through: int
    rows: float = float("inf")
    """The files of a scope that this process has not renewed yet may be of any age."""
    tolerated: float = 0
    since: float = field(default_factory=time.monotonic)
    heard: float = 0
    new_keys: list[str] = field(default_factory=list)
    """The keys of the memory rows that were announced and are not yet in any file."""

    def is_due(self, now: float) -> bool:
        has_waited = now - self.heard >= _QUIET_S or now - self.since >= _PATIENCE_S
        return has_waited and self.rows >= self.tolerated


class Indexer:
    """It learns of changes only from announcements. Missing one just slows a first search.

    During a bulk load it writes a file for each few thousand new rows. Once a scope is quiet, it
    checks all of the scope's files against Milvus.
    """

    def __init__(self, store: Store, owns: Callable[[str], bool]) -> None:
        self._store = store
        self._owns = owns
        self._drifts: dict[str, _Drift] = {}
        self._resting = RestingScopes("tiering")
        self._thread = ThreadPoolExecutor(1, "indexing")

    def on_change(self, change: Change) -> None:
        if (scope_meta := change.scope_meta) is None or not index_files.is_large(scope_meta):
            self._drifts.pop(change.scope, None)
        elif self._owns(change.scope):
            drift = self._drifts.get(change.scope)
            if drift is None or drift.erased_through < scope_meta.erased_through:
                drift = self._drifts[change.scope] = _Drift(scope_meta.erased_through)
            drift.rows += len(change.rows or ()) + len(change.deep)
            drift.tolerated = max(index_files.LEAST_ROWS, _CHANGED_SHARE * scope_meta.hot)
            drift.heard = time.monotonic()
            if len(drift.new_keys) < _MOST_NEW_KEYS:
                drift.new_keys += [key for key in change.rows or () if key[32] == MEMORY]

    def on_gap(self) -> None:
        pass

    async def run(self) -> None:
        await every(_EVERY_S, "indexing", self.renew_due)

    async def renew_due(self) -> None:
        for key, drift in list(self._drifts.items()):
            if not self._owns(key):
                self._drifts.pop(key, None)
            elif key not in self._resting:
                with self._resting.on_fault(key):
                    await self._renew(key, drift)

    async def _renew(self, key: str, drift: _Drift) -> None:
        is_bulk = len(drift.new_keys) >= SEGMENT_ROWS
        if drift.is_due(time.monotonic()) or (is_bulk and drift.rows == float("inf")):
            drift.rows, drift.since, drift.new_keys, done = 0, time.monotonic(), [], False
            try:
                done = await self._do(partial(index_files.renew, self._store, key))
            finally:
                drift.rows = drift.rows if done else float("inf")
        elif is_bulk:
            keys, drift.new_keys = drift.new_keys, []
            await self._do(partial(index_files.extend, self._store, key, keys))

    async def _do(self, work: Callable[[], bool]) -> bool:
        def claimed() -> bool:
            claim_bucket(self._store)
            return work()

        return await start(self._thread, claimed)
