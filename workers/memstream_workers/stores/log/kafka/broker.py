"""Questions and orders to the cluster: topics, offsets and trimming.

These are plain protocol requests. aiokafka's admin client would create a topic by asking about
it, and reads a coordinator's error as "nothing committed".
"""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from aiokafka import AIOKafkaClient, TopicPartition, errors
from aiokafka.client import CoordinationType
from aiokafka.protocol.admin import (
    CreateTopicsRequest,
    DeleteRecordsRequest,
    DescribeConfigsRequest,
    DescribeGroupsRequest,
)
from aiokafka.protocol.commit import OffsetFetchRequest
from aiokafka.protocol.metadata import MetadataRequest
from aiokafka.protocol.offset import OffsetRequest

from memstream.errors import SetupError, Unavailable
from memstream.kafka import Connection
from memstream_workers.stores.log.kafka.topic_ids import TopicIdRequest

T = TypeVar("T")
Positions = dict[TopicPartition, int]

_EARLIEST, _LATEST = -2, -1
_TOPIC_RESOURCE = 2
_UNSEEN = (errors.UnknownTopicOrPartitionError.errno, errors.TopicAuthorizationFailedError.errno)


@dataclass(frozen=True, slots=True)
class TopicState:
    partitions: int
    replicas: int
    in_sync: int
    """Of the partition that has fewest."""


