"""The index of a cold segment, and its rows in blocks that can be read alone. A stored format.

These lie between Parquet's first four bytes and its first page, where no Parquet reader looks, so
they go wherever the segment goes. In order, they are a prefix of sizes, a table of contents, the
index segment and the blocks. Whatever decodes a part raises ValueError if the part is damaged.
"""

import struct
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate

import msgspec
import numpy as np
import pyarrow as pa
from more_itertools import constrained_batches
from numpy.typing import NDArray

from memstream_workers.domain import rows
from memstream_workers.domain.memory import PackedMemory
from memstream_workers.index.segment import RECIPE, IndexSegment

_START = 4
_MAGIC = b"\0annex\0\0"
_PREFIX = struct.Struct("<8sII")
PREFIX_END = _START + _PREFIX.size
_SEAL = struct.Struct("<II")
_BLOCK_ROWS, _BLOCK_BYTES = 16, 1 << 16

_Row = tuple[bytes, bytes, bytes | None]
"""The header and the content, as JSON, and the deep vectors."""
_read_rows = msgspec.msgpack.Decoder(list[_Row]).decode


class _Contents(msgspec.Struct, frozen=True):
    format: int
    model: str
    rows: list[int]
    """Of each block, as with `sizes`."""
    sizes: list[int]
    recipe: int = 0
    """That of the index segment. Release 0.2.0 did not record it here."""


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
        found, opened, first_row, own = [], -1, 0, []
        for slot, block in zip(slots, self.holding(slots), strict=True):
            if block != opened:
                at = self.span(block, block)
                own = _read_rows(unsealed(data[at.start - offset : at.stop - offset]))
                opened, first_row = block, int(self.first_rows[block])
            header, content, deep = own[slot - first_row]
            found.append(PackedMemory(rows.read_header(header), rows.read_content(content), deep))
        return found


def encode(memories: Sequence[PackedMemory], format_: int, model: str) -> bytes:
    as_json = msgspec.json.encode
    each = [(as_json(header), as_json(content), deep) for header, content, deep in memories]
    runs = list(constrained_batches(each, _BLOCK_BYTES, _BLOCK_ROWS, _size, strict=False))
    blocks = [sealed(msgspec.msgpack.encode(run)) for run in runs]
    contents = _Contents(format_, model, list(map(len, runs)), list(map(len, blocks)), RECIPE)
    front = sealed(msgspec.msgpack.encode(contents)), sealed(IndexSegment.of(memories).to_bytes())
    return b"".join([_PREFIX.pack(_MAGIC, *map(len, front)), *front, *blocks])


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
    return _SEAL.pack(zlib.crc32(packed, len(data)), len(data)) + packed


def unsealed(data: bytes) -> bytes:
    checksum, size = _SEAL.unpack_from(data.ljust(_SEAL.size, b"\xff"))
    if zlib.crc32(packed := memoryview(data)[_SEAL.size :], size) != checksum or not packed:
        raise ValueError("its checksum does not match")
    plain: bytes = pa.decompress(packed, size, "zstd", asbytes=True)
    return plain


def _size(row: _Row) -> int:
    return sum(len(part or b"") for part in row)
