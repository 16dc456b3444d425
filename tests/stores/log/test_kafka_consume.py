"""The ways in which Faust and consumer groups lose records."""

import asyncio
import random
import socket
import subprocess
import sys

import pytest
import uvloop

from memstream.errors import Unavailable
from memstream.kafka import BoundedProducer, Connection, Outgoing
from memstream_workers.app.connections import open_log
from memstream_workers.app.settings import Settings
from memstream_workers.stores.log.kafka.consumer import Consumer
from memstream_workers.stores.log.kafka.faust_app import StreamApp
from support.logs import RecordingSink, drained, eventually, numbered, record, running


def test_a_connection_lost_under_uvloop_is_an_outage():
    async def write_after_the_close():
        ours, theirs = socket.socketpair()
        theirs.close()
        _, writer = await asyncio.open_connection(sock=ours)
        writer.close()
        await writer.wait_closed()
        with Connection(Settings(kafka="127.0.0.1")).translated():
            writer.write(b"late")

    with pytest.raises(Unavailable):
        uvloop.run(write_after_the_close())


async def test_faust_can_load_its_driver():
    app = StreamApp(["any"], {"group_id": "any"}, listener=None)
    assert app.transport.driver_version.startswith("aiokafka=")


def test_faust_and_aiokafka_are_imported_only_by_those_who_need_them():
    check = (
        "import sys, memstream.producer; assert 'aiokafka' not in sys.modules;"
        "import memstream_workers.stores.log.kafka.log; assert 'faust' not in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


async def test_faust_alone_delivers_a_plain_stream_undecodable_records_included(
    log, settings, monkeypatch
):
    async def refuse(*_):
        raise AssertionError("the feed had to read for itself")

    monkeypatch.setattr(Consumer, "_read_missed", refuse)
    monkeypatch.setattr(Consumer, "_audit", lambda *_: asyncio.sleep(0))
    writer = BoundedProducer(Connection(settings))
    values = [b"\xff{", None, b"", b"last"]
    await writer.write([Outgoing(settings.log_topic, value, b"key", 0) for value in values])
    await writer.close()
    sink = RecordingSink()
    async with running(log.consume(sink)):
        await drained(log)
    assert [entry.value for entry in sink.entries] == [b"\xff{", b"", b"", b"last"]


async def test_a_partition_that_awaits_its_turn_is_not_fetched_twice(settings, opened, monkeypatch):
    async def refuse(*_):
        raise AssertionError("the feed had to read for itself")

    log = await opened(open_log(settings.model_copy(update={"batch_size": 5})))
    sink = RecordingSink(before=lambda _: asyncio.sleep(0.05))
    async with running(log.consume(sink)) as consuming:
        await log.append(numbered(12))
        await drained(log)
        monkeypatch.setattr(Consumer, "_read_missed", refuse)
        await log.append(numbered(300, start=12))
        await eventually(lambda: consuming.done() or len(sink.entries) == 312)
        assert not consuming.done()


async def test_records_that_faust_drops_are_read_again(log, monkeypatch):
    chance, deliver = random.Random(7), Consumer.on_message

    async def lossy(feed, message):
        if chance.random() > 0.2 and b"the tail" not in message.value:
            await deliver(feed, message)

    monkeypatch.setattr(Consumer, "on_message", lossy)
    sink = RecordingSink()
    async with running(log.consume(sink)):
        await log.append(numbered(200))
        await drained(log)
        await log.append([record("the tail")])
        await drained(log)
    assert sorted(sink.texts) == sorted([*map(str, range(200)), "the tail"])
    for partition, end in (await log.ends()).items():
        assert [e.offset for e in sink.entries if e.partition == partition] == list(range(end))


async def test_workers_that_come_and_go_on_uncommitted_partitions_skip_nothing(settings, opened):
    settings = settings.model_copy(update={"batch_size": 5})
    logs = [await opened(open_log(settings)) for _ in range(2)]
    first, second = (RecordingSink(before=lambda _: asyncio.sleep(0.05)) for _ in logs)
    await logs[0].append(numbered(600))
    async with running(logs[0].consume(first)):
        await asyncio.sleep(0.2)
        async with running(logs[1].consume(second)):
            await eventually(lambda: len(second.entries) > 20)
            before = first.assignments
        assert len({entry.partition for entry in second.entries}) <= 2
        await eventually(lambda: first.assignments > before)
        first.before = None
        await drained(logs[0])
    assert set(map(int, first.texts + second.texts)) == set(range(600))


async def test_copies_of_a_role_divide_the_partitions_evenly(settings, opened):
    logs = [await opened(open_log(settings)) for _ in range(2)]
    shares = [await log.share("refine") for log in logs]
    other_role = await logs[1].share("tiering")

    def owned(share):
        return {partition for partition in range(4) if share(partition)}

    await eventually(lambda: [len(owned(share)) for share in shares] == [2, 2])
    assert owned(shares[0]) | owned(shares[1]) == owned(other_role) == {0, 1, 2, 3}
    await logs[1].close()
    await eventually(lambda: len(owned(shares[0])) == 4)
