"""Each patch forces to disk something that Lite alone leaves in the page cache."""

import os

import pytest
from milvus_lite import CollectionSchema, DataType, FieldSchema, MilvusLite
from milvus_lite.storage.manifest import Manifest
from milvus_lite.storage.wal import WAL

from memstream_workers.stores.hot.lite import durability

pytestmark = pytest.mark.parametrize("patched", [False, True])


@pytest.fixture
def synced(monkeypatch):
    """Each synced file's inode and its size at the time, in order."""
    seen = []
    monkeypatch.setattr(os, "fsync", lambda fd: seen.append(state(fd)))
    # So that the patches are undone afterwards.
    for owner, name in ((Manifest, "save"), (WAL, "__init__"), (WAL, "write_delete")):
        monkeypatch.setattr(owner, name, getattr(owner, name))
    return seen


def state(file):
    stat = os.stat(file)  # noqa: PTH116 (it may be a descriptor)
    return stat.st_ino, stat.st_size


def with_a_row(db):
    fields = [
        FieldSchema("pk", DataType.VARCHAR, is_primary=True, max_length=9),
        FieldSchema("vector", DataType.FLOAT_VECTOR, dim=2),
    ]
    table = db.create_collection("t", CollectionSchema(fields))
    table.insert([{"pk": "k", "vector": [0.0, 1.0]}])
    return table


def test_a_data_file_is_synced_before_the_manifest_that_names_it(tmp_path, synced, patched):
    if patched:
        durability.sync_files_before_manifests()
    with MilvusLite(str(tmp_path)) as db:
        with_a_row(db).flush()
        (data,), (manifest,) = tmp_path.rglob("*.parquet"), tmp_path.rglob("manifest.json")
        assert (state(data) in synced[: synced.index(state(manifest))]) == patched


def test_a_write_is_synced_before_it_returns(tmp_path, synced, patched):
    if patched:
        durability.sync_every_write()
    with MilvusLite(str(tmp_path)) as db:
        with_a_row(db)
        (log,) = tmp_path.rglob("wal_data_*")
        assert (state(log) in synced) == patched


def test_writes_are_synced_when_a_delete_follows_them(tmp_path, synced, patched):
    if patched:
        durability.sync_writes_before_deletes()
    with MilvusLite(str(tmp_path)) as db:
        with_a_row(db).delete(["other"])
        (log,) = tmp_path.rglob("wal_data_*")
        assert (state(log) in synced) == patched
