"""The archive: the bucket's copy of Milvus' rows and scope metadata. This is a stored format.

An *object* is an immutable Parquet file of rows, of any scopes whose keys start with its prefix.
Its *receipt* is a twin without the memories' headers and texts. The receipt is written after the
object and deleted before it, so a receipt alone shows that an object was lost, and what it held.
"""

import re
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from more_itertools import constrained_batches

from memstream.errors import MemstreamError, NotFound, Unavailable
from memstream_workers.domain import rows
from memstream_workers.domain.formats import check_format
from memstream_workers.domain.identity import digest
from memstream_workers.domain.log import Offsets
from memstream_workers.domain.rows import Row, ScopeMetadata
from memstream_workers.stores.cold.buckets import Bucket

METADATA = "o"
"""The type letter of a row that holds scope metadata. Milvus has those in a table of their own."""

_OBJECTS, _RECEIPTS, _OFFSETS = "archive", "archive-receipts", "archive-offsets"
_NAME = re.compile(r"p([0-9a-f]*)-(\d+)-(\d+)-([0-9a-f]{48})")
_OFFSET = re.compile(r"(\d+)-(\d+)")
_SCHEMA = pa.schema(
    [(name, pa.string()) for name in ("key", "meta", "body")],
    {"memstream.format": str(rows.FORMAT)},
)
_GROUP_BYTES = 4 << 20


class Object(NamedTuple):
    prefix: str
    waits_since: int
    """Since when its oldest rows have awaited a merge, in epoch seconds. 0 if a merge wrote it."""
    size: int
    id: str
    """Random digits, then the digest of its bytes."""

    @property
    def name(self) -> str:
        return f"p{self.prefix}-{self.waits_since}-{self.size}-{self.id}"

    @property
    def path(self) -> str:
        return f"{_OBJECTS}/{self.name}"


class Unreadable(MemstreamError):
    """An object is missing or corrupt."""

    def __init__(self, what: Object, why: str) -> None:
        super().__init__(f"the archive's object {what.path} is {why}")
        self.object = what


class Overtaken(Unavailable):
    """Another process has just merged an object. Listing the objects again will help."""


def metadata_row(scope_key: str, scope_meta: ScopeMetadata) -> Row:
    key = rows.row_key(scope_key, (METADATA, "", scope_meta.position), 1)
    return Row(key, msgspec.json.encode(scope_meta).decode())


