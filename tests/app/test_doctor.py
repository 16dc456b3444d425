import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import boto3
import pytest

from memstream_workers.app.doctor import examine
from memstream_workers.app.settings import load_settings
from support.deployment import free_port


@pytest.fixture
def doctor(tmp_path, monkeypatch):
    """The last finding for each part."""
    monkeypatch.setenv("MEMSTREAM_URL", f"http://127.0.0.1:{free_port()}")

    def run(**changes):
        settings = load_settings(**{"data": tmp_path, "model": "none"} | changes)
        return {each.part: f"{each.level}: {each.message}" for each in examine(settings)}

    return run


def test_a_working_cluster_passes_with_warnings_of_its_size(cluster):
    # A refine worker joins once it has its model.
    cluster.send_refined({"scope": "doctor", "text": "Well?"})
    done = cluster.cli("doctor", "--json")
    findings = json.loads(done.stdout)["findings"]
    assert done.returncode == 0, findings
    passed = {each["part"] for each in findings if each["level"] == "ok"}
    assert passed >= {"access", "milvus", "cold", "identity", "workers", "server"}
    assert any("replication factor of 1" in each["message"] for each in findings)


def test_each_broken_part_is_named_with_its_fix(site):
    nowhere = f"127.0.0.1:{free_port()}"
    env = {
        "MEMSTREAM_KAFKA": nowhere,
        "MEMSTREAM_KAFKA_TIMEOUT": "1s",
        "AWS_SECRET_ACCESS_KEY": "not-the-password",
        "MEMSTREAM_LLM_URL": f"http://{nowhere}/v1",
        "MEMSTREAM_LLM_MODEL": "small",
        "MEMSTREAM_MODEL": "./no such folder",
    }
    done = site.cli("doctor", env=env)
    errors = {
        line.split()[1]: line for line in done.stdout.splitlines() if line.startswith("error")
    }
    assert (done.returncode, set(errors)) == (1, {"log", "cold", "model", "llm", "server"})
    assert "MEMSTREAM_KAFKA" in errors["log"]
    assert "credentials" in errors["cold"]
    assert "MEMSTREAM_API_KEY" in errors["server"]
    assert "not-the-password" not in done.stdout + done.stderr


def test_embedded_parts(doctor, tmp_path):
    found = doctor(data=tmp_path / "new")
    assert [part for part, text in found.items() if text.startswith("error")] == ["server"]
    assert not (tmp_path / "new").exists()
    (tmp_path / "file").touch()
    found = doctor(data=tmp_path / "file/data", host="0.0.0.0", cold="gs://bucket")
    assert [found[part][:5] for part in ("access", "data", "cold")] == ["error"] * 3
    assert doctor(keys_file=tmp_path / "file")["access"].startswith("error")


def test_a_mistyped_bucket_is_not_created(doctor, stack, monkeypatch):
    for name, value in stack.env("minio").items():
        monkeypatch.setenv(name, value)
    for _ in range(2):
        assert "is missing" in doctor(cold="s3://mistyped/prefix")["cold"]


def test_a_versioned_bucket_is_warned_of(doctor, stack, monkeypatch, scope):
    for name, value in stack.env("minio").items():
        monkeypatch.setenv(name, value)
    s3 = boto3.session.Session().client("s3", endpoint_url=stack.minio)
    s3.create_bucket(Bucket=scope)
    assert doctor(cold=f"s3://{scope}")["cold"].startswith("ok")
    s3.put_bucket_versioning(Bucket=scope, VersioningConfiguration={"Status": "Enabled"})
    assert doctor(cold=f"s3://{scope}")["cold"].startswith("warning: the bucket is versioned")


def test_the_llms_key_and_model_are_checked(doctor):
    class Models(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.headers["authorization"] == "Bearer right" else 401)
            self.end_headers()
            self.wfile.write(b'{"data": [{"id": "small"}]}')

    with HTTPServer(("127.0.0.1", 0), Models) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/v1"
        cases = [("small", "right"), ("large", "right"), ("small", "wrong")]
        found = [doctor(llm_url=url, llm_model=m, llm_api_key=key)["llm"] for m, key in cases]
        server.shutdown()
    assert [text.partition(":")[0] for text in found] == ["ok", "warning", "error"]


def test_topics_prints_what_to_ask_for(site):
    printed = site.cli("topics", "--principal", "User:memory").stdout
    assert all(word in printed for word in ("retention.ms=-1", site.topic, "User:memory"))


def test_the_commands_load_nothing_heavy():
    script = "import sys, memstream_workers.cli.app; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"faust", "aiokafka", "pymilvus", "numpy", "fastapi", "boto3"} & set(loaded)
