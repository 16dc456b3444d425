"""What an embedding endpoint first gave for its probe. It is kept in the bucket, since the cold
segments hold that model's vectors even after Milvus is lost."""

from dataclasses import dataclass

import msgspec
import numpy as np

from memstream.errors import NotFound, SetupError, Unavailable
from memstream_workers.domain.formats import check_format
from memstream_workers.domain.memory import Vectors
from memstream_workers.stores.cold.buckets import Bucket

_FORMAT = 1


class _Stored(msgspec.Struct):
    format: int
    vector: list[float] = []


@dataclass(frozen=True)
class StoredFingerprint:
    """Its methods block, and raise Unavailable."""

    bucket: Bucket
    model: str

    @property
    def _path(self) -> str:
        return f"model-{self.model}.json"

    def get(self) -> Vectors | None:
        try:
            stored = msgspec.json.decode(self.bucket.get(self._path), type=_Stored)
        except NotFound:
            return None
        except Unavailable as error:
            if "NoSuchBucket" in str(error):
                return None  # The first write creates it.
            raise
        except msgspec.DecodeError:
            raise SetupError(
                f"{self._path} in the cold store is damaged; if the embedding endpoint still has "
                "the same model, delete it"
            ) from None
        check_format(self._path, stored.format, _FORMAT)
        return np.array(stored.vector, np.float32)

    def put(self, vector: Vectors) -> None:
        self.bucket.put(self._path, msgspec.json.encode(_Stored(_FORMAT, vector.tolist())))
