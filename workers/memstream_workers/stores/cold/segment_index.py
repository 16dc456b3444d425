"""A cold segment's bytes: a Parquet file whose rows can be read a few at a time. A stored format.

Ours lie in gaps where no Parquet reader looks. After Parquet's first four bytes come a prefix of
sizes, a table of contents, and the index segment if there is one. Then come the *blocks*. Each is a
small row group, led by a checksum and by the footer that it would have as a file of its own.

In format 2, a block was a second copy of its rows, in MessagePack. Format 1 has no gaps.
Whatever decodes a part raises ValueError if the part is damaged.
"""

import struct
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby
from operator import itemgetter

import msgspec
import numpy as np
import pyarrow as pa
from more_itertools import constrained_batches
from numpy.typing import NDArray

from memstream_workers.domain import rows
from memstream_workers.domain.memory import PackedMemory
from memstream_workers.index.segment import RECIPE, IndexSegment
from memstream_workers.stores.cold import columns

_PARQUET = b"PAR1"
_START = len(_PARQUET)
_MAGIC = b"\0annex\0\0"
_PREFIX = struct.Struct("<8sII")
PREFIX_END = _START + _PREFIX.size
_SEAL = struct.Struct("<II")
_BLOCK_ROWS, _BLOCK_BYTES = 64, 1 << 16

_read_format_2 = msgspec.msgpack.Decoder(list[tuple[bytes, bytes, bytes | None]]).decode
"""For each row: the header and the content, as JSON, and the deep vectors."""


class _Contents(msgspec.Struct, frozen=True):
    format: int
    model: str
    rows: list[int]
    """Of each block, as with `sizes`."""
    sizes: list[int]
    recipe: int = 0
    """That of the index segment, or zero if there is none. Release 0.2.0 did not record it."""


@dataclass(frozen=True, slots=True)
class Blocks:
    format: int
    model: str
    recipe: int
    first_rows: NDArray[np.int64]
    starts: NDArray[np.int64]
    """In the object. Both have one more entry, for the end."""

    def holding(self, slots: Iterable[int]) -> list[int]:
        found: list[int] = (self.first_rows.searchsorted(list(slots), "right") - 1).tolist()
        return found

    def span(self, first: int, last: int) -> slice:
        return slice(int(self.starts[first]), int(self.starts[last + 1]))

    def read(self, data: bytes, offset: int, slots: Sequence[int]) -> list[PackedMemory]:
        """From the object's bytes after `offset`. Quickest if the slots are in order."""
        found = []
        for block, own in groupby(zip(self.holding(slots), slots, strict=True), itemgetter(0)):
            at, first_row = self.span(block, block), int(self.first_rows[block])
            read = _rows_of_format_2 if self.format == 2 else _rows_of
            wanted = [slot - first_row for _, slot in own]
            found += read(data[at.start - offset : at.stop - offset], wanted)
        return found


def _rows_of(block: bytes, slots: Sequence[int]) -> list[PackedMemory]:
    size, rest = _checked(block)
    footer, pages = unsealed(rest[:size]), rest[size:]
    return columns.memories_of(columns.read_table(_PARQUET + pages + footer), slots)


def _rows_of_format_2(block: bytes, slots: Sequence[int]) -> list[PackedMemory]:
    own = map(_read_format_2(unsealed(block)).__getitem__, slots)
    return [PackedMemory(rows.read_header(h), rows.read_content(c), deep) for h, c, deep in own]


def encode(memories: Sequence[PackedMemory], format_: int, model: str, *, indexed: bool) -> bytes:
    runs = constrained_batches(memories, _BLOCK_BYTES, _BLOCK_ROWS, _size, strict=False)
    tables = list(map(columns.table_of, runs))
    leads, sizes = zip(*map(_lead_of, tables), strict=True)
    contents = _Contents(format_, model, list(map(len, tables)), list(sizes), RECIPE * indexed)
    index = sealed(IndexSegment.of(memories).to_bytes()) if indexed else b""
    front = sealed(msgspec.msgpack.encode(contents)), index
    sink = pa.BufferOutputStream()
    with columns.writer(sink, {"memstream.format": str(format_), "memstream.model": model}) as out:
        sink.write(b"".join([_PREFIX.pack(_MAGIC, *map(len, front)), *front]))
        for lead, table in zip(leads, tables, strict=True):
            sink.write(lead)
            out.write_table(table)
    return bytes(sink.getvalue())


def _lead_of(table: pa.Table) -> tuple[bytes, int]:
    """What goes before a row group, and the size of both. Its pages are the same in any file."""
    sink = pa.BufferOutputStream()
    with columns.writer(sink, {}) as out:
        out.write_table(table)
        pages_end = sink.tell()
    alone = bytes(sink.getvalue())
    footer, pages = sealed(alone[pages_end:]), alone[_START:pages_end]
    lead = _seal(len(footer), footer + pages) + footer
    return lead, len(lead) + len(pages)


def ends(data: bytes) -> tuple[int, int] | None:
    """Where the contents and the index end, from an object's first bytes. None in format 1."""
    if len(data) < PREFIX_END or not data.startswith(_MAGIC, _START):
        return None
    _, contents, index = _PREFIX.unpack_from(data, _START)
    return PREFIX_END + contents, PREFIX_END + contents + index


def blocks_of(data: bytes, contents_end: int, index_end: int) -> Blocks:
    contents = msgspec.msgpack.decode(unsealed(data[PREFIX_END:contents_end]), type=_Contents)
    first_rows = np.array([*accumulate(contents.rows, initial=0)])
    starts = np.array([*accumulate(contents.sizes, initial=index_end)])
    return Blocks(contents.format, contents.model, contents.recipe, first_rows, starts)


def sealed(data: bytes) -> bytes:
    """Compressed, and with a checksum of its own."""
    packed: bytes = pa.compress(data, "zstd", asbytes=True)
    return _seal(len(data), packed) + packed


def unsealed(data: bytes) -> bytes:
    size, packed = _checked(data)
    plain: bytes = pa.decompress(packed, size, "zstd", asbytes=True)
    return plain


def _seal(size: int, data: bytes) -> bytes:
    return _SEAL.pack(zlib.crc32(data, size), size)


def _checked(data: bytes) -> tuple[int, bytes]:
    """The size in the seal that these bytes start with, and all that follows the seal."""
    checksum, size = _SEAL.unpack_from(data[: _SEAL.size].ljust(_SEAL.size, b"\xff"))
    if zlib.crc32(rest := data[_SEAL.size :], size) != checksum or not rest:
        raise ValueError("its checksum does not match")
    return size, rest


def _size(memory: PackedMemory) -> int:
    return len(msgspec.json.encode(memory.content)) + len(memory.deep or b"")
