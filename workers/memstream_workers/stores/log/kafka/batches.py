"""Reading Kafka batches in which a header's key is not UTF-8.

A broker accepts any bytes there, but aiokafka raises from the fetch, so that nothing after such a
record could be read. It has no option for this. Importing this module replaces the class with which
it splits a fetch into batches.
"""

from collections.abc import Iterator
from typing import Any

from aiokafka.consumer import fetcher
from aiokafka.errors import CorruptRecordException
from aiokafka.record.default_records import _DefaultRecordBatchPy
from aiokafka.record.memory_records import _MemoryRecordsPy


class _LenientBytes(bytearray):
    """Its slices decode with U+FFFD in place of each bad byte."""

    def __getitem__(self, at: Any) -> Any:
        found = super().__getitem__(at)
        return _LenientBytes(found) if isinstance(at, slice) else found

    def decode(self, encoding: str = "utf-8", errors: str = "replace") -> str:
        return super().decode(encoding, errors)


class _Batch:
    """aiokafka's own batch, which falls back on its slower Python parser after a bad key."""

    def __init__(self, batch: Any, data: memoryview) -> None:
        self._batch = batch
        self._data = data

    def __getattr__(self, name: str) -> Any:
        return getattr(self._batch, name)

    def __next__(self) -> Any:
        return next(self._batch)

    def __iter__(self) -> Iterator[Any]:
        try:
            yield from self._batch
        except (UnicodeDecodeError, CorruptRecordException):
            # It starts again at the first record. The fetcher skips those that it has delivered.
            again = iter(_DefaultRecordBatchPy(self._data))
            again._buffer = _LenientBytes(again._buffer)
            yield from again


class _Batches(_MemoryRecordsPy):  # type: ignore[misc]
    def next_batch(self) -> _Batch:
        data = self._next_slice
        return _Batch(super().next_batch(), data)


fetcher.MemoryRecords = _Batches
