"""This process's latest writes to one table, so that its reads need not wait for them to show."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager

from memstream_workers.domain.rows import Row

Writes = Mapping[str, Row | None]
"""By key. None is a delete."""

_KEEP_S = 1.0


class Recent:
    """Writes are kept in two lots. When the older is dropped, Milvus has had time to show it."""

    def __init__(self, now: Callable[[], int], since: int) -> None:
        self._now = now
        self._lock = threading.Lock()
        self._older: dict[str, dict[str, Row | None]] = {}
        self._newer: dict[str, dict[str, Row | None]] = defaultdict(dict)
        self._horizon = self._older_end = since
        self._turn_at = 0.0
        self._in_doubt = False

    @contextmanager
    def writing(self, writes: Writes) -> Iterator[None]:
        try:
            yield
        except BaseException:
            with self._lock:
                self._in_doubt = True  # Any part of it may have been stored.
            raise
        with self._lock:
            for key, row in writes.items():
                self._older.get(key[:32], {}).pop(key, None)
                self._newer[key[:32]][key] = row
            self._turn()

    def of(self, scope_keys: Collection[str] | None) -> tuple[int, Writes]:
        """A moment, and every write to these scopes, or to any, that may have come after it."""
        with self._lock:
            self._turn()
            writes: dict[str, Row | None] = {}
            for lot in (self._older, self._newer):
                for scope_key in lot if scope_keys is None else scope_keys:
                    writes.update(lot.get(scope_key, ()))
            return self._horizon, writes

    def _turn(self) -> None:
        if self._in_doubt:
            self._horizon = self._older_end = self._now()
            self._older, self._newer, self._in_doubt = {}, defaultdict(dict), False
        elif time.monotonic() >= self._turn_at and (self._older or self._newer):
            self._horizon, self._older_end = self._older_end, self._now()
            self._older, self._newer = self._newer, defaultdict(dict)
            self._turn_at = time.monotonic() + _KEEP_S
