"""Whether a process can do its work."""

import asyncio
import shutil
from pathlib import Path

from memstream.errors import Unavailable
from memstream_workers.scopes.feed import Announcements
from memstream_workers.stores.hot.store import HotStore
from memstream_workers.stores.log.base import Log
from memstream_workers.support import progress

_TIMEOUT_S = 3
_LEAST_FREE_BYTES = 4 << 20


async def check_ready(log: Log, feed: Announcements, hot: HotStore, folder: Path | None) -> None:
    """Raises Unavailable, naming what is at fault. `folder` holds the embedded parts, if any."""
    if folder is not None and shutil.disk_usage(folder).free < _LEAST_FREE_BYTES:
        raise Unavailable("the data folder's disk is full")
    waiting_for = "the log"
    try:
        async with asyncio.timeout(_TIMEOUT_S):
            await feed.subscribed()
            await log.check_writable()
            waiting_for = "Milvus"
            await asyncio.to_thread(hot.answer)
    except TimeoutError:
        raise Unavailable(f"{waiting_for} does not answer") from None
    if roles := progress.stalled():
        raise Unavailable(f"no progress is being made by {' or '.join(roles)}: see the log")
