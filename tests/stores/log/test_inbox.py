"""Batches keep each partition's order, and a flood in one partition delays no other."""

import random

import pytest
from aiokafka import TopicPartition

from memstream_workers.stores.log.kafka.inbox import Inbox
from memstream_workers.stores.log.kafka.reader import Message

FLOODED, ALSO_FLOODED, QUIET = (TopicPartition("events", n) for n in range(3))


async def test_a_quiet_partition_goes_ahead_and_the_flooded_take_turns():
    inbox = Inbox(100, 1 << 20, 0)
    for partition in (FLOODED, ALSO_FLOODED):
        for offset in range(300):
            inbox.put(Message(partition, offset, None, b"flood"))
    inbox.put(Message(QUIET, 0, None, b"one"))
    assert inbox.crowded() == {FLOODED, ALSO_FLOODED}
    first, second = await inbox.take(0), await inbox.take(0)
    assert [message.partition for message in first] == [QUIET] + [FLOODED] * 99
    assert [message.partition for message in second] == [ALSO_FLOODED] * 100


@pytest.mark.parametrize("seed", range(5))
async def test_every_message_comes_once_in_order_and_within_the_limits(seed):
    rng, inbox = random.Random(seed), Inbox(40, 1000, 0)
    sent, got = ({each: [] for each in (FLOODED, ALSO_FLOODED, QUIET)} for _ in range(2))

    async def take():
        batch = await inbox.take(0)
        assert len(batch) <= 40 and sum(message.size for message in batch[:-1]) < 1000
        for message in batch:
            got[message.partition].append(message)
        return batch

    for _ in range(60):
        partition = rng.choice(list(sent))
        for _ in range(rng.choice([1, 2, 70])):
            value = rng.choice([None, b"small", b"large" * 100])
            sent[partition].append(Message(partition, len(sent[partition]), None, value))
            inbox.put(sent[partition][-1])
        await take()
    while await take():
        pass
    assert got == sent and not inbox.is_full() and not inbox.crowded()
