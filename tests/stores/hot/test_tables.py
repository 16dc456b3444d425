"""What a table promises, on the stack's Milvus: Lite, or a server."""

import random
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import grpc
import pytest
from pymilvus import MilvusException

from memstream.errors import SetupError, Unavailable
from memstream_workers.domain.rows import Row
from memstream_workers.stores.hot import columns, failures, paging, recent
from memstream_workers.stores.hot.milvus import OWN, Milvus, Table

pytestmark = pytest.mark.milvus


@pytest.fixture(scope="module")
def milvus(stack):
    with closing(Milvus(stack.milvus)) as milvus:
        yield milvus


@pytest.fixture(scope="module")
def table(milvus):
    table = Table(milvus, f"t{uuid.uuid4().hex}")
    table.open(create=True)
    return table


@pytest.fixture
def key():
    return uuid.uuid4().hex


def rows_of(key, count, body="text"):
    return [Row(f"{key}m{n:05x}.1-1", f"head {n}", body) for n in range(count)]


def keys_of(rows):
    return sorted(row.key for row in rows)


def test_every_way_of_reading_finds_what_was_just_written(table, key):
    rows = [*rows_of(key, 10), Row.of(f"{key}mf.1", "long", "kiln " * 30_000)]
    table.upsert([*rows, *rows_of(uuid.uuid4().hex, 3, "kiln")])
    assert keys_of(table.get(keys_of(rows))) == keys_of(rows)
    found, torn = table.scan(key, bodies=True)
    assert ({row.key: row.body for row in found}, torn) == ({r.key: r.body for r in rows}, [])
    assert table.keys(key) == {row.key for row in rows}
    named = table.keys_named(key, ["m00003", "m0000", *(f"m{n}" for n in range(20)), "m00007"])
    assert sorted(named) == [rows[3].key, rows[7].key]


def test_rows_that_were_written_again_are_read_once_and_go_with_one_delete(table, key, monkeypatch):
    monkeypatch.setattr(paging, "_FIRST_ROWS", 40)
    monkeypatch.setattr(paging, "_MOST_ROWS", 40)
    monkeypatch.setattr(paging, "_LITES_KEYS", 40)
    rows = rows_of(key, 200)
    for again in (rows, rows[:100], rows[:50]):
        table.upsert(again)
    assert keys_of(table.scan(key, bodies=False)[0]) == keys_of(rows)
    table.delete(keys_of(rows[:70]))
    assert keys_of(table.scan(key, bodies=False)[0]) == keys_of(rows[70:])
    assert sorted(table.keys(key)) == keys_of(rows[70:])


def test_scopes_are_read_together_and_no_others(table):
    wanted, other = [uuid.uuid4().hex for _ in range(40)], uuid.uuid4().hex
    rows = [row for key in wanted for row in rows_of(key, 3)]
    table.upsert(rows + rows_of(other, 3))
    assert keys_of(table.scan_scopes(wanted, bodies=False)[0]) == keys_of(rows)


def test_a_lone_writer_reads_what_it_wrote_as_its_writes_age(stack, table, key, monkeypatch):
    monkeypatch.setattr(recent, "_KEEP_S", 0.05)
    rng, rows, held = random.Random(1), rows_of(key, 30), set()
    with closing(Milvus(stack.milvus, alone=True)) as milvus:
        alone = Table(milvus, table.name)
        for _ in range(25):
            some = rng.sample(rows, 5)
            if rng.random() < 0.6:
                alone.upsert(some)
                held |= set(keys_of(some))
            else:
                alone.delete(keys_of(some))
                held -= set(keys_of(some))
            assert keys_of(alone.scan(key, bodies=True)[0]) == sorted(held)
            assert keys_of(alone.get(held)) == sorted(held)


def test_a_writer_that_takes_a_scope_back_sees_what_another_did_to_it(stack, milvus, table, key):
    rows = rows_of(key, 4)
    table.upsert(rows[:2])
    with closing(Milvus(stack.milvus)) as other:
        Table(other, table.name).upsert(rows[2:])
        Table(other, table.name).delete([rows[0].key])
    milvus.take_over()
    assert keys_of(table.scan_scopes([key], bodies=False, since=OWN)[0]) == keys_of(rows[1:])


