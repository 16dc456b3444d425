"""A scope in columns, at a tenth of an `Index`'s size: enough to tell what is worth reading."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from memstream_workers.index.index import EPISODE, UNSEARCHED
from memstream_workers.index.postings import Ints, PackedPostings, Postings, ranges
from memstream_workers.index.segment import (
    ROW,
    Piece,
    Profile,
    deep_codes,
    packed_keys,
    unpacked_keys,
)
from memstream_workers.support.turns import give_way
from memstream_workers.text.terms import Terms

Mask = NDArray[np.bool_]
HOT = -1
"""The `source` of a row that is in Milvus."""

_ROW_COLUMNS = {name: ROW[name] for name in ROW.names or ()} | {
    name: np.dtype(kind)
    for name, kind in {
        "alive": "?",
        "source": "i4",
        "slot": "i4",
        "deep_parts": "u2",
        "first_chunk": "i4",
        "turn": "i4",
        "before": "i4",
        "after": "i4",
    }.items()
}
_SMALL_PIECE = 256
_SPARE_ROWS = 10_000
_SIEVE = (1 << 20) - 1
_LABEL_BYTES = 200


class _Columns:
    """Arrays that grow together, along their last axis."""

    def __init__(self, arrays: dict[str, NDArray[Any]]) -> None:
        self.arrays = arrays
        self.count = self.room = 0

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self.arrays[name][..., : self.count]

    def reserve(self, room: int) -> None:
        if room > self.room:
            self.room = max(room, self.room * 17 // 16)
            for name, old in self.arrays.items():
                self.arrays[name] = np.zeros((*old.shape[:-1], self.room), old.dtype)
                self[name][:] = old[..., : self.count]

    def extend(self, count: int) -> slice:
        self.reserve(self.count + count)
        self.count += count
        return slice(self.count - count, self.count)

    def shape(self, name: str, leading: tuple[int, ...]) -> None:
        if self.arrays[name].shape[:-1] != leading:
            self.arrays[name] = np.zeros((*leading, self.room), self.arrays[name].dtype)


class Sketch:
    """Not thread-safe. Add pieces in any order, and `settle` before reading.

    A row is one stored copy of a memory: in a `source` at a `slot`, or else `HOT`, where `slot`
    is its number of parts. Of a memory's copies the latest is `alive`, by the rule of
    `domain/state.py`. An episode of a session has its `turn`, and the rows `before` and `after` it,
    or -1.
    """

    def __init__(self) -> None:
        self.rows = _Columns({name: np.zeros(0, kind) for name, kind in _ROW_COLUMNS.items()})
        kinds = {"row": "i4", "length": "u2", "quick_scale": "f4", "deep_scale": "f4"}
        self.chunks = _Columns({name: np.zeros(0, kind) for name, kind in kinds.items()})
        for name in ("quick", "deep"):
            self.chunks.arrays[name] = np.zeros((2, 0, 0), np.uint64)
        self.sessions: dict[str | None, int] = {None: 0}
        self.profiles: dict[Profile, int] = {}
        self._packed: list[tuple[int, PackedPostings]] = []
        self._loose = Postings()
        self._precedence: dict[int, int] = {HOT: -1}
        self._settled = 0
        self._unlinked: list[Ints] = []

    def __len__(self) -> int:
        return self.rows.count

    @property
    def nbytes(self) -> int:
        arrays = (*self.rows.arrays.values(), *self.chunks.arrays.values())
        postings = self._loose.nbytes + sum(packed.nbytes for _, packed in self._packed)
        labels = _LABEL_BYTES * (len(self.sessions) + 2 * len(self.profiles))
        return sum(array.nbytes for array in arrays) + postings + labels

    @property
    def is_worn(self) -> bool:
        """Whether so many rows are dead that it pays to load it again."""
        return len(self) > 1.5 * int(np.count_nonzero(self.rows["alive"])) + _SPARE_ROWS

    def reserve(self, memories: int) -> None:
        self.rows.reserve(memories + memories // 64)
        self.chunks.reserve(memories + memories // 64)

    def add(
        self, piece: Piece, slots: Sequence[int], source: int = HOT, precedence: int = -1
    ) -> None:
        """Of two copies with one position, that of the source with more `precedence` wins."""
        rows, chunks = self.rows, self.chunks
        self._precedence[source] = precedence
        new, at = rows.extend(len(piece.rows)), chunks.extend(len(piece.lengths))
        for name in ROW.names or ():
            rows[name][new] = piece.rows[name]
        rows["session"][new] = _numbers(self.sessions, piece.sessions)[piece.rows["session"]]
        rows["profile"][new] = _numbers(self.profiles, piece.profiles)[piece.rows["profile"]]
        rows["alive"][new], rows["source"][new], rows["slot"][new] = True, source, slots
        rows["before"][new] = rows["after"][new] = -1
        counts = piece.rows["chunks"]
        rows["first_chunk"][new] = at.start + np.cumsum(counts) - counts

        chunks["row"][at] = np.repeat(np.arange(new.start, new.stop), counts)
        chunks["length"][at] = piece.lengths
        chunks.shape("quick", piece.quick.shape[:-1])
        chunks["quick"][..., at], chunks["quick_scale"][at] = piece.quick, piece.quick_scales
        refined = new.start + np.flatnonzero(piece.rows["refined"])
        self._set_deep(refined, piece.deep, piece.deep_scales)
        if len(piece.rows) < _SMALL_PIECE:
            self._loose.add_packed(at.start, piece.postings)
        else:
            self._packed.append((at.start, piece.postings))

    def add_hot(
        self,
        piece: Piece,
        parts: Sequence[int],
        deep_parts: Sequence[int],
        current: Mask | None = None,
    ) -> None:
        self.add(piece, parts)
        self.rows["deep_parts"][-len(parts) :] = deep_parts
        if current is not None:
            self.rows["alive"][-len(parts) :] = current

    def refine(self, vectors: Mapping[tuple[str, int], tuple[bytes, int]]) -> None:
        """Take in rows of deep vectors: by key and version, each with its number of parts."""
        rows = self.find({key for key, _ in vectors})
        versions = self.versions(rows)
        found = {row: vectors[v] for row, v in zip(rows, versions, strict=True) if v in vectors}
        rows = np.array(list(found), np.intp)
        self.rows["deep_parts"][rows] = [parts for _, parts in found.values()]
        packed = [packed for packed, _ in found.values()]
        self._set_deep(rows, *deep_codes(packed, self.rows["chunks"][rows].tolist()))

    def _set_deep(self, rows: Ints, codes: NDArray[np.uint64], scales: NDArray[Any]) -> None:
        if len(rows):
            at = self.chunks_of(rows)
            self.chunks.shape("deep", codes.shape[:-1])
            self.chunks["deep"][..., at], self.chunks["deep_scale"][at] = codes, scales
            self.rows["refined"][rows] = True

    def kill(self, rows: Ints) -> None:
        self.rows["alive"][rows] = False
        self._unlinked.append(rows)

    def bury(self, positions: Mapping[str, int]) -> None:
        """Hide each key's versions up to its position."""
        rows = self.find(positions)
        through = np.array([positions[key] for key in self.keys(rows)], np.uint64)
        self.kill(rows[self.rows["version"][rows] <= through])

    def settle(self) -> None:
        if self._settled < len(self):
            self._keep_latest(self._holding(self.rows["key"][self._settled :]))
            self._unlinked.append(np.arange(self._settled, len(self)))
            self._settled = len(self)
        if self._unlinked:
            self._link(self.rows["session"][np.concatenate(self._unlinked)])
            self._unlinked = []

    def _keep_latest(self, among: Ints) -> None:
        rows = self.rows
        ordered = np.sort(rows["key"][among])
        among = among[np.isin(rows["key"][among], ordered[1:][ordered[1:] == ordered[:-1]])]
        give_way()
        precedence = [self._precedence[source] for source in rows["source"][among].tolist()]
        ranks = (np.array(precedence, np.int64), rows["position"][among])
        # Of two equal copies the first stays, since it may have been given vectors.
        among = among[np.lexsort((-among, *ranks, rows["key_end"][among], rows["key"][among]))]
        keys, ends = rows["key"][among], rows["key_end"][among]
        loses = np.flatnonzero((keys[:-1] == keys[1:]) & (ends[:-1] == ends[1:]))
        self.kill(among[loses])
        for old, new in zip(among[loses].tolist(), among[loses + 1].tolist(), strict=True):
            keeps_vectors = rows["deep_parts"][old] and not rows["refined"][new]
            if keeps_vectors and rows["version"][old] == rows["version"][new]:
                at = self.chunks_of(np.array([old]))
                codes, scales = self.chunks["deep"][..., at], self.chunks["deep_scale"][at]
                self._set_deep(np.array([new]), codes, scales)
                rows["deep_parts"][new] = rows["deep_parts"][old]

    def _link(self, sessions: Ints) -> None:
        rows, changed = self.rows, np.zeros(len(self.sessions), bool)
        changed[sessions] = True
        changed[0] = False
        if not changed.any():
            return
        turns = np.flatnonzero(changed[rows["session"]] & rows["alive"])
        turns = turns[rows["layer"][turns] == EPISODE]
        if not len(turns):
            return
        turns = turns[np.lexsort([rows[name][turns] for name in ("order", "time", "session")])]
        own, places = rows["session"][turns], np.arange(len(turns))
        opens = np.r_[True, own[1:] != own[:-1]]
        rows["turn"][turns] = places - np.maximum.accumulate(places * opens)
        rows["before"][turns] = np.where(opens, -1, np.roll(turns, 1))
        rows["after"][turns] = np.where(np.roll(opens, -1), -1, np.roll(turns, -1))

    def find(self, keys: Iterable[str]) -> Ints:
        """The live rows of these memories, in no order."""
        if not (wanted := set(keys)):
            return np.zeros(0, np.intp)
        rows = self._holding(packed_keys(list(wanted))["key"])
        held: Mask = np.array([key in wanted for key in self.keys(rows)], bool)
        return rows[held]

    def _holding(self, starts: NDArray[np.uint64]) -> Ints:
        """The live rows whose keys start so, and a few more."""
        sieve = np.zeros(_SIEVE + 1, bool)
        sieve[starts.view(np.int64) & _SIEVE] = True
        passing: Mask = sieve[self.rows["key"].view(np.int64) & _SIEVE]
        return np.flatnonzero(passing & self.rows["alive"])

    def keys(self, rows: Ints) -> list[str]:
        return unpacked_keys(self.rows["key"][rows], self.rows["key_end"][rows])

    def versions(self, rows: Ints) -> list[tuple[str, int]]:
        return list(zip(self.keys(rows), self.rows["version"][rows].tolist(), strict=True))

    def unrefined(self) -> Ints:
        rows = self.rows
        return np.flatnonzero(rows["alive"] & ~rows["refined"] & (rows["layer"] != UNSEARCHED))

    def chunks_of(self, rows: Ints) -> Ints:
        return ranges(self.rows["first_chunk"][rows], self.rows["chunks"][rows])

    def postings(self, terms: Terms) -> list[tuple[Ints, NDArray[Any]]]:
        """For each term, the chunks that hold it and how often, those of dead rows included."""
        places, chunks, counts = self._loose.find(terms)
        found = [[(chunks[places == n], counts[places == n])] for n in range(len(terms))]
        for _, packed in self._packed:
            for own, posting in zip(found, packed.find(terms), strict=True):
                own.append(posting)
        firsts = [0, *(first for first, _ in self._packed)]
        return [
            (
                np.concatenate([at for at, _ in own], dtype=np.intp)
                + np.repeat(firsts, [len(at) for at, _ in own]),
                np.concatenate([counts for _, counts in own], dtype=np.float32),
            )
            for own in found
        ]


def _numbers(known: dict[Any, int], names: Sequence[Any]) -> Ints:
    return np.array([known.setdefault(name, len(known)) for name in names])
