"""The memories that one query can see, from several indexes, as one table."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from memstream_workers.domain.filters import condition_of
from memstream_workers.domain.memory import Content, Header, Memory
from memstream_workers.index.index import EPISODE, LABELS, LAYERS, UNSEARCHED, Index
from memstream_workers.index.postings import Ints, ranges
from memstream_workers.index.whole import Moments
from memstream_workers.ranking.query import Query

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]


class Pool:
    """Live episodes and notes between `since` and `until`, numbered from zero.

    They are in the order of their indexes, then of time, so every sum over them is the same
    whatever the order of writes. The other filters only choose among them (`wanted`): a turn
    that is filtered out still tells us about its neighbours.
    """

    def __init__(self, indexes: Sequence[Index], query: Query) -> None:
        self.indexes = indexes
        self.rows = [_visible(index, query) for index in indexes]
        self._columns: dict[str, NDArray[Any]] = {}
        self.sizes = [len(rows) for rows in self.rows]
        self.source = np.repeat(np.arange(len(indexes)), self.sizes)
        self.row = np.concatenate(self.rows)
        self.wholes = {
            number: index.whole
            for number, index in enumerate(indexes)
            if index.whole is not None and index.whole.text == query.text
        }
        """For each index that is an excerpt, by its number."""

    def __len__(self) -> int:
        return len(self.row)

    @property
    def population(self) -> int:
        """With the memories that excerpts leave out."""
        return len(self) + sum(w.memories - self.sizes[n] for n, w in self.wholes.items())

    def moments(
        self, name: str, values: NDArray[Any], places: Ints | Mask | None = None
    ) -> Moments:
        """Of a measure that these places have, or all. An excerpt's count as its scope's do."""
        if self.wholes:
            source = self.source if places is None else self.source[places]
            values = values[~np.isin(source, list(self.wholes))]
        own = len(values), values.sum(), np.square(values, dtype=np.float64).sum()
        others = (whole.moments.get(name, Moments()) for whole in self.wholes.values())
        return Moments(*(float(sum(parts)) for parts in zip(own, *others, strict=True)))

    def column(self, name: str) -> NDArray[Any]:
        """A field of every memory. Two indexes never share a label's number."""
        if name not in self._columns:
            parts, offset = [], 0
            for index, rows in zip(self.indexes, self.rows, strict=True):
                values = index.rows[name][rows]
                if offset and name in LABELS:
                    values[values > 0] += offset
                parts.append(values)
                offset += len(index.labels)
            self._columns[name] = np.concatenate(parts)
        return self._columns[name]

    def labelled(self, label: str, names: Sequence[str]) -> Mask:
        numbers, offset = [], 0
        for index in self.indexes:
            numbers += [offset + index.labels[name] for name in names if name in index.labels]
            offset += len(index.labels)
        return np.isin(self.column(label), numbers, kind="sort")

    def content(self, at: int) -> Content:
        return self.indexes[int(self.source[at])].entry(self.row[at])[1]

    def contents(self, places: Ints) -> list[Content]:
        if len(self.indexes) == 1:
            entries = map(self.indexes[0].entries.__getitem__, self.row[places].tolist())
            return [entry[1] for entry in entries if entry]
        pairs = zip(self.source[places].tolist(), self.row[places].tolist(), strict=True)
        return [self.indexes[source].entry(row)[1] for source, row in pairs]

    def header(self, at: int) -> Header:
        return self.indexes[int(self.source[at])].entry(self.row[at])[0]

    def memory(self, at: int) -> Memory:
        return self.indexes[int(self.source[at])].memory(self.row[at])

    @cached_property
    def episodes(self) -> Mask:
        episodes: Mask = self.column("layer") == EPISODE
        return episodes

    @cached_property
    def sessions(self) -> Ints:
        """A number per session. Zero for a note, and for an episode outside any session."""
        return np.where(self.episodes, self.column("session"), 0).astype(np.intp)

    @cached_property
    def turns(self) -> Ints:
        """The episodes that have a session, session by session, each in order."""
        inside = np.flatnonzero(self.sessions)
        return inside[np.argsort(self.sessions[inside], kind="stable")]

    @cached_property
    def turn_numbers(self) -> Ints:
        """Where each memory is in `turns`, or -1."""
        numbers = np.full(len(self), -1, np.intp)
        numbers[self.turns] = np.arange(len(self.turns))
        return numbers

    @cached_property
    def chunks(self) -> list[Ints]:
        """For each index, the chunks of its memories in the pool's order."""
        return [
            ranges(index.rows["first_chunk"][rows], index.rows["chunks"][rows])
            for index, rows in zip(self.indexes, self.rows, strict=True)
        ]

    @cached_property
    def chunk_places(self) -> list[Ints]:
        """For each index, where each of its chunks is in the pool, or -1."""
        places, offset = [], 0
        for index, chunks in zip(self.indexes, self.chunks, strict=True):
            places.append(np.full(index.chunk_count, -1, np.intp))
            places[-1][chunks] = np.arange(offset, offset + len(chunks))
            offset += len(chunks)
        return places

    @cached_property
    def chunk_lengths(self) -> Ints:
        """In keywords."""
        pairs = zip(self.indexes, self.chunks, strict=True)
        return np.concatenate([index.chunks["terms"][chunks] for index, chunks in pairs])

    @cached_property
    def owners(self) -> Ints:
        """The memory of each chunk of the pool."""
        return np.repeat(np.arange(len(self)), self.column("chunks"))

    @cached_property
    def first_chunks(self) -> Ints:
        counts: Ints = self.column("chunks").astype(np.intp)
        return np.cumsum(counts) - counts

    def best_chunk(self, values: Floats) -> Floats:
        """From a value per chunk, each memory's highest."""
        if len(values) == len(self):
            return values
        best: Floats = np.maximum.reduceat(values, self.first_chunks)
        return best

    def leading_chunks(self, values: Floats) -> Ints:
        """From a value per chunk, the first of each memory's chunks that has its highest."""
        if len(values) == len(self):
            return self.first_chunks
        leading = np.flatnonzero(values == self.best_chunk(values)[self.owners])
        return leading[self.owners[leading].searchsorted(np.arange(len(self)))]

    def chunk_texts(self, chunks: Ints) -> list[str]:
        pairs = zip(self.indexes, self.chunks, strict=True)
        spans = np.concatenate([index.chunks["span"][own] for index, own in pairs])[chunks]
        contents = self.contents(self.owners[chunks])
        return [c.text[start:end] for c, (start, end) in zip(contents, spans.tolist(), strict=True)]

    def wanted(self, query: Query) -> Mask:
        """Which memories pass the query's other filters."""
        mask = np.ones(len(self), bool)
        for label, names in label_filters(query):
            mask &= self.labelled(label, names)
        if query.layers is not None:
            mask &= np.isin(self.column("layer"), [LAYERS.get(name, -1) for name in query.layers])
        if (holds := content_filter(query)) is not None:
            left = np.flatnonzero(mask)
            pairs = zip(self.source[left].tolist(), self.row[left].tolist(), strict=True)
            entries = (self.indexes[source].entry(row) for source, row in pairs)
            mask[left] = [holds(Memory(h, c, None, tier)) for h, c, tier in entries]
        return mask


def _visible(index: Index, query: Query) -> Ints:
    table = index.rows
    mask = (table["layer"] != UNSEARCHED) & (table["expires"] > query.clock)
    if query.since is not None:
        mask &= table["time"] >= query.since
    if query.until is not None:
        mask &= table["time"] <= query.until
    order = index.order()
    rows: Ints = order[mask[order]]
    return rows


def content_filter(query: Query) -> Callable[[Memory], bool] | None:
    """The query's filters that no column can answer."""
    if not query.metadata:
        return query.where
    holds, where = condition_of(query.metadata).holds, query.where
    return lambda memory: holds(memory.content.metadata) and (where is None or where(memory))


def label_filters(query: Query) -> Iterator[tuple[str, list[str]]]:
    for label, names in (("kind", query.kinds), ("role", query.roles)):
        if names is not None:
            yield label, list(names)
    for label in ("session", "actor", "agent", "tool"):
        if (name := getattr(query, label)) is not None:
            yield label, [name]
