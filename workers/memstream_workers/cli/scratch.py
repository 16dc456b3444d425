"""A throwaway embedded server, for commands that should not touch anyone's data."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx

from memstream import Client
from memstream.errors import SetupError, Unavailable

_KEPT = tuple(
    f"MEMSTREAM_{name}" for name in ("MODEL", "EMBEDDINGS", "NOTE_ENCODER", "RERANK", "LLM")
)


@dataclass(frozen=True)
class Scratch:
    url: str
    pid: int


@contextmanager
def scratch_client(**settings: str) -> Iterator[Client]:
    """The client of a throwaway server. Nobody else has its key, so other users are kept out."""
    from memstream_workers.api.auth import keyfile
    from memstream_workers.domain.identity import DEFAULT_TENANT

    key, secret = keyfile.new_key(tenant=DEFAULT_TENANT, level="admin", rate_limit=0)
    with tempfile.TemporaryDirectory(prefix="memstream-") as folder:
        with keyfile.editing(file := Path(folder, "keys.json")) as keys:
            keys.append(key)
        with (
            scratch_server(keys_file=str(file), **settings) as server,
            Client(server.url, api_key=secret) as client,
        ):
            yield client


@contextmanager
def scratch_server(data: Path | None = None, /, **settings: str) -> Iterator[Scratch]:
    """It takes the models from the environment, `settings` by name, and defaults for the rest."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    env = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("MEMSTREAM_") or name.startswith(_KEPT)
    }
    settings = {"log_level": "warning", **settings}
    env |= {f"MEMSTREAM_{name.upper()}": value for name, value in settings.items()}
    if not env.get("MEMSTREAM_EMBEDDINGS_URL"):
        _download(env.get("MEMSTREAM_MODEL"))
    with tempfile.TemporaryDirectory(prefix="memstream-") as folder:
        command = [
            sys.executable,
            "-m",
            "memstream_workers",
            "serve",
            "--data",
            str(data or folder),
        ]
        with subprocess.Popen([*command, "--port", str(port)], env=env) as server:
            try:
                url = f"http://127.0.0.1:{port}"
                while not _is_ready(url):
                    if server.poll() is not None:
                        raise SetupError("the server did not start; its own error is above")
                    time.sleep(0.1)
                yield Scratch(url, server.pid)
            finally:
                server.terminate()


def _download(model: str | None) -> None:
    """The server would start without the model, and show or score less than it can do."""
    from memstream_workers.models.deep import DEFAULT_MODEL, load_deep_model, needs_download

    model = model or DEFAULT_MODEL
    if model.lower() != "none" and needs_download(model):
        print(f"Downloading {model}, this once.", file=sys.stderr)
        with suppress(Unavailable):  # The server tries too, and says why it cannot.
            load_deep_model(model)


def _is_ready(url: str) -> bool:
    with suppress(httpx.TransportError):
        return httpx.get(f"{url}/readyz", trust_env=False, verify=False).is_success
    return False
