"""Looking for text in files, however they encode it."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from memstream_workers.stores.cold import segment_index


def files_holding(folder, *needles):
    """The files under a folder that hold any needle, raw or once decoded."""
    found = []
    for path in sorted(filter(Path.is_file, folder.rglob("*"))):
        # A live server may remove a file at any moment.
        with suppress(FileNotFoundError):
            forms = list(_forms(path))
            if any(needle.encode() in form for needle in needles for form in forms):
                found.append(path.relative_to(folder))
    return found


def _forms(path):
    data = path.read_bytes()
    yield data
    with suppress(ValueError):
        yield segment_index.unsealed(data)
    if ends := segment_index.ends(data):
        blocks = segment_index.blocks_of(data, *ends)
        yield segment_index.unsealed(data[ends[0] : ends[1]]) if ends[0] < ends[1] else b""
        yield msgspec.json.encode(blocks.read(data, 0, range(blocks.first_rows[-1])))
    if data.startswith(b"PAR1") and data.endswith(b"PAR1"):
        yield _strings(pq.ParquetFile(pa.BufferReader(data)).read())
    elif data.startswith(b"\xff\xff\xff\xff"):
        # An Arrow stream that is still being written has no end marker.
        with suppress(pa.ArrowInvalid, OSError):
            yield from map(_strings, pa.ipc.open_stream(data))
    elif data.startswith(b"SQLite format 3"):
        with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as db:
            for (table,) in db.execute(
                "SELECT name FROM sqlite_master WHERE type = 'table'"
            ).fetchall():
                for row in db.execute(f"SELECT * FROM {table}").fetchall():
                    yield from (cell for cell in row if isinstance(cell, bytes))


def _strings(table):
    texts = (column for column in table.columns if "string" in str(column.type))
    return "\n".join(str(value) for column in texts for value in column.to_pylist()).encode()
