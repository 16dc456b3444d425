"""Compose's S3 server, and the move of a volume to it.

The real programs run with the commands and variables of the Compose files, outside containers.
"""

import os
import random
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest

from memstream.errors import NotFound, Unavailable
from memstream_workers.stores.cold.buckets import open_bucket
from support.compose import compose_services
from support.deployment import eventually, free_port
from support.programs import ROOT
from support.stack import program

START = ROOT / "infra" / "compose" / "start-minio"
SMALL, LARGE = (random.Random(size).randbytes(size) for size in (300, 3_000_000))


@pytest.fixture(scope="module")
def services():
    return compose_services()


@pytest.fixture(autouse=True)
def credentials(services, monkeypatch):
    for name, value in services["api"]["environment"].items():
        if name.startswith("AWS_"):
            monkeypatch.setenv(name, value)


def env_of(service, name, home):
    path = f"{Path(program(name)).parent}:{os.environ['PATH']}"
    return {"PATH": path, "HOME": str(home), "AWS_EC2_METADATA_DISABLED": "true"} | service[
        "environment"
    ]


@contextmanager
def running(command, env, url):
    with subprocess.Popen(command, cwd=env["HOME"], env=env) as server:

        def answers():
            assert server.poll() is None
            with suppress(httpx.TransportError):
                return httpx.get(url).is_success

        try:
            eventually(answers, 120, 0.2)
            yield
        finally:
            server.terminate()


def minio_command(service, folder, port):
    """The folders `old` and `data` stand for its volumes."""
    (folder / "old").mkdir(exist_ok=True)
    here = {"/old": folder / "old", "/data": folder / "data", ":9000": f"127.0.0.1:{port}"}
    words = service.get("entrypoint") or ["sh", START, *service["command"]]
    return [here.get(word, word) for word in words]


@contextmanager
def minio(service, folder):
    port = free_port()
    probe = service["healthcheck"]["test"][-1].replace(":9000", f":{port}")
    with running(minio_command(service, folder, port), env_of(service, "minio", folder), probe):
        yield f"http://127.0.0.1:{port}"


@contextmanager
def seaweedfs(service, folder, ports):
    (folder / "old").mkdir(exist_ok=True)
    own = [f"-dir={folder / 'old'}", "-ip.bind=127.0.0.1", "-s3.ip.bind=127.0.0.1"]
    for name, (http, grpc) in ports.items():
        own += [f"-{name}.port={http}", f"-{name}.port.grpc={grpc}"]
    url = f"http://127.0.0.1:{ports['s3'][0]}"
    command = [program("weed"), *service["command"], *own]
    with running(command, env_of(service, "weed", folder), f"{url}/healthz"):
        yield url


def holds(folder, data):
    """MinIO removes files while we look."""
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):
                if data[100:200] in Path(parent, name).read_bytes():
                    return True
    return False


def test_the_image_has_the_minio_that_the_tests_run(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "infra")
    from local_stack.install import PACKAGES

    assert f" {PACKAGES['minio']} " in START.with_name("minio.Dockerfile").read_text()


def test_it_erases_what_is_deleted_and_admits_no_web_page(services, tmp_path):
    with minio(services["s3"], tmp_path) as url:
        bucket = open_bucket("s3://memstream/cold", url)
        objects = {"scope/small": SMALL, "scope/large": LARGE, "scope/replaced": LARGE[::-1]}
        for name, data in objects.items():
            bucket.put(name, data)
            assert bucket.get(name) == data and holds(tmp_path, data)
        bucket.delete("scope/small")
        bucket.delete("scope/large")
        bucket.put("scope/replaced", b"another")
        with pytest.raises(NotFound):
            bucket.get("scope/large")
        assert not any(holds(tmp_path / "data" / "memstream", data) for data in objects.values())

        asking = {"Origin": "https://example.org", "Access-Control-Request-Method": "GET"}
        reply = httpx.options(f"{url}/memstream", headers=asking)
        assert "access-control-allow-origin" not in reply.headers

    # Its trash is first emptied after five minutes, or when it starts again.
    with minio(services["s3"], tmp_path):
        eventually(lambda: not any(holds(tmp_path, data) for data in objects.values()), 60, 0.5)


def test_a_volume_of_0_2_0_is_refused_until_it_has_been_moved(services, tmp_path):
    moving = compose_services("move-s3.yml")
    ports = {name: (free_port(), free_port()) for name in ("s3", "master", "volume", "filer")}
    objects = {
        ("s3://memstream/cold", "scope/one.parquet"): LARGE,
        ("s3://memstream/cold", "sketches/scope/two"): SMALL,
        ("s3://a-bucket/files", "insert_log/1/2/3"): SMALL[::-1],
    }
    with seaweedfs(moving["seaweedfs"], tmp_path, ports) as old:

        def filled():
            with suppress(Unavailable):
                for (location, name), data in objects.items():
                    open_bucket(location, old).put(name, data)
                return True

        eventually(filled, 120, 0.5)

    command, env = (
        minio_command(services["s3"], tmp_path, 0),
        env_of(services["s3"], "minio", tmp_path),
    )
    refused = subprocess.run(command, env=env, capture_output=True, text=True, timeout=30)
    assert refused.returncode == 1 and "CHANGELOG.md" in refused.stderr

    move = moving["move"]
    with (
        seaweedfs(moving["seaweedfs"], tmp_path, ports) as old,
        minio(moving["s3"], tmp_path) as new,
    ):
        ends = {"RCLONE_CONFIG_OLD_ENDPOINT": old, "RCLONE_CONFIG_NEW_ENDPOINT": new}
        env = env_of(move, "rclone", tmp_path) | ends
        for _ in range(2):
            subprocess.run([*move["entrypoint"], *move["command"]], env=env, check=True)

    (tmp_path / "old").rename(tmp_path / "removed")
    with minio(services["s3"], tmp_path) as new:
        for (location, name), data in objects.items():
            assert open_bucket(location, new).get(name) == data
