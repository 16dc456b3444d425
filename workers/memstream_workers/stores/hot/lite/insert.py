"""Inserting by column. Lite's own turns the columns into rows, and then back, a value at a time."""

from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
from milvus_lite.engine.operation import InsertOp

from memstream_workers.stores.hot.layout import bucket_of
from memstream_workers.stores.hot.lite.process import OWN_BUCKETS

_FIELDS = ["pk", "scope", "head", "body", "vector"]
_VECTOR = _FIELDS.index("vector")


def is_ours(collection: Any, request: Any) -> bool:
    """Whether it is as `Table` sends it, so that none of Lite's other cases apply."""
    sent = [column.field_name for column in request.fields_data]
    partition = request.partition_name
    return (
        sent[: len(_FIELDS)] == _FIELDS
        and sent == [field.name for field in collection._schema.fields]
        and all(
            column.scalars.HasField("long_data") for column in request.fields_data[_VECTOR + 1 :]
        )
        and (partition == OWN_BUCKETS or collection._manifest.has_partition(partition))
        and request.fields_data[_VECTOR].vectors.dim == collection._schema.fields[_VECTOR].dim
    )


def insert(collection: Any, request: Any) -> None:
    texts, (vectors, *numbers) = request.fields_data[:_VECTOR], request.fields_data[_VECTOR:]
    count, first = request.num_rows, collection._next_seq
    columns = {column.field_name: list(column.scalars.string_data.data) for column in texts}
    columns |= {column.field_name: list(column.scalars.long_data.data) for column in numbers}
    values = np.array(vectors.vectors.float_vector.data, np.float32)
    partitions = [request.partition_name] * count
    if request.partition_name == OWN_BUCKETS:
        partitions = list(map(cache(bucket_of), columns["scope"]))
    batch = pa.RecordBatch.from_pydict(
        {
            "_seq": np.arange(first, first + count, dtype=np.uint64),
            "_partition": partitions,
            "vector": pa.FixedSizeListArray.from_arrays(values, vectors.vectors.dim),
            **columns,
        },
        schema=collection._wal_data_schema,
    )
    collection._next_seq += count
    collection._apply(InsertOp(partition=partitions[0], batch=batch))
    if collection._should_flush():
        collection._trigger_flush()
