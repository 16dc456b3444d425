"""The hot tier: memstream's collections in one Milvus."""

from collections.abc import Iterable, Mapping

import msgspec

from memstream.errors import SetupError
from memstream_workers.embedding.quick import INDEX_DIM
from memstream_workers.keys import digest
from memstream_workers.storage import rows
from memstream_workers.storage.milvus import Milvus, Table
from memstream_workers.storage.parts import Row
from memstream_workers.storage.rows import Head

_FORMAT_KEY = "format-1"


class HotStore:
    """Every method blocks, and raises Unavailable if Milvus does not answer."""

    def __init__(self, milvus: Milvus, prefix: str, model: str | None) -> None:
        self.milvus = milvus
        self.model = model
        self.rows = Table(milvus, f"{prefix}_rows")
        self._heads = Table(milvus, f"{prefix}_scopes", scoped=False)
        # A collection for each model, so that the vectors of two are never compared.
        self._deep_prefix = f"{prefix}_deep_"
        self.deep = Table(milvus, self._deep_prefix + digest((model or "").encode(), 8))

    def open(self) -> None:
        self._heads.open(dim=2)
        stored = self._heads.get([_FORMAT_KEY])
        if not stored:
            self._heads.upsert([Row(_FORMAT_KEY, str(rows.FORMAT))])
        elif int(stored[0].head) > rows.FORMAT:
            raise SetupError(
                f"Milvus holds rows of format {stored[0].head}, from a newer memstream; "
                f"this one reads format {rows.FORMAT}. Upgrade memstream."
            )
        self.rows.open(INDEX_DIM)

    def heads(self, scope_keys: Iterable[str]) -> dict[str, Head]:
        return _read_heads(self._heads.get((f"{key}-1" for key in scope_keys), bodies=False))

    def all_heads(self) -> dict[str, Head]:
        return _read_heads(self._heads.scan(None, bodies=False)[0])

    def put_heads(self, heads: Mapping[str, Head]) -> None:
        self._heads.upsert(
            Row(f"{key}-1", msgspec.json.encode(head).decode()) for key, head in heads.items()
        )

    def other_deep_tables(self) -> list[Table]:
        """The collections of models that were used before."""
        return [
            Table(self.milvus, name)
            for name in self.milvus.table_names()
            if name[:-16] == self._deep_prefix and name != self.deep.name
        ]

    def tables(self) -> list[Table]:
        deep = [self.deep] if self.deep.open() else []
        return [self.rows, *deep, *self.other_deep_tables(), self._heads]


def _read_heads(stored: Iterable[Row]) -> dict[str, Head]:
    return {row.key[:32]: rows.read_head(row.head) for row in stored if row.key != _FORMAT_KEY}
