"""Shared deployments. Starting one takes seconds, so prefer these, each test in its own `scope`."""

import os
import uuid
from pathlib import Path

import pytest

from support.deployment import Deployment, Process

pytest_plugins = ["support.stack", "support.bench", "support.keyed"]

os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    HF_HUB_DISABLE_TELEMETRY="1",
    LANGSMITH_TRACING="false",
    OPENAI_AGENTS_DISABLE_TRACING="1",
    ORT_DISABLE_TELEMETRY="1",
)

# A memory is due to go cold after a second, but moves only when a test calls `tier`.
SHARED_SETTINGS = {"cold_after": "1s", "tier_every": "1d"}


# What `--quick` runs: these folders and files, but not the tests that use one of these fixtures.
QUICK = {
    "context",
    "docs",
    "domain",
    "extraction",
    "index",
    "ranking",
    "streams",
    "support",
    "text",
}
QUICK |= {"test_fuzzing.py", "test_patterns.py"}
SERVERS = {"stack", "lite", "embedded", "deployment", "own_server"}
# Nearly every test there starts a hook or a server as a process.
NOT_QUICK = Path(__file__).parent / "streams" / "connecting"


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="only the tests that need no service")


def pytest_configure(config):
    if config.getoption("quick"):
        Process.start = lambda _: pytest.fail("under --quick, a server needs a fixture of SERVERS")


def pytest_ignore_collect(collection_path, config):
    is_other = collection_path.parent == Path(__file__).parent and collection_path.name not in QUICK
    return (config.getoption("quick") and (is_other or collection_path == NOT_QUICK)) or None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    if config.getoption("quick"):
        items[:] = [item for item in items if SERVERS.isdisjoint(item.fixturenames)]
    for item in items:
        given = item.callspec.params.get("deployment") if hasattr(item, "callspec") else None
        if "cluster" in (given, *item.fixturenames):
            item.add_marker("cluster")
            item.add_marker(pytest.mark.xdist_group("cluster"))
        elif item.get_closest_marker("milvus"):
            item.add_marker(pytest.mark.xdist_group("milvus"))
    # Once started, this deployment takes a fifth of a core until the run ends.
    late = {item.path for item in items if "site" in item.fixturenames}
    items.sort(key=lambda item: item.path in late)


@pytest.fixture(scope="session")
def embedded(tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("embedded"), **SHARED_SETTINGS) as running:
        yield running


@pytest.fixture(scope="session")
def cluster(tmp_path_factory, stack):
    """Kafka, Milvus and MinIO, with two ingest workers."""
    workers = ("ingest refine", "ingest tiering dreaming")
    with Deployment(
        tmp_path_factory.mktemp("cluster"), stack, workers, **SHARED_SETTINGS
    ) as running:
        yield running


@pytest.fixture(params=["embedded", "cluster"])
def deployment(request):
    """Runs the test on each."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def scope():
    return f"scope-{uuid.uuid4().hex[:12]}"


@pytest.fixture(scope="session")
def note_model():
    from memstream_workers.models.note_model import NoteModel

    return NoteModel()
