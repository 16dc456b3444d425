"""Milvus Lite as a child process, so that it has a core and a GIL of its own."""

import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from memstream.errors import SetupError
from memstream.files import private, restrict
from memstream_workers.stores.hot.lite.address import socket_uri

SPREADS = "+spreads"
"""In the version of a Lite server that can put each row of an insert into its own bucket."""
OWN_BUCKETS = "*"
"""The partition to name for that."""
SYNCED = "+synced"
"""Ends the version of a Lite server that syncs every write."""

# Arrow's allocator, and glibc's for large blocks, would keep what each merge of files has freed.
_FRUGAL = {"ARROW_DEFAULT_MEMORY_POOL": "system", "MALLOC_MMAP_THRESHOLD_": str(1 << 20)}


class LiteProcess:
    def __init__(self, folder: Path) -> None:
        self._held = ExitStack()
        try:
            restrict(private(folder))
        except OSError as error:
            raise SetupError(f"cannot use {folder} for data: {error.strerror}") from None
        self._uri = self._held.enter_context(socket_uri(folder))
        module = "memstream_workers.stores.hot.lite"
        self._process = subprocess.Popen(
            [sys.executable, "-m", module, str(folder)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env={**_FRUGAL, **os.environ},
            # Ctrl-C must reach only the parent, which still has writes to finish.
            process_group=0,
        )

    def wait_for_uri(self) -> str:
        assert self._process.stdout is not None
        if not self._process.stdout.readline():
            raise SetupError("Milvus Lite did not start; its own error is above")
        return self._uri

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def stop(self) -> None:
        self._process.terminate()
        try:
            self._process.wait(timeout=30)
        except subprocess.TimeoutExpired:
            self._process.kill()
        self._process.communicate()
        self._held.close()
