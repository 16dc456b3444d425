"""The `memstream` command."""

import os
import sys


def main() -> None:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    # Our matrices are small, and we use the cores through threads and processes of our own.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")

    from memstream.errors import MemstreamError
    from memstream_workers.cli.app import app

    try:
        app()
    except MemstreamError as error:
        sys.exit(f"memstream: {error}")