class Contents:
    """An object's rows. They are decoded a few at a time."""

    def __init__(self, where: str, data: bytes) -> None:
        self._file = pq.ParquetFile(pa.BufferReader(data))
        found = int(self._file.schema_arrow.metadata[b"memstream.format"])
        check_format(f"the archive's object {where}", found, rows.FORMAT)

    def tables(self, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        for group in range(self._file.num_row_groups):
            yield self._file.read_row_group(group, columns, use_threads=False)

    def rows(self, *, bodies: bool) -> Iterator[Row]:
        for table in self.tables(None if bodies else ["key", "meta"]):
            yield from map(Row, *(column.to_pylist() for column in table.columns))


class Draft:
    """An object that is being filled. It holds its rows compressed."""

    def __init__(self) -> None:
        self.rows = 0
        self._waiting: list[pa.Table] = []
        self._sinks = pa.BufferOutputStream(), pa.BufferOutputStream()
        options = {"compression": "zstd", "use_dictionary": False, "write_statistics": False}
        self._writers = [pq.ParquetWriter(sink, _SCHEMA, **options) for sink in self._sinks]

    @property
    def size(self) -> int:
        return int(self._sinks[0].tell())

    def add(self, added: Iterable[Row]) -> None:
        for some in constrained_batches(added, _GROUP_BYTES, get_len=chars_of, strict=False):
            columns = [r.key for r in some], [r.meta for r in some], [r.body for r in some]
            self.add_table(pa.table(list(columns), schema=_SCHEMA))

    def add_table(self, table: pa.Table) -> None:
        self.rows += len(table)
        self._waiting.append(table)
        if sum(each.nbytes for each in self._waiting) >= _GROUP_BYTES:
            self._write_group()

    def _write_group(self) -> None:
        table, self._waiting = pa.concat_tables(self._waiting), []
        is_memory = pc.equal(pc.utf8_slice_codeunits(table["key"], 32, 33), rows.MEMORY)
        blanked = (pc.if_else(is_memory, "", table[name]) for name in ("meta", "body"))
        self._writers[0].write_table(table)
        self._writers[1].write_table(pa.table([table["key"], *blanked], schema=_SCHEMA))

    def finish(self) -> list[bytes]:
        """The object and its receipt."""
        if self._waiting:
            self._write_group()
        for writer in self._writers:
            writer.close()
        return [bytes(sink.getvalue()) for sink in self._sinks]


def chars_of(row: Row) -> int:
    return len(row.key) + len(row.meta) + len(row.body)


def by_next_digit(table: pa.Table, prefix: str) -> Iterator[tuple[str, pa.Table]]:
    """The table's rows, by their keys' prefixes that are one digit longer than this."""
    prefixes = pc.utf8_slice_codeunits(table["key"], 0, len(prefix) + 1)
    for longer in pc.unique(prefixes).to_pylist():
        yield longer, table.filter(pc.equal(prefixes, longer))


class Archive:
    """Every method blocks, and raises Unavailable if the bucket does not answer."""

    def __init__(self, bucket: Bucket) -> None:
        self._bucket = bucket

    def put(self, draft: Draft, prefix: str, waits_since: float) -> Object:
        """It is read back, because other copies of its rows will be deleted."""
        data, receipt = draft.finish()
        new = Object(prefix, int(waits_since), len(data), uuid.uuid4().hex[:16] + digest(data))
        self._bucket.put(new.path, data)
        try:
            if self._bucket.get(new.path) != data:
                self._bucket.delete(new.path)
                raise Unavailable(f"{new.path} did not read back as it was written")
        except NotFound:
            raise Overtaken(f"{new.path} was gone as soon as it was written") from None
        self._bucket.put(f"{_RECEIPTS}/{new.name}", receipt)
        return new

    def read(self, wanted: Object) -> Contents:
        """Raises Unreadable or Overtaken."""
        try:
            data = self._bucket.get(wanted.path)
        except NotFound:
            if wanted in self._list(_RECEIPTS):
                raise Unreadable(wanted, "missing") from None
            raise Overtaken(f"another process has merged {wanted.path}") from None
        if digest(data) != wanted.id[16:]:
            raise Unreadable(wanted, "corrupt")
        return Contents(wanted.path, data)

    def receipt(self, of: Object) -> list[Row] | None:
        """A memory's row has only its key here. None if the receipt is unreadable too."""
        with suppress(NotFound, pa.ArrowException, OSError):
            data = self._bucket.get(f"{_RECEIPTS}/{of.name}")
            return list(Contents(of.path, data).rows(bodies=True))
        return None

    def objects(self) -> list[Object]:
        """Those that are missing too, so that reading them shows it."""
        return sorted({*self._list(_RECEIPTS), *self._list(_OBJECTS)})

    def present(self) -> set[Object]:
        return set(self._list(_OBJECTS))

    def _list(self, folder: str) -> list[Object]:
        found = filter(None, map(_NAME.fullmatch, self._bucket.names(folder)))
        return [Object(name[1], int(name[2]), int(name[3]), name[4]) for name in found]

    def delete(self, unwanted: Iterable[Object]) -> None:
        for each in unwanted:
            self._bucket.delete(f"{_RECEIPTS}/{each.name}")
            self._bucket.delete(each.path)

    def delete_drafts(self) -> None:
        """Remove what a crash in mid-write left. A write in progress fails, and is done again."""
        for folder in (_OBJECTS, _RECEIPTS):
            for name in self._bucket.names(folder):
                if name.endswith(".draft"):
                    self._bucket.delete(f"{folder}/{name}")

    def offsets(self) -> Offsets:
        """The archive holds the effects of all the records below these."""
        return dict(self._offsets())

    def advance(self, below: Offsets) -> None:
        """Each offset is the name of an empty object, so a late writer cannot set it back."""
        for partition, offset in below.items():
            self._bucket.put(f"{_OFFSETS}/{partition}-{offset}", b"")
        for partition, offset in self._offsets():
            if offset < below.get(partition, 0):
                self._bucket.delete(f"{_OFFSETS}/{partition}-{offset}")

    def _offsets(self) -> list[tuple[int, int]]:
        found = filter(None, map(_OFFSET.fullmatch, self._bucket.names(_OFFSETS)))
        return sorted((int(name[1]), int(name[2])) for name in found)
