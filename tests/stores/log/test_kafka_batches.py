"""aiokafka's fetcher, on batches as a broker would serve them."""

import pytest
from aiokafka import TopicPartition
from aiokafka.consumer import fetcher
from aiokafka.record.default_records import _DefaultRecordBatchBuilderPy
from aiokafka.record.memory_records import MemoryRecords

from memstream_workers.stores.log.kafka import batches  # noqa: F401 (it mends the fetcher)


class BadKey(str):
    """Python's Kafka clients take only text for a key, and encode it themselves."""

    def encode(self, *_):
        return b"\xff\xfe"


def fetched(records):
    partition = TopicPartition("events", 0)
    found = fetcher.PartitionRecords(partition, records, [], 0, None, None, True, 1)
    return [(record.offset, record.value, record.headers) for record in found]


@pytest.mark.parametrize("codec", [0, 1], ids=["plain", "gzip"])
def test_a_header_key_that_is_not_utf_8_costs_no_record(codec):
    builder = _DefaultRecordBatchBuilderPy(2, codec, 0, -1, -1, -1, 1 << 20)
    value = b"said " * 100
    for offset, key in enumerate(["k", BadKey(), "k"]):
        builder.append(offset, 1, None, value, [(key, b"x")])
    data = bytes(builder.build())
    with pytest.raises(UnicodeDecodeError):
        fetched(MemoryRecords(data))
    keys = enumerate(["k", "\ufffd\ufffd", "k"])
    assert fetched(fetcher.MemoryRecords(data)) == [(n, value, ((key, b"x"),)) for n, key in keys]
