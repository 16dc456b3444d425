"""Inserting by column. pymilvus' own packing, a value at a time, took a quarter of ingest's CPU."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from google.protobuf.wrappers_pb2 import BytesValue
from pymilvus import DataType, MilvusClient
from pymilvus.grpc_gen import milvus_pb2

_TEXTS = ("pk", "scope", "head", "body")


def insert_columns(
    client: MilvusClient,
    name: str,
    parts: Sequence[dict[str, Any]],
    *,
    numbers: Sequence[str] = (),
    partition_name: str,
    timeout: float,
) -> None:
    """As `client.insert`, for what `parts.split` gives."""
    request = milvus_pb2.InsertRequest(
        collection_name=name, partition_name=partition_name, num_rows=len(parts)
    )
    for field in _TEXTS:
        column = request.fields_data.add(field_name=field, type=DataType.VARCHAR)
        column.scalars.string_data.data.extend([part[field] for part in parts])
    vectors = request.fields_data.add(field_name="vector", type=DataType.FLOAT_VECTOR).vectors
    values = np.array([part["vector"] for part in parts], "<f4")
    vectors.dim = values.shape[1]
    # On the wire, a message of packed floats is one of bytes.
    vectors.float_vector.ParseFromString(BytesValue(value=values.tobytes()).SerializeToString())
    for field in numbers:
        column = request.fields_data.add(field_name=field, type=DataType.INT64)
        column.scalars.long_data.data.extend([part[field] for part in parts])
    # Without a schema pymilvus would fetch one, though it has no use for it here.
    client._get_connection().batch_insert(
        name,
        [],
        insert_param=request,
        schema={"fields": []},
        timeout=timeout,
        context=client._generate_call_context(),
    )
