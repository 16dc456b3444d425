"""`memstream milvus-lite` runs one Milvus Lite for the processes of a cluster."""

import subprocess
import sys
from contextlib import closing

from pymilvus import MilvusClient

from support.deployment import clean_env, free_port


def test_the_command_starts_serves_and_stops(tmp_path):
    port = free_port()
    command = [sys.executable, "-m", "memstream_workers", "milvus-lite"]
    flags = ["--data", tmp_path / "milvus", "--port", str(port)]
    with subprocess.Popen(
        [*command, *flags], env=clean_env(), cwd=tmp_path, stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            uri = server.stdout.readline().strip()
            assert uri == f"http://127.0.0.1:{port}"
            with closing(MilvusClient(uri)) as milvus:
                milvus.create_collection("pots", dimension=2)
                milvus.insert("pots", [{"id": 7, "vector": [0.0, 1.0]}])
                assert [row["id"] for row in milvus.get("pots", [7])] == [7]
            server.terminate()
            assert server.wait(timeout=60) == 0
        finally:
            server.kill()
