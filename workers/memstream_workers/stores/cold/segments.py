"""The cold tier: immutable Parquet segments, one folder a scope. This is a stored format."""

import re
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import NamedTuple

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq
from more_itertools import split_when

from memstream.errors import MemstreamError, NotFound, Unavailable
from memstream_workers.domain import rows
from memstream_workers.domain.formats import check_format
from memstream_workers.domain.identity import digest
from memstream_workers.domain.log import Mark
from memstream_workers.domain.memory import Header, PackedMemory
from memstream_workers.domain.state import Stored
from memstream_workers.index.segment import RECIPE, IndexSegment
from memstream_workers.stores.cold import columns, segment_index
from memstream_workers.stores.cold.buckets import Bucket
from memstream_workers.stores.cold.index_files import IndexFiles

FORMAT = 3

# Random digits, so that a retired name is never proposed again, then the digest of the bytes.
_NAME = re.compile(r"[0-9a-f]{16}([0-9a-f]{32})")
_SCOPE_KEY = re.compile(r"[0-9a-f]{32}")
_MARK = "identity.json"
# Reading past a few blocks is cheaper than another request.
_BLOCKS_BRIDGED = 2


class Damaged(MemstreamError):
    """A segment is missing, corrupt or from a newer release. Trying again will not help."""


class TooNew(Damaged):
    """A segment is intact, but only a newer release can read it."""


@dataclass(frozen=True, slots=True)
class Segment:
    name: str
    size: int
    _file: pq.ParquetFile
    """Its columns are decoded only when asked for, since most readers want a few rows."""
    _deep_is_current: bool
    _data: bytes

    def headers(self) -> list[Header]:
        return [rows.read_header(text) for text in self._column("header").to_pylist()]

    def _column(self, name: str) -> pa.ChunkedArray:
        return self._file.read([name], use_threads=False)[name]

    def refined(self) -> list[bool]:
        """For each row, whether it holds the current model's vectors."""
        if not self._deep_is_current:
            return [False] * int(self._file.metadata.num_rows)
        has_deep = self._column("deep").is_valid() if self._is_whole else self._column("refined")
        return list(has_deep.to_pylist())

    @property
    def _is_whole(self) -> bool:
        """Format 2 kept its vectors only in its blocks."""
        return "deep" in self._file.schema_arrow.names

    def blocks(self) -> segment_index.Blocks | None:
        ends = segment_index.ends(self._data)
        return None if ends is None else segment_index.blocks_of(self._data, *ends)

    def rows(self, indices: Sequence[int] | None = None) -> list[PackedMemory]:
        if (self._is_whole and indices is None) or (blocks := self.blocks()) is None:
            found = columns.memories_of(self._file.read(use_threads=False), indices)
        else:
            every = range(self._file.metadata.num_rows)
            found = blocks.read(self._data, 0, every if indices is None else indices)
        return found if self._deep_is_current else _unrefined(found)

    def entries(self) -> list[Stored]:
        """Its memories, as a scope's state holds them."""
        pairs = zip(self.headers(), self.refined(), strict=True)
        return [Stored(header, segment=self.name, deep_in_segment=deep) for header, deep in pairs]


@dataclass(frozen=True, slots=True)
class Reader:
    """Of a few of one segment's rows at a time."""

    _cold: "ColdStore"
    _scope_key: str
    name: str
    _blocks: segment_index.Blocks | None
    """Without them, each read is of the whole segment."""

    @property
    def nbytes(self) -> int:
        return 1000 + (2 * self._blocks.starts.nbytes if self._blocks else 0)

    def rows(self, slots: Sequence[int]) -> list[PackedMemory]:
        """The slots must be in order. Raises Damaged."""
        cold, where, found = self._cold, path(self._scope_key, self.name), []
        if (blocks := self._blocks) is None:
            return cold.read(self._scope_key, self.name).rows(slots)
        pairs = zip(blocks.holding(slots), slots, strict=True)
        with _reading(where):
            for run in split_when(pairs, lambda one, later: later[0] - one[0] > _BLOCKS_BRIDGED):
                span = blocks.span(run[0][0], run[-1][0])
                found += blocks.read(cold.bucket.get(where, span), span.start, [n for _, n in run])
        return found if blocks.model == cold.model else _unrefined(found)


class Indexed(NamedTuple):
    reader: Reader
    held: IndexSegment | list[PackedMemory]
    """The segment's index, or else its memories."""


