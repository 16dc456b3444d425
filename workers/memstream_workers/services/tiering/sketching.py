"""Keeping the stored pieces of big scopes' hot rows near enough to current."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial

from memstream_workers.domain.log import Change
from memstream_workers.scopes import excerpts, hot_pieces
from memstream_workers.scopes.store import Store
from memstream_workers.scopes.store_identity import claim_bucket
from memstream_workers.support.retry import every
from memstream_workers.support.turns import start

_CHANGED_SHARE = 0.02
_QUIET_S, _PATIENCE_S = 2, 600


@dataclass(slots=True)
class _Drift:
    """Since a scope's pieces were renewed. Those of one that is new to us may be of any age."""

    erased_through: int
    rows: float = float("inf")
    tolerated: float = 0
    since: float = field(default_factory=time.monotonic)
    heard: float = 0

    def is_due(self, now: float) -> bool:
        has_waited = now - self.heard >= _QUIET_S or now - self.since >= _PATIENCE_S
        return has_waited and self.rows >= self.tolerated


class Sketcher:
    """It goes by announcements alone. One that is missed costs a first search some time."""

    def __init__(self, store: Store, owns: Callable[[str], bool]) -> None:
        self._store = store
        self._owns = owns
        self._drifts: dict[str, _Drift] = {}
        self._thread = ThreadPoolExecutor(1, "sketching")

    def on_change(self, change: Change) -> None:
        if (scope_meta := change.scope_meta) is None or scope_meta.memories < excerpts.BIG:
            self._drifts.pop(change.scope, None)
        elif self._owns(change.scope):
            drift = self._drifts.get(change.scope)
            if drift is None or drift.erased_through < scope_meta.erased_through:
                drift = self._drifts[change.scope] = _Drift(scope_meta.erased_through)
            drift.rows += len(change.rows or ()) + len(change.deep)
            drift.tolerated = max(hot_pieces.LEAST_ROWS, _CHANGED_SHARE * scope_meta.hot)
            drift.heard = time.monotonic()

    def on_gap(self) -> None:
        pass

    async def run(self) -> None:
        await every(_QUIET_S, "sketching", self.renew_due)

    async def renew_due(self) -> None:
        for key, drift in list(self._drifts.items()):
            if drift.is_due(time.monotonic()) and self._owns(key):
                drift.rows, drift.since, done = 0, time.monotonic(), False
                try:
                    done = await start(self._thread, partial(self._renew, key))
                finally:
                    drift.rows = drift.rows if done else float("inf")

    def _renew(self, scope_key: str) -> bool:
        claim_bucket(self._store)
        return hot_pieces.renew(self._store, scope_key)
