"""Our replacements of Milvus Lite's loops give what its own give."""

import random
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pyarrow.parquet as pq
import pytest
from milvus_lite import CollectionSchema, DataType, FieldSchema, MilvusLite
from milvus_lite.adapter.grpc.translators.records import _build_field_data
from milvus_lite.engine import compaction as engine

from memstream_workers.stores.hot.lite import compaction, memtable
from memstream_workers.stores.hot.lite.query import field_data, get, query

FILTERS = ('pk > ""', 'pk > "k17"', 'body like "%red%"', 'body == "blue" and pk < "k30"')


def by_key(rows):
    return sorted(rows, key=lambda row: row["pk"])


def two_partitions(db, name="t"):
    fields = [
        FieldSchema("pk", DataType.VARCHAR, is_primary=True, max_length=9),
        FieldSchema("body", DataType.VARCHAR, max_length=9),
        FieldSchema("vector", DataType.FLOAT_VECTOR, dim=2),
    ]
    table = db.create_collection(name, CollectionSchema(fields))
    for partition in "ab":
        table.create_partition(partition)
    table.load()
    return table


@pytest.mark.parametrize("seed", range(3))
def test_queries_and_flushes_agree_with_lites_own(tmp_path, seed):
    chance, found = random.Random(seed), 0
    with MilvusLite(str(tmp_path)) as db:
        table = two_partitions(db)
        for _ in range(80):
            side, step = chance.randrange(2), chance.random()
            keys = [f"k{2 * chance.randrange(20) + side}" for _ in range(chance.randint(1, 6))]
            if step < 0.6:
                colours = chance.choices(("red", "blue"), k=len(keys))
                pairs = zip(keys, colours, strict=True)
                table.insert(
                    [{"pk": k, "body": c, "vector": [step, 1]} for k, c in pairs], "ab"[side]
                )
            elif step < 0.8:
                table.delete(keys, "ab"[side])
            else:
                assert memtable.flush(table._memtable, ["a", "b"]) == table._memtable.flush("ab")
                table.flush()

            expr = chance.choice(FILTERS)
            options = {"output_fields": ["body"], "partition_names": chance.choice((None, ["a"]))}
            expected = by_key(table.query(expr, **options))
            assert by_key(query(table, expr, **options)) == expected
            page = query(table, expr, limit=3, offset=1, order_by_pk=True, **options)
            assert page == expected[1:4]
            assert query(table, expr, order_by_pk=True, **options) == expected
            keys = [f"k{n}" for n in chance.sample(range(45), 20)]
            assert get(table, keys, output_fields=["body"]) == table.get(
                keys, output_fields=["body"]
            )
            found += len(expected)
    assert found > 100


@pytest.mark.parametrize("values", [[], ["kiln", "", "窯"], ["kiln", None]])
def test_a_column_of_a_reply_is_as_lites_own(values):
    field = FieldSchema("body", DataType.VARCHAR, max_length=9)
    assert field_data("body", field, values) == _build_field_data("body", field, values)


@pytest.mark.parametrize("seed", range(3))
def test_our_inserts_leave_the_write_buffer_as_lites_own_do(tmp_path, seed):
    chance = random.Random(seed)
    with MilvusLite(str(tmp_path)) as db:
        tables = ours, lites = two_partitions(db, "ours"), two_partitions(db, "lites")
        ours._memtable.apply_insert = partial(memtable.apply_insert, ours._memtable)
        for _ in range(60):
            keys, step = [f"k{chance.randrange(200)}" for _ in range(5)], chance.random()
            rows = [{"pk": key, "body": str(n), "vector": [step, 1]} for n, key in enumerate(keys)]
            for table in tables:
                table.insert(rows, "a") if step < 0.7 else table.delete(keys, "a")
        for name in ("_pk_index", "_delete_index", "estimated_memory_bytes"):
            assert getattr(ours._memtable, name) == getattr(lites._memtable, name)
        assert ours._memtable.flush() == lites._memtable.flush()


@pytest.mark.parametrize("rewrite", [compaction.merge_files, compaction.shed_deleted_rows])
def test_others_read_write_and_delete_while_files_are_rewritten(tmp_path, monkeypatch, rewrite):
    with MilvusLite(str(tmp_path)) as db:
        table = two_partitions(db)
        monkeypatch.setattr(table, "_bg_compact_and_index", lambda: None)
        for n in range(4):
            for side in "ab":
                keys = (f"{side}{n}", f"{side}-again")
                table.insert([{"pk": k, "body": str(n), "vector": [n, 1]} for k in keys], side)
            table.flush()
        table.delete(["a0"], "a")
        table.flush()

        def keys():
            return {row["pk"] for row in query(table, 'pk > ""', output_fields=["body"])}

        def meanwhile():
            table.delete(["a-again"], "a")
            table.insert([{"pk": "new", "body": "", "vector": [0, 1]}], "a")
            table.flush()
            return keys()

        def write_data_file(*args, **options):
            if not seen:
                seen.append(other.submit(meanwhile).result(timeout=10))
            return write(*args, **options)

        expected, seen, write = keys() - {"a-again"} | {"new"}, [], engine.write_data_file
        monkeypatch.setattr(engine, "write_data_file", write_data_file)
        with ThreadPoolExecutor(1) as other:
            rewrite(table)
        assert seen == [expected] == [keys()] and len(expected) == 9
        files = tmp_path.rglob("a/data/*.parquet")
        assert not any("a0" in pq.read_table(file)["pk"].to_pylist() for file in files)
    with MilvusLite(str(tmp_path)) as db:
        (table := db.get_collection("t")).load()
        assert keys() == expected
