"""One scope's index: its segments joined into columns, and a mask of the rows that are live.

A row is one stored copy of a memory, and owns consecutive chunks. Rows are only ever appended. A
row dies when a later copy replaces it or a forget hides it, by the rule of `domain/state.py`.
"""

from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from more_itertools import map_reduce
from numpy.typing import ArrayLike, NDArray

from memstream_workers.domain.memory import Memory, PackedMemory, Place
from memstream_workers.domain.policy import SEGMENT_ROWS
from memstream_workers.domain.rows import Tombstone
from memstream_workers.index import codes
from memstream_workers.index.analysis import analyse, deep_vectors
from memstream_workers.index.bodies import HOT, Bodies, Storage
from memstream_workers.index.columns import Columns, Ints, Mask
from memstream_workers.index.postings import Postings
from memstream_workers.index.segment import (
    ROW,
    IndexSegment,
    Profile,
    key_starts,
    keys_of,
    packed_tags,
)

_STORED = {name: ROW[name] for name in ROW.names or ()}
# A cold row is at a `slot` of its `source`. A hot row's `slot` is its number of parts in Milvus,
# and `deep_parts` is that of the row with its deep vectors, if there is one.
_LOCATION = {"source": "i4", "slot": "i4", "deep_parts": "u2"}
# A row is `lost` while its body cannot be read.
_ROWS = _STORED | _LOCATION | {"first_chunk": "i4", "alive": "?", "lost": "?"}
_CODES = {"quick": "u8", "deep": "u8", "quick_scale": "f4", "deep_scale": "f4"}
_CHUNKS = _CODES | {"length": "u2", "held": "i4"}
# These can change while a memory's text stays the same.
_AMENDED = ("position", "shown_until", "importance", "judged", "source", "slot", "lost")

_INDEX_BYTES, _LABEL_BYTES = 8000, 200
_SPARE_ROWS = 1000


