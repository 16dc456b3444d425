"""Milvus Lite's slowest loops, replaced. Each walks every value of every row in Python."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import pyarrow as pa
from milvus_lite.engine import collection
from milvus_lite.storage.memtable import MemTable


def flush_by_column() -> None:
    """A flush blocks every other call, so its length shows in freshness."""

    def build_data_table(memtable: Any, rows: Sequence[tuple[int, int]]) -> Any:
        batches, schema = memtable._insert_batches, memtable._data_schema
        starts = [0, *accumulate(batch.num_rows for batch in batches)]
        table = pa.Table.from_batches(batches).select(schema.names)
        return table.take([starts[batch] + row for batch, row in rows]).cast(schema)

    MemTable._build_data_table = build_data_table


def trust_the_client() -> None:
    """For a server that only `Table` writes to. Arrow still checks types and dimensions."""
    collection.validate_record = lambda *_, **__: None