class Broker:
    """Every call raises Unavailable after the time-out, or SetupError if Kafka denies it."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._client = AIOKafkaClient(**connection.options)
        self._leaders: dict[TopicPartition, int] = {}
        self._coordinators: dict[str, int] = {}
        self.stamps: dict[str, str] = {}
        """By topic, what each commit carries, so that one meant for an earlier topic is told."""

    async def start(self) -> None:
        try:
            with self.connection.translated():
                async with asyncio.timeout(self.connection.timeout_s):
                    await self._client.bootstrap()
        except Unavailable:
            await self.connection.explain_refusal()
            raise

    async def close(self) -> None:
        await self._client.close()

    @property
    def size(self) -> int:
        return len(self._client.cluster.brokers())

    async def describe(self, topics: Iterable[str]) -> dict[str, TopicState]:
        """Leaves out the topics that are missing or hidden from us."""
        names = list(topics)
        return await self._ask(lambda: self._describe(names))

    async def awaited(self, topics: Iterable[str]) -> dict[str, TopicState]:
        """As `describe`, for topics that exist. A broker may be late to hear of a new one."""
        names = list(topics)

        async def ask() -> dict[str, TopicState]:
            found = await self._describe(names)
            if missing := set(names) - set(found):
                raise errors.UnknownTopicOrPartitionError(*missing)
            return {name: found[name] for name in names}

        return await self._ask(ask) if names else {}

    async def partitions(self, topics: Iterable[str]) -> list[TopicPartition]:
        found = (await self.awaited(topics)).items()
        return [TopicPartition(topic, n) for topic, state in found for n in range(state.partitions)]

    async def topic_id(self, topic: str) -> str:
        """Empty if the broker gives its topics none."""

        async def ask() -> str:
            try:
                reply = await self._send(TopicIdRequest(topic))
            except NotImplementedError:
                return ""
            _check(reply.error_code, topic)
            low: int = reply.topic_id[1]
            return f"{low % (1 << 64):x}" if low else ""

        return await self._ask(ask)

    async def create(
        self, topic: str, partitions: int, replicas: int, config: Mapping[str, str]
    ) -> None:
        request = CreateTopicsRequest(
            create_topic_requests=[(topic, partitions, replicas, [], list(config.items()))],
            timeout=int(self.connection.timeout_s * 1000),
            validate_only=False,
        )

        async def ask() -> None:
            controller = self._client.cluster.controller
            reply = await self._send(request, controller.nodeId if controller else None)
            _, code, *message = reply.topic_errors[0]
            error = errors.for_code(code)
            if error.retriable:
                raise error
            if code and error is not errors.TopicAlreadyExistsError:
                raise SetupError(
                    f"the topic {topic} is missing or hidden, and Kafka refuses to create it "
                    f"({(message and message[0]) or error.__name__}); "
                    "`memstream topics` prints the topics and ACLs to ask for"
                )

        await self._ask(ask)

    async def config(self, topic: str) -> dict[str, str] | None:
        """The topic's effective settings, or None if we may not read them."""

        async def ask() -> dict[str, str] | None:
            reply = await self._send(DescribeConfigsRequest([(_TOPIC_RESOURCE, topic, None)]))
            code, _, _, _, entries = reply.resources[0]
            if code == errors.TopicAuthorizationFailedError.errno:
                return None
            _check(code, topic)
            return {name: value for name, value, *_ in entries}

        return await self._ask(ask)

    async def starts(self, partitions: Iterable[TopicPartition]) -> Positions:
        return await self._offsets(list(partitions), _EARLIEST, stable=False)

    async def ends(
        self, partitions: Iterable[TopicPartition], *, stable: bool = False
    ) -> Positions:
        """With `stable`, each end stops short of any open transaction."""
        return await self._offsets(list(partitions), _LATEST, stable=stable)

    async def committed(self, group: str, partitions: Iterable[TopicPartition]) -> Positions:
        """Leaves out the partitions that the group never committed, or did with another stamp."""
        return {
            partition: offset
            for partition, (offset, stamp) in (await self.commits(group, partitions)).items()
            if stamp in ("", self.stamps.get(partition.topic, stamp))
        }

    async def commits(
        self, group: str, partitions: Iterable[TopicPartition]
    ) -> dict[TopicPartition, tuple[int, str]]:
        """Each offset with its stamp."""
        wanted = defaultdict(list)
        for topic, number in partitions:
            wanted[topic].append(number)

        async def ask() -> dict[TopicPartition, tuple[int, str]]:
            reply = await self._send_for(group, OffsetFetchRequest(group, list(wanted.items())))
            _check(getattr(reply, "error_code", 0), group)
            found = {}
            for topic, rows in reply.topics:
                for number, offset, stamp, code in rows:
                    _check(code, topic)
                    if offset >= 0:
                        found[TopicPartition(topic, number)] = offset, stamp or ""
            return found

        return await self._ask(ask) if wanted else {}

    async def members(self, group: str) -> int:
        async def ask() -> int:
            reply = await self._send_for(group, DescribeGroupsRequest([group]))
            code, _, _, _, _, members, *_ = reply.groups[0]
            _check(code, group)
            return len(members)

        return await self._ask(ask)

    async def delete_below(self, positions: Positions) -> None:
        async def ask() -> None:
            for leader, topics in (await self._by_leader(positions)).items():
                request = DeleteRecordsRequest(topics, int(self.connection.timeout_s * 1000))
                for topic, rows, *_ in (await self._send(request, leader)).topics:
                    for _, _, code, *_ in rows:
                        _check(code, topic)

        await self._ask(ask)

    async def _offsets(
        self, partitions: list[TopicPartition], which: int, *, stable: bool
    ) -> Positions:
        async def ask() -> Positions:
            positions = {}
            for leader, topics in (await self._by_leader(dict.fromkeys(partitions, which))).items():
                reply = await self._send(OffsetRequest(-1, int(stable), topics), leader)
                for topic, rows in reply.topics:
                    for number, code, _, offset in rows:
                        _check(code, topic)
                        positions[TopicPartition(topic, number)] = offset
            return positions

        return await self._ask(ask)

    async def _by_leader(self, values: Positions) -> dict[int, list[tuple[str, Any]]]:
        if not values.keys() <= self._leaders.keys():
            await self._describe(list({partition.topic for partition in values}))
        grouped: dict[int, dict[str, list[tuple[int, int]]]] = defaultdict(dict)
        for partition, value in values.items():
            if (leader := self._leaders.get(partition, -1)) < 0:
                raise errors.LeaderNotAvailableError(partition.topic)
            grouped[leader].setdefault(partition.topic, []).append((partition.partition, value))
        return {leader: list(topics.items()) for leader, topics in grouped.items()}

    async def _describe(self, topics: list[str]) -> dict[str, TopicState]:
        reply = await self._send(MetadataRequest(topics, allow_auto_topic_creation=False))
        # The client needs only the brokers, and would log each missing topic as an error.
        described, reply.topics = reply.topics, []
        self._client.cluster.update_metadata(reply)
        found = {}
        for code, topic, _, rows in described:
            if code in _UNSEEN:
                continue
            _check(code, topic)
            self._leaders |= {TopicPartition(topic, row[1]): row[2] for row in rows}
            replicas, in_sync = (min(len(row[column]) for row in rows) for column in (3, 4))
            found[topic] = TopicState(len(rows), replicas, in_sync)
        return found

    async def _send(self, request: Any, node: int | None = None) -> Any:
        return await self._client.send(
            self._client.get_random_node() if node is None else node, request
        )

    async def _send_for(self, group: str, request: Any) -> Any:
        if group not in self._coordinators:
            found = await self._client.coordinator_lookup(CoordinationType.GROUP, group)
            self._coordinators[group] = found
        return await self._send(request, self._coordinators[group])

    async def _ask(self, question: Callable[[], Awaitable[T]]) -> T:
        """Retry while leaders and coordinators move, until the time-out."""
        with self.connection.translated():
            last: Exception = TimeoutError()
            try:
                async with asyncio.timeout(self.connection.timeout_s):
                    while True:
                        try:
                            return await question()
                        except errors.KafkaError as error:
                            if not error.retriable:
                                raise
                            last = error
                        self._leaders.clear()
                        self._coordinators.clear()
                        await asyncio.sleep(0.2)
            except TimeoutError:
                raise last from None


def _check(code: int, name: str) -> None:
    if code:
        raise errors.for_code(code)(name)
