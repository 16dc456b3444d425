"""What only a server has: partition keys, limits in bytes, and refusals."""

import uuid
from contextlib import closing

import pytest
from pymilvus import DataType

from memstream.errors import SetupError
from memstream_workers.domain.rows import Row, ScopeMetadata
from memstream_workers.stores.hot import layout
from memstream_workers.stores.hot import milvus as tables
from memstream_workers.stores.hot.store import HotStore
from memstream_workers.support.retry import until_available
from memstream_workers.text.quick import INDEX_DIM
from support.deployment import eventually

pytestmark = pytest.mark.milvus

KEY = "a" * 32


@pytest.fixture(scope="module")
def milvus(stack):
    with closing(tables.Milvus(stack.milvus)) as milvus:
        assert not milvus.lite
        yield milvus


def as_released(client, name, dim, keyed):
    schema = client.create_schema(auto_id=False, enable_dynamic_field=False)
    schema.add_field("pk", DataType.VARCHAR, max_length=160, is_primary=True)
    schema.add_field("scope", DataType.VARCHAR, max_length=32, is_partition_key=keyed)
    for field in ("head", "body"):
        schema.add_field(field, DataType.VARCHAR, max_length=65_535)
    schema.add_field("vector", DataType.FLOAT_VECTOR, dim=dim)
    client.create_collection(name, schema=schema, consistency_level="Strong")


@pytest.fixture(scope="module")
def hot(milvus):
    prefix = f"t{uuid.uuid4().hex}"
    as_released(milvus.client, f"{prefix}_scopes", 2, keyed=False)
    as_released(milvus.client, f"{prefix}_rows", INDEX_DIM, keyed=True)
    hot = HotStore(milvus, prefix, None)
    hot.open()
    return hot


def test_the_releases_collections_open_and_a_scopes_rows_are_found(hot):
    hot.rows.upsert([Row.of(f"{KEY}m{n}.1", "head") for n in range(10)])
    for position in (1, 2):
        hot.put_scope_metas({KEY: ScopeMetadata("tenant", "scope", position)})
    assert len(hot.rows.scan(KEY, bodies=False)[0]) == 10
    assert hot.scope_metas([KEY])[KEY].position == 2


def test_more_bytes_than_a_reply_may_hold_are_read_whole(hot):
    key, text = "b" * 32, "k" * 65_000
    rows = [Row.of(f"{key}m{n:04}.1", text, text) for n in range(560)]
    hot.rows.upsert(rows)
    keys = [row.key for row in rows]
    for found in (hot.rows.scan(key, bodies=True)[0], hot.rows.get(keys)):
        assert sorted(row.key for row in found if row.body == text) == keys


async def test_a_refused_index_stops_the_start_with_its_cause(milvus, monkeypatch):
    monkeypatch.setattr(layout, "_HNSW", {})
    monkeypatch.setattr(tables, "_SETUP_PATIENCE_S", 0)

    async def start():
        HotStore(milvus, "refused", None).open()

    with pytest.raises(SetupError, match="efConstruction"):
        await until_available("start", start)


def test_a_refused_write_is_no_outage(hot):
    with pytest.raises(SetupError, match="exceeds max length"):
        hot.rows.upsert([Row.of(f"{KEY}m{'0' * 200}.1", "head")])


def test_a_compaction_that_is_asked_for_rewrites_the_deleted_rows_away(milvus):
    hot = HotStore(milvus, f"t{uuid.uuid4().hex}", None)
    hot.open()
    rows = [Row.of(f"{KEY}m{n}.1", "head", "Said.") for n in range(10)]
    hot.rows.upsert(rows)
    hot.rows.delete(row.key for row in rows[1:])

    def rows_in_files():
        return milvus.client.get_collection_stats(hot.rows.name)["row_count"]

    hot.rows.ask_to_compact()
    eventually(lambda: rows_in_files() == 1, 90, 1)
    assert [row.key for row in hot.rows.scan(KEY, bodies=False)[0]] == [rows[0].key]
