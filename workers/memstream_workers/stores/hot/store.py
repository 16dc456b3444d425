"""The hot tier: memstream's collections in one Milvus."""

import re
from collections.abc import Collection, Iterable, Mapping

import msgspec
from more_itertools import chunked

from memstream_workers.domain import rows
from memstream_workers.domain.formats import check_format
from memstream_workers.domain.identity import digest
from memstream_workers.domain.log import Mark, Offsets
from memstream_workers.domain.packing import width_of
from memstream_workers.domain.rows import Row, ScopeMetadata
from memstream_workers.stores.hot.bookkeeping import Bookkeeper
from memstream_workers.stores.hot.metadata_table import MetadataTable, read_scope_metas
from memstream_workers.stores.hot.milvus import OWN, Milvus, Table
from memstream_workers.support.faults import Rejected

_FORMAT_KEY, _MARK_KEY, _ARRANGED_KEY = "format-1", "identity-1", "partitions-1"
_CHECKPOINT_KEY = re.compile(r"offset\.(\d+)\.(\d+)-1")
_MOVED_AT_ONCE = 1000


class HotStore:
    """Every method blocks, and raises Unavailable if Milvus does not answer."""

    def __init__(self, milvus: Milvus, prefix: str, model: str | None) -> None:
        self.milvus = milvus
        self.model = model
        self.rows = Table(milvus, f"{prefix}_rows")
        # Format 1 kept the scope metadata here too, and still looks here for the format.
        self._about = Table(milvus, f"{prefix}_scopes", scoped=False)
        self.metadata_table = MetadataTable(milvus, f"{prefix}_overviews")
        self.bookkeeper = Bookkeeper(milvus, self.metadata_table, self._partitions)
        # A collection for each model, so that the vectors of two are never compared.
        self._deep_prefix = f"{prefix}_deep_"
        self.deep = Table(milvus, self._deep_prefix + digest((model or "").encode(), 8))
        self._deep_width: int | None = None

    def flush(self) -> None:
        for table in self.tables():
            table.flush()

    def open(self) -> None:
        self._about.open(create=True)
        if (stored := self.stored_format()) is None:
            self._about.upsert([Row(_FORMAT_KEY, str(rows.FORMAT))])
        else:
            check_format("the store in Milvus", stored, rows.FORMAT)
        self.rows.open(create=True)
        self.metadata_table.table.open(create=True)

    def stored_format(self) -> int | None:
        return self._number(_FORMAT_KEY)

    def _number(self, key: str) -> int | None:
        stored = self._about.get([key], bodies=False)
        return int(stored[0].meta) if stored else None

    def _raise_format(self) -> None:
        """Not on opening, so that a start which is refused leaves the store to its own release."""
        if (self.stored_format() or 0) < rows.FORMAT:
            self._about.upsert([Row(_FORMAT_KEY, str(rows.FORMAT))])
            self._about.flush()

    def mark(self) -> Mark | None:
        stored = self._about.get([_MARK_KEY], bodies=False)
        return msgspec.json.decode(stored[0].meta, type=Mark) if stored else None

    def put_mark(self, mark: Mark) -> None:
        self._raise_format()
        self._about.upsert([Row(_MARK_KEY, msgspec.json.encode(mark).decode())])
        self._about.flush()

    def checkpoint(self) -> Offsets:
        """Milvus has held the effects of all the records below these."""
        return dict(self._checkpoints())

    def put_checkpoint(self, below: Offsets) -> None:
        """Each offset is in a row's key, so a late writer cannot set it back."""
        self._about.upsert(Row(f"offset.{p}.{offset}-1", "0") for p, offset in below.items())
        passed = ((p, offset) for p, offset in self._checkpoints() if offset < below.get(p, 0))
        self._about.delete(f"offset.{p}.{offset}-1" for p, offset in passed)
        self._about.flush()

    def _checkpoints(self) -> list[tuple[int, int]]:
        keys = (row.key for row in self._about.scan(None, bodies=False)[0])
        found = filter(None, map(_CHECKPOINT_KEY.fullmatch, keys))
        return sorted((int(key[1]), int(key[2])) for key in found)

    def has_deep(self) -> bool:
        """Whether there is a deep model, and it has a collection yet."""
        return self.model is not None and self.deep.open()

    def put_deep(self, deep: Collection[tuple[Row, bytes]]) -> None:
        """Each row comes with its packed vectors. A model's first vectors fix its width."""
        if widths := {width_of(packed) for _, packed in deep}:
            key = f"width-{self.deep.name[-16:]}-1"
            width = self._deep_width = self._deep_width or self._number(key)
            if widths != {width or min(widths)}:
                raise Rejected(f"{self.deep.name} takes only vectors of one width")
            if width is None:
                self._about.upsert([Row(key, str(min(widths)))])
            self.deep.open(create=True)
            self.deep.upsert(row for row, _ in deep)

    def answer(self) -> None:
        """Returns if Milvus serves reads."""
        self._about.get([_FORMAT_KEY], bodies=False, since=OWN)

    def scope_metas(self, scope_keys: Iterable[str], *, since: int = 0) -> dict[str, ScopeMetadata]:
        if since == OWN:
            return self.bookkeeper.load(scope_keys)
        return self.metadata_table.get(scope_keys, since=since)

    def all_scope_metas(self) -> dict[str, ScopeMetadata]:
        """Those that `arrange` has yet to move are read first, in case it is moving them now."""
        return self._unmoved() | self.metadata_table.select()

    def put_scope_metas(self, scope_metas: Mapping[str, ScopeMetadata]) -> None:
        self.bookkeeper.put(scope_metas)

    def shed_scope_metas(self) -> None:
        self.metadata_table.table.shed()

    def arranged_for(self) -> int | None:
        """The number of log partitions that the accounts are kept for, once it is set."""
        return self._number(_ARRANGED_KEY)

    def _partitions(self) -> int:
        return self.arranged_for() or 1

    def arrange(self, partitions: int, *, afresh: bool = False) -> None:
        """Bring the store to today's format, which older releases then refuse.

        That moves format 1's scope metadata to its own table, and counts it, unless that was done.
        Processes that start together all do this, and the first to finish goes on to write. So
        the others look once more before each write of their own.
        """

        def is_done() -> bool:
            return not afresh and self.arranged_for() == partitions

        self._raise_format()
        if is_done():
            return
        if unmoved := self._unmoved():
            for keys in chunked(unmoved, _MOVED_AT_ONCE):
                missing = set(keys) - self.metadata_table.get(keys).keys()
                self.metadata_table.write({key: unmoved[key] for key in missing}, {}, partitions)
            self.metadata_table.table.flush()
            self._about.delete(f"{key}-1" for key in unmoved)
        # Also after a crash just before this, or the old files would keep the scopes' names.
        self._about.shed()
        self.bookkeeper.recount(partitions, unless=is_done)
        self.metadata_table.table.flush()
        self._about.upsert([Row(_ARRANGED_KEY, str(partitions))])
        self._about.flush()

    def _unmoved(self) -> dict[str, ScopeMetadata]:
        stored = self._about.scan(None, bodies=False)[0]
        return read_scope_metas(row for row in stored if row.key[32:] == "-1")

    def moment(self, *, as_writer: bool = False) -> int:
        """What to read `since`, to see every finished write. A scope's writer seldom waits."""
        return OWN if as_writer or self.milvus.alone else self.milvus.now()

    def other_deep_tables(self) -> list[Table]:
        """The collections of models that were used before."""
        return [
            Table(self.milvus, name)
            for name in self.milvus.table_names()
            if name[:-16] == self._deep_prefix and name != self.deep.name
        ]

    def tables(self) -> list[Table]:
        deep = [self.deep] if self.deep.open() else []
        return [self.rows, *deep, *self.other_deep_tables(), self.metadata_table.table]
