"""The embedded log's SQLite file, used from one thread of its own."""

import asyncio
import sqlite3
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from memstream.errors import SetupError, Unavailable
from memstream.files import private, restrict
from memstream_workers.domain.formats import check_format
from memstream_workers.support import metrics

FORMAT = 3
_PROBE_BYTES = 1 << 20

_SCHEMA = """
PRAGMA auto_vacuum = FULL;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS log (
    n INTEGER PRIMARY KEY AUTOINCREMENT,
    time REAL NOT NULL, events INT NOT NULL, value BLOB NOT NULL
);
CREATE TABLE IF NOT EXISTS dead_letters (n INTEGER PRIMARY KEY, letter BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS changes (
    n INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE, time REAL NOT NULL, value BLOB NOT NULL
);
CREATE TABLE IF NOT EXISTS identity (log TEXT NOT NULL, store TEXT, probe BLOB);
INSERT INTO identity (log) SELECT hex(randomblob(16)) WHERE NOT EXISTS (SELECT 1 FROM identity);
"""

T = TypeVar("T")


class Database:
    """Each call is one transaction, and raises Unavailable if the disk fails it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._thread = ThreadPoolExecutor(max_workers=1, thread_name_prefix="log")
        self._has_failed = False

    async def open(self) -> None:
        def connect() -> None:
            private(self.path.parent)
            # SQLite gives its journal files the permissions of this one.
            with suppress(FileExistsError):
                self.path.touch(0o600, exist_ok=False)
            for file in self.path.parent.glob(f"{self.path.name}*"):
                restrict(file)
            self._db = sqlite3.connect(self.path)
            (version,) = self._db.execute("PRAGMA user_version").fetchone()
            check_format(str(self.path), version, FORMAT)
            self._db.executescript(_SCHEMA)

        try:
            await self._in_thread(connect)
        except (sqlite3.DatabaseError, OSError) as error:
            raise SetupError(f"cannot open {self.path}: {error}") from None

    async def close(self) -> None:
        # Its thread ends once nothing refers to it.
        await self._in_thread(self._db.close)

    async def run(self, work: Callable[[sqlite3.Connection], T]) -> T:
        """`work` must return no cursor: freeing one resets a statement that the next call uses."""

        def transaction() -> T:
            try:
                with self._db:
                    return work(self._db)
            except sqlite3.OperationalError as error:
                self._has_failed = True
                metrics.ERRORS.labels("log").inc()
                raise Unavailable(f"the log failed: {error}") from error

        return await self._in_thread(transaction)

    async def read(self, query: str, *values: object) -> list[Any]:
        return await self.run(lambda db: db.execute(query, values).fetchall())

    async def write(self, query: str, *rows: Sequence[object]) -> None:
        await self.run(lambda db: db.executemany(query, rows).close())

    async def empty_write_ahead_file(self) -> None:
        """It still holds what was deleted."""
        await self.read("PRAGMA wal_checkpoint(TRUNCATE)")

    async def check_writable(self) -> None:
        """After a failure, only a write as large as any record shows that there is room again."""
        if self._has_failed:
            for size in (_PROBE_BYTES, 0):
                await self.write("UPDATE identity SET probe = zeroblob(?)", (size,))
            self._has_failed = False

    async def _in_thread(self, call: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, call)
