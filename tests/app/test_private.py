"""Other users of the machine can read nothing of a store."""

import json
import os
import stat
from contextlib import closing

import httpx
import psutil
import pytest

from memstream import Client
from memstream.files import restrict
from memstream_workers.stores.hot.lite.process import LiteProcess
from memstream_workers.stores.hot.milvus import Milvus
from support.deployment import Deployment, eventually
from support.keyed import bearer


def readable_by_others(path):
    if not path.stat().st_mode & 0o077:
        return []
    if path.is_dir():
        return [file for each in path.iterdir() for file in readable_by_others(each)]
    return [path] if path.stat().st_size else []


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    """In folders that were open to all, the deepest of which is too long for a socket's path."""
    top = tmp_path_factory.mktemp("private")
    folder, cold, umask = top / ("deep é " * 20), top / "cold", os.umask(0o022)
    for each in (folder / "data" / "milvus", cold / "earlier"):
        each.mkdir(parents=True)
    (cold / "earlier" / "object").write_text("Left by an earlier release.")
    (folder / "data" / "log.sqlite").touch()
    settings = {"model": "none", "cold": cold, "cold_after": "1s", "owner_only": True}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_DATA_HOME", str(top / "home"))
        with Deployment(folder, **settings) as server:
            server.cold = cold
            yield server
    os.umask(umask)


def test_no_file_or_port_gives_the_store_away(own, tmp_path):
    own.client.send({"scope": "a", "text": "The safe is behind the map."}, wait="searchable")
    eventually(lambda: own.client.tier() and own.client.stats().cold, every_s=0.3)
    own.client.add_note("a", "Keeps bees.")
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "copy.md").write_text("An earlier copy.")
    own.cli("copy", "--scope", "a", tmp_path / "out" / "copy.md", check=True)
    own.cli("notes", "--scope", "a", "--export", tmp_path / "out" / "notes", check=True)
    own.cli("export", tmp_path / "out" / "backup.jsonl", check=True)
    for folder in (own.data, own.cold, tmp_path / "out"):
        assert readable_by_others(folder) == []
    assert {each.stat().st_mode & 0o077 for each in own.cold.rglob("*.parquet")} == {0}

    (lite,) = psutil.Process(own.api.popen.pid).children()
    assert lite.net_connections("inet") == []
    assert (own.data / "milvus" / "lite.sock").is_socket()


def test_only_the_owner_is_admitted_and_a_link_ends_with_its_server(own):
    def statuses(path, *keys):
        return [httpx.get(own.url + path, headers=bearer(key)).status_code for key in keys]

    shown = json.loads(own.cli("console", "--json", check=True).stdout)
    key, token = shown["key"], shown["console"].removeprefix(f"{own.url}/#key=")
    assert own.http.get("/v1/stats").status_code == 401
    for path in ("/v1/stats", "/metrics"):
        assert statuses(path, key, token, key[:-1]) == [200, 200, 401]
    with Client(own.url.replace("127.0.0.1", "localhost")) as client:
        client.send({"scope": "b", "text": "x" * 300_000}, wait="searchable")

    own.restart(kill=True)
    assert statuses("/v1/stats", key, token) == [200, 401]
    assert own.client.stats("b").hot + own.client.stats("b").cold == 1


def test_lite_takes_any_folder_name_and_leaves_no_socket(tmp_path_factory):
    folder = tmp_path_factory.mktemp("s") / "a %41?#é"
    lite = LiteProcess(folder)
    try:
        with closing(Milvus(lite.wait_for_uri())) as milvus:
            assert milvus.table_names() == []
        assert (folder / "lite.sock").is_socket()
    finally:
        lite.stop()
    assert not (folder / "lite.sock").exists()


def test_a_folder_that_is_shared_by_design_is_left_alone(tmp_path):
    tmp_path.chmod(0o1777)
    restrict(tmp_path)
    assert stat.S_IMODE(tmp_path.stat().st_mode) == 0o1777
