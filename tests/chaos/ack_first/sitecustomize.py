"""A broken ingest, which commits each record on receipt. Python loads this from PYTHONPATH."""

import os
from contextlib import suppress

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from aiokafka.errors import KafkaError

from memstream_workers.log.kafka.feed import Feed


async def _ack_first(feed, message, on_message=Feed.on_message):
    if message.partition.topic.endswith(".log"):
        with suppress(KafkaError):
            await feed._app.commit_positions({message.partition: message.offset + 1})
    await on_message(feed, message)


Feed.on_message = _ack_first
