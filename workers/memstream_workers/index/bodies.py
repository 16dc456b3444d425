"""The bodies of an index's rows: their headers, their texts and their full vectors.

A body is resident while there is room for it, and is otherwise fetched from storage. Every method
here fetches what it needs, so a caller gets the same answer either way. Calling `fetch` first, for
many rows at once, only saves round trips.
"""

import sys
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple, Protocol

import numpy as np
import orjson
from numpy.typing import NDArray

from memstream_workers.domain.chunks import Span
from memstream_workers.domain.memory import Content, Header, Memory, PackedMemory, Vectors
from memstream_workers.domain.packing import quantise
from memstream_workers.domain.policy import SEGMENT_CHARS, SEGMENT_ROWS
from memstream_workers.index.analysis import Analysis, analyse, deep_vectors
from memstream_workers.index.columns import Columns, Floats, Ints, ranges

VectorKind = Literal["quick", "deep"]

HOT = -1
"""The `source` of a row that is in Milvus. Any other source is a cold segment."""

_FIRST_RUN = 256
# Small enough to stay in the processor's cache, and for BLAS to start no threads.
_BLOCK_ROWS = 256
# Python's own objects for one memory, beyond its strings. Measured with tracemalloc.
_ENTRY_BYTES = 750


class Storage(Protocol):
    def read(self, rows: Columns, wanted: Ints, *, deep: bool) -> list[PackedMemory]:
        """All of these rows, in order. It blocks, and raises if it cannot give them all."""


class Entry(NamedTuple):
    header: Header
    content: Content
    spans: list[Span] | None
    """Where its chunks lie in its text, if it has several."""


