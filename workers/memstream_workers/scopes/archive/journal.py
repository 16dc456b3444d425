"""What an ingest worker has written to Milvus since its last checkpoint."""

import threading
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from memstream_workers.domain.log import Offsets
from memstream_workers.domain.rows import Row, ScopeMetadata, parse_key
from memstream_workers.stores.cold.archive import chars_of, metadata_row

_DUE_CHARS = 32 << 20
_MAX_CHARS = 128 << 20


@dataclass
class Changes:
    rows: dict[str, Row] = field(default_factory=dict)
    scope_metas: dict[str, ScopeMetadata] = field(default_factory=dict)
    to_read: dict[str, int] = field(default_factory=dict)
    """By scope key, the position from which on the scope's rows must be read from Milvus."""

    def read_from(self, scope_key: str, position: int) -> None:
        self.to_read[scope_key] = min(position, self.to_read.get(scope_key, position))

    def leave_to_milvus(self, row_keys: Iterable[str], scopes: Mapping[str, ScopeMetadata]) -> None:
        for key in row_keys:
            self.read_from(key[:32], parse_key(key).position)
        for key, scope_meta in scopes.items():
            self.read_from(key, scope_meta.position)

    def all_rows(self) -> Iterator[Row]:
        yield from self.rows.values()
        yield from (metadata_row(key, each) for key, each in self.scope_metas.items())


class Journal:
    """It saves reading the rows back from Milvus. Threads may share it.

    Its memory is bounded: if it is not emptied in time, it notes only which scopes changed.
    """

    def __init__(self) -> None:
        self.first: Offsets = {}
        """It accounts for each partition's records from this offset on."""
        self._changes = Changes()
        self._chars = 0
        self._lock = threading.Lock()

    @property
    def is_due(self) -> bool:
        return self._chars >= _DUE_CHARS

    def begin_at(self, offsets: Offsets) -> None:
        """It is not to be trusted for the records below these."""
        self.first |= {p: max(at, self.first.get(p, 0)) for p, at in offsets.items()}

    def add(
        self, written: list[Row], deleted: list[str], scope_metas: Mapping[str, ScopeMetadata]
    ) -> None:
        with self._lock:
            changes = self._changes
            if self._chars < _MAX_CHARS:
                self._chars += sum(map(chars_of, written))
                changes.rows.update((row.key, row) for row in written)
                changes.scope_metas.update(scope_metas)
            else:
                changes.leave_to_milvus((row.key for row in written), scope_metas)
                for key in scope_metas:
                    changes.scope_metas.pop(key, None)
            # Or a forgotten text could reach the archive after it was erased there.
            for key in deleted:
                changes.rows.pop(key, None)

    def read_from(self, scope_key: str, position: int) -> None:
        """From this position on, the scope may have rows that were never added here."""
        with self._lock:
            self._changes.read_from(scope_key, position)

    def take(self) -> Changes:
        with self._lock:
            taken, self._changes, self._chars = self._changes, Changes(), 0
        return taken

    def give_back(self, taken: Changes) -> None:
        """They did not reach the archive. Their texts are dropped, as some may be forgotten."""
        taken.leave_to_milvus(taken.rows, taken.scope_metas)
        for key, position in taken.to_read.items():
            self.read_from(key, position)
