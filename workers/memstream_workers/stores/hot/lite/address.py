"""Where the embedded Milvus Lite listens: on a socket in its folder, which others cannot enter."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

from memstream.errors import SetupError

SOCKET = "lite.sock"
# A socket's path may have 107 bytes on Linux, and 103 on macOS.
_MAX_PATH_BYTES = 103


@contextmanager
def socket_uri(folder: Path) -> Iterator[str]:
    """For this process alone, and only until the block ends."""
    path = os.fsencode(folder.absolute() / SOCKET)
    if len(path) <= _MAX_PATH_BYTES:
        yield f"unix:{quote(path)}"
        return
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        # Linux gives each open folder a short name.
        if not (short := Path(f"/proc/self/fd/{descriptor}")).is_dir():
            raise SetupError(
                f"the path of {folder / SOCKET} is over the {_MAX_PATH_BYTES} bytes that this "
                "system allows a socket; name the data folder by a shorter link"
            )
        yield f"unix:{short / SOCKET}"
    finally:
        os.close(descriptor)
