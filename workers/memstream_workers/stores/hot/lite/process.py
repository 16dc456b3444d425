"""Milvus Lite as a child process, so that it has a core and a GIL of its own."""

import os
import subprocess
import sys
from pathlib import Path

from memstream.errors import SetupError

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
        uri: str = self._process.stdout.readline().strip()
        if not uri:
            raise SetupError("Milvus Lite did not start; its own error is above")
        return uri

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
