"""A source topic's tombstones, from the record to the rows, however often intake repeats itself."""

import json
import random

import pytest
from aiokafka import TopicPartition

from memstream_workers.domain.identity import memory_key
from memstream_workers.domain.records import Forget
from memstream_workers.services.write.pacing import Pacing
from memstream_workers.stores.log.kafka.intake import Reading
from memstream_workers.stores.log.kafka.reader import Message
from memstream_workers.stores.log.kafka.sources import SourceTopic

MAPPING = {name: {"expr": f"key().{name}"} for name in ("scope", "session", "id")} | {
    "text": "text"
}


class Partition:
    """An id's session is its first letter."""

    def __init__(self, bench, forgets="id", number=0):
        self.bench, self.messages = bench, []
        self.partition, self.name = TopicPartition("chat", number), f"chat:{number}@1"
        self.source = SourceTopic(topic="chat", mapping=MAPPING, tombstones=f"forget_{forgets}")

    def produce(self, id_, text):
        key = json.dumps({"scope": self.bench.scope.name, "session": id_[0], "id": id_}).encode()
        value = text and json.dumps({"text": text}).encode()
        offset, now = len(self.messages), self.bench.clock.now
        self.messages.append(Message(self.partition, offset, now, value, (), key))

    async def forward(self, start=0, stop=None):
        now, reading = self.bench.clock.now, Reading(None, redact=True)
        read = [reading.of(self.source, each, self.name, now) for each in self.messages[start:stop]]
        items = [(self.bench.scope, item) for _, item in read]
        await Pacing(self.bench.parts.submitter).forward(items, now)


@pytest.mark.parametrize(("forgets", "letters"), [("id", 2), ("session", 1), ("scope", 0)])
async def test_the_topics_order_decides_through_repeats_and_replays(bench, forgets, letters):
    rng, topic, expected = random.Random(forgets), Partition(bench, forgets), {}
    for step in range(12):
        unread = len(topic.messages)
        for _ in range(rng.randint(1, 5)):
            id_ = rng.choice(["a1", "a2", "b1", "b2"])
            topic.produce(id_, text := rng.choice([None, "same", f"at {step}", f"in {step}"]))
            if text:
                expected[id_] = text
            else:
                expected = {k: v for k, v in expected.items() if k[:letters] != id_[:letters]}
        await topic.forward(rng.randint(0, unread))
        # An evicted worker's batch arrives late, and may end on a tombstone.
        start = rng.randrange(len(topic.messages))
        await topic.forward(start, start + rng.randint(1, 3))
        if step % 4 == 3:
            await bench.restart()
        assert await bench.texts() == expected


@pytest.mark.parametrize("forgets", ["id", "session", "scope"])
async def test_a_tombstone_reaches_the_cold_tier_and_acts_only_once(bench, forgets):
    topic = Partition(bench, forgets)
    topic.produce("a1", "secret")
    await topic.forward()
    await bench.tier(after_days=400)
    assert await bench.tiers() == {"a1": "cold"}
    topic.produce("a1", None)
    await topic.forward(1)
    await bench.tier(after_days=1)
    assert (await bench.texts(), bench.objects()) == ({}, [])
    await bench.send({"id": "a1", "session": "a", "text": "written over HTTP since"})
    await topic.forward()
    assert await bench.texts() == {"a1": "written over HTTP since"}


async def test_a_tombstone_upholds_an_earlier_forget_against_other_partitions(bench):
    behind, ahead = Partition(bench, number=0), Partition(bench, number=1)
    behind.produce("a1", "sent before the forget")
    await bench.append(Forget, keys=[memory_key("a1")], source_ends={behind.name: 1})
    ahead.produce("a1", None)
    await ahead.forward()
    await behind.forward()
    assert await bench.texts() == {}


async def test_an_expiry_upholds_an_earlier_forget_of_the_same_id(bench):
    behind = Partition(bench)
    behind.produce("a1", "sent before the forget")
    await bench.append(Forget, keys=[memory_key("a1")], source_ends={behind.name: 1})
    await bench.send({"id": "a1", "text": "written since", "ttl": "1d"})
    await bench.tier(after_days=2)
    await bench.restart()
    await behind.forward()
    assert await bench.texts() == {}
