"""Start, watch and stop the services of one state folder."""

import contextlib
import http.client
import json
import os
import random
import signal
import socket
import struct
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from local_stack import install, kafka, milvus
from local_stack.install import StackError

SERVICES = ("kafka", "milvus", "minio", "prometheus")
BROKERS = ("kafka1", "kafka2", "kafka3")
"""Where there are three, `kafka` means them all."""
OPTIONS = ("secure", "three_brokers", "milvus_server")
DEFAULT_PORTS = {
    "kafka": 9092,
    "controller": 9093,
    "ssl": 9094,
    "sasl_plaintext": 9095,
    "sasl_ssl": 9096,
    "milvus": 19530,
    "minio": 9000,
    "prometheus": 9090,
    **{name: 9192 + n for n, name in enumerate(BROKERS)},
    **{f"{name}_controller": 9292 + n for n, name in enumerate(BROKERS)},
    **{name: 19540 + n for n, name in enumerate(milvus.PORTS)},
}
BUCKET = "memstream"
S3_USER = "memstream"
S3_PASSWORD = "memstream-secret"
_INFRA = Path(__file__).resolve().parents[1]
_START_S = 180
_STOP_S = 45
# Size, then the header of an ApiVersions request: key, version, correlation id, no client id.
_KAFKA_HELLO = struct.pack(">ihhih", 10, 18, 0, 1, -1)


