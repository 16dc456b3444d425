"""Where the change feed is kept: the interface, and the embedded log's table."""

import sqlite3
import time
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple, Protocol

from memstream.changes import MAX_CHANGES, ChangeEvent
from memstream_workers.stores.log.database import Database

READ_BYTES = 1 << 20
_EXPIRED_AT_ONCE = 5000

Entries = dict[int, list[tuple[int, bytes]]]
"""By partition, each event's offset and JSON."""


class Kept(NamedTuple):
    id: str
    """Changes when the feed is made anew, and its offsets start again."""
    spans: dict[int, range]


class ChangeStore(Protocol):
    """Every method raises Unavailable if the log is out of reach."""

    async def publish(self, events: Sequence[ChangeEvent]) -> None:
        """Returns once all are durable, in order within each scope."""

    async def kept(self, scope_key: str | None = None) -> Kept:
        """The offsets of this scope's partition, or of every partition."""

    async def read(self, spans: dict[int, range]) -> Entries:
        """About `READ_BYTES` from the starts of these spans, none of which is empty."""

    async def expire(self) -> None:
        """Drop the events whose retention has ended."""


class SqliteChanges:
    """Row `n` has offset `n - 1`. It keeps no scope's name, so an erasure leaves none here."""

    def __init__(self, db: Database, retention_s: float) -> None:
        self._db = db
        self._retention_s = retention_s

    async def publish(self, events: Sequence[ChangeEvent]) -> None:
        # The log is replayed at each start. OR IGNORE would use up an offset for each repeat.
        query = """INSERT INTO changes SELECT NULL, ?1, ?2, ?3
            WHERE NOT EXISTS (SELECT 1 FROM changes WHERE id = ?1)"""
        now = time.time()
        rows = ((e.id, now, e.model_dump_json(exclude={"subject"}).encode()) for e in events)
        await self._db.write(query, *rows)

    async def kept(self, scope_key: str | None = None) -> Kept:
        ((log_id, first, end),) = await self._db.read(
            """SELECT log, (SELECT min(n) FROM changes),
            (SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'changes')
            FROM identity"""
        )
        return Kept(log_id[:12].lower(), {0: range(end if first is None else first - 1, end)})

    async def read(self, spans: dict[int, range]) -> Entries:
        def read(db: sqlite3.Connection) -> Entries:
            query = "SELECT n - 1, value FROM changes WHERE n > ? AND n <= ? ORDER BY n LIMIT ?"
            entries, size = [], 0
            for offset, value in db.execute(query, (spans[0].start, spans[0].stop, MAX_CHANGES)):
                entries.append((offset, value))
                if (size := size + len(value)) >= READ_BYTES:
                    break
            return {0: entries}

        return await self._db.run(read)

    async def expire(self) -> None:
        """From the front alone, and a little at a time, since appends wait meanwhile."""
        cutoff, query = time.time() - self._retention_s, "SELECT n, time FROM changes ORDER BY n"
        while True:
            oldest = await self._db.read(f"{query} LIMIT ?", _EXPIRED_AT_ONCE)
            if not (expired := list(takewhile(lambda row: row[1] <= cutoff, oldest))):
                return
            await self._db.write("DELETE FROM changes WHERE n <= ?", (expired[-1][0],))
            await self._db.empty_write_ahead_file()
