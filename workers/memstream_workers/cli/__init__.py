"""The `memstream` command."""

import os
import sys

# -P: a project that has a module of one of our names must not be run in our place.
ITSELF = [sys.executable, "-P", "-m", "memstream_workers"]


def main() -> None:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    # Our matrices are small, and we use the cores through threads and processes of our own.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")

    # An agent waits for the hook at every step, and takes Typer's exit status 2 for a veto.
    if sys.argv[1:2] == ["hook"] and "--help" not in sys.argv:
        run_hook(sys.argv[2:])
        return

    from memstream.errors import MemstreamError
    from memstream_workers.cli.app import app

    try:
        app()
    except MemstreamError as error:
        sys.exit(f"memstream: {error}")


def run_hook(arguments: list[str]) -> None:
    from memstream.plugin import _hook

    _hook.main(arguments, [*ITSELF, "serve"])
