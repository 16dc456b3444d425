"""Lite's write buffer, by column. Its own goes a value at a time, and blocks every other call."""

import copy
from itertools import accumulate, count, repeat
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from milvus_lite.storage.memtable import MemTable

_lites_apply_insert, _lites_flush = MemTable.apply_insert, MemTable.flush


def apply_insert(memtable: Any, batch: Any) -> None:
    pks = batch[memtable._pk_name].to_pylist()
    with memtable._lock:
        known = (memtable._pk_index.keys(), memtable._delete_index.keys())
        if are_new := bool(pks) and all(keys.isdisjoint(pks) for keys in known):
            places = zip(repeat(len(memtable._insert_batches)), count(), batch["_seq"].to_pylist())
            memtable._insert_batches.append(batch)
            memtable._pk_index.update(zip(pks, places, strict=True))
            memtable._insert_bytes += batch.get_total_buffer_size()
    if not are_new:
        _lites_apply_insert(memtable, batch)


def flush(memtable: Any, known_partitions: list[str] | None = None) -> dict[str, tuple[Any, Any]]:
    """Each partition's rows and deletes."""
    deletes_alone = copy.copy(memtable)
    deletes_alone._pk_index = {}
    tables: dict[str, tuple[Any, Any]] = _lites_flush(deletes_alone, known_partitions)
    if memtable._pk_index:
        batches, schema = memtable._insert_batches, memtable._data_schema
        starts = list(accumulate(map(len, batches), initial=0))
        places = [starts[batch] + row for batch, row, _ in memtable._pk_index.values()]
        live = pa.Table.from_batches(batches).take(places)
        for partition in pc.unique(live["_partition"]).to_pylist():
            own = live.filter(pc.equal(live["_partition"], partition)).select(schema.names)
            tables[partition] = own.cast(schema), tables.get(partition, (None, None))[1]
    return tables
