"""The ledgers of format 2, which gave each scope's name and forgets. This is a stored format.

Only `recover` reads them, if Milvus is lost before the archive is complete. Once it is complete,
they are deleted, since nothing would erase the names in them.
"""

from collections.abc import Iterable, Iterator

import msgspec
from msgspec import Struct

from memstream.errors import NotFound
from memstream_workers.domain.rows import Tombstone
from memstream_workers.stores.cold.buckets import Bucket
from memstream_workers.stores.cold.segments import Damaged

_FOLDER = "ledgers"


class Ledger(Struct, frozen=True):
    tenant: str
    scope: str
    tombstones: list[Tombstone]


def scope_keys(bucket: Bucket) -> set[str]:
    return set(bucket.folders(_FOLDER))


def read(bucket: Bucket, scope_key: str) -> Iterator[Ledger]:
    """Oldest first. Raises Damaged."""
    for where in (path for path in _paths(bucket, scope_key) if path.endswith(".json")):
        try:
            yield msgspec.json.decode(bucket.get(where), type=Ledger)
        except (NotFound, msgspec.DecodeError):
            raise Damaged(
                f"{where} is damaged, so the scope's forgets cannot be upheld. Put back a "
                "copy, or delete it and repeat those forgets afterwards"
            ) from None


def delete(bucket: Bucket, keys: Iterable[str]) -> None:
    for key in keys:
        for path in _paths(bucket, key):
            bucket.delete(path)


def _paths(bucket: Bucket, scope_key: str) -> list[str]:
    folder = f"{_FOLDER}/{scope_key}"
    return sorted(f"{folder}/{name}" for name in bucket.names(folder))
