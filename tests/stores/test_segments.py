"""A cold segment holds each memory once, for any Parquet reader and for reads by byte range."""

import random

import pyarrow.parquet as pq
import pytest

from memstream_workers.domain.identity import memory_key
from memstream_workers.domain.memory import Content, Header, PackedMemory
from memstream_workers.index.segment import IndexSegment
from memstream_workers.stores.cold.buckets import Folder
from memstream_workers.stores.cold.segments import ColdStore, Damaged, path

KEY = "a" * 32


def memories(count, text_bytes):
    rng, found = random.Random(1), []
    for n in range(count):
        header = Header(memory_key(str(n)), n, n, "0" * 24, 0, 0)
        text, metadata = rng.randbytes(text_bytes).hex(), {"窯": [n]} if n % 2 else {}
        content = Content(str(n), text, n or None, metadata=metadata, pinned=n % 3 == 0)
        found.append(PackedMemory(header, content, None))
    return found


@pytest.fixture
def cold(tmp_path):
    return ColdStore(Folder(tmp_path), None)


def test_a_text_is_stored_once_where_a_parquet_reader_finds_it(cold, tmp_path):
    written = memories(100, 5000)
    segment = cold.write(KEY, written, indexed=False)
    table = pq.read_table(tmp_path / path(KEY, segment.name))
    assert table["text"].to_pylist() == [each.content.text for each in written]
    assert 100 * 5000 < segment.size < 1.2 * 100 * 5000


@pytest.mark.parametrize("indexed", [False, True])
def test_a_few_rows_are_read_by_byte_range(cold, monkeypatch, indexed):
    segment = cold.write(KEY, written := memories(1000, 50), indexed=indexed)
    reader, held = cold.indexed(KEY, segment.name)
    assert isinstance(held, IndexSegment) if indexed else held == written
    assert cold.is_outdated(KEY, segment.name) is not indexed
    read, get = [], cold.bucket.get
    monkeypatch.setattr(cold.bucket, "get", lambda *given: read.append(get(*given)) or read[-1])
    slots = [0, 63, 64, 500, 999]
    assert reader.rows(slots) == [written[slot] for slot in slots]
    assert len(read) == 3 and sum(map(len, read)) < segment.size / 3


def test_any_damaged_byte_of_a_block_is_noticed(cold, tmp_path):
    segment = cold.write(KEY, memories(70, 20), indexed=False)
    reader, file = cold.indexed(KEY, segment.name).reader, tmp_path / path(KEY, segment.name)
    data, span = file.read_bytes(), segment.blocks().span(1, 1)
    for at in [*range(span.start, span.stop, 7), span.stop - 1]:
        file.write_bytes(data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :])
        with pytest.raises(Damaged, match="corrupt"):
            reader.rows([69])
