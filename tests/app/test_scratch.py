import httpx

from memstream_workers.cli.scratch import scratch_client


def test_a_throwaway_server_admits_only_its_own_client(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    monkeypatch.setenv("MEMSTREAM_API_KEY", "the key of another server")
    with scratch_client(model="none") as client:
        client.send({"scope": "ada", "text": "The kiln was relined."}, wait="searchable")
        assert client.stats("ada").hot == 1
        assert httpx.get(f"{client.url}/v1/scopes", trust_env=False).status_code == 401
