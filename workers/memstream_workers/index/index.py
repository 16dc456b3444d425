"""One scope's memories, laid out in arrays for ranking."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from memstream_workers.domain.memory import Content, Header, Memory, Place, Tier, Vectors
from memstream_workers.domain.packing import quantise
from memstream_workers.index.analysis import Analysis, analysed
from memstream_workers.index.postings import Ints, Postings, ranges
from memstream_workers.index.whole import Whole
from memstream_workers.text.quick import DIM

EPISODE, NOTE, UNSEARCHED = range(3)
LAYERS = {"episode": EPISODE, "note": NOTE, "summary": UNSEARCHED}
LABELS = ("session", "kind", "role", "actor", "agent", "tool")
"""Fields of `Content` that are held as numbers. Zero stands for None."""

_ROW = np.dtype(
    [
        ("time", "f8"),
        ("expires", "f8"),
        ("version", "u8"),
        ("importance", "f4"),
        ("first_chunk", "i4"),
        ("chunks", "i4"),
        ("size", "i4"),
        *((label, "i4") for label in LABELS),
        ("layer", "i1"),
        ("alive", "?"),
        ("refined", "?"),
        ("judged", "?"),
    ],
    align=True,
)
_CHUNK = np.dtype(
    [("row", "i4"), ("span", "i4", 2), ("terms", "i4"), ("quick_scale", "f4"), ("deep_scale", "f4")]
)

_labels_of = attrgetter(*LABELS)
# Measured with tracemalloc: Python's own objects, beyond the strings counted one by one.
_INDEX_BYTES = 1300
_MEMORY_BYTES = 750
_LABEL_BYTES = 150

Entry = tuple[Header, Content, Tier]


class Index:
    """Not thread-safe: even a search needs the caller's lock.

    A memory is a row, and owns consecutive chunks. Rows are appended, marked dead, and swept out
    once half are dead. Vectors are kept as int8 only, so a memory comes back as a new object whose
    `deep` is rounded as it is in storage.

    The attributes without an underscore are for the rest of this package to read.
    """

    def __init__(self) -> None:
        self.entries: list[Entry | None] = []
        self.rows: NDArray[Any] = np.zeros(0, _ROW)
        self.chunks: NDArray[Any] = np.zeros(0, _CHUNK)
        self.quick: NDArray[np.int8] = np.zeros((0, DIM), np.int8)
        self.deep: NDArray[np.int8] = np.zeros((0, 0), np.int8)
        self.postings = Postings()
        self.labels: dict[str, int] = {}
        self.whole: Whole | None = None
        """Set if this holds only an excerpt of its scope."""
        self._row_of: dict[str, int] = {}
        self._order: Ints = np.zeros(0, np.intp)
        self.chunk_count = self._dead_chunks = self._ordered_rows = self._object_bytes = 0

    def __len__(self) -> int:
        return len(self._row_of)

    @property
    def nbytes(self) -> int:
        """An estimate that includes the memories' text."""
        arrays = (self.rows, self.chunks, self.quick, self.deep, self._order, self.postings)
        objects = _INDEX_BYTES + self._object_bytes + _LABEL_BYTES * len(self.labels)
        return objects + sum(array.nbytes for array in arrays)

    def get(self, key: str) -> Memory | None:
        row = self._row_of.get(key)
        return None if row is None else self.memory(row)

    def memories(self) -> Iterator[Memory]:
        """Oldest first, of every layer. Finish iterating before the next change."""
        return map(self.memory, self.order().tolist())

    def put(self, memories: Sequence[Memory]) -> None:
        """Add or replace by key. An unchanged version is not analysed again."""
        fresh: list[Memory] = []
        known: dict[int, Memory] = {}
        for memory in {memory.header.key: memory for memory in memories}.values():
            row = self._row_of.get(memory.header.key)
            if row is not None and self._unchanged(row, memory):
                self._object_bytes -= _weigh(*self.entry(row)[:2])
                known[row] = memory
            else:
                self._kill(memory.header.key)
                fresh.append(memory)
        if known:
            self._refresh(np.array(list(known)), list(known.values()))
        if fresh:
            self._append(fresh)
        self._sweep()

    def remove(self, keys: Iterable[str]) -> None:
        """Unknown keys are ignored."""
        for key in keys:
            self._kill(key)
        self._sweep()

    def entry(self, row: int) -> Entry:
        entry = self.entries[row]
        assert entry is not None, "the row is dead"
        return entry

    def memory(self, row: int) -> Memory:
        header, content, tier = self.entry(row)
        deep = None
        if self.rows["refined"][row]:
            at = self.chunks_of(row)
            deep = self.deep[at] * self.chunks["deep_scale"][at, None]
        return Memory(header, content, deep, tier)

    def place(self, row: int) -> Place:
        header = self.entry(row)[0]
        return float(self.rows["time"][row]), header.order, header.key

    def chunks_of(self, row: int) -> slice:
        first = int(self.rows["first_chunk"][row])
        return slice(first, first + int(self.rows["chunks"][row]))

    def order(self) -> Ints:
        """The live rows by their `Place`: the same whatever the order of writes."""
        if self._ordered_rows < len(self.entries) or len(self._order) != len(self):
            rows = np.append(self._order, np.arange(self._ordered_rows, len(self.entries)))
            rows = rows[self.rows["alive"][rows]]
            # Nearly sorted already, which makes a stable sort linear.
            rows = rows[np.lexsort((self.rows["version"][rows], self.rows["time"][rows]))]
            times, versions = self.rows["time"][rows], self.rows["version"][rows]
            tied = (times[1:] == times[:-1]) & (versions[1:] == versions[:-1])
            for start, last in np.flatnonzero(np.diff(np.r_[False, tied, False])).reshape(-1, 2):
                run = rows[start : last + 1]
                run[:] = sorted(run.tolist(), key=lambda row: self.entry(row)[0].key)
            self._order, self._ordered_rows = rows, len(self.entries)
        return self._order

    def _unchanged(self, row: int, memory: Memory) -> bool:
        header, content, _ = self.entry(row)
        return (
            (header.version, header.layer) == (memory.header.version, memory.header.layer)
            and self.rows["time"][row] == memory.time
            and content == memory.content
        )

    def _append(self, memories: Sequence[Memory]) -> None:
        first_row, first_chunk = len(self.entries), self.chunk_count
        self.rows = _grown(self.rows, first_row + len(memories))
        self._reserve_chunks(first_chunk + len(memories))
        terms, lengths = [], []
        for found in analysed([memory.content for memory in memories]):
            done = len(self.entries) - first_row
            self._append_run(memories[done : done + len(found.chunks)], found)
            terms.append(found.terms)
            lengths += found.lengths
        self.postings.add(first_chunk, np.concatenate(terms), lengths)

    def _reserve_chunks(self, count: int) -> None:
        self.chunks = _grown(self.chunks, count)
        self.quick = _grown(self.quick, count)
        self.deep = _grown(self.deep, count)

    def _append_run(self, memories: Sequence[Memory], found: Analysis) -> None:
        new = np.arange(len(self.entries), len(self.entries) + len(memories))
        at = slice(self.chunk_count, self.chunk_count + len(found.spans))
        self._reserve_chunks(at.stop)
        self.chunk_count = at.stop
        self.chunks["row"][at] = np.repeat(new, found.chunks)
        self.chunks["span"][at] = found.spans
        self.chunks["terms"][at] = found.lengths
        self.quick[at], self.chunks["quick_scale"][at] = quantise(found.quick)

        rows = self.rows[new[0] : new[-1] + 1]
        headers, contents = [m.header for m in memories], [m.content for m in memories]
        rows["time"] = [memory.time for memory in memories]
        rows["version"] = [header.order for header in headers]
        rows["layer"] = [LAYERS[header.layer] for header in headers]
        rows["size"] = [len(content.text) for content in contents]
        rows["chunks"], rows["alive"] = found.chunks, True
        rows["first_chunk"] = at.start + np.cumsum(found.chunks) - found.chunks
        labels = [[self._label(name) for name in _labels_of(content)] for content in contents]
        for label, column in zip(LABELS, zip(*labels, strict=True), strict=True):
            rows[label] = column
        self.entries += [None] * len(memories)
        self._row_of.update(zip((header.key for header in headers), new.tolist(), strict=True))
        self._refresh(new, memories)

    def _refresh(self, rows: Ints, memories: Sequence[Memory]) -> None:
        """Store whatever can change within a version."""
        for row, memory in zip(rows.tolist(), memories, strict=True):
            self.entries[row] = (memory.header, memory.content, memory.tier)
            self._object_bytes += _weigh(memory.header, memory.content)
        headers = [memory.header for memory in memories]
        self.rows["expires"][rows] = [np.inf if h.expires is None else h.expires for h in headers]
        self.rows["importance"][rows] = [header.importance for header in headers]
        self.rows["judged"][rows] = [bool(header.votes) for header in headers]
        self.rows["refined"][rows] = False
        pairs = zip(rows.tolist(), (memory.deep for memory in memories), strict=True)
        refined = [(row, deep) for row, deep in pairs if deep is not None and deep.size]
        for dim, alike in groupby(refined, lambda pair: pair[1].shape[1]):
            self._refine(dict(alike), dim)

    def _refine(self, vectors: dict[int, Vectors], dim: int) -> None:
        if dim != self.deep.shape[1]:
            # Another model's vectors are never compared with these.
            self.deep = np.zeros((len(self.chunks), dim), np.int8)
            self.rows["refined"] = False
        rows = list(vectors)
        counts = self.rows["chunks"][rows]
        fitted = [
            deep if len(deep) == count else np.resize(deep, (count, dim))
            for deep, count in zip(vectors.values(), counts.tolist(), strict=True)
        ]
        at = ranges(self.rows["first_chunk"][rows], counts)
        self.deep[at], self.chunks["deep_scale"][at] = quantise(np.concatenate(fitted))
        self.rows["refined"][rows] = True

    def _label(self, name: str | None) -> int:
        return 0 if name is None else self.labels.setdefault(name, len(self.labels) + 1)

    def _kill(self, key: str) -> None:
        row = self._row_of.pop(key, None)
        if row is not None:
            self._object_bytes -= _weigh(*self.entry(row)[:2])
            self.entries[row] = None
            self.rows["alive"][row] = False
            self._dead_chunks += int(self.rows["chunks"][row])

    def _sweep(self) -> None:
        if self._dead_chunks * 2 <= self.chunk_count:
            return
        self.rows = self.rows[self.rows["alive"]]
        sizes = self.rows["chunks"].astype(np.intp)
        kept = np.zeros(len(self.chunks), bool)
        kept[ranges(self.rows["first_chunk"].astype(np.intp), sizes)] = True
        self.postings.keep(kept)
        self.chunks, self.quick, self.deep = self.chunks[kept], self.quick[kept], self.deep[kept]
        self.chunks["row"] = np.repeat(np.arange(len(sizes)), sizes)
        self.rows["first_chunk"] = np.cumsum(sizes) - sizes
        entries = [entry for entry in self.entries if entry is not None]
        self.entries = list(entries)
        self._row_of = {header.key: row for row, (header, _, _) in enumerate(entries)}
        self.labels = {}
        for label in LABELS:
            self.rows[label] = [self._label(getattr(content, label)) for _, content, _ in entries]
        self.chunk_count, self._dead_chunks = len(self.chunks), 0
        self._order, self._ordered_rows = np.zeros(0, np.intp), 0


def _grown(array: NDArray[Any], length: int) -> NDArray[Any]:
    if length <= len(array):
        return array
    larger = np.zeros((max(length, len(array) * 5 // 4), *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


def _weigh(header: Header, content: Content) -> int:
    size = _MEMORY_BYTES + sys.getsizeof(content.text) + len(content.id)
    size += 75 * len(header.tags) + 200 * (
        len(header.origins) + len(header.sources) + len(header.votes)
    )
    if content.metadata:
        size += 200 + 100 * len(content.metadata) + 2 * len(orjson.dumps(content.metadata))
    return size