class ColdStore:
    """Every method blocks, and raises Unavailable if the bucket does not answer."""

    def __init__(self, bucket: Bucket, model: str | None) -> None:
        self.bucket = bucket
        self.model = model or ""
        self.index_files = IndexFiles(bucket, self.model)

    def write(
        self, scope_key: str, cold_rows: Sequence[PackedMemory], *, indexed: bool = True
    ) -> Segment:
        """Store a segment, and read it back both ways to be sure of it."""
        data = segment_index.encode(cold_rows, FORMAT, self.model, indexed=indexed)
        name = uuid.uuid4().hex[:16] + digest(data)
        self.bucket.put(where := path(scope_key, name), data)
        with suppress(Damaged), _reading(where):
            blocks = (segment := self.read(scope_key, name)).blocks()
            by_blocks = blocks and blocks.read(data, 0, range(len(cold_rows)))
            if segment.rows() == by_blocks == list(cold_rows):
                return segment
        raise Unavailable(f"cold segment {name} did not read back as it was written")

    def read(self, scope_key: str, name: str) -> Segment:
        """Raises Damaged."""
        where = path(scope_key, name)
        with _reading(where):
            if digest(data := self.bucket.get(where)) != name[16:]:
                raise ValueError("its checksum does not match")
        file = columns.opened(data)
        about = file.schema_arrow.metadata
        check_format(f"cold segment {where}", int(about[b"memstream.format"]), FORMAT, TooNew)
        is_current = about[b"memstream.model"].decode() == self.model
        return Segment(name, len(data), file, is_current, data)

    def indexed(
        self, scope_key: str, name: str, index: IndexSegment | None = None, *, bodies: bool = False
    ) -> Indexed:
        """Reads only the segment's index, or not even that if it is given one. Raises Damaged.

        It reads the memories instead if `bodies` are wanted, or if no index is of today's recipe.
        """
        where, blocks = path(scope_key, name), None
        with _reading(where), suppress(ValueError):
            prefix = b"" if bodies else self.bucket.get(where, slice(0, segment_index.PREFIX_END))
            if ends := segment_index.ends(prefix):
                front = self.bucket.get(where, slice(0, ends[index is None]))
                blocks = segment_index.blocks_of(front, *ends)
                check_format(f"cold segment {where}", blocks.format, FORMAT, TooNew)
                if index is None and (own := front[ends[0] :]):
                    index = IndexSegment.from_bytes(segment_index.unsealed(own))
                index = index.unrefined() if index and blocks.model != self.model else index
        if index is not None and not bodies:
            return Indexed(Reader(self, scope_key, name, blocks), index)
        segment = self.read(scope_key, name)
        return Indexed(Reader(self, scope_key, name, segment.blocks()), segment.rows())

    def is_outdated(self, scope_key: str, name: str) -> bool:
        """Whether the segment lacks an index of today's recipe. Raises Damaged."""
        with _reading(where := path(scope_key, name)):
            ends = segment_index.ends(self.bucket.get(where, slice(0, segment_index.PREFIX_END)))
            front = self.bucket.get(where, slice(0, ends[0])) if ends else b""
            return not ends or segment_index.blocks_of(front, *ends).recipe != RECIPE

    def names(self, scope_key: str) -> list[str]:
        """Every segment in the bucket, catalogued or not. Readers never need this."""
        stems = (name.removesuffix(".parquet") for name in self.bucket.names(scope_key))
        return [stem for stem in stems if _NAME.fullmatch(stem)]

    def scope_keys(self) -> set[str]:
        """Of the scopes that have segments in the bucket."""
        return set(filter(_SCOPE_KEY.fullmatch, self.bucket.folders()))

    def mark(self) -> Mark | None:
        try:
            return msgspec.json.decode(self.bucket.get(_MARK), type=Mark)
        except (NotFound, msgspec.DecodeError):
            return None
        except Unavailable as error:
            if "NoSuchBucket" in str(error):
                return None  # The first write creates it.
            raise

    def put_mark(self, mark: Mark) -> None:
        self.bucket.put(_MARK, msgspec.json.encode(mark))

    def delete(self, scope_key: str, name: str) -> None:
        self.bucket.delete(path(scope_key, name))

    def delete_drafts(self, scope_key: str) -> None:
        """Remove what a crash in mid-write left. A write in progress fails, and is done again."""
        for name in self.bucket.names(scope_key):
            if name.endswith(".draft"):
                self.bucket.delete(f"{scope_key}/{name}")


@contextmanager
def _reading(where: str) -> Iterator[None]:
    try:
        yield
    except NotFound:
        raise Damaged(f"cold segment {where} is missing") from None
    except ValueError as error:
        raise Damaged(f"cold segment {where} is corrupt: {error}") from None


def _unrefined(memories: list[PackedMemory]) -> list[PackedMemory]:
    return [memory._replace(deep=None) for memory in memories]


def path(scope_key: str, name: str) -> str:
    return f"{scope_key}/{name}.parquet"
