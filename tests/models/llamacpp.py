"""llama.cpp's server, from conda-forge unless it is installed."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx

from support.deployment import eventually


def _server_program():
    if found := shutil.which("llama-server"):
        return found
    sys.path.append(str(Path(__file__).resolve().parents[2] / "infra"))
    from local_stack import install

    return install.conda("llama.cpp") / "bin" / "llama-server"


def finish(writer):
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@contextmanager
def serve(gguf_file, port, *options):
    """Yields the base URL."""
    command = [_server_program(), "-m", gguf_file, *options]
    command += ["--host", "127.0.0.1", "--port", str(port), "--threads", "1", "--parallel", "1"]
    # Spare threads spin while they wait, which is ruinous on a busy machine.
    env = os.environ | {f"{pool}_NUM_THREADS": "1" for pool in ("OMP", "MKL", "OPENBLAS")}
    log_file = gguf_file.with_suffix(".log")
    with log_file.open("wb") as log:
        server = subprocess.Popen(command, stdout=log, stderr=log, env=env)

    def ready():
        assert server.poll() is None, log_file.read_text()[-2000:]
        try:
            return httpx.get(f"http://127.0.0.1:{port}/health", verify=False).status_code == 200
        except httpx.TransportError:
            return False

    try:
        eventually(ready, every_s=0.1)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        server.kill()
        server.wait()
