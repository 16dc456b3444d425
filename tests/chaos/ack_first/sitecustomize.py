"""A broken memstream, which commits each batch before handling it. Loaded from PYTHONPATH."""

import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from memstream_workers.log.kafka.feed import Feed


def _init(feed, *arguments, init=Feed.__init__):
    init(feed, *arguments)
    handle = feed._handler.handle

    async def ack_then_handle(messages):
        await feed._app.commit_positions({m.partition: m.offset + 1 for m in messages})
        await handle(messages)

    feed._handler.handle = ack_then_handle


Feed.__init__ = _init
