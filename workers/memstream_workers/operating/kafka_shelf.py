"""The dead-letter topic as a `Shelf`."""

from collections.abc import AsyncIterator

from aiokafka import TopicPartition

from memstream._kafka import Connection
from memstream.errors import InvalidInput
from memstream_workers.log.kafka.broker import Broker
from memstream_workers.log.kafka.reader import read
from memstream_workers.log.kafka.wire import decode_letter
from memstream_workers.operating.shelf import Place, Shelf, Shelved
from memstream_workers.settings import Settings

_READ_BYTES = 16 << 20


class KafkaShelf(Shelf):
    def __init__(self, settings: Settings) -> None:
        self._topic = settings.dead_topic
        self.broker = Broker(Connection(settings))

    async def spans(self) -> dict[int, range]:
        partitions = await self.broker.partitions([self._topic])
        starts, ends = await self.broker.starts(partitions), await self.broker.ends(partitions)
        return {each.partition: range(starts[each], ends[each]) for each in partitions}

    async def read(self, partition: int, span: range) -> AsyncIterator[Shelved]:
        where = TopicPartition(self._topic, partition)
        while span:
            messages, reached = await read(
                self.broker.connection, {where: span}, max_bytes=_READ_BYTES
            )
            span = range(reached[where], span.stop)
            for message in messages:
                try:
                    letter = decode_letter(message.value)
                except InvalidInput:
                    continue
                yield Place(partition, message.offset), letter
