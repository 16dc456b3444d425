"""The sweep schedule: which scopes each pass checks for the rows of late writers."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from memstream_workers.domain.rows import ScopeMetadata
from memstream_workers.stores.hot import selections
from memstream_workers.stores.hot.metadata_table import MetadataTable, Walk
from memstream_workers.stores.hot.selections import EVERY, SPOTS, Where, spot_of

_DAY_S = 86_400
_RECENT_S = 7 * _DAY_S
_ROWS_A_PASS = 50_000
_ROWS_A_SCOPE = 200
"""The fixed cost of checking a scope, counted as so many rows."""
_PAGE_SCOPES = 500
_MOST_LOOKED_AT = 10_000


@dataclass
class SweepSchedule:
    """A late writer can only write to the scopes that were in use when it froze.

    So a scope that was written in the last week is swept every day. All scopes are also swept in
    rotation, for a fixed number of rows in each pass. In a small store, that covers them all.
    """

    pass_every_s: float
    _forward: set[str] = field(default_factory=set)
    _last_pass: float | None = None
    _at: int | None = None
    _credit: int = 0

    def bring_forward(self, scope_key: str) -> None:
        self._forward.add(scope_key)

    def take(
        self, metadata_table: MetadataTable, mine: Callable[[str, ScopeMetadata], bool]
    ) -> dict[str, ScopeMetadata]:
        """Blocks, and raises Unavailable."""
        now, forward = time.time(), set(self._forward)
        since = now - self.pass_every_s if self._last_pass is None else self._last_pass
        span = min(SPOTS, _spot_at(now) - _spot_at(since))
        recent = _around(
            metadata_table, _spot_at(since), span, selections.written_since(now - _RECENT_S)
        )
        found = [*metadata_table.get(forward).items(), *recent]
        taken = {key: scope_meta for key, scope_meta in found if mine(key, scope_meta)}

        # A scope that costs more than one pass's share is paid for by the next ones.
        self._credit = min(0, self._credit) + _ROWS_A_PASS
        # The clock chooses the first start, or every restart would sweep the same scopes.
        start = _spot_at(now) + SPOTS // 2 if self._at is None else self._at
        for looked_at, (key, scope_meta) in enumerate(_around(metadata_table, start, SPOTS, EVERY)):
            if self._credit <= 0 or looked_at >= _MOST_LOOKED_AT:
                self._at = spot_of(key)
                break
            if mine(key, scope_meta):
                taken[key] = scope_meta
                self._credit -= scope_meta.hot + scope_meta.notes + _ROWS_A_SCOPE
        self._forward -= forward
        self._last_pass = now
        return taken


def _spot_at(time: float) -> int:
    """A place in the order of the scopes' keys, which passes every scope once a day."""
    return int(time / _DAY_S * SPOTS)


def _around(
    metadata_table: MetadataTable, start: int, span: int, where: Where
) -> Iterator[tuple[str, ScopeMetadata]]:
    """The scopes in `span` spots from `start`, in key order, wrapping round at the end."""
    start %= SPOTS
    for at, stop in ((start, min(start + span, SPOTS)), (0, start + span - SPOTS)):
        walk = Walk(at, stop, _PAGE_SCOPES)
        while not walk.done:
            yield from sorted(metadata_table.page(walk, where).items())
