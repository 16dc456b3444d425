"""Creating a collection. Each step is safe to repeat, since a crash or a race may part them."""

from collections.abc import Sequence
from functools import partial

from pymilvus import DataType, MilvusClient

from memstream_workers.domain.identity import slot
from memstream_workers.domain.rows import MAX_VARCHAR_BYTES
from memstream_workers.stores.hot.failures import unless

TIMEOUT_S = 15
SLOW_TIMEOUT_S = 300
_BUCKETS = 16
_DIM = 2
"""Milvus requires a column of vectors. Nothing searches ours, so it holds only zeros."""


def bucket_of(key: str) -> str:
    """Lite's partition key prunes nothing, but its named partitions do."""
    return f"b{slot(key, _BUCKETS)}"


def create(client: MilvusClient, name: str, *, keyed: bool, numbers: Sequence[str] = ()) -> None:
    schema = client.create_schema(auto_id=False, enable_dynamic_field=False)
    schema.add_field("pk", DataType.VARCHAR, max_length=160, is_primary=True)
    schema.add_field("scope", DataType.VARCHAR, max_length=32, is_partition_key=keyed)
    schema.add_field("head", DataType.VARCHAR, max_length=MAX_VARCHAR_BYTES)
    schema.add_field("body", DataType.VARCHAR, max_length=MAX_VARCHAR_BYTES)
    schema.add_field("vector", DataType.FLOAT_VECTOR, dim=_DIM)
    for number in numbers:
        schema.add_field(number, DataType.INT64)
    options = {"num_partitions": _BUCKETS} if keyed else {}
    with unless(lambda: client.has_collection(name, timeout=TIMEOUT_S)):
        client.create_collection(
            name, schema=schema, consistency_level="Strong", timeout=SLOW_TIMEOUT_S, **options
        )


def add_buckets(client: MilvusClient, name: str) -> None:
    present = client.list_partitions(name, timeout=TIMEOUT_S)
    for bucket in {f"b{n}" for n in range(_BUCKETS)} - set(present):
        with unless(partial(client.has_partition, name, bucket, timeout=TIMEOUT_S)):
            client.create_partition(name, bucket, timeout=TIMEOUT_S)


def set_index(client: MilvusClient, name: str, kind: str | None) -> None:
    """Drops any index that an earlier release made. With no `kind`, it adds none."""
    for old in client.list_indexes(name, timeout=TIMEOUT_S):
        about = client.describe_index(name, old, timeout=TIMEOUT_S) or {}
        if kind and about.get("index_type") != "HNSW":
            return
        client.release_collection(name, timeout=SLOW_TIMEOUT_S)
        client.drop_index(name, old, timeout=SLOW_TIMEOUT_S)
    if kind:
        index = client.prepare_index_params("vector", index_type=kind, metric_type="IP")
        with unless(lambda: client.list_indexes(name, timeout=TIMEOUT_S)):
            client.create_index(name, index, timeout=SLOW_TIMEOUT_S)
