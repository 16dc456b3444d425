"""The pool: the memories that one query can see, from one or more indexes, as one table."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import wraps
from typing import Any, TypeVar

import numpy as np
from more_itertools import chunked
from numpy.typing import NDArray

from memstream_workers.domain.filters import condition_of
from memstream_workers.domain.memory import Content, Header, Memory
from memstream_workers.index.bodies import Entry
from memstream_workers.index.columns import Floats, Ints, Mask, ranges
from memstream_workers.index.index import Index
from memstream_workers.index.segment import EPISODE, LAYERS, PROFILE, UNSEARCHED
from memstream_workers.ranking.query import Query

T = TypeVar("T")

EXACT_CHUNKS = 20_000
"""A read whose scopes hold up to this many chunks compares the query with every full vector."""
STEPS = (-2, -1, 1, 2)
"""The turns that count as a turn's neighbours."""

_READ_AHEAD, _READ_AT_ONCE = 12, 48


def _derived(compute: Callable[["Pool"], T]) -> T:
    """Makes a property that is worked out once, and is kept until the index changes."""

    @wraps(compute)
    def get(pool: "Pool") -> T:
        return pool.remembered(compute.__name__, lambda: compute(pool))

    return property(get)  # type: ignore[return-value]


class Pool:
    """The episodes and notes that are shown, and lie between the query's `since` and `until`.

    A memory's number in the pool is its *place*. Places follow the order of the indexes and then
    of time, so no sum over them depends on the order of writes. The query's other filters only
    choose among them (`wanted`), since a turn that is filtered out still says something about its
    neighbours.

    The pool numbers chunks too. A memory's first chunk has the memory's own number, and the
    further chunks of long texts come after all of those.

    Columns are always at hand, but a text may have to be fetched. Call `load` before reading many.
    The arrays are shared between queries, and must not be changed.
    """

    def __init__(self, indexes: Sequence[Index], query: Query) -> None:
        self.indexes, self._query = indexes, query
        is_plain = len(indexes) == 1 and query.since is None and query.until is None
        self._known = indexes[0].derived if is_plain else {}
        earliest, latest = self._known.get("valid", (0, 0))
        if not earliest <= query.clock < latest:
            self._known.clear()
            self._select()
        self.row: Ints = self._known["row"]
        self.source: Ints = self._known["index"]
        """For each memory, the number of its index."""
        self.is_exact: bool = self._known["all_chunks"] <= EXACT_CHUNKS

    def _select(self) -> None:
        query, rows, chunks = self._query, [], 0
        for index in self.indexes:
            table = index.rows
            searched = index.shown(query.clock) & (table["layer"] != UNSEARCHED)
            chunks += int(table["chunks"].sum(where=searched))
            rows.append(index.in_order(searched & query.covers(table["time"])))
        # The same memories are shown from the last expiry until the next.
        ends = self.indexes[0].rows["shown_until"]
        past = ends <= query.clock
        valid = ends.max(where=past, initial=-np.inf), ends.min(where=~past, initial=np.inf)
        numbers = np.arange(len(rows), dtype=np.min_scalar_type(-len(rows)))
        source = numbers.repeat(list(map(len, rows)))
        self._known.update(row=np.concatenate(rows), index=source, all_chunks=chunks, valid=valid)

    def __len__(self) -> int:
        return len(self.row)

    def remembered(self, name: str, compute: Callable[[], T]) -> T:
        """For what depends on the pool's memories alone, and not on the query."""
        if name not in self._known:
            self._known[name] = compute()
        known: T = self._known[name]
        return known

    def column(self, name: str) -> NDArray[Any]:
        """A field of `index.segment.ROW`, for every memory."""
        return self.remembered(name, lambda: self._gathered(lambda index: index.rows[name]))

    def _gathered(self, values: Callable[[Index], NDArray[Any]]) -> NDArray[Any]:
        """From a value for each row of each index, those of the pool's memories."""
        if len(self.indexes) == 1:
            return values(self.indexes[0]).take(self.row)
        rows = np.split(self.row, self.source.searchsorted(np.arange(1, len(self.indexes))))
        return np.concatenate([values(i)[own] for i, own in zip(self.indexes, rows, strict=True)])

    def _numbered(self, label: str, counts: list[int]) -> Ints:
        """A column of labels, in which two indexes never share a number."""
        numbers: Ints = self._gathered(lambda index: index.rows[label])
        return numbers + _offsets(counts)[self.source] if len(counts) > 1 else numbers

    @_derived
    def _profile_numbers(self) -> Ints:
        return self._numbered("profile", [len(index.profiles) for index in self.indexes])

    def _labels(self, label: str) -> list[str | None]:
        """By the number of each profile."""
        at = PROFILE.index(label)
        return [profile[at] for index in self.indexes for profile in index.profiles]

    def labelled(self, label: str, names: Collection[str | None]) -> Mask:
        """The memories whose session, kind, role, actor, agent or tool is one of these."""
        if label != "session":
            fitting = np.array([name in names for name in self._labels(label)], bool)
            return fitting.take(self._profile_numbers)
        return self._gathered(
            lambda index: np.isin(index.rows["session"], [index.sessions.get(n, -1) for n in names])
        )

    @_derived
    def actors(self) -> set[str]:
        names, present = self._labels("actor"), np.flatnonzero(np.bincount(self._profile_numbers))
        return {name for number in present.tolist() if (name := names[number])}

    @_derived
    def episodes(self) -> Mask:
        episodes: Mask = self.column("layer") == EPISODE
        return episodes

    @_derived
    def sessions(self) -> Ints:
        """A number for each session. It is zero for a note, and for an episode in no session."""
        inside = self.episodes & (self._gathered(lambda index: index.rows["session"]) > 0)
        return self._numbered("session", [len(index.sessions) for index in self.indexes]) * inside

    @_derived
    def turns(self) -> Ints:
        """The episodes that have a session, session by session, each in order."""
        inside = np.flatnonzero(self.sessions)
        # Sorting pairs as single numbers is several times quicker than a stable argsort.
        return np.sort(self.sessions[inside].astype(np.int64) << 32 | inside).astype(np.int32)

    @_derived
    def turn_numbers(self) -> Ints:
        """Where each memory is in `turns`, or -1."""
        numbers = np.full(len(self), -1, np.int32)
        numbers[self.turns] = np.arange(len(self.turns))
        return numbers

    @_derived
    def neighbours(self) -> Ints:
        """For each of `STEPS` and each memory, the turn that far on in its session, or -1."""
        found, turns = np.full((len(STEPS), len(self)), -1, np.int32), self.turns
        sessions = self.sessions[turns]
        for near, step in zip(found, STEPS, strict=True):
            earlier, later = slice(None, -abs(step)), slice(abs(step), None)
            own, other = (earlier, later) if step > 0 else (later, earlier)
            near[turns[own]] = np.where(sessions[own] == sessions[other], turns[other], -1)
        return found

    def walk(self, at: int, step: int, reach: int) -> list[int]:
        """Up to `reach` of the session's next turns in one direction, the nearest first."""
        if (number := int(self.turn_numbers[at])) < 0:
            return []
        near = (self.turns[number + 1 :] if step > 0 else self.turns[:number][::-1])[:reach]
        found: list[int] = near[self.sessions[near] == self.sessions[at]].tolist()
        return found

    @_derived
    def further_owners(self) -> Ints:
        """The memory of each chunk that is not a memory's first."""
        counts = self._gathered(lambda index: index.rows["chunks"])
        return np.repeat(np.arange(len(self), dtype=np.int32), counts - 1)

    def owners(self, chunks: Ints) -> Ints:
        if not len(self.further_owners):
            return chunks
        further = self.further_owners.take(chunks - len(self), mode="clip")
        return np.where(chunks < len(self), chunks, further)

    def chunks_of(self, places: Ints) -> Ints:
        """These memories' first chunks, and then their further ones."""
        starts, ends = (self.further_owners.searchsorted(places, s) for s in ("left", "right"))
        return np.concatenate([places, ranges(len(self) + starts, ends - starts)])

    @_derived
    def chunk_offsets(self) -> Ints:
        """Where each index's chunks start, if those of all the indexes are put end to end."""
        return _offsets([len(index.chunks) for index in self.indexes])

    @_derived
    def stored_chunks(self) -> Ints:
        """Where each of the pool's chunks is among those."""
        firsts = self._gathered(lambda index: index.rows["first_chunk"])
        firsts, further = firsts + self.chunk_offsets[self.source], self.further_owners
        nth = 1 + np.arange(len(further)) - further.searchsorted(further)
        return np.concatenate([firsts, firsts[further] + nth], dtype=np.int32, casting="unsafe")

    @_derived
    def chunk_numbers(self) -> Ints:
        """The reverse, with -1 for a chunk that is not in the pool. It ends with one more -1."""
        numbers = np.full(sum(len(index.chunks) for index in self.indexes) + 1, -1, np.int32)
        numbers[self.stored_chunks] = np.arange(len(self.stored_chunks))
        return numbers

    def per_chunk(self, values: Callable[[Index], NDArray[Any]]) -> NDArray[Any]:
        """From a value for each chunk of each index, those of the pool's chunks."""
        each = list(map(values, self.indexes))
        return (each[0] if len(each) == 1 else np.concatenate(each)).take(self.stored_chunks)

    @_derived
    def chunk_lengths(self) -> Ints:
        """In terms."""
        return self.per_chunk(lambda index: index.chunks["length"])

    def best_chunk(self, values: Floats) -> Floats:
        """From a value for each chunk, each memory's highest."""
        if not len(self.further_owners):
            return values
        best = values[: len(self)].copy()
        np.maximum.at(best, self.further_owners, values[len(self) :])
        return best

    def load(self, places: Ints | Sequence[int]) -> None:
        """Fetch these memories' texts and vectors together, if they are not resident."""
        rows, sources = self.row[places], self.source[places]
        for number, index in enumerate(self.indexes):
            index.bodies.fetch(rows[sources == number])

    def reading(self, places: Sequence[int]) -> Iterator[int]:
        """These places in order, each loaded with its neighbours shortly before it is given."""
        for run in chunked(places, _READ_AT_ONCE):
            near = self.neighbours[:, run]
            self.load(np.r_[run, near[near >= 0]])
            yield from run

    def entry(self, at: int) -> Entry:
        """A turn that must be fetched brings those around it, which tend to be read next."""
        bodies, row = self.indexes[self.source.item(at)].bodies, self.row.item(at)
        if row not in bodies.entries:
            self.load([at, *self.walk(at, -1, _READ_AHEAD), *self.walk(at, 1, _READ_AHEAD)])
        return bodies.entries[row]

    def entries(self, places: Ints) -> list[Entry]:
        self.load(places)
        resident = [index.bodies.entries for index in self.indexes]
        pairs = zip(self.source[places].tolist(), self.row[places].tolist(), strict=True)
        return [resident[source][row] for source, row in pairs]

    def content(self, at: int) -> Content:
        return self.entry(at).content

    def header(self, at: int) -> Header:
        return self.entry(at).header

    def memory(self, at: int) -> Memory:
        return self.indexes[self.source.item(at)].bodies.memory(self.row.item(at))

    def places_of(self, source: int, keys: Collection[str]) -> Ints:
        """The places of those of an index's memories that are in the pool."""
        index = self.indexes[source]
        firsts = index.rows["first_chunk"][index.find(keys)] + self.chunk_offsets[source]
        places = self.chunk_numbers.take(firsts, mode="clip")
        inside: Ints = places[places >= 0]
        return inside

    def wanted(self) -> Mask:
        """The memories that pass the filters which columns can answer. `passing` has the rest."""
        query, mask = self._query, np.ones(len(self), bool)
        for label, names in (("kind", query.kinds), ("role", query.roles)):
            if names is not None:
                mask &= self.labelled(label, names)
        for label in ("session", "actor", "agent", "tool"):
            if (name := getattr(query, label)) is not None:
                mask &= self.labelled(label, [name])
        if query.layers is not None:
            mask &= np.isin(self.column("layer"), [LAYERS.get(name, -1) for name in query.layers])
        return mask

    def passing(self, places: Ints) -> Mask:
        """For each of these memories, whether it passes the filters that need its content."""
        if (holds := content_filter(self._query)) is None:
            return np.ones(len(places), bool)
        return self.tested(places, holds)

    def tested(self, places: Ints, holds: Callable[[Memory], object]) -> Mask:
        """Reads any number of memories, and makes none of them resident."""
        passed = np.zeros(len(places), bool)
        for index, own in self.by_index(places):
            passed[own] = [bool(holds(each)) for each in index.bodies.scan(self.row[places[own]])]
        return passed

    def by_index(self, places: Ints) -> Iterator[tuple[Index, Mask]]:
        """Each index that holds any of these memories, and which of them it holds."""
        sources = self.source[places]
        for number, index in enumerate(self.indexes):
            if (own := sources == number).any():
                yield index, own


def _offsets(counts: list[int]) -> Ints:
    return np.cumsum([0, *counts[:-1]], dtype=np.int32)


def content_filter(query: Query) -> Callable[[Memory], bool] | None:
    """The query's filters that no column can answer."""
    if not query.metadata:
        return query.where
    holds, where = condition_of(query.metadata).holds, query.where
    return lambda memory: holds(memory.content.metadata) and (where is None or where(memory))
