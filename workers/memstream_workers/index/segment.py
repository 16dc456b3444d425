"""What sifting needs of a few thousand memories, without their texts.

Cold segments store this. Raise `RECIPE` whenever the same memories would give another piece.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from memstream_workers.domain.memory import Content, Header, PackedMemory, Vectors
from memstream_workers.domain.packing import unpack
from memstream_workers.index import codes
from memstream_workers.index.analysis import analysed
from memstream_workers.index.index import LABELS, LAYERS
from memstream_workers.index.postings import PackedPostings
from memstream_workers.support.turns import give_way

RECIPE = 2

Profile = tuple[str | None, ...]
PROFILE = LABELS[1:]
"""The labels other than the session. Few of their combinations occur."""

KEY = np.dtype([("key", "<u8"), ("key_end", "<u4")])
ROW = np.dtype(
    [
        *KEY.descr,
        *((name, "<u8") for name in ("version", "order", "position")),
        *((name, "<f8") for name in ("time", "expires")),
        *((name, "<i4") for name in ("size", "chunks", "session", "profile")),
        ("layer", "i1"),
        ("refined", "?"),
    ]
)
_VECTORS_AT_ONCE = 256
_decode = msgspec.msgpack.Decoder(
    tuple[bytes, list[str | None], list[Profile], list[tuple[str, tuple[int, ...], bytes]]]
).decode


@dataclass(frozen=True, slots=True)
class Piece:
    rows: NDArray[Any]
    sessions: list[str | None]
    """What the rows' numbers stand for, as with `profiles`."""
    profiles: list[Profile]
    lengths: NDArray[np.uint16]
    """Of each chunk, in terms."""
    postings: PackedPostings
    quick: codes.Codes
    quick_scales: Vectors
    deep: codes.Codes
    """Only of the chunks of the rows that are refined."""
    deep_scales: Vectors

    @classmethod
    def of(cls, memories: Sequence[PackedMemory]) -> "Piece":
        """Of at least one memory."""
        sessions: dict[str | None, int] = {}
        profiles: dict[Profile, int] = {}
        rows: list[tuple[float, ...]] = []
        found_terms, lengths, quick = [], [], []
        for found in analysed([memory.content for memory in memories]):
            for (header, content, deep), chunks in zip(
                memories[len(rows) : len(rows) + len(found.chunks)], found.chunks, strict=True
            ):
                profile = content.kind, content.role, content.actor, content.agent, content.tool
                labels = (
                    sessions.setdefault(content.session, len(sessions)),
                    profiles.setdefault(profile, len(profiles)),
                )
                layer = LAYERS[header.layer]
                rows.append((*_fields(header, content), chunks, *labels, layer, bool(deep)))
            found_terms.append(found.terms)
            lengths += found.lengths
            quick.append(codes.encode(found.quick))
        table = np.array(rows, ROW)
        table[list(KEY.names or ())] = packed_keys([memory.header.key for memory in memories])
        packed = [memory.deep for memory in memories if memory.deep]
        return cls(
            table,
            list(sessions),
            list(profiles),
            np.array(lengths, np.uint16),
            PackedPostings.of(np.concatenate(found_terms), lengths),
            *_joined(quick),
            *deep_codes(packed, table["chunks"][table["refined"]].tolist()),
        )

    def keys(self) -> list[str]:
        return unpacked_keys(self.rows["key"], self.rows["key_end"])

    def versions(self) -> list[tuple[str, int]]:
        return list(zip(self.keys(), self.rows["version"].tolist(), strict=True))

    def unrefined(self) -> "Piece":
        rows = self.rows.copy()
        rows["refined"] = False
        deep, scales = deep_codes([], [])
        return replace(self, rows=rows, deep=deep, deep_scales=scales)

    def to_bytes(self) -> bytes:
        vectors = self.quick, self.quick_scales, self.deep, self.deep_scales
        arrays = [
            (a.dtype.str, a.shape, a.tobytes()) for a in (self.lengths, *self.postings, *vectors)
        ]
        fields = self.rows.tobytes(), self.sessions, self.profiles, arrays
        return bytes([RECIPE]) + msgspec.msgpack.encode(fields)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Piece | None":
        """None for one of another recipe."""
        if data[0] != RECIPE:
            return None
        rows, sessions, profiles, arrays = _decode(memoryview(data)[1:])
        lengths, terms, starts, chunks, counts, *vectors = (
            np.frombuffer(raw, kind).reshape(shape) for kind, shape, raw in arrays
        )
        postings = PackedPostings(terms, starts, chunks, counts)
        return cls(np.frombuffer(rows, ROW), sessions, profiles, lengths, postings, *vectors)


def unpacked_keys(starts: NDArray[np.uint64], ends: NDArray[np.uint32]) -> list[str]:
    packed = np.empty(len(starts), KEY)
    packed["key"], packed["key_end"] = starts, ends
    return packed.tobytes().hex(" ", KEY.itemsize).split()


def packed_keys(keys: Sequence[str]) -> NDArray[Any]:
    return np.frombuffer(bytes.fromhex("".join(keys)), KEY)


def deep_codes(packed: Sequence[bytes], chunks: Sequence[int]) -> tuple[codes.Codes, Vectors]:
    """With this many vectors for each, as `Index` has."""
    found = []
    for start in range(0, len(packed), _VECTORS_AT_ONCE):
        give_way()
        at = slice(start, start + _VECTORS_AT_ONCE)
        each = [
            own if len(own) == count else np.resize(own, (count, own.shape[1]))
            for own, count in zip(map(unpack, packed[at]), chunks[at], strict=True)
        ]
        found.append(codes.encode(np.concatenate(each)))
    return _joined(found) if found else (np.zeros((2, 0, 0), np.uint64), np.zeros(0, np.float32))


def _joined(parts: Sequence[tuple[codes.Codes, Vectors]]) -> tuple[codes.Codes, Vectors]:
    found, scales = zip(*parts, strict=True)
    return np.concatenate(found, axis=-1), np.concatenate(scales)


def _fields(header: Header, content: Content) -> tuple[float, ...]:
    """The first of `ROW`, with the key left blank."""
    time = header.accepted if content.time is None else content.time
    expires = header.shown_until
    return 0, 0, header.version, header.order, header.position, time, expires, len(content.text)
