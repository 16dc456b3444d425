"""Memories as the columns of a cold segment's Parquet table. This is a stored format."""

from collections.abc import Sequence
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from memstream_workers.domain import rows
from memstream_workers.domain.memory import Content, PackedMemory

SCHEMA = pa.schema(
    [
        ("id", pa.string()),
        ("text", pa.string()),
        ("time", pa.float64()),
        *((name, pa.string()) for name in ("session", "kind", "role", "actor", "agent", "tool")),
        ("metadata", pa.string()),
        ("importance", pa.float64()),
        ("ttl_s", pa.float64()),
        ("pinned", pa.bool_()),
        ("header", pa.string()),
        ("deep", pa.binary()),
    ]
)


def table_of(memories: Sequence[PackedMemory]) -> pa.Table:
    as_json = msgspec.json.encode
    records = [
        msgspec.structs.asdict(content)
        | {"metadata": as_json(content.metadata), "header": as_json(header), "deep": deep}
        for header, content, deep in memories
    ]
    return pa.Table.from_pylist(records, SCHEMA)


def memories_of(table: pa.Table, slots: Sequence[int] | None = None) -> list[PackedMemory]:
    """Of all the table's rows, or of those at these slots."""
    table = table.select(SCHEMA.names)
    if slots is not None:
        table = table.take(pa.array(slots, pa.int64()))
    return list(map(_memory, table.to_pylist()))


def _memory(row: dict[str, Any]) -> PackedMemory:
    header, deep = rows.read_header(row.pop("header")), row.pop("deep")
    content = Content(**row | {"metadata": msgspec.json.decode(row["metadata"])})
    return PackedMemory(header, content, deep)


def writer(sink: pa.NativeFile, about: dict[str, str]) -> pq.ParquetWriter:
    """In a row group as small as ours, dictionaries and statistics take more than they save."""
    return pq.ParquetWriter(
        sink,
        SCHEMA.with_metadata(about),
        compression="zstd",
        use_dictionary=False,
        write_statistics=False,
        store_schema=bool(about),
    )


def opened(data: bytes) -> pq.ParquetFile:
    return pq.ParquetFile(pa.BufferReader(data))


def read_table(data: bytes) -> pa.Table:
    return opened(data).read(use_threads=False)
