"""The earliest time at which any of a scope's memories is due, without going through them all."""

import heapq
from collections.abc import Callable, Iterable, Mapping

from memstream_workers.domain.state import Stored


class Deadlines:
    def __init__(self) -> None:
        self._heap: list[tuple[float, str]] = []
        """Of (time, key). An outdated entry is dropped when it reaches the top."""

    def first(
        self,
        memories: Mapping[str, Stored],
        changed: Iterable[str],
        due_at: Callable[[Stored], float | None],
    ) -> float | None:
        """`changed` has the keys that changed since the last call."""

        def of(key: str) -> float | None:
            return due_at(memories[key]) if key in memories else None

        if len(self._heap) > 2 * len(memories):
            self._heap, changed = [], memories
        for key in changed:
            if (at := of(key)) is not None:
                heapq.heappush(self._heap, (at, key))
        while self._heap and of(self._heap[0][1]) != self._heap[0][0]:
            heapq.heappop(self._heap)
        return self._heap[0][0] if self._heap else None
