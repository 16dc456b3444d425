"""The embedded log: one partition in a SQLite file, synced before each ack.

Nothing records what was applied. Whatever has not been trimmed is replayed at start, because
Milvus Lite may have lost it.
"""

import asyncio
import contextlib
import sqlite3
import time
from collections.abc import AsyncIterator, Sequence
from pathlib import Path

import msgspec

from memstream.errors import Unavailable
from memstream_workers.domain.log import (
    Address,
    Applied,
    DeadLetter,
    LogEntry,
    LogSurvey,
    Mark,
    Offsets,
    Unapplied,
    in_generation,
    plain,
)
from memstream_workers.domain.records import Events, Record, encode
from memstream_workers.stores.log.base import (
    NO_OP,
    Batching,
    Follower,
    Forward,
    Log,
    Rewind,
    Share,
    Sink,
    Trim,
)
from memstream_workers.stores.log.changes import SqliteChanges
from memstream_workers.stores.log.database import FORMAT, Database
from memstream_workers.support import metrics, progress
from memstream_workers.support.retry import until_available

_MAX_BATCH_BYTES = 8 << 20
_CONFIRM_EVERY_S = _ASK_EVERY_S = 0.2
_IDLE_S = 10


class SqliteLog(Log):
    """Row `n` has offset `n - 1`."""

    partitions = 1

    def __init__(self, folder: Path, batching: Batching, max_bytes: int, changes_s: float) -> None:
        """`changes_s` is the change feed's retention."""
        self._db = Database(folder / "log.sqlite")
        self._changes = SqliteChanges(self._db, changes_s)
        self.changes = self._changes if changes_s else None
        self._batching = batching
        self._max_bytes = max_bytes
        self._followers: list[Follower] = []
        self._appended = asyncio.Event()
        self._queued: list[tuple[list[tuple[int, bytes]], asyncio.Future[int]]] = []
        self._committer: asyncio.Task[None] | None = None
        self._start = self._acked = self._end = self._unapplied_bytes = 0
        self._delivered = 0
        """Ahead of the acks while the sink holds records."""
        self._redoing: int | None = None
        """During a rewind, the first offset that is yet to be applied again."""

    async def start(self) -> None:
        await self._db.open()
        query = "SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'log'"
        ((self._end,),) = await self._db.read(query)
        ((first, self._unapplied_bytes),) = await self._db.read(
            "SELECT min(n), coalesce(sum(length(value)), 0) FROM log"
        )
        self._start = self._acked = self._delivered = self._end if first is None else first - 1

    async def survey(self) -> LogSurvey:
        ((log_id, store),) = await self._db.read("SELECT log, store FROM identity")
        return LogSurvey(str(self._db.path), log_id, store, {0: range(self._start, self._end)})

    async def enter(self, mark: Mark) -> None:
        await self._db.write("UPDATE identity SET store = ?", (mark.store,))
        await self._db.read(f"PRAGMA user_version = {FORMAT}")
        self.generation = mark.generation

    async def close(self) -> None:
        if self._committer is not None:
            await self._committer
        await self._db.close()

    async def append(self, records: Sequence[Record]) -> Offsets:
        rows = [(_events_in(record), encode(record)) for record in records]
        if not rows:
            return {}
        self._check_room()
        done = asyncio.get_running_loop().create_future()
        self._queued.append((rows, done))
        if self._committer is None or self._committer.done():
            self._committer = asyncio.create_task(self._commit_queued())
        return self._offsets(await asyncio.shield(done))

    def _offsets(self, end: int) -> Offsets:
        return in_generation(self.generation, {0: end})

    def _check_room(self) -> None:
        if self._unapplied_bytes >= self._max_bytes:
            raise Unavailable(
                f"the log is full: {self._unapplied_bytes:,} bytes await ingest, "
                f"and MEMSTREAM_LOG_MAX_BYTES is {self._max_bytes:,}"
            )

    async def check_writable(self) -> None:
        self._check_room()
        await self._db.check_writable()

    async def _commit_queued(self) -> None:
        """Appends that arrive during one sync share the next."""
        while self._queued:
            group, self._queued = self._queued, []
            try:
                await self._insert([row for rows, _ in group for row in rows])
            except Exception as error:
                for _, done in group:
                    done.set_exception(error)
            else:
                for rows, done in group:
                    self._end += len(rows)
                    self._unapplied_bytes += sum(len(value) for _, value in rows)
                    done.set_result(self._end)
                self._appended.set()

    async def _insert(self, rows: list[tuple[int, bytes]]) -> None:
        now = time.time()
        numbered = [(n, now, *row) for n, row in enumerate(rows, self._end + 1)]
        await self._db.write("INSERT INTO log VALUES (?, ?, ?, ?)", *numbered)

    async def consume(self, sink: Sink, forward: Forward | None = None) -> None:
        # If the feed was turned off, this is what empties it.
        await until_available("ingest", self._changes.expire)
        with progress.watching("ingest"):
            await self._consume(sink)

    async def _consume(self, sink: Sink) -> None:
        assigned = sink.assign()
        offset = self._acked if self._redoing is None else self._redoing
        held: Offsets = {}
        while True:
            offset = max(offset, self._start)  # It may have been trimmed as a rewind began.
            entries = await self._next_batch(offset, _ASK_EVERY_S if held else _IDLE_S)
            try:
                held = await assigned.apply(entries) if entries or held else {}
            except Rewind:
                assigned, offset = sink.assign(), self._start
                self._redoing = offset
                continue
            progress.made("ingest")
            offset = entries[-1].offset + 1 if entries else offset
            fresh = (entry for entry in entries if entry.offset >= self._delivered)
            self._unapplied_bytes -= sum(len(entry.value) for entry in fresh)
            self._delivered = max(self._delivered, offset)
            through = plain(held[0]) if held else offset
            self._acked = max(self._acked, through)
            self._redoing = through if through < self._acked else None

    async def _next_batch(self, offset: int, patience_s: float) -> list[LogEntry]:
        if idle := offset >= self._end:
            self._appended.clear()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(patience_s):
                    await self._appended.wait()
            if offset >= self._end:
                return []
        entries, full = await until_available("ingest", lambda: self._read(offset))
        # Records that queued up during the last batch have waited already.
        if idle and not full:
            await asyncio.sleep(self._batching.wait_s)
            entries, _ = await until_available("ingest", lambda: self._read(offset))
        return entries

    async def _read(self, offset: int) -> tuple[list[LogEntry], bool]:
        end = self._end

        def read(db: sqlite3.Connection) -> tuple[list[LogEntry], bool]:
            entries, events, size = [], 0, 0
            query = "SELECT * FROM log WHERE n > ? AND n <= ? ORDER BY n"
            for n, at, count, value in db.execute(query, (offset, end)):
                entries.append(LogEntry(0, n - 1, at, value, self.generation))
                events, size = events + count, size + len(value)
                if events >= self._batching.size or size >= _MAX_BATCH_BYTES:
                    return entries, True
            return entries, False

        return await self._db.run(read)

    def consuming(self) -> list[int]:
        return [0]

    async def read(self, partition: int, span: range) -> list[LogEntry]:
        return [entry for entry in (await self._read(span.start))[0] if entry.offset in span]

    async def announce(self, applied: Sequence[Applied]) -> None:
        for follower in self._followers:
            for each in applied:
                follower.on_applied(each)

    async def follow(self, follower: Follower) -> None:
        self._followers.append(follower)
        try:
            while True:
                follower.on_confirmed(time.monotonic(), self._offsets(self._acked))
                await asyncio.sleep(_CONFIRM_EVERY_S)
        finally:
            self._followers.remove(follower)

    async def share(self, role: str) -> Share:
        return lambda partition: True

    async def ends(self) -> Offsets:
        return self._offsets(self._end)

    async def starts(self) -> Offsets:
        return self._offsets(self._start)

    async def acked(self) -> Offsets:
        return self._offsets(self._acked)

    async def trim(self, below: Offsets) -> None:
        # During a rewind, what was applied before has to be applied again.
        limit = self._end if self._redoing is None else self._redoing
        offset = max(self._start, min(plain(below.get(0, 0)), limit))
        await self._db.write("DELETE FROM log WHERE n <= ?", (offset,))
        self._start = max(self._start, offset)
        await self._db.empty_write_ahead_file()

    async def backlog(self) -> list[Unapplied]:
        acked = self._acked
        first = await self._db.read("SELECT time FROM log WHERE n > ? ORDER BY n LIMIT 1", acked)
        return [Unapplied("log", self._end - acked, first[0][0] if first else None)]

    async def source_ends(self, tenant: str) -> dict[str, int]:
        return {}

    async def bury(self, letters: Sequence[DeadLetter]) -> None:
        def move(db: sqlite3.Connection) -> None:
            for letter in letters:
                encoded = msgspec.msgpack.encode(letter)
                db.execute("INSERT INTO dead_letters VALUES (NULL, ?)", (encoded,))
                # Left in the log, a damaged record would be buried again at each replay.
                query = "UPDATE log SET value = ? WHERE n = ? AND value = ?"
                db.execute(query, (NO_OP, letter.offset + 1, letter.value))

        await self._db.run(move)
        for letter in letters:
            if letter.answers is None:
                metrics.DEAD_LETTERS.labels(letter.source).inc()

    async def erase(self, scope_names: Sequence[str], trim: Trim) -> None:
        """Also empties the dead letters that name any of these scopes, and keeps their reasons.

        A letter could not be decoded, so which of a scope's memories it holds is unknown.
        """
        await trim(self._offsets(self._delivered))
        names = [name.encode() for name in scope_names]
        names += [msgspec.json.encode(name) for name in scope_names]
        emptied = []
        for n, stored in await self._db.read("SELECT n, letter FROM dead_letters"):
            letter = msgspec.msgpack.decode(stored, type=DeadLetter)
            if any(name in letter.value for name in names):
                empty = msgspec.structs.replace(letter, value=b"", truncated=True)
                emptied.append((msgspec.msgpack.encode(empty), n))
        await self._db.write("UPDATE dead_letters SET letter = ? WHERE n = ?", *emptied)
        await self._db.empty_write_ahead_file()

    async def letter_spans(self) -> dict[int, range]:
        ((count,),) = await self._db.read("SELECT count(*) FROM dead_letters")
        return {0: range(count)}

    async def letters(
        self, partition: int, span: range
    ) -> AsyncIterator[tuple[Address, DeadLetter]]:
        query = "SELECT letter FROM dead_letters ORDER BY n LIMIT ? OFFSET ?"
        rows = await self._db.read(query, len(span), span.start)
        for offset, (letter,) in enumerate(rows, span.start):
            yield Address(partition, offset), msgspec.msgpack.decode(letter, type=DeadLetter)


def _events_in(record: Record) -> int:
    return len(record.events) if isinstance(record, Events) else 1
