"""The pieces of a big scope's hot rows, kept in the bucket to spare a first search their reading.

They are only a cache: any may be deleted at any time, and readers check each row against Milvus.
"""

import uuid
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import msgspec

from memstream.errors import NotFound
from memstream_workers.index.segment import Piece
from memstream_workers.stores.cold.annex import sealed, unsealed
from memstream_workers.stores.cold.buckets import Bucket


class HotPiece(NamedTuple):
    piece: Piece
    parts: list[int]
    """Of each memory's row in Milvus."""
    deep_parts: list[int]
    """Of its row of deep vectors, or zero."""


_decode = msgspec.msgpack.Decoder(tuple[str, bytes, list[int], list[int]]).decode


class HotPieces:
    """Every method blocks, and raises Unavailable if the bucket does not answer."""

    def __init__(self, bucket: Bucket, model: str) -> None:
        self._bucket = bucket
        self._model = model

    def put(self, scope_key: str, hot: HotPiece) -> str:
        name, fields = uuid.uuid4().hex, (hot.piece.to_bytes(), hot.parts, hot.deep_parts)
        data = sealed(msgspec.msgpack.encode((self._model, *fields)))
        self._bucket.put(f"{_folder(scope_key)}/{name}", data)
        return name

    def of(self, scope_key: str) -> Iterator[tuple[str, HotPiece | None]]:
        """By name. None for what is damaged, or of another model or release."""

        def read(name: str) -> HotPiece | None:
            with suppress(NotFound, ValueError, msgspec.DecodeError):
                data = self._bucket.get(f"{_folder(scope_key)}/{name}")
                model, packed, parts, deep_parts = _decode(unsealed(data))
                if model == self._model and (piece := Piece.from_bytes(packed)):
                    return HotPiece(piece, parts, deep_parts)
            return None

        names = self._bucket.names(_folder(scope_key))
        return zip(names, self._bucket.each(read, names), strict=True)

    def delete(self, scope_key: str, name: str) -> None:
        self._bucket.delete(f"{_folder(scope_key)}/{name}")


def _folder(scope_key: str) -> str:
    return f"sketches/{scope_key}"
