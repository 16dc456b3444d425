"""Fetching the bodies of an index's rows, from Milvus and from cold segments."""

from collections.abc import Collection, Iterable

import numpy as np
from more_itertools import map_reduce

from memstream.errors import Unavailable
from memstream_workers.domain import rows
from memstream_workers.domain.memory import PackedMemory
from memstream_workers.domain.rows import DEEP, MEMORY, USE, Row
from memstream_workers.index.bodies import HOT
from memstream_workers.index.columns import Columns, Ints
from memstream_workers.index.segment import keys_of
from memstream_workers.scopes.store import Store
from memstream_workers.stores.cold.segments import Damaged, Reader
from memstream_workers.support.turns import give_way

Version = tuple[str, int]
"""A memory's key, and one of its versions."""

_USE_BYTES = 150


class Moved(Exception):
    """A row is no longer where the index says. The announcement of why is on its way."""


class Lost(Exception):
    """Some cold segments could not be read. `ScopeStorage.failures` says which."""


class ScopeStorage:
    """Every method blocks, and raises Unavailable if Milvus does not answer."""

    def __init__(self, store: Store, scope_key: str) -> None:
        self._store, self._scope_key = store, scope_key
        self.readers: list[Reader] = []
        """A cold row's `source` is its segment's place in this list."""
        self.failures: dict[int, str] = {}
        """By `source`, why a segment could not be read."""
        self.uses: dict[str, int] = {}
        """By key, the position of each memory's latest `Use`."""
        self.misses = 0
        """How often it has raised `Moved` since a read last came to its end."""

    @property
    def nbytes(self) -> int:
        return sum(reader.nbytes for reader in self.readers) + _USE_BYTES * len(self.uses)

    def hot_rows(self, keys: Collection[str]) -> list[Row]:
        """These rows of memories, and the rows of uses that amend them."""
        names = (rows.parse_key(key).name for key in keys if self.uses)
        used = [self._key(USE, name, self.uses[name], 1) for name in names if name in self.uses]
        return self._store.hot.rows.get([*keys, *used]) if keys else []

    def read(self, table: Columns, wanted: Ints, *, deep: bool) -> list[PackedMemory]:
        """Raises Moved or Lost unless it has them all."""
        is_hot = table["source"][wanted] == HOT
        found = self._read_cold(table, wanted[~is_hot])
        keys = self._keys(table, MEMORY, hot := wanted[is_hot], "position", "slot")
        by_key = memories_of(self.hot_rows(keys))
        found |= {row: by_key[k] for row, k in zip(hot.tolist(), keys, strict=True) if k in by_key}
        is_whole = len(found) == len(wanted)
        if is_whole and deep and len(refined := wanted[table["deep_parts"][wanted] > 0]):
            keys = self._keys(table, DEEP, refined, "version", "deep_parts")
            vectors = {row.key: rows.deep_of(row) for row in self._store.hot.deep.get(keys)}
            for row, key in zip(refined.tolist(), keys, strict=True):
                found[row] = found[row]._replace(deep=vectors.get(key) or found[row].deep)
                is_whole &= found[row].deep is not None
        if not is_whole:
            self.misses += 1
            raise Moved
        return [found[row] for row in wanted.tolist()]

    def _read_cold(self, table: Columns, wanted: Ints) -> dict[int, PackedMemory]:
        def read(own: Ints) -> dict[int, PackedMemory]:
            give_way()
            source = table["source"].item(own[0])
            try:
                memories = self.readers[source].rows(table["slot"][own].tolist())
            except (Damaged, Unavailable) as error:
                self.failures[source] = str(error)
                return {}
            return dict(zip(own.tolist(), memories, strict=True))

        wanted = wanted[np.lexsort((table["slot"][wanted], table["source"][wanted]))]
        sources = np.split(wanted, 1 + np.flatnonzero(np.diff(table["source"][wanted])))
        each = self._store.cold.bucket.each(read, sources if len(wanted) else [])
        found = {row: memory for own in each for row, memory in own.items()}
        if len(found) < len(wanted):
            raise Lost
        return found

    def _keys(self, table: Columns, kind: str, at: Ints, position: str, parts: str) -> list[str]:
        """These rows' keys in Milvus, given the columns that hold their positions and parts."""
        columns = keys_of(table, at), table[position][at].tolist(), table[parts][at].tolist()
        return [self._key(kind, *each) for each in zip(*columns, strict=True)]

    def _key(self, kind: str, name: str, position: int, parts: int) -> str:
        return rows.row_key(self._scope_key, (kind, name, position), parts)


def memories_of(found: Iterable[Row]) -> dict[str, PackedMemory]:
    """The memories among these rows, by their rows' keys, each amended by its latest use."""
    by_type, memories = map_reduce(found, lambda row: row.key[32]), {}
    uses = (rows.read_use(row.meta) for row in by_type.get(USE, ()))
    latest = {(use.key, use.amends): use for use in sorted(uses, key=lambda use: use.position)}
    for row in by_type.get(MEMORY, ()):
        header = rows.read_header(row.meta)
        if use := latest.get((header.key, header.position)):
            header = use.applied_to(header)
        memories[row.key] = PackedMemory(header, rows.read_content(row.body), None)
    return memories


def vectors_of(deep_rows: Iterable[Row]) -> dict[Version, tuple[bytes, int]]:
    """Each with the number of its row's parts."""
    return {
        rows.parse_key(row.key)[1:]: (packed, rows.parts_of(row.key))
        for row in deep_rows
        if (packed := rows.deep_of(row))
    }