def test_a_write_that_failed_but_was_stored_is_seen(stack, table, key, monkeypatch):
    def timed_out(*arguments, **options):
        columns.write_columns(*arguments, **options)
        raise MilvusException(grpc.StatusCode.DEADLINE_EXCEEDED, "too late")

    rows = rows_of(key, 3)
    with closing(Milvus(stack.milvus, alone=True)) as milvus:
        alone = Table(milvus, table.name)
        alone.upsert(rows)
        alone.delete(keys_of(rows))
        monkeypatch.setattr("memstream_workers.stores.hot.milvus.write_columns", timed_out)
        with pytest.raises(Unavailable):
            alone.upsert(rows)
        assert keys_of(alone.scan(key, bodies=False)[0]) == keys_of(rows)


def test_an_earlier_releases_index_is_dropped_and_its_rows_stay(milvus, key):
    client, name = milvus.client, f"t{uuid.uuid4().hex}"
    Table(milvus, name).open(create=True)
    Table(milvus, name).upsert(rows := rows_of(key, 3))
    client.release_collection(name)
    for old in client.list_indexes(name):
        client.drop_index(name, old)
    hnsw = {"index_type": "HNSW", "params": {"M": 30, "efConstruction": 360}}
    released = {"index_type": "FLAT"} if milvus.lite else hnsw
    client.create_index(name, client.prepare_index_params("vector", metric_type="IP", **released))
    client.load_collection(name)

    assert keys_of(Table(milvus, name).scan(key, bodies=False)[0]) == keys_of(rows)
    kinds = [client.describe_index(name, each)["index_type"] for each in client.list_indexes(name)]
    assert kinds == ([] if milvus.lite else ["FLAT"])


def test_many_may_create_one_table_at_once(milvus):
    name = f"t{uuid.uuid4().hex}"
    with ThreadPoolExecutor(4) as threads:
        assert all(threads.map(lambda _: Table(milvus, name).open(create=True), range(4)))


def test_a_collection_that_was_dropped_is_not_waited_for(milvus, key):
    table = Table(milvus, f"t{uuid.uuid4().hex}", scoped=False)
    table.open(create=True)
    milvus.client.drop_collection(table.name)
    with pytest.raises((Unavailable, SetupError)):
        table.get([f"{key}-1"])
    with pytest.raises(SetupError, match=f"lost {table.name}"):
        table.get([f"{key}-1"])


@pytest.mark.parametrize(
    "message",
    [
        "query results exceed the limit size",
        "query results exceed the maxOutputSize Limit 104857600: invalid parameter",
        "worker(7) query failed: " * 10 + "query results exceed the maxOutputSize Limit 104857600",
    ],
)
def test_a_reply_that_is_too_large_is_read_in_parts(message):
    keys = [f"key-{number}" for number in range(5)]

    def query(filter, output_fields):
        with failures.Failures().translated("read"):
            if len(found := [{"pk": key} for key in keys if key in filter]) > 2:
                raise MilvusException(1100, message)
            return found

    assert [part["pk"] for part in paging.by_keys(query, keys, ["pk"])] == keys


def outcomes(codes, patience_s):
    sorter, raised = failures.Failures(), []
    for code in codes:
        try:
            with sorter.translated("write", patience_s):
                if code:
                    raise MilvusException(code, "the cause")
        except (SetupError, Unavailable) as error:
            assert "the cause" in str(error)
            raised.append(type(error))
    return raised


@pytest.mark.parametrize(
    ("codes", "patience_s", "stops"),
    [
        ([1100], 300, True),
        ([65535] * 5, 0, True),
        ([65535] * 9, 300, False),
        ([65535] * 4 + [0] + [65535] * 4, 0, False),
        ([65535] * 4 + [grpc.StatusCode.UNAVAILABLE, 65535], 0, False),
        ([8] * 9, 0, False),
    ],
)
def test_a_refusal_stops_and_an_outage_is_waited_out(codes, patience_s, stops):
    *earlier, last = outcomes(codes, patience_s)
    assert set(earlier) <= {Unavailable}
    assert issubclass(last, SetupError if stops else Unavailable)
