"""An index segment: all that selects and roughly ranks some memories, without their texts.

This is a stored format. Raise `RECIPE` whenever the same memories would give another segment, as
after a change to the tokeniser. Segments of another recipe are indexed again from their texts.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from memstream_workers.domain.memory import PackedMemory, Vectors
from memstream_workers.index import codes
from memstream_workers.index.analysis import Analysis, analyse, deep_vectors
from memstream_workers.index.columns import Columns, Ints
from memstream_workers.index.postings import Run
from memstream_workers.text.cues import TIME_TERMS

RECIPE = 4

EPISODE, NOTE, UNSEARCHED = range(3)
LAYERS = {"episode": EPISODE, "note": NOTE, "summary": UNSEARCHED}

PROFILE = ("kind", "role", "actor", "agent", "tool")
Profile = tuple[str | None, ...]
"""A memory's values for those fields. A scope has few combinations, so each gets one number."""

ROW = np.dtype(
    [
        *(("key", "<u8"), ("key_end", "<u4")),
        *((name, "<u8") for name in ("version", "order", "position")),
        *((name, "<f8") for name in ("time", "shown_until")),
        ("importance", "<f4"),
        *((name, "<i4") for name in ("size", "chunks", "tags", "session", "profile")),
        ("layer", "i1"),
        # Whether it has deep vectors, has votes from callers, and speaks of a time.
        *((name, "?") for name in ("refined", "judged", "dated")),
    ]
)
# Big-endian, so that the numbers sort as the keys' hexadecimal text does.
_KEY = np.dtype([("key", ">u8"), ("key_end", ">u4")])

_profile_of = attrgetter(*PROFILE)
_decode = msgspec.msgpack.Decoder(
    tuple[bytes, list[str | None], list[Profile], list[tuple[str, tuple[int, ...], bytes]]]
).decode


@dataclass(frozen=True, slots=True)
class IndexSegment:
    rows: NDArray[Any]
    """A `ROW` for each memory. Its session and its profile are places in the next two lists."""
    sessions: list[str | None]
    profiles: list[Profile]
    postings: Run
    tags: NDArray[np.uint64]
    """The rows' tags, end to end. With them, a forget can hide a row without reading it."""
    lengths: NDArray[np.uint16]
    """How many terms each chunk has."""
    quick: codes.Codes
    quick_scales: Vectors
    deep: codes.Codes
    """Only for the chunks of the rows that are refined."""
    deep_scales: Vectors

    @classmethod
    def of(cls, memories: Sequence[PackedMemory], found: Analysis | None = None) -> "IndexSegment":
        """Of at least one memory, whose analysis may already be at hand."""
        found = found or analyse([memory.content for memory in memories])
        sessions: dict[str | None, int] = {}
        profiles: dict[Profile, int] = {}
        rows = [
            (
                *(int(h.key[:16], 16), int(h.key[16:], 16), h.version, h.order, h.position),
                *(h.accepted if c.time is None else c.time, h.shown_until, h.importance),
                *(len(c.text), len(spans), len(h.tags)),
                sessions.setdefault(c.session, len(sessions)),
                profiles.setdefault(_profile_of(c), len(profiles)),
                *(LAYERS[h.layer], bool(deep), bool(h.votes), False),
            )
            for (h, c, deep), spans in zip(memories, found.spans, strict=True)
        ]
        table = np.array(rows, ROW)
        owners = np.arange(len(table)).repeat(table["chunks"]).repeat(found.lengths)
        nearest = TIME_TERMS.take(TIME_TERMS.searchsorted(found.terms), mode="clip")
        table["dated"][owners[nearest == found.terms]] = True
        deep = _NO_CODES
        if packed := [memory.deep for memory in memories if memory.deep]:
            deep = codes.encode(deep_vectors(packed, table["chunks"][table["refined"]].tolist()))
        return cls(
            table,
            list(sessions),
            list(profiles),
            Run.of(found.terms, found.lengths),
            packed_tags([tag for memory in memories for tag in memory.header.tags]),
            np.subtract(found.lengths, found.metadata_lengths).astype(np.uint16),
            *codes.encode(found.quick),
            *deep,
        )

    def versions(self) -> list[tuple[str, int]]:
        return list(zip(keys_of(self.rows), self.rows["version"].tolist(), strict=True))

    def unrefined(self) -> "IndexSegment":
        rows = self.rows.copy()
        rows["refined"] = False
        return replace(self, rows=rows, deep=_NO_CODES[0], deep_scales=_NO_CODES[1])

    def to_bytes(self) -> bytes:
        vectors = self.quick, self.quick_scales, self.deep, self.deep_scales
        arrays = (*self.postings, self.tags, self.lengths, *vectors)
        raw = [(array.dtype.str, array.shape, array.tobytes()) for array in arrays]
        fields = self.rows.tobytes(), self.sessions, self.profiles, raw
        return bytes([RECIPE]) + msgspec.msgpack.encode(fields)

    @classmethod
    def from_bytes(cls, data: bytes) -> "IndexSegment | None":
        """None for a segment of another recipe."""
        if data[0] != RECIPE:
            return None
        rows, sessions, profiles, raw = _decode(memoryview(data)[1:])
        arrays = [np.frombuffer(values, kind).reshape(shape) for kind, shape, values in raw]
        return cls(np.frombuffer(rows, ROW), sessions, profiles, Run(*arrays[:4]), *arrays[4:])


_NO_CODES = np.zeros((2, 0, 0), np.uint64), np.zeros(0, np.float32)


def keys_of(rows: Columns | NDArray[Any], at: Ints | slice = slice(None)) -> list[str]:
    packed = np.empty(len(starts := rows["key"][at]), _KEY)
    packed["key"], packed["key_end"] = starts, rows["key_end"][at]
    return packed.tobytes().hex(" ", _KEY.itemsize).split()


def key_starts(keys: Sequence[str]) -> NDArray[np.uint64]:
    """The keys' values in the column `key`."""
    return np.frombuffer(bytes.fromhex("".join(keys)), _KEY)["key"].astype(np.uint64)


def packed_tags(tags: Sequence[str]) -> NDArray[np.uint64]:
    return np.frombuffer(bytes.fromhex("".join(tags)), "<u8")
