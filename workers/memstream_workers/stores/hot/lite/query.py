"""Querying by column. Lite's own query walks every row of a partition in Python."""

import json
import re
import sys
from collections.abc import Iterator
from itertools import chain, compress, islice, repeat
from operator import itemgetter
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from milvus_lite import DataType
from milvus_lite.adapter.grpc.servicer import MilvusServicer
from milvus_lite.adapter.grpc.translators import records
from milvus_lite.engine.collection import Collection
from milvus_lite.search.filter import evaluate_mask
from more_itertools import map_reduce

from memstream_workers.stores.hot.lite.turn import end_turn

Rows = list[dict[str, Any]]

_lites_query, _lites_get = Collection.query, Collection.get
_lites_listed_keys = MilvusServicer._extract_pks_from_expr
_lites_field_data = records._build_field_data
_LISTED = re.compile(r'pk in (\["[0-9a-z.#-]*"(?:,"[0-9a-z.#-]*")*\])')
# A row's scope is the start of its key.
_BY_KEY_ALONE = re.compile(r'(scope in \[[0-9a-f",]*\] and )?pk > "[^"]*"')
_ROWS_AT_ONCE = 512


class _Snapshot:
    """Once it is taken, other calls go on."""

    def __init__(self, collection: Any, partitions: list[str] | None) -> None:
        collection._require_loaded()
        segments, self.deletes = collection._read_snapshot()
        self.segments = [s for s in segments if not partitions or s.partition in partitions]
        memtable = collection._memtable
        self.batches = list(memtable._insert_batches)
        self.unflushed, self.just_deleted = dict(memtable._pk_index), set(memtable._delete_index)
        end_turn()

    def is_current(self, pk: str, seq: int, may_have_copies: bool) -> bool:
        if (unflushed := self.unflushed.get(pk)) is not None:
            return bool(unflushed[2] == seq)
        if pk in self.just_deleted or self.deletes.is_deleted(pk, seq):
            return False
        for segment in self.segments if may_have_copies else ():
            if (row := segment.pk_to_row.get(pk)) is not None and segment.seqs[row] > seq:
                return False
        return True


def _columns(collection: Any, fields: list[str] | None) -> list[str] | None:
    """None if Lite's own must handle these fields."""
    if not fields or not set(fields) <= {field.name for field in collection._schema.fields}:
        return None
    return list(dict.fromkeys([collection._pk_name, "_seq", *fields]))


def listed_keys(expr: str, collection: Any) -> Any:
    """Lite's parser takes longer over a list of keys than reading their rows does."""
    listed = _LISTED.fullmatch(expr) if collection._pk_name == "pk" else None
    return json.loads(listed[1]) if listed else _lites_listed_keys(expr, collection)


def get(collection: Any, pks: list[Any], **options: Any) -> Rows:
    """Lite's own decodes every column of each row, and tries each file for each key."""
    columns = _columns(collection, options.get("output_fields"))
    if not columns or options.get("expr") or options.get("partition_names"):
        return list(_lites_get(collection, pks, **options))
    now, key = _Snapshot(collection, None), columns[0]
    unflushed = map_reduce(pks, lambda pk: now.unflushed.get(pk, (None,))[0])
    flushed = set(unflushed.pop(None, ())) - now.just_deleted
    places = [
        (now.batches[n], [now.unflushed[pk][1] for pk in own]) for n, own in unflushed.items()
    ]
    for segment in now.segments if flushed else ():
        if own := segment.pk_to_row.keys() & flushed:
            places.append((segment.table, [segment.pk_to_row[pk] for pk in own]))
    rows = [row for table, at in places for row in table.select(columns).take(at).to_pylist()]
    latest = {row[key]: row for row in sorted(rows, key=itemgetter("_seq"))}
    live = {pk for pk, row in latest.items() if not now.deletes.is_deleted(pk, row.pop("_seq"))}
    return [latest[pk] for pk in pks if pk in live]


def query(collection: Any, expr: str | None = None, **options: Any) -> Rows:
    """Filters first, so that loading a scope costs its own rows and not its partition's."""
    if not (expr and (columns := _columns(collection, options.get("output_fields")))):
        return list(_lites_query(collection, expr, **options))
    compiled = collection._compile_filter(expr, timezone=options.get("timezone"))
    key, partitions = columns[0], options.get("partition_names")
    now = _Snapshot(collection, partitions)
    tables = [segment.table for segment in now.segments]
    if now.batches:
        tables.append(pa.Table.from_batches(now.batches))
        if partitions:
            tables[-1] = tables[-1].filter(pc.is_in(tables[-1]["_partition"], pa.array(partitions)))
    matches = [(t.select(columns), evaluate_mask(compiled, t)) for t in tables if len(t)]
    offset, limit = options.get("offset", 0), options.get("limit")
    end = None if limit is None else offset + limit
    in_order = options.get("order_by_pk")
    found = _by_key(matches, key, end) if in_order else (t.filter(mask) for t, mask in matches)
    # All copies of a row pass such a filter alike, and in order they arrive in the same table.
    has_all_copies = bool(in_order and _BY_KEY_ALONE.fullmatch(expr))
    rows = chain.from_iterable(_current_rows(now, table, key, has_all_copies) for table in found)
    return list(islice(rows, offset, end))


def _current_rows(
    now: _Snapshot, table: Any, key: str, has_all_copies: bool
) -> Iterator[dict[str, Any]]:
    repeated = None
    if has_all_copies and len(table):
        earlier, later = table[key][:-1], table[key][1:]
        repeated = set(_values(later.filter(pc.equal(earlier, later))))
    for batch in table.to_batches(_ROWS_AT_ONCE):
        columns = {name: _values(batch[name]) for name in batch.schema.names}
        copied = repeat(True) if repeated is None else map(repeated.__contains__, columns[key])
        are_current = map(now.is_current, columns[key], columns.pop("_seq"), copied)
        rows = compress(zip(*columns.values(), strict=True), are_current)
        yield from map(dict, map(zip, repeat(list(columns)), rows))


def _values(column: Any) -> list[Any]:
    """Arrow's own `to_pylist` first wraps each value in an object."""
    is_plain = pa.types.is_string(column.type) or pa.types.is_integer(column.type)
    if is_plain and not column.null_count:
        return list(column.to_numpy(zero_copy_only=False).tolist())
    return list(column.to_pylist())


def field_data(name: str, field: Any, values: list[Any]) -> Any:
    """One column of a reply. Lite's own works out the type anew for each value."""
    if field.dtype != DataType.VARCHAR or None in values:
        return _lites_field_data(name, field, values)
    column = _lites_field_data(name, field, [])
    column.scalars.string_data.data.extend(values)
    return column


def _by_key(matches: list[tuple[Any, Any]], key: str, wanted: int | None) -> Iterator[Any]:
    """Each table comes with a mask. A page of a huge scope must not copy and sort all its rows."""
    step = wanted or sys.maxsize
    while matches := [(table, mask) for table, mask in matches if mask.any()]:
        keys = pa.chunked_array([c for t, mask in matches for c in t[key].filter(mask).chunks])
        keys = keys.combine_chunks()
        nth = min(step, len(keys)) - 1
        last = keys[pc.partition_nth_indices(keys, pivot=nth)[nth].as_py()]
        early = [(t, mask, pc.less_equal(t[key], last).to_numpy()) for t, mask in matches]
        yield pa.concat_tables(t.filter(mask & first) for t, mask, first in early).sort_by(key)
        matches, step = [(t, mask & ~first) for t, mask, first in early], 2 * step
