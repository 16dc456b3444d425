"""Writing by column. pymilvus' own packing, a value at a time, took a quarter of ingest's CPU."""

from collections.abc import Mapping, Sequence

from pymilvus import DataType, MilvusClient
from pymilvus.grpc_gen import milvus_pb2

from memstream_workers.domain.rows import Row
from memstream_workers.stores.hot.layout import TIMEOUT_S

Numbers = Mapping[str, Mapping[str, int]]
"""The values of a table's further columns, by the rows' keys and then by the columns' names."""


def write_columns(
    client: MilvusClient,
    name: str,
    partition: str,
    parts: Sequence[Row],
    numbers: Numbers,
    *,
    dim: int,
    upsert: bool,
) -> None:
    """As `client.insert` or `client.upsert`. The vectors are zeros, `dim` for each part."""
    kind = milvus_pb2.UpsertRequest if upsert else milvus_pb2.InsertRequest
    request = kind(collection_name=name, partition_name=partition, num_rows=len(parts))
    texts = {
        "pk": [part.key for part in parts],
        "scope": [part.key[:32] for part in parts],
        "head": [part.meta for part in parts],
        "body": [part.body for part in parts],
    }
    for field, values in texts.items():
        column = request.fields_data.add(field_name=field, type=DataType.VARCHAR)
        column.scalars.string_data.data.extend(values)
    vectors = request.fields_data.add(field_name="vector", type=DataType.FLOAT_VECTOR).vectors
    vectors.dim = dim
    vectors.float_vector.data.extend([0.0] * dim * len(parts))
    for field in numbers.get(parts[0].key, ()):
        column = request.fields_data.add(field_name=field, type=DataType.INT64)
        column.scalars.long_data.data.extend([numbers[part.key][field] for part in parts])
    connection, context = client._get_connection(), client._generate_call_context()
    send = connection.upsert if upsert else connection.batch_insert
    given = {"upsert_param" if upsert else "insert_param": request}
    # Without a schema pymilvus would fetch one, though it has no use for it here.
    send(name, [], schema={"fields": []}, timeout=TIMEOUT_S, context=context, **given)
