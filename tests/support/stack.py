"""The real services, through infra/local-stack. Each starts when a test first asks for it."""

import json
import os
import socket
import subprocess
import sys
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

SCRIPT = Path(__file__).resolve().parents[2] / "infra" / "local-stack"
EXTERNAL = os.environ.get("MEMSTREAM_TEST_STACK") == "external"
MILVUS_SERVER = os.environ.get("MEMSTREAM_TEST_STACK") == "server"
"""Whether each stack has a Milvus server in place of Lite. That needs `local-stack isolated`."""
_VARIABLES = {
    "kafka": ("MEMSTREAM_KAFKA",),
    "milvus": ("MEMSTREAM_MILVUS",),
    "minio": ("MEMSTREAM_COLD", "MEMSTREAM_S3_ENDPOINT", "AWS_"),
}


def _script(*words):
    done = subprocess.run([sys.executable, SCRIPT, *words], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return done.stdout


def program(name):
    """The path of one that infra/local-stack installs, such as `promtool`."""
    return _script("which", name).strip()


def isolate():
    """Start this program again where a Milvus server may run, unless it is there already."""
    if len(socket.if_nameindex()) > 1:
        from memstream_workers.models.deep import DEFAULT_MODEL, ENGLISH_MODEL, load_deep_model

        for name in (DEFAULT_MODEL, ENGLISH_MODEL):
            load_deep_model(name)  # Nothing can be downloaded there.
        again = [sys.executable, *sys.orig_argv[1:]]
        os.execv(sys.executable, [sys.executable, SCRIPT, "isolated", *again])


class Stack:
    """The services are `kafka`, `milvus`, `minio` and `prometheus`.

    With `three_brokers`, `kafka` means all of `kafka1`, `kafka2` and `kafka3`.

    With `external`, they are docker-compose's, whose ports and passwords are the script's defaults.
    """

    bucket = "memstream"

    def __init__(
        self, state, *, secure=False, external=False, three_brokers=False, server=MILVUS_SERVER
    ):
        self.state = Path(state)
        self.external = external
        self.brokers = ("kafka1", "kafka2", "kafka3") if three_brokers else ("kafka",)
        self._running = set()
        self._changing = threading.Lock()
        flags = ["--secure"] * secure + ["--free-ports"] * (not external)
        flags += ["--three-brokers"] * three_brokers + ["--milvus-server"] * server
        self._env = json.loads(self._run(*flags, "env", "--json"))
        self.ports = json.loads((self.state / "stack.json").read_text())["ports"]
        # The pipe closes however the test run ends, so a killed run leaves no servers behind.
        kill_all = [sys.executable, SCRIPT, "--state", self.state, "kill"]
        self._reaper = subprocess.Popen(
            ["sh", "-c", 'read -r _; exec "$@"', "sh", *kill_all],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._reaper.communicate(b"\n")

    @property
    def kafka(self):
        self.start("kafka")
        return self._env["MEMSTREAM_KAFKA"]

    @property
    def milvus(self):
        return f"http://{self._address('milvus')}"

    @property
    def minio(self):
        return f"http://{self._address('minio')}"

    @property
    def prometheus(self):
        return f"http://{self._address('prometheus')}"

    def env(self, *services):
        """Variables for one new deployment on these services (default: Kafka, Milvus and MinIO).

        Each call gives new topics, collections and a new prefix in the bucket.
        """
        services = services or tuple(_VARIABLES)
        self.start(*services)
        name = f"t{uuid.uuid4().hex[:10]}"
        env = self._env | {
            "MEMSTREAM_KAFKA_PREFIX": name,
            "MEMSTREAM_KAFKA_PARTITIONS": "4",
            "MEMSTREAM_MILVUS_PREFIX": name,
            "MEMSTREAM_COLD": f"s3://{self.bucket}/{name}",
        }
        wanted = tuple(prefix for service in services for prefix in _VARIABLES.get(service, ()))
        return {variable: value for variable, value in env.items() if variable.startswith(wanted)}

    def scrape(self, *targets):
        """Make Prometheus scrape these `host:port`s, every second, and no others."""
        self._control("scrape", *targets)
        self.start("prometheus")

    def start(self, *services):
        with self._changing:
            if not self.external and (missing := set(services) - self._running):
                self._run("up", *sorted(missing))
                self._running |= missing

    def stop(self, service):
        self._end("down", service)

    def kill(self, service):
        self._end("kill", service)

    def _end(self, how, service):
        with self._changing:
            self._control(how, service)
            self._running.discard(service)

    def restart(self, service):
        self.stop(service)
        self.start(service)

    @contextmanager
    def reviving(self, service):
        """Meanwhile, start it again whenever it has exited by itself, as an orchestrator would."""
        over = threading.Event()

        def watch():
            while not over.wait(5):
                with self._changing:
                    if service in self._running:
                        self._control("up", service)

        with ThreadPoolExecutor(1) as thread:
            watching = thread.submit(watch)
            try:
                yield
            finally:
                over.set()
            watching.result()

    def pause(self, service):
        self._control("pause", service)

    def resume(self, service):
        self._control("resume", service)

    def _address(self, service):
        self.start(service)
        return f"127.0.0.1:{self.ports[service]}"

    def _control(self, *words):
        if self.external:
            raise RuntimeError("docker-compose's services are not ours to control; make a Stack")
        self._run(*words)

    def _run(self, *words):
        return _script("--state", self.state, *words)


@pytest.fixture(scope="session")
def stack(tmp_path_factory):
    with Stack(tmp_path_factory.mktemp("stack"), external=EXTERNAL) as services:
        yield services
