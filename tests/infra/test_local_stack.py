import socket
import subprocess
import sys

import httpx
import pytest

from support.logs import eventually
from support.stack import SCRIPT, Stack


@pytest.fixture
def own(tmp_path):
    with Stack(tmp_path / "a folder with spaces") as stack:
        yield stack


async def test_prometheus_scrapes_its_targets_and_survives_a_kill(own):
    def up():
        reply = httpx.get(f"{own.prometheus}/api/v1/query", params={"query": "up == 1"})
        return reply.json()["data"]["result"]

    own.scrape(f"127.0.0.1:{own.ports['prometheus']}")
    address = own.prometheus
    own.kill("prometheus")
    with pytest.raises(httpx.ConnectError):
        httpx.get(address)
    (series,) = await eventually(up)
    assert series["metric"]["job"] == "memstream"


def test_a_taken_port_is_named(own):
    with (
        socket.create_server(("127.0.0.1", own.ports["minio"])),
        pytest.raises(RuntimeError, match=f"port {own.ports['minio']}, which is in use"),
    ):
        own.start("minio")


def test_a_process_that_inherited_a_services_id_is_left_alone(own):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as stranger:
        (own.state / "kafka.pid").write_text(str(stranger.pid))
        own.kill("kafka")
        assert stranger.poll() is None


def test_an_unknown_service_is_refused(tmp_path):
    command = [sys.executable, SCRIPT, "--state", tmp_path, "up", "kafak"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 2
    assert "not one of kafka" in done.stderr
