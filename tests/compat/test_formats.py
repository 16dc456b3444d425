"""What a later release stored is refused clearly."""

import sqlite3
from contextlib import closing

import pytest

from memstream.errors import InvalidInput, SetupError
from memstream_workers.app.connections import open_log
from memstream_workers.app.settings import Settings
from memstream_workers.domain import records, rows
from memstream_workers.domain.documents import Checkpoint
from memstream_workers.domain.identity import Scope
from memstream_workers.domain.memory import Content
from memstream_workers.domain.note import Statement
from memstream_workers.domain.packing import unpack
from memstream_workers.services.admin.backup.validation import read_piece
from memstream_workers.stores.cold import segments
from memstream_workers.stores.hot.milvus import Milvus
from memstream_workers.stores.hot.store import HotStore

NEWER = "newer memstream|upgrade memstream"


def test_a_newer_record_export_vector_note_or_document_is_refused():
    record = records.encode(records.Touch.of(Scope("t", "s"), 0, keys=[]))
    note = Statement(id="n", text="x", kind="fact", time=0).content()
    metadata = note.metadata | {"internal": note.metadata["internal"] | {"format": 99}}
    for read in (
        lambda: records.decode(b"\x63" + record[1:]),
        lambda: records.decode(record.replace(b"Touch", b"Later")),
        lambda: unpack(b"\x63" + bytes(20)),
        lambda: Statement.of(Content("n", "x", 0, metadata=metadata)),
        lambda: Checkpoint.among({Checkpoint.name: {"format": 99}}),
    ):
        with pytest.raises(SetupError, match=NEWER):
            read()
    with pytest.raises(InvalidInput, match=NEWER):
        read_piece(b'{"type": "memstream.export", "format": 99, "created": "another type"}\n???')


async def test_a_newer_log_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "log.sqlite")) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(SetupError, match=NEWER):
        await open_log(Settings(data=tmp_path)).start()


def test_newer_rows_are_refused(lite, monkeypatch):
    with closing(Milvus(lite[0])) as milvus:
        with monkeypatch.context() as later_release:
            later_release.setattr(rows, "FORMAT", 99)
            HotStore(milvus, "newer", None).open()
        with pytest.raises(SetupError, match=NEWER):
            HotStore(milvus, "newer", None).open()


def test_an_upgrade_raises_the_format_so_that_the_release_before_refuses_it(lite, monkeypatch):
    with closing(Milvus(lite[0])) as milvus:

        def opened_by(format_):
            monkeypatch.setattr(rows, "FORMAT", format_)
            (hot := HotStore(milvus, "upgraded", None)).open()
            return hot

        today = rows.FORMAT
        opened_by(today - 1).arrange(1)
        opened_by(today)
        assert opened_by(today - 1).stored_format() == today - 1
        opened_by(today).arrange(1)
        with pytest.raises(SetupError, match=NEWER):
            opened_by(today - 1)


async def test_a_newer_segment_is_refused(bench, monkeypatch):
    await bench.send({"id": "a", "text": "Said."})
    with monkeypatch.context() as later_release:
        later_release.setattr(segments, "FORMAT", 99)
        await bench.tier(after_days=31)
    result = await bench.search("said")
    assert result.partial and "newer memstream" in result.warnings[0]