class Stack:
    """Ports and options are fixed when a state folder is first used, so that restarts match."""

    def __init__(self, state: Path, options: Sequence[str], *, free_ports: bool = False) -> None:
        self.state = state.resolve()
        self.state.mkdir(parents=True, exist_ok=True)
        saved = self.state / "stack.json"
        if not saved.exists():
            ports = _free_ports() if free_ports else DEFAULT_PORTS
            saved.write_text(json.dumps({"ports": ports} | dict.fromkeys(options, True)))
        config = json.loads(saved.read_text())
        self.ports: dict[str, int] = config["ports"]
        self.secure, three_brokers, self.milvus_server = (bool(config.get(o)) for o in OPTIONS)
        self.brokers = BROKERS if three_brokers else ("kafka",)
        for option in options:
            if not config.get(option):
                flag = option.replace("_", "-")
                raise StackError(f"{state} was made without --{flag}; use another --state")

    def expand(self, services: Sequence[str]) -> list[str]:
        if any(name in BROKERS and name not in self.brokers for name in services):
            raise StackError(f"{self.state} has one broker, which is named kafka")
        return [each for name in services for each in (self.brokers if name == "kafka" else [name])]

    def env(self) -> dict[str, str]:
        return {
            "MEMSTREAM_KAFKA": ",".join(f"127.0.0.1:{self.ports[name]}" for name in self.brokers),
            "MEMSTREAM_MILVUS": f"http://127.0.0.1:{self.ports['milvus']}",
            "MEMSTREAM_COLD": f"s3://{BUCKET}/cold",
            "MEMSTREAM_S3_ENDPOINT": f"http://127.0.0.1:{self.ports['minio']}",
            "AWS_ACCESS_KEY_ID": S3_USER,
            "AWS_SECRET_ACCESS_KEY": S3_PASSWORD,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def up(self, services: Sequence[str]) -> None:
        started = {name: self._spawn(name) for name in services if self.pid(name) is None}
        deadline = time.monotonic() + _START_S
        for name, process in started.items():
            while not self._ready(name):
                if process.poll() is not None or time.monotonic() > deadline:
                    log = self.state / f"{name}.log"
                    tail = log.read_text(errors="replace")[-3000:]
                    raise StackError(f"{name} did not start. The end of {log}:\n{tail}")
                time.sleep(0.1)

    def down(self, services: Sequence[str], *, kill: bool = False) -> None:
        for name in services:
            # Milvus Lite flushes on SIGINT alone; a JVM started in the background ignores it.
            polite = signal.SIGINT if name == "milvus" else signal.SIGTERM
            self.signal(name, signal.SIGKILL if kill else polite)
            self.signal(name, signal.SIGCONT)
        deadline = time.monotonic() + _STOP_S
        for name in services:
            while self.pid(name) is not None:
                if time.monotonic() > deadline:
                    self.signal(name, signal.SIGKILL)
                time.sleep(0.05)

    def signal(self, name: str, number: int) -> None:
        if (pid := self.pid(name)) is not None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)

    def pid(self, name: str) -> int | None:
        file = self.state / f"{name}.pid"
        if not file.exists():
            return None
        pid = int(file.read_text())
        # The id may have passed to another process since. Ours names its folder.
        return pid if str(self.state / name) in _command_line(pid) else None

    def _spawn(self, name: str) -> "subprocess.Popen[bytes]":
        # A killed process can lose its command line a moment before its sockets.
        deadline = time.monotonic() + 3
        while not _is_free(self.ports[name]):
            if time.monotonic() > deadline:
                raise StackError(f"{name} needs port {self.ports[name]}, which is in use")
            time.sleep(0.1)
        folder = self.state / name
        folder.mkdir(exist_ok=True)
        env = {
            **os.environ,
            "MINIO_ROOT_USER": S3_USER,
            "MINIO_ROOT_PASSWORD": S3_PASSWORD,
            "MINIO_UPDATE": "off",
            "MINIO_BROWSER": "off",
        }
        command = self._command(name, folder, env)
        with (self.state / f"{name}.log").open("ab") as log:
            process = subprocess.Popen(
                [str(word) for word in command],
                cwd=folder,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        (self.state / f"{name}.pid").write_text(str(process.pid))
        return process

    def _command(self, name: str, folder: Path, env: dict[str, str]) -> list[object]:
        port = self.ports[name]
        if name in self.brokers:
            return kafka.command(folder, self.brokers, self.ports, self.secure)
        if name == "milvus" and self.milvus_server:
            return milvus.command(folder, self.ports, env)
        if name == "milvus":
            flags = ("--data", folder, "--port", port)
            return [_python(), "-m", "memstream_workers", "milvus-lite", *flags]
        if name == "minio":
            (folder / "data" / BUCKET).mkdir(parents=True, exist_ok=True)
            flags = ("--address", f"127.0.0.1:{port}", "--certs-dir", folder / "certs")
            return [install.program("minio"), "server", *flags, folder / "data"]
        return [
            install.program("prometheus"),
            f"--config.file={self._prometheus_config(folder)}",
            f"--storage.tsdb.path={folder / 'data'}",
            f"--web.listen-address=127.0.0.1:{port}",
        ]

    def _prometheus_config(self, folder: Path) -> Path:
        targets = self.state / "targets.json"
        if not targets.exists():
            self.set_targets([])
        own = self.state / "rules.yml"
        discovery = {"files": [str(targets)], "refresh_interval": "1s"}
        config = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [str(own if own.exists() else _INFRA / "prometheus" / "*.rules.yml")],
            "scrape_configs": [{"job_name": "memstream", "file_sd_configs": [discovery]}],
        }
        path = folder / "prometheus.yml"
        path.write_text(json.dumps(config, indent=2))
        return path

    def set_targets(self, targets: Sequence[str]) -> None:
        draft = self.state / "targets.tmp"
        draft.write_text(json.dumps([{"targets": list(targets)}]))
        draft.replace(self.state / "targets.json")

    def _ready(self, name: str) -> bool:
        path = {"minio": "/minio/health/cluster", "prometheus": "/-/ready"}.get(name)
        port = self.ports[name]
        if name == "milvus" and self.milvus_server:
            path, port = "/healthz", self.ports["metrics_port"]
        try:
            if path:
                server = http.client.HTTPConnection("127.0.0.1", port, timeout=2)
                with contextlib.closing(server):
                    server.request("GET", path)
                    return server.getresponse().status == 200
            with socket.create_connection(("127.0.0.1", port), timeout=2) as peer:
                if name in self.brokers:
                    peer.sendall(_KAFKA_HELLO)
                    return bool(peer.recv(4))
                return True
        except (OSError, http.client.HTTPException):
            return False


def _python() -> Path | str:
    """The interpreter that has memstream: the active environment's, or else the checkout's."""
    local = _INFRA.parent / ".venv" / "bin" / "python"
    return local if sys.prefix == sys.base_prefix and local.exists() else sys.executable


def _command_line(pid: int) -> str:
    if not Path("/proc/self").exists():
        ps = ["ps", "-ww", "-o", "command=", "-p", str(pid)]
        return subprocess.run(ps, capture_output=True, text=True).stdout
    try:
        return os.fsdecode(Path(f"/proc/{pid}/cmdline").read_bytes())
    except OSError:
        return ""


def _free_ports() -> dict[str, int]:
    # Below the range of outgoing connections, which could take a port before its service starts.
    candidates = random.sample(range(20000, 32000), 200)
    return dict(zip(DEFAULT_PORTS, filter(_is_free, candidates), strict=False))


def _is_free(port: int) -> bool:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return False
    return True
