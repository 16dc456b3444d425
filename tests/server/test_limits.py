"""What only a server has: partition keys, limits in bytes, and refusals."""

import uuid
from contextlib import closing

import pytest
from pymilvus import DataType, MilvusException

from memstream.errors import SetupError
from memstream_workers.domain.rows import Row, ScopeMetadata
from memstream_workers.stores.hot import milvus as tables
from memstream_workers.stores.hot.store import HotStore
from memstream_workers.support.retry import until_available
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
    if keyed:
        index, params = client.prepare_index_params(), {"M": 30, "efConstruction": 360}
        index.add_index("vector", index_type="HNSW", metric_type="IP", params=params)
        client.create_index(name, index)
        client.load_collection(name)
        old = {"pk": f"{KEY}mold.1-1", "scope": KEY, "head": "head", "body": ""}
        client.insert(name, [old | {"vector": [0.125] * dim}])


@pytest.fixture(scope="module")
def hot(milvus):
    prefix = f"t{uuid.uuid4().hex}"
    as_released(milvus.client, f"{prefix}_scopes", 2, keyed=False)
    as_released(milvus.client, f"{prefix}_rows", 64, keyed=True)
    hot = HotStore(milvus, prefix, None)
    hot.open()
    return hot


def test_the_releases_collections_open_and_a_scopes_rows_are_found(hot):
    hot.rows.upsert([Row.of(f"{KEY}m{n}.1", "head") for n in range(10)])
    for position in (1, 2):
        hot.put_scope_metas({KEY: ScopeMetadata("tenant", "scope", position)})
    assert len(hot.rows.scan(KEY, bodies=False)[0]) == 11
    assert hot.milvus.client.describe_index(hot.rows.name, "vector")["index_type"] == "FLAT"
    assert hot.scope_metas([KEY])[KEY].position == 2


def test_more_bytes_than_a_reply_may_hold_are_read_whole(hot):
    key, text = "b" * 32, "k" * 65_000
    rows = [Row.of(f"{key}m{n:04}.1", text, text) for n in range(560)]
    hot.rows.upsert(rows)
    keys = [row.key for row in rows]
    for found in (hot.rows.scan(key, bodies=True)[0], hot.rows.get(keys)):
        assert sorted(row.key for row in found if row.body == text) == keys


async def test_a_refused_index_stops_the_start_with_its_cause(milvus, monkeypatch):
    create_index, index = milvus.client.create_index, milvus.client.prepare_index_params()
    index.add_index("vector", index_type="HNSW", metric_type="IP")
    monkeypatch.setattr(milvus.client, "create_index", lambda n, *_, **__: create_index(n, index))
    monkeypatch.setattr(tables, "_SETUP_PATIENCE_S", 0)

    async def start():
        HotStore(milvus, "refused", None).open()

    with pytest.raises(SetupError, match="efConstruction"):
        await until_available("start", start)


def test_only_an_index_that_exists_already_is_passed_over(milvus, monkeypatch):
    create_index = milvus.client.create_index

    def raced(*arguments, **options):
        create_index(*arguments, **options)
        create_index(*arguments, **options)

    monkeypatch.setattr(milvus.client, "create_index", raced)
    assert tables.Table(milvus, f"t{uuid.uuid4().hex}", scoped=False).open(create=True)

    def refused(*arguments, **options):
        raise MilvusException(1100, "no such index type")

    monkeypatch.setattr(milvus.client, "create_index", refused)
    with pytest.raises(SetupError, match="no such index type"):
        tables.Table(milvus, f"t{uuid.uuid4().hex}", scoped=False).open(create=True)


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
