"""Real memstream processes for tests, embedded or as a cluster."""

import os
import signal
import socket
import subprocess
import sys
import time
import uuid
from pathlib import Path

import httpx
from prometheus_client.parser import text_string_to_metric_families

from memstream import Client

SHARED = Path(__file__).resolve().parents[3] / "shared" / "data"
COMMAND = [sys.executable, "-m", "memstream_workers"]
# Each new client loads the CA bundle, which is slow and of no use on loopback.
_HTTP = httpx.Client(verify=False, limits=httpx.Limits(max_keepalive_connections=0))


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(check, timeout_s=60, every_s=0.05):
    """Poll until `check` returns something true, and return that."""
    deadline = time.monotonic() + timeout_s
    while not (result := check()):
        assert time.monotonic() < deadline, f"still false after {timeout_s} s: {check}"
        time.sleep(every_s)
    return result


def clean_env(**settings):
    """This environment without its memstream settings, and with these: `model="none"`."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("MEMSTREAM_")}
    return env | {f"MEMSTREAM_{name.upper()}": str(value) for name, value in settings.items()}


class Process:
    """One `memstream serve` or `memstream worker ROLE`."""

    def __init__(self, words, env, folder):
        self.words, self.env, self.port = list(words), dict(env), free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.log_file = Path(folder) / f"{'-'.join(words)}-{uuid.uuid4().hex[:6]}.log"
        self.popen = None

    def start(self):
        with self.log_file.open("ab") as log:
            self.popen = subprocess.Popen(
                [*COMMAND, *self.words, "--port", str(self.port)],
                env=self.env,
                cwd=self.log_file.parent,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        return self

    def wait_ready(self):
        def ready():
            assert self.popen.poll() is None, f"{self.words} exited:\n{self.log()}"
            try:
                return _HTTP.get(f"{self.url}/readyz", timeout=10).status_code == 200
            except httpx.TransportError:
                return False

        eventually(ready, timeout_s=180, every_s=0.2)
        return self

    def log(self):
        return self.log_file.read_text()

    def metric(self, name, **labels):
        """The sum of the samples with this name and these labels."""
        families = text_string_to_metric_families(_HTTP.get(f"{self.url}/metrics", timeout=30).text)
        return sum(
            sample.value
            for family in families
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        )

    def kill(self):
        self.popen.kill()
        self.popen.wait()

    def stop(self):
        if self.popen.poll() is None:
            self.popen.send_signal(signal.SIGCONT)
            self.popen.terminate()
        return self.popen.wait(timeout=60)


class Deployment:
    """A server and its workers. `settings` are MEMSTREAM_* variables, in lower case.

    With a `stack` it is a cluster, and each of `workers` is one process's roles, such as
    "refine tiering". Without one, it is embedded.
    """

    def __init__(self, folder, stack=None, workers=("ingest refine tiering dreaming",), **settings):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.data = self.folder / "data"
        self.stack = stack
        self.env = clean_env(data=self.data, **settings)
        if stack is not None:
            self.env = stack.env() | self.env
        self.api = Process(["serve"], self.env, self.folder)
        self.workers = []
        self._roles = workers if stack is not None else ()
        self.url = self.api.url
        self.client = Client(self.url)
        self.http = httpx.Client(base_url=self.url, timeout=120, verify=False)

    def __enter__(self):
        try:
            self.api.start()
            for roles in self._roles:
                self.add_worker(roles)
            for process in self.processes:
                process.wait_ready()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.client.close()
        self.http.close()
        for process in self.processes:
            process.kill()

    @property
    def processes(self):
        return [self.api, *self.workers]

    def add_worker(self, roles):
        self.workers.append(Process(["worker", *roles.split()], self.env, self.folder).start())
        return self.workers[-1]

    def restart(self, *, kill=False, **settings):
        """Stop every process, then start each again with these settings changed."""
        for process in self.processes:
            process.kill() if kill else process.stop()
        self.env |= {f"MEMSTREAM_{name.upper()}": str(value) for name, value in settings.items()}
        for process in self.processes:
            process.env = dict(self.env)
            process.start()
        for process in self.processes:
            process.wait_ready()

    def send_refined(self, *events):
        """Refining runs on spare CPU, so on a busy machine it outlasts one request's wait."""
        named = [{"id": uuid.uuid4().hex} | event for event in events]
        eventually(lambda: not self.client.send(named, wait="refined").pending, 240)

    def metric(self, name, **labels):
        """Summed over the live processes."""
        live = (process for process in self.processes if process.popen.poll() is None)
        return sum(process.metric(name, **labels) for process in live)

    def cli(self, *words, **options):
        """Run a client command against this deployment."""
        env = self.env | {"MEMSTREAM_URL": self.url} | options.pop("env", {})
        command = [*COMMAND, *map(str, words)]
        return subprocess.run(command, env=env, capture_output=True, text=True, **options)
