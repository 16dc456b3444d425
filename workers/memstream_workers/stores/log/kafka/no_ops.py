"""No-op records, which have no content.

A broker needs one after the last real record of a partition before it can safely delete that.
"""

import asyncio
from collections.abc import Callable, Sequence

from aiokafka import TopicPartition

from memstream.kafka import BoundedProducer, Outgoing
from memstream_workers.stores.log.base import NO_OP
from memstream_workers.stores.log.kafka.broker import Broker, Positions
from memstream_workers.stores.log.kafka.tasks import persist

_LEAST_S, _MOST_S = 1, 600


class NoOps:
    def __init__(self, broker: Broker, writer: BoundedProducer, topic: str) -> None:
        self._broker = broker
        self._writer = writer
        self._topic = topic
        self._latest: Positions = {}

    async def keep_rolling(self, owned: Callable[[], Positions]) -> None:
        """Append a no-op now and then to each owned partition that was ever written.

        A broker deletes only whole segment files, and never the one that it is writing. It starts
        a new one only on an append, so a quiet partition would keep forgotten text for ever.
        """

        async def append_to_owned() -> float:
            await self._append([partition for partition, cursor in owned().items() if cursor])
            segment_ms = int((await self._broker.config(self._topic) or {}).get("segment.ms", 0))
            return max(_LEAST_S, min(_MOST_S, segment_ms / 1000 or _MOST_S))

        while True:
            await asyncio.sleep(await persist(append_to_owned))

    async def trim(self, below: Positions) -> None:
        """Delete the records below these offsets, but leave a no-op rather than nothing.

        A replica that is trimmed to its end forgets its leader's epoch when it restarts, and cuts
        itself back to a high watermark that may be seconds old. If it then leads, as it can once
        every broker was killed, it gives out offsets a second time.
        """
        starts, ends = await self._broker.starts(below), await self._broker.ends(below)
        below = {
            tp: min(at, ends[tp] - (self._latest.get(tp) == ends[tp] - 1))
            for tp, at in below.items()
        }
        below = {tp: at for tp, at in below.items() if at > starts[tp]}
        await self._append([tp for tp, at in below.items() if at == ends[tp]])
        await self._broker.delete_below(below)

    async def _append(self, partitions: Sequence[TopicPartition]) -> None:
        no_ops = [Outgoing(self._topic, NO_OP, partition=tp.partition) for tp in partitions]
        self._latest.update(zip(partitions, await self._writer.write(no_ops), strict=True))
