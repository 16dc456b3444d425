"""Replacements for the parts of Milvus Lite that keep callers waiting longest."""

import logging
import time
from collections.abc import Iterator, Sequence
from itertools import accumulate, islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from milvus_lite.engine import collection as engine
from milvus_lite.search.filter import evaluate_mask
from milvus_lite.storage.memtable import MemTable

logger = logging.getLogger(__name__)

_lites_query = engine.Collection.query
_ROWS_AT_ONCE = 512
# The lock is not fair: without a pause, a waiting reader would seldom get it.
_TURN_S = 0.005


def install(*, trust_the_client: bool) -> None:
    """Trust a client that is `Table` alone. Arrow still checks its types and dimensions."""
    MemTable._build_data_table = rows_to_flush
    engine.Collection.query = query
    engine.Collection._bg_compact_and_index = merge_files
    if trust_the_client:
        engine.validate_record = lambda *_, **__: None


def merge_files(collection: Any) -> None:
    """A partition at a time. Lite's own holds the readers' lock until it has done them all."""
    try:
        for partition in collection._manifest.list_partitions():
            with collection._maintenance_lock:
                manifest, deletes = collection._manifest, collection._delta_index
                merged = collection._compaction_mgr.maybe_compact(partition, manifest, deletes)
                if merged:
                    collection._refresh_segment_cache()
                    collection._cleanup_orphan_index_files()
            if merged:
                time.sleep(_TURN_S)
        collection._ensure_loaded_segments_indexed()
    except Exception:
        logger.exception("merging files failed; the next flush tries again")


def rows_to_flush(memtable: Any, rows: Sequence[tuple[int, int]]) -> Any:
    """A flush blocks every other call, so its length shows in freshness."""
    batches, schema = memtable._insert_batches, memtable._data_schema
    starts = [0, *accumulate(batch.num_rows for batch in batches)]
    table = pa.Table.from_batches(batches).select(schema.names)
    return table.take([starts[batch] + row for batch, row in rows]).cast(schema)


def query(collection: Any, expr: str | None = None, **options: Any) -> list[dict[str, Any]]:
    """Filters first, so that loading a scope costs its own rows and not its partition's."""
    fields, key = options.get("output_fields"), collection._pk_name
    if not (expr and fields and set(fields) <= {f.name for f in collection._schema.fields}):
        rows: list[dict[str, Any]] = _lites_query(collection, expr, **options)
        return rows
    collection._require_loaded()
    compiled = collection._compile_filter(expr, timezone=options.get("timezone"))
    partitions, memtable = options.get("partition_names"), collection._memtable
    segments, deletes = collection._read_snapshot()
    segments = [each for each in segments if not partitions or each.partition in partitions]
    tables = [segment.table for segment in segments]
    if memtable._insert_batches:
        tables.append(pa.Table.from_batches(memtable._insert_batches))
        if partitions:
            tables[-1] = tables[-1].filter(pc.is_in(tables[-1]["_partition"], pa.array(partitions)))
    columns = list(dict.fromkeys([key, "_seq", *fields]))
    matches = [t.select(columns).filter(evaluate_mask(compiled, t)) for t in tables if len(t)]
    if matches and options.get("order_by_pk"):
        matches = [pa.concat_tables(matches).sort_by(key)]

    def is_current(pk: str, seq: int) -> bool:
        if (unflushed := memtable._pk_index.get(pk)) is not None:
            return bool(unflushed[2] == seq)
        if pk in memtable._delete_index or deletes.is_deleted(pk, seq):
            return False
        return all(s.seqs[row] <= seq for s in segments if (row := s.find_row(pk)) is not None)

    def current() -> Iterator[dict[str, Any]]:
        for table in matches:
            for batch in table.to_batches(_ROWS_AT_ONCE):
                yield from (
                    row for row in batch.to_pylist() if is_current(row[key], row.pop("_seq"))
                )

    offset, limit = options.get("offset", 0), options.get("limit")
    return list(islice(current(), offset, None if limit is None else offset + limit))
