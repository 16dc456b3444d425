"""Divide the log's partitions among the copies of a role, by membership of a group."""

import asyncio
from collections.abc import Iterable
from typing import Any

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition
from aiokafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor

from memstream.errors import SetupError
from memstream.kafka import Connection
from memstream_workers.stores.log.kafka.broker import Broker
from memstream_workers.stores.log.kafka.options import KafkaSettings
from memstream_workers.stores.log.kafka.tasks import persist, stop_within


def group_options(connection: Connection, group: str, session_s: float) -> dict[str, Any]:
    return connection.options | {
        "group_id": group,
        "enable_auto_commit": False,
        "auto_offset_reset": "earliest",
        "partition_assignment_strategy": [RoundRobinPartitionAssignor],
        "session_timeout_ms": int(session_s * 1000),
        # A member hears of a rebalance by its heartbeat.
        "heartbeat_interval_ms": 500,
        # A join waits for the group's silent members to expire.
        "rebalance_timeout_ms": int(session_s * 1000),
        "request_timeout_ms": int((session_s + connection.timeout_s) * 1000),
        # Partitions added to a source topic are noticed this soon.
        "metadata_max_age_ms": 30_000,
    }


class Membership(ConsumerRebalanceListener):  # type: ignore[misc]
    """A member that is assigned partitions and reads none of them."""

    def __init__(self, connection: Connection, topic: str, group: str, session_s: float) -> None:
        self._connection = connection
        self._topic = topic
        self._options = group_options(connection, group, session_s)
        self._owned: set[int] = set()
        self._joined = asyncio.Event()
        self._denied: SetupError | None = None
        self._task = asyncio.create_task(self._stay())

    async def joined(self, timeout_s: float) -> None:
        with self._connection.translated():
            await asyncio.wait_for(self._joined.wait(), timeout_s)
        if self._denied:
            raise self._denied

    def owns(self, partition: int) -> bool:
        if self._denied:
            raise self._denied
        return partition in self._owned

    async def leave(self) -> None:
        self._task.cancel()
        await asyncio.wait([self._task])

    def on_partitions_revoked(self, revoked: Iterable[TopicPartition]) -> None:
        self._owned = set()

    def on_partitions_assigned(self, assigned: Iterable[TopicPartition]) -> None:
        self._consumer.pause(*assigned)
        self._owned = {partition.partition for partition in assigned}
        self._joined.set()

    async def _stay(self) -> None:
        try:
            await persist(self._attend)
        except SetupError as error:
            self._denied = error
            self._joined.set()

    async def _attend(self) -> None:
        self._consumer = AIOKafkaConsumer(**self._options)
        try:
            with self._connection.translated():
                await self._consumer.start()
                self._consumer.subscribe([self._topic], listener=self)
                while True:
                    # A member that stops polling is taken for stuck, and leaves.
                    await self._consumer.getmany(timeout_ms=1000)
        finally:
            self._owned = set()
            await stop_within(self._consumer.stop())


async def count_copies(settings: KafkaSettings, roles: Iterable[str]) -> tuple[dict[str, int], int]:
    """How many copies run each role, and how many partitions the log's topic has."""
    broker = Broker(Connection(settings))
    try:
        await broker.start()
        copies = {role: await broker.members(settings.group(role)) for role in roles}
        state = (await broker.describe([settings.log_topic])).get(settings.log_topic)
        return copies, state.partitions if state else 0
    finally:
        await broker.close()
