"""The Faust app that joins a consumer group and streams its records.

Faust's own acks are off. They cover events whose handling failed, and they stall or skip at the
unused offsets of compacted and transactional topics. The `Listener` commits instead.

Faust starts four tasks for each message, which costs more than storing an event. So each of its
messages carries a whole run of a partition's records.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, Protocol

import aiokafka
import faust
from aiokafka import TopicPartition
from faust.app.base import BootStrategy
from faust.transport.drivers import aiokafka as driver

from memstream.errors import SetupError, Unavailable
from memstream.kafka import Connection
from memstream_workers.stores.log.kafka.broker import Positions
from memstream_workers.stores.log.kafka.reader import Message
from memstream_workers.stores.log.kafka.tasks import stop_within

_STOP_S = 5
_SILENT_S = 60
_CROWDED_S = 0.05

# Faust's classes log every step of their lives under the name of their subclass's module.
logging.getLogger(__name__).setLevel(logging.ERROR)


class Listener(Protocol):
    async def on_assigned(self, partitions: set[TopicPartition]) -> None: ...

    async def on_revoked(self) -> None: ...

    async def on_message(self, message: Message) -> None: ...

    def crowded(self) -> set[TopicPartition]:
        """Those to hold back for now."""

    def positions(self) -> Positions:
        """Where each assigned partition is to be read from."""


class _Thread(driver.AIOKafkaConsumerThread):
    def _create_worker_consumer(self, transport: Any) -> aiokafka.AIOKafkaConsumer:
        # Faust has no setting that hides aborted transactions from a plain consumer.
        options = self.app.consumer_options  # type: ignore[attr-defined]
        return aiokafka.AIOKafkaConsumer(
            **options, isolation_level="read_committed", max_poll_records=500
        )

    async def getmany(self, active_partitions: Any, timeout: float) -> Any:
        crowded = self.app.listener.crowded()  # type: ignore[attr-defined]
        # aiokafka would take an empty set for all partitions.
        if not (wanted := active_partitions - crowded):
            await asyncio.sleep(_CROWDED_S)
            return {}
        fetched = await super().getmany(wanted, _CROWDED_S if crowded else timeout)
        return {partition: [run] for partition, run in fetched.items()}

    async def call_thread(self, fun: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Faust's version queues calls behind one another, and loses them when cancelled."""

        async def call() -> Any:
            result = fun(*args, **kwargs)
            return await result if isinstance(result, Awaitable) else result

        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(call(), self.thread_loop))


class _Consumer(driver.Consumer):
    def _new_consumer_thread(self) -> _Thread:
        return _Thread(self, loop=self.loop, beacon=self.beacon)

    def _to_message(self, tp: Any, record: Any) -> Any:
        partition, carrier = TopicPartition(*tp), super()._to_message(tp, record[-1])
        run = [Message.of(partition, each) for each in record]
        carrier.key, carrier.value, carrier.headers = None, None, {"run": run}  # type: ignore[dict-item]
        return carrier

    async def perform_seek(self) -> None:
        """Faust's version leaves a never-committed partition where it was, past dropped records."""
        positions = self.app.listener.positions()  # type: ignore[attr-defined]
        assigned = self.assignment()
        await self.seek_wait({tp: offset for tp, offset in positions.items() if tp in assigned})

    def on_buffer_full(self, tp: Any) -> None:
        """A full buffer already blocks the fetcher. Faust would also make it sleep a second."""

    def verify_event_path(self, now: float, tp: Any) -> None:
        """Faust would log that it has committed nothing."""


class _Transport(driver.Transport):
    Consumer = _Consumer


class _ConsumeOnly(BootStrategy):
    enable_kafka_producer = False
    enable_web = False


class StreamApp(faust.App):
    """Build it inside the running loop. It runs once."""

    BootStrategy = _ConsumeOnly

    def __init__(self, topics: Iterable[str], options: dict[str, Any], listener: Listener) -> None:
        super().__init__(
            options["group_id"],
            loop=asyncio.get_running_loop(),
            store="memory://",
            web_enabled=False,
            key_serializer="raw",
            value_serializer="raw",
            topic_allow_declare=False,
            topic_disable_leader=True,
            stream_buffer_maxsize=16,
            stream_recovery_delay=0,
            stream_wait_empty=False,
        )
        self.consumer_options = options
        self.listener = listener
        self.on_partitions_assigned.connect(self._assigned)
        self.on_partitions_revoked.connect(self._revoked)

        @self.agent(self.topic(*topics, acks=False), name="stream")
        async def stream(records: Any) -> None:
            async for event in records.noack().events():
                for message in event.message.headers["run"]:
                    await listener.on_message(message)

    async def run_until_crash(self, connection: Connection) -> None:
        """Raises Unavailable, after which a new app may do better, or SetupError."""
        starting = asyncio.create_task(self.start())
        try:
            with connection.translated():
                while not self.crashed:
                    await asyncio.sleep(0.5)
                    if starting.done():
                        starting.result()
                    await self._raise_group_errors()
                raise self._crash_reason or RuntimeError("no reason was given")
        except (SetupError, Unavailable):
            raise
        except Exception as error:
            raise Unavailable(f"Faust stopped: {type(error).__name__}") from error
        finally:
            await stop_within(self.stop(), _STOP_S)
            starting.cancel()

    async def commit_positions(self, positions: dict[TopicPartition, tuple[int, str]]) -> None:
        """Raises KafkaError, for one thing if the group has moved on without this member."""
        await self._on_consumer(lambda consumer: consumer.commit(positions))

    async def _raise_group_errors(self) -> None:
        """aiokafka halts a member until its error is collected, and Faust never collects one."""

        def collect(consumer: Any) -> None:
            if consumer and consumer._coordinator:
                consumer._coordinator.check_errors()

        if not self.crashed:
            async with asyncio.timeout(_SILENT_S):
                await self._on_consumer(collect)

    async def _on_consumer(self, action: Callable[[Any], Any]) -> None:
        thread = self.consumer._thread  # type: ignore[attr-defined]
        try:
            await thread.call_thread(action, thread._consumer)
        except asyncio.CancelledError:
            # A stopping thread cancels its calls, which must not end the caller's task.
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            raise aiokafka.errors.KafkaError("the consumer has stopped") from None

    async def _assigned(self, _app: Any, /, *signalled: Any, **_: Any) -> None:
        await self.listener.on_assigned({TopicPartition(*tp) for tp in signalled[0]})

    async def _revoked(self, _app: Any, /, *_signalled: Any, **_: Any) -> None:
        await self.listener.on_revoked()

    def _new_transport(self) -> _Transport:
        return _Transport(self.conf.broker_consumer, self)

    def _create_directories(self) -> None:
        """There are no tables, and a worker's folder may be read-only."""
