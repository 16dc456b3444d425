"""Our replacements of Milvus Lite's loops give what its own give."""

import random

import pytest
from milvus_lite import CollectionSchema, DataType, FieldSchema, MilvusLite

from memstream_workers.storage import lite_speed

FILTERS = ('pk > ""', 'pk > "k17"', 'body like "%red%"', 'body == "blue" and pk < "k30"')


def by_key(rows):
    return sorted(rows, key=lambda row: row["pk"])


@pytest.mark.parametrize("seed", range(3))
def test_queries_and_flushes_agree_with_lites_own(tmp_path, seed):
    chance, found = random.Random(seed), 0
    fields = [
        FieldSchema("pk", DataType.VARCHAR, is_primary=True, max_length=9),
        FieldSchema("body", DataType.VARCHAR, max_length=9),
        FieldSchema("vector", DataType.FLOAT_VECTOR, dim=2),
    ]
    with MilvusLite(str(tmp_path)) as db:
        table = db.create_collection("t", CollectionSchema(fields))
        for partition in "ab":
            table.create_partition(partition)
        table.load()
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
            elif rows := [place[:2] for place in table._memtable._pk_index.values()]:
                ours = lite_speed.rows_to_flush(table._memtable, rows)
                assert ours.equals(table._memtable._build_data_table(rows))
                table.flush()

            expr = chance.choice(FILTERS)
            options = {"output_fields": ["body"], "partition_names": chance.choice((None, ["a"]))}
            expected = by_key(table.query(expr, **options))
            assert by_key(lite_speed.query(table, expr, **options)) == expected
            page = lite_speed.query(table, expr, limit=3, offset=1, order_by_pk=True, **options)
            assert page == expected[1:4]
            found += len(expected)
    assert found > 100