class Index:
    """Not thread-safe: even a search needs the caller's lock.

    Add segments in any order, and call `settle` before reading.
    """

    def __init__(self, storage: Storage | None = None) -> None:
        self.rows, self.chunks = Columns(_ROWS), Columns(_CHUNKS)
        self.postings = Postings()
        self.bodies = Bodies(self.rows, self.chunks, storage)
        self.sessions: dict[str | None, int] = {None: 0}
        self.profiles: dict[Profile, int] = {}
        self.derived: dict[str, Any] = {}
        """What readers have worked out from the live rows. A change to those empties it."""
        self._tags = Columns({"tag": "u8"})
        self._precedence = {HOT: -1}
        self._order: Ints = np.zeros(0, np.int32)
        self._settled = self._ordered = 0

    @classmethod
    def of(cls, memories: Sequence[PackedMemory]) -> "Index":
        index = cls()
        index.put(memories)
        index.settle()
        return index

    def __len__(self) -> int:
        """The number of live rows."""
        return int(np.count_nonzero(self.rows["alive"]))

    @property
    def nbytes(self) -> int:
        """An estimate, which includes the resident bodies."""
        parts = (self.rows, self.chunks, self.postings, self.bodies, self._tags, self._order)
        size = sum(getattr(part, "nbytes", 0) for part in (*parts, *self.derived.values()))
        return _INDEX_BYTES + size + _LABEL_BYTES * (len(self.sessions) + 2 * len(self.profiles))

    @property
    def is_worn(self) -> bool:
        """Whether so many rows are dead that it pays to build the index again."""
        live = len(self)
        return len(self.rows) > 1.5 * live + (_SPARE_ROWS if live else 0)

    def reserve(self, memories: int) -> None:
        self.rows.reserve(memories + memories // 64)
        self.chunks.reserve(memories + memories // 64)

    def add(
        self, segment: IndexSegment, slots: ArrayLike = 0, source: int = HOT, precedence: int = -1
    ) -> Ints:
        """Returns the new rows. Of two copies at one position, more `precedence` wins."""
        rows, chunks, counts = self.rows, self.chunks, segment.rows["chunks"]
        self._precedence[source] = precedence
        new, at = rows.extend(len(segment.rows)), chunks.extend(len(segment.lengths))
        for name in _STORED:
            rows[name][new] = segment.rows[name]
        rows["session"][new] = _numbers(self.sessions, segment.sessions)[segment.rows["session"]]
        rows["profile"][new] = _numbers(self.profiles, segment.profiles)[segment.rows["profile"]]
        rows["alive"][new], rows["source"][new], rows["slot"][new] = True, source, slots
        rows["first_chunk"][new] = at.start + np.cumsum(counts) - counts
        self._tags.set("tag", self._tags.extend(len(segment.tags)), segment.tags)
        self.postings.add(at.start, segment.postings)
        chunks["length"][at], chunks["quick_scale"][at] = segment.lengths, segment.quick_scales
        chunks.set("quick", at, segment.quick)
        refined = new.start + np.flatnonzero(segment.rows["refined"])
        self._set_deep(refined, segment.deep, segment.deep_scales)
        return np.arange(new.start, new.stop)

    def put(
        self,
        memories: Sequence[PackedMemory],
        slots: ArrayLike = 0,
        source: int = HOT,
        precedence: int = -1,
    ) -> None:
        """Index memories, and keep their bodies if there is room. The rest is as for `add`."""
        slots = np.broadcast_to(slots, len(memories))
        for start in range(0, len(memories), SEGMENT_ROWS):
            run = slice(start, start + SEGMENT_ROWS)
            found = analyse([memory.content for memory in memories[run]])
            rows = self.add(IndexSegment.of(memories[run], found), slots[run], source, precedence)
            if self.bodies.nbytes <= self.bodies.room:
                self.bodies.keep(rows, memories[run], found)

    def refine(self, vectors: Mapping[tuple[str, int], tuple[bytes, int]]) -> None:
        """Take in rows of deep vectors: by key and version, each with its number of parts."""
        rows = self.find(key for key, _ in vectors)
        pairs = zip(rows.tolist(), self.versions(rows), strict=True)
        if found := {row: vectors[version] for row, version in pairs if version in vectors}:
            rows, (packed, parts) = np.array(list(found)), zip(*found.values(), strict=True)
            deep = deep_vectors(packed, self.rows["chunks"][rows].tolist())
            self.rows["deep_parts"][rows] = parts
            self._set_deep(rows, *codes.encode(deep))
            self.bodies.refine(rows, deep)

    def _set_deep(self, rows: Ints, deep: codes.Codes, scales: NDArray[Any]) -> None:
        if len(rows):
            self.chunks.set("deep", at := self.bodies.chunks_of(rows), deep)
            self.chunks["deep_scale"][at], self.rows["refined"][rows] = scales, True
            self.derived.pop("refined", None)

    def kill(self, rows: Ints) -> None:
        if (self.rows["alive"][rows] & (rows < self._settled)).any():
            self.derived.clear()
        self.rows["alive"][rows] = False
        for row in self.bodies.entries.keys() & rows.tolist():
            self.bodies.put(row, None)

    def set_lost(self, lost: Mask) -> None:
        self.rows["lost"][:] = lost
        self.derived.clear()

    def bury(self, positions: Mapping[str, int]) -> None:
        """Hide each key's versions up to its position."""
        rows = self.find(positions)
        through = np.array([positions[key] for key in keys_of(self.rows, rows)], np.uint64)
        self.kill(rows[self.rows["version"][rows] <= through])

    def bury_tagged(self, rules: Sequence[Tombstone]) -> None:
        """Hide the versions, up to each rule's position, that carry all of its tags."""
        if not rules:
            return
        tags, versions = self._tags["tag"], self.rows["version"]
        at = np.flatnonzero(np.isin(tags, packed_tags([t for r in rules for t in r.tags or ()])))
        owners = np.cumsum(self.rows["tags"]).searchsorted(at, "right")
        pairs = np.stack([tags[at], owners.astype(np.uint64)], 1)[self.rows["alive"][owners]]
        carrying = map_reduce(pairs.tolist(), lambda pair: pair[0], lambda pair: pair[1], set)
        for rule in rules:
            each = [carrying.get(tag, set()) for tag in packed_tags(rule.tags or ()).tolist()]
            rows = np.fromiter(set.intersection(*each) if each else range(len(versions)), np.intp)
            self.kill(rows[versions[rows] <= rule.position])

    def settle(self) -> None:
        """Leave one live row for each memory that was added."""
        if self._settled < len(self.rows):
            self._keep_latest(self._holding(self.rows["key"][self._settled :]))
            if self.rows["alive"][self._settled :].any():
                self.derived.clear()
            self._settled = len(self.rows)

    def _keep_latest(self, among: Ints) -> None:
        rows = self.rows
        ordered = np.sort(rows["key"][among])
        if not len(repeated := ordered[1:][ordered[1:] == ordered[:-1]]):
            return
        among = among[np.isin(rows["key"][among], repeated)]
        precedence = np.array([self._precedence[each] for each in rows["source"][among].tolist()])
        ranks = (-among, precedence, *(rows[n][among] for n in ("position", "key_end", "key")))
        among = among[np.lexsort(ranks)[::-1]]
        keys, ends = rows["key"][among], rows["key_end"][among]
        leads = np.r_[True, (keys[1:] != keys[:-1]) | (ends[1:] != ends[:-1])]
        winners, group = among[leads], np.cumsum(leads) - 1
        # A memory that has only moved keeps its first row, so that `derived` stays true.
        alike = [rows[n][among] == rows[n][winners[group]] for n in ("version", "layer", "time")]
        keepers, is_same = winners.copy(), np.all(alike, axis=0)
        np.minimum.at(keepers, group[is_same], among[is_same])
        self._move(keepers[keepers != winners], winners[keepers != winners])
        self.kill(among[among != keepers[group]])

    def _move(self, old: Ints, new: Ints) -> None:
        """Give old rows the headers and locations of later copies of the same texts."""
        rows, chunks, bodies = self.rows, self.chunks, self.bodies
        if any((rows[name][old] != rows[name][new]).any() for name in ("shown_until", "lost")):
            self.derived.clear()
        for name in (*_AMENDED, "refined"):
            self.derived.pop(name, None)
        # A row of deep vectors in Milvus serves every copy that has no vectors of its own.
        keeps = (rows["deep_parts"][old] > 0) & ~rows["refined"][new]
        for one, other, keeps_vectors in zip(old.tolist(), new.tolist(), keeps, strict=True):
            is_whole = one in bodies.entries or not keeps_vectors
            bodies.put(one, bodies.entries.get(other) if is_whole else None)
        for name in _AMENDED:
            rows[name][old] = rows[name][new]
        old, new = old[~keeps], new[~keeps]
        for name in ("refined", "deep_parts"):
            rows[name][old] = rows[name][new]
        old, new = bodies.chunks_of(old), bodies.chunks_of(new)
        for name in ("held", "deep", "deep_scale"):
            chunks[name][..., old] = chunks[name][..., new]

    def find(self, keys: Iterable[str]) -> Ints:
        """The live rows of these memories, in no order."""
        if not (wanted := set(keys)):
            return np.zeros(0, np.intp)
        rows = self._holding(key_starts(list(wanted)))
        held: Mask = np.array([key in wanted for key in keys_of(self.rows, rows)], bool)
        return rows[held]

    def _holding(self, starts: NDArray[np.uint64]) -> Ints:
        """The live rows whose keys start so, and by chance a few more."""
        sieve = np.zeros(1 << min(len(starts).bit_length() + 12, 22), bool)
        sieve[starts.view(np.int64) & len(sieve) - 1] = True
        passing: Mask = sieve.take(self.rows["key"].view(np.int64) & len(sieve) - 1)
        return np.flatnonzero(passing & self.rows["alive"])

    def versions(self, rows: Ints) -> list[tuple[str, int]]:
        pairs = zip(keys_of(self.rows, rows), self.rows["version"][rows].tolist(), strict=True)
        return list(pairs)

    def get(self, keys: Sequence[str]) -> list[Memory]:
        """Those that the scope holds, in the order asked, whether or not they are shown."""
        rows = self.find(keys)
        found = {m.header.key: m for m in self.bodies.scan(rows[~self.rows["lost"][rows]])}
        return [found[key] for key in keys if key in found]

    def place(self, row: int) -> Place:
        (key,) = keys_of(self.rows, slice(row, row + 1))
        return float(self.rows["time"][row]), int(self.rows["order"][row]), key

    def shown(self, clock: float) -> Mask:
        """The rows that a reader may see: those that are live, and neither expired nor hidden."""
        rows = self.rows
        shown: Mask = rows["alive"] & ~rows["lost"] & (rows["shown_until"] > clock)
        return shown

    def in_order(self, among: Mask) -> Ints:
        """These live rows by their `Place`, which does not depend on the order of writes."""
        if self._ordered < len(self.rows):
            new = self._ordered + np.flatnonzero(self.rows["alive"][self._ordered :])
            # New rows tend to be the latest, and those before the earliest of them stay in order.
            earliest = self.rows["time"][new].min(initial=np.inf)
            settled = bisect_left(self._order, earliest, key=self.rows["time"].item)
            rows = np.r_[self._order[settled:], new].astype(np.int32)
            rows = rows[self.rows["alive"][rows]]
            rows = rows[np.lexsort((self.rows["order"][rows], self.rows["time"][rows]))]
            times, orders = self.rows["time"][rows], self.rows["order"][rows]
            tied = (times[1:] == times[:-1]) & (orders[1:] == orders[:-1])
            if tied.any():
                ties = rows[at := np.r_[tied, False] | np.r_[False, tied]]
                place = (self.rows[name][ties] for name in ("key_end", "key", "order", "time"))
                rows[at] = ties[np.lexsort(tuple(place))]
            self._order, self._ordered = np.r_[self._order[:settled], rows], len(self.rows)
        return self._order[among[self._order]]


def _numbers(known: dict[Any, int], names: Sequence[Any]) -> Ints:
    return np.array([known.setdefault(name, len(known)) for name in names])