class Bodies:
    """Without `storage`, every row must be given its body as it is added."""

    def __init__(self, rows: Columns, chunks: Columns, storage: Storage | None) -> None:
        self._rows, self._chunks, self._storage = rows, chunks, storage
        self.room = sys.maxsize
        """Once the bodies take more bytes than this, the next fetch starts by dropping them."""
        self.clear()

    def clear(self) -> None:
        self.entries: dict[int, Entry] = {}
        # A chunk's `held` is its row in these tables.
        self._vectors = {kind: np.zeros((0, 0), np.int8) for kind in ("quick", "deep")}
        self._scales = {kind: np.zeros(0, np.float32) for kind in ("quick", "deep")}
        self._held = self._entry_bytes = 0

    @property
    def nbytes(self) -> int:
        vectors = sum(self._vectors[kind].nbytes + own.nbytes for kind, own in self._scales.items())
        return self._entry_bytes + vectors

    def absent(self, rows: Ints) -> Ints:
        return np.array(sorted(set(rows.tolist()).difference(self.entries)), np.intp)

    def fetch(self, rows: Ints) -> None:
        """Make all of these rows resident together."""
        if len(absent := self.absent(rows)) and self.nbytes > self.room:
            self.clear()
            absent = self.absent(rows)
        for run in self.runs(absent, SEGMENT_ROWS):
            assert self._storage is not None
            found = self._storage.read(self._rows, run, deep=True)
            self.keep(run, found, analyse([memory.content for memory in found]))

    def scan(self, rows: Ints) -> Iterator[Memory]:
        """These rows in order, without vectors. It reads little ahead, and keeps nothing."""
        for run in self.runs(rows):
            found: dict[int, Entry | PackedMemory] = {}
            if len(absent := self.absent(run)):
                assert self._storage is not None
                read = self._storage.read(self._rows, absent, deep=False)
                found.update(zip(absent.tolist(), read, strict=True))
            bodies = [found.get(row) or self.entries[row] for row in run.tolist()]
            for body, source in zip(bodies, self._rows["source"][run].tolist(), strict=True):
                yield Memory(body.header, body.content, None, "hot" if source == HOT else "cold")

    def runs(self, rows: Ints, count: int = _FIRST_RUN) -> Iterator[Ints]:
        """These rows in order, in runs that grow but stay small enough to be read at once."""
        while len(rows):
            fitting = self._rows["size"][rows[:count]].cumsum().searchsorted(SEGMENT_CHARS) or 1
            yield rows[:fitting]
            rows, count = rows[fitting:], min(2 * count, SEGMENT_ROWS)

    def entry(self, row: int) -> Entry:
        if row not in self.entries:
            self.fetch(np.array([row]))
        return self.entries[row]

    def memory(self, row: int) -> Memory:
        """Its vectors are rounded, as they are in storage."""
        (header, content, spans), deep = self.entry(row), None
        if self._rows["refined"][row]:
            first = self._chunks["held"][self._rows["first_chunk"][row]]
            at = slice(first, first + (len(spans) if spans else 1))
            deep = self._vectors["deep"][at] * self._scales["deep"][at, None]
        return Memory(header, content, deep, "hot" if self._rows["source"][row] == HOT else "cold")

    def vectors(self, kind: VectorKind, chunks: Ints) -> NDArray[np.int8]:
        """These chunks' vectors, not scaled. Their rows must have just been fetched."""
        return self._vectors[kind].take(self._chunks["held"][chunks], axis=0)

    def cosines(self, kind: VectorKind, chunks: Ints, vector: Vectors) -> Floats:
        """Likewise. For a chunk that is not refined, a deep cosine means nothing."""
        table, held = self._vectors[kind], self._chunks["held"][chunks]
        if table.shape[1] != len(vector):
            return np.zeros(len(chunks), np.float32)
        if 2 * len(held) > self._held:
            dots = _dots(table[: self._held], vector)[held]
        else:
            dots = _dots(table.take(held, axis=0), vector)
        cosines: Floats = dots * self._scales[kind][held]
        return cosines

    def keep(self, rows: Ints, memories: Sequence[PackedMemory], found: Analysis) -> None:
        first, self._held = self._held, self._held + len(found.quick)
        held = self._chunks["held"][self.chunks_of(rows)] = np.arange(first, self._held)
        self._store("quick", held, found.quick)
        for row, memory, spans in zip(rows.tolist(), memories, found.spans, strict=True):
            self.put(row, Entry(memory.header, memory.content, spans if len(spans) > 1 else None))
        if packed := [memory.deep for memory in memories if memory.deep]:
            rows = rows[[bool(memory.deep) for memory in memories]]
            self.refine(rows, deep_vectors(packed, self._rows["chunks"][rows].tolist()))

    def refine(self, rows: Ints, vectors: Vectors) -> None:
        """Keep the deep vectors of those rows that are resident."""
        resident = np.repeat([row in self.entries for row in rows.tolist()], self._sizes(rows))
        if resident.any():
            held = self._chunks["held"][self.chunks_of(rows)]
            self._store("deep", held[resident], vectors[resident])

    def put(self, row: int, entry: Entry | None) -> None:
        """Replace a row's entry, or drop it."""
        if (old := self.entries.pop(row, None)) is not None:
            self._entry_bytes -= _weigh(*old)
        if entry is not None:
            self.entries[row] = entry
            self._entry_bytes += _weigh(*entry)

    def chunks_of(self, rows: Ints) -> Ints:
        return ranges(self._rows["first_chunk"][rows], self._sizes(rows))

    def _sizes(self, rows: Ints) -> Ints:
        return self._rows["chunks"][rows]

    def _store(self, kind: VectorKind, held: Ints, vectors: Vectors) -> None:
        if not self._vectors[kind].shape[1]:
            self._vectors[kind] = np.zeros((len(self._scales[kind]), vectors.shape[1]), np.int8)
        for tables in (self._vectors, self._scales):
            for name, old in tables.items():
                if len(old) < self._held:
                    room = max(self._held, len(old) * 5 // 4)
                    tables[name] = np.zeros((room, *old.shape[1:]), old.dtype)
                    tables[name][: len(old)] = old
        self._vectors[kind][held], self._scales[kind][held] = quantise(vectors)


def _dots(rows: NDArray[np.int8], vector: Vectors) -> Floats:
    """Sums of products of int8 are exact in float32, so a row's place cannot change its score."""
    rounded, scale = quantise(vector[None])
    query, dots = rounded[0].astype(np.float32), np.empty(len(rows), np.float32)
    for start in range(0, len(rows), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        np.dot(rows[block].astype(np.float32), query, out=dots[block])
    return dots * scale


def _weigh(header: Header, content: Content, spans: list[Span] | None) -> int:
    size = _ENTRY_BYTES + sys.getsizeof(content.text) + len(content.id) + 120 * len(spans or ())
    size += 75 * len(header.tags)
    size += 200 * (len(header.origins) + len(header.sources) + len(header.votes))
    if content.metadata:
        size += 200 + 100 * len(content.metadata) + 2 * len(orjson.dumps(content.metadata))
    return size
