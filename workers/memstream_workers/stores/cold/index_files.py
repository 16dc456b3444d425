"""Index segments that are kept in the bucket as files of their own, to shorten a first search.

Most are of a large scope's hot rows. The others are for cold segments that hold no index of
today's recipe. They are only a cache: any may be deleted at any time, and readers check
each hot row against Milvus.
"""

import threading
import uuid
from collections.abc import Iterator
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import NamedTuple

import msgspec

from memstream.errors import NotFound, Unavailable
from memstream_workers.index.segment import IndexSegment
from memstream_workers.stores.cold.buckets import Bucket
from memstream_workers.stores.cold.segment_index import sealed, unsealed

_LISTING_S, _FILE_S = 0.25, 3


class IndexFile(NamedTuple):
    segment: IndexSegment
    parts: list[int]
    """For each hot memory, how many parts its row in Milvus has."""
    deep_parts: list[int]
    """Likewise for its row of deep vectors, or zero."""
    cold_segment: str | None = None
    """The name of the cold segment that it indexes, if it is not of hot rows."""


_decode = msgspec.msgpack.Decoder(tuple[str, bytes, list[int], list[int], str | None]).decode


class IndexFiles:
    """Every method blocks, and raises Unavailable if the bucket does not answer."""

    def __init__(self, bucket: Bucket, model: str) -> None:
        self._bucket = bucket
        self._model = model

    def put(self, scope_key: str, file: IndexFile) -> str:
        name, fields = uuid.uuid4().hex, (self._model, file.segment.to_bytes(), *file[1:])
        self._bucket.put(f"{_folder(scope_key)}/{name}", sealed(msgspec.msgpack.encode(fields)))
        return name

    def of(self, scope_key: str) -> Iterator[tuple[str, IndexFile | None]]:
        """By name. A file that is damaged, or of another model or release, comes as None."""

        def read(name: str) -> IndexFile | None:
            with suppress(NotFound, ValueError, msgspec.DecodeError):
                data = self._bucket.get(f"{_folder(scope_key)}/{name}")
                model, packed, parts, deep_parts, cold_segment = _decode(unsealed(data))
                if model == self._model and (segment := IndexSegment.from_bytes(packed)):
                    return IndexFile(segment, parts, deep_parts, cold_segment)
            return None

        names = self._bucket.names(_folder(scope_key))
        return zip(names, self._bucket.each(read, names), strict=True)

    def promptly(self, scope_key: str) -> Iterator[IndexFile]:
        """Starts reading at once, and gives those that come promptly. It never raises.

        A reader can do without them, so a hung bucket must not hold it up.
        """
        arrived: SimpleQueue[IndexFile | None] = SimpleQueue()
        listed = threading.Event()

        def read() -> None:
            with suppress(Unavailable):
                files = self.of(scope_key)
                listed.set()
                for file in filter(None, (file for _, file in files)):
                    arrived.put(file)
            listed.set()
            arrived.put(None)

        def wait() -> Iterator[IndexFile]:
            with suppress(Empty):
                while listed.wait(_LISTING_S) and (file := arrived.get(timeout=_FILE_S)):
                    yield file

        threading.Thread(target=read, name="index files", daemon=True).start()
        return wait()

    def delete(self, scope_key: str, name: str) -> None:
        self._bucket.delete(f"{_folder(scope_key)}/{name}")


def _folder(scope_key: str) -> str:
    # Release 0.2.0 gave the folder this name, and its files must still be found and erased.
    return f"sketches/{scope_key}"
