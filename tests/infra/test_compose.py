"""docker-compose.yml, as far as it can be checked without a Docker engine."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from memstream_workers.app.process import _STOP_DEADLINE_S
from memstream_workers.app.settings import Settings, load_settings
from support.compose import compose_services
from support.stack import Stack, program

ROOT = Path(__file__).resolve().parents[2]
ROLES = ("ingest", "refine", "tiering", "dreaming")


@pytest.fixture(scope="module")
def services():
    return compose_services()


def test_every_service_is_pinned_probed_and_on_loopback(services):
    others = {"api", "kafka", "milvus", "etcd", "s3", "prometheus", "grafana"}
    assert set(services) == others | set(ROLES)
    for name, service in services.items():
        assert "build" in service or re.search(r":v?\d+(\.\d+)+$", service["image"])
        assert service["healthcheck"]["test"], name
        assert any(volume["type"] == "volume" for volume in service["volumes"]), name
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", ())), name
        for volume in service["volumes"]:
            assert volume["type"] == "volume" or Path(volume["source"]).exists()


def test_each_role_runs_and_can_be_scaled(services):
    for role in ROLES:
        assert services[role]["command"] == ["worker", role]
        assert not {"ports", "container_name"} & set(services[role])


def test_memstream_accepts_its_environment(services, monkeypatch):
    environment = services["api"]["environment"]
    for name in [name for name in os.environ if name.startswith("MEMSTREAM_")]:
        monkeypatch.delenv(name)
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    assert load_settings().kafka in services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]


def test_the_environment_names_only_declared_settings(services):
    declared = {f"MEMSTREAM_{name.upper()}" for name in Settings.model_fields}
    named = {name for name in services["api"]["environment"] if name.startswith("MEMSTREAM_")}
    assert named - declared == set()


def test_no_store_but_kafka_is_published(services):
    published = {name for name, service in services.items() if "ports" in service}
    assert published == {"api", "kafka", "prometheus", "grafana"}


def test_our_processes_get_the_time_that_they_take_to_stop(services):
    for name in ("api", *ROLES):
        minutes, seconds = re.fullmatch(
            r"(?:(\d+)m)?(\d+)s", services[name]["stop_grace_period"]
        ).groups(0)
        assert 60 * int(minutes) + int(seconds) > _STOP_DEADLINE_S


def test_an_external_stack_points_at_these_services(tmp_path):
    services = compose_services("test-ports.yml")
    with Stack(tmp_path, external=True) as stack:
        for name in ("kafka", "milvus", "s3", "prometheus"):
            (port,) = services[name]["ports"]
            assert int(port["published"]) == stack.ports["minio" if name == "s3" else name]
        password = services["s3"]["environment"]["MINIO_ROOT_PASSWORD"]
        assert stack.env("minio")["AWS_SECRET_ACCESS_KEY"] == password


def test_milvus_keeps_its_write_ahead_log_on_its_own_volume(services):
    environment, (volume,) = services["milvus"]["environment"], services["milvus"]["volumes"]
    assert environment["WOODPECKER_STORAGE_TYPE"] == "local"
    assert Path(environment["WOODPECKER_STORAGE_ROOTPATH"]).is_relative_to(volume["target"])


def test_milvus_ticks_as_often_as_the_server_that_is_measured(services, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "infra")
    from local_stack.milvus import TICK_MS

    assert services["milvus"]["environment"]["PROXY_TIMETICKINTERVAL"] == str(TICK_MS)


def test_only_the_images_build_stage_has_a_compiler():
    _, building, running = (ROOT / "infra" / "Dockerfile").read_text().split("\nFROM ")
    assert building.index("build-essential") < building.index("uv pip install")
    assert "build-essential" not in running


def test_prometheus_accepts_its_configuration():
    config = ROOT / "infra" / "prometheus" / "prometheus.yml"
    done = subprocess.run([program("promtool"), "check", "config", config], capture_output=True)
    assert done.returncode == 0, done.stdout + done.stderr
