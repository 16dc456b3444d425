"""Milvus as tables of keyed text rows, held to a Milvus server's limits even on Lite.

Every call blocks. It raises Unavailable if Milvus does not answer, and SetupError if it refuses.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Any

from more_itertools import chunked, constrained_batches, map_reduce
from pymilvus import MilvusClient

from memstream.errors import SetupError, Unavailable
from memstream_workers.domain.rows import Row
from memstream_workers.stores.hot import layout, paging
from memstream_workers.stores.hot.columns import Numbers, write_columns
from memstream_workers.stores.hot.failures import Failures, checking_credentials
from memstream_workers.stores.hot.layout import SLOW_TIMEOUT_S, TIMEOUT_S
from memstream_workers.stores.hot.lite.process import OWN_BUCKETS, SPREADS, SYNCED
from memstream_workers.stores.hot.parts import Part, join, literals, named, part_keys, split
from memstream_workers.stores.hot.recent import Recent, Writes

_CALL_KEYS, _CALL_NAMES = 1000, 10
_CALL_ROWS = 4096
_CALL_CHARS = 8_000_000
_SETUP_PATIENCE_S = 10
_NO_WAIT = 1
"""The moment, in Milvus' time, that every reader has reached."""
OWN = -1
"""In place of a moment, for scopes that only this connection writes. Their reads seldom wait."""


class Milvus:
    def __init__(
        self, uri: str, *, token: str = "", ca_file: str | None = None, alone: bool = False
    ) -> None:
        """If `alone`, no other connection writes our tables for as long as this one lasts."""
        tls = (
            {"secure": True, "ca_pem_path": ca_file, "server_pem_path": ca_file} if ca_file else {}
        )
        backoff = {"grpc.max_reconnect_backoff_ms": 1000}
        self.translated = Failures().translated
        with self.translated("connect"), checking_credentials():
            self.client = MilvusClient(
                uri, token=token, timeout=5, dedicated=True, grpc_options=backoff, **tls
            )
            self.version: str = self.client.get_server_version(timeout=TIMEOUT_S)
        self.lite = self.version.startswith("milvus_lite")
        self.may_lose_writes = self.lite and not self.version.endswith(SYNCED)
        """Whether an unclean stop can lose what was written since the last flush."""
        self.alone = alone
        self.term = 0
        """Rises at each `take_over`."""
        self.take_over()

    def take_over(self) -> None:
        """From now on, no other connection writes the scopes that this one reads as its `OWN`."""
        since = self.now()
        self.term += 1
        self.recent = defaultdict[str, Recent](lambda: Recent(self.now, since))

    def now(self) -> int:
        """A moment after every finished write, for reads to see. Only the first of them waits.

        A server shows a write at its next time tick, up to 200 ms later. Lite shows it at once.
        """
        if self.lite:
            return _NO_WAIT
        with self.translated("tell the time"):
            connection, context = (
                self.client._get_connection(),
                self.client._generate_call_context(),
            )
            return int(connection.alloc_timestamp(timeout=TIMEOUT_S, context=context))

    def table_names(self) -> list[str]:
        with self.translated("list collections"):
            return list(self.client.list_collections(timeout=TIMEOUT_S))

    def close(self) -> None:
        self.client.close()


class Table:
    """One collection. A `scoped` one is laid out to be read by scope, and its rows never change."""

    def __init__(
        self, milvus: Milvus, name: str, *, scoped: bool = True, numbers: Sequence[str] = ()
    ) -> None:
        """`numbers` names further columns, to filter by."""
        self._numbers = numbers
        self.name = name
        self._milvus = milvus
        self._client = milvus.client
        self._lite = milvus.lite
        self._scoped = scoped
        self._dim = 0
        """Of the unused vectors, once it is open. Earlier releases made wider columns."""

    def open(self, *, create: bool = False) -> bool:
        """Load the collection. False if it is not there, and is not to be created."""
        if self._dim:
            return True
        client, name = self._client, self.name
        with self._milvus.translated(f"create {name}", _SETUP_PATIENCE_S):
            if not client.has_collection(name, timeout=TIMEOUT_S):
                if not create:
                    return False
                keyed = self._scoped and not self._lite
                layout.create(client, name, keyed=keyed, numbers=self._numbers)
            if self._lite and self._scoped:
                layout.add_buckets(client, name)
            # A server loads no collection without an index. A flat one needs no building.
            layout.set_index(client, name, None if self._lite else "FLAT")
        with self._milvus.translated(f"load {name}"):
            client.load_collection(name, timeout=SLOW_TIMEOUT_S)
            fields = client.describe_collection(name, timeout=TIMEOUT_S)["fields"]
        self._dim = next(
            int(field["params"]["dim"]) for field in fields if field["name"] == "vector"
        )
        return True

    @contextmanager
    def _call(self, action: str) -> Iterator[None]:
        if not self.open():
            raise SetupError(f"Milvus has lost {self.name}: see `memstream recover`")
        try:
            with self._milvus.translated(f"{action} {self.name}"):
                yield
        except Unavailable:
            self._dim = 0  # A restarted Milvus has to load the collection again.
            raise

    def _bucket(self, key: str) -> str:
        return layout.bucket_of(key) if self._lite and self._scoped else ""

    def _writing(self, writes: Writes) -> AbstractContextManager[None]:
        return nullcontext() if self._lite else self._milvus.recent[self.name].writing(writes)

    def _view(self, scope_keys: Collection[str] | None, since: int) -> tuple[int, Writes]:
        """The moment to wait for, and the writes that it may not cover."""
        if since == OWN or self._milvus.alone:
            return self._milvus.recent[self.name].of(scope_keys)
        return since, {}

    def upsert(self, rows: Iterable[Row], numbers: Numbers | None = None) -> None:
        """A scope's rows are written in the order given."""
        if not (rows := list(rows)):
            return
        # A row that never changes needs no upsert, and Milvus 2.3's would put it where no filter
        # on the partition key finds it. On Lite an insert replaces, and is much quicker.
        upsert = not (self._scoped or self._lite)
        spreads = self._scoped and SPREADS in self._milvus.version
        buckets = map_reduce(split(rows), lambda p: OWN_BUCKETS if spreads else self._bucket(p.key))
        with self._writing({row.key: row for row in rows}), self._call("write"):
            write = partial(write_columns, self._client, self.name, dim=self._dim, upsert=upsert)
            for bucket, own in buckets.items():
                for call in constrained_batches(own, _CALL_CHARS, _CALL_ROWS, _chars):
                    write(bucket, call, numbers or {})

    def delete(self, keys: Iterable[str]) -> None:
        for bucket, some in map_reduce(keys, self._bucket).items():
            with self._writing(dict.fromkeys(some)), self._call("delete from"):
                for pks in chunked((pk for key in some for pk in part_keys(key)), _CALL_KEYS):
                    where = f"pk in {literals(pks)}"
                    self._client.delete(
                        self.name, filter=where, partition_name=bucket or None, timeout=TIMEOUT_S
                    )

    def _query(self, since: int, bucket: str = "", **options: Any) -> Sequence[Part]:
        def read() -> list[Part]:
            # pymilvus' own list looks at each row again, for vectors, which we never ask for.
            return list.copy(self._client.query(self.name, **_reading(since, bucket), **options))

        with self._call("read"):
            return read() if self._scoped or self._lite else paging.agreed(read)

    def get(self, keys: Iterable[str], *, bodies: bool = True, since: int = 0) -> list[Row]:
        """The rows that exist, in any order. This may give one that was deleted a moment ago.

        Like a scan, it sees at least the writes before the moment `since`: by default, now.
        """
        wanted = set(keys)
        since, own = self._view({key[:32] for key in wanted}, since)
        found = _kept({key: own[key] for key in wanted & own.keys()}, bodies)
        wanted -= own.keys()
        if wanted and self._scoped and not self._lite:
            # A row that never changes is right whenever it was read.
            found += self._by_keys(wanted, bodies, _NO_WAIT)
            wanted -= {row.key for row in found}
        if wanted:
            found += self._by_keys(wanted, bodies, since or self._milvus.now())
        return found

    def _by_keys(self, keys: Iterable[str], bodies: bool, since: int) -> list[Row]:
        query, fields = partial(self._query, since), _fields(bodies)
        calls = chunked((pk for key in keys for pk in part_keys(key)), _CALL_KEYS)
        return join(part for pks in calls for part in paging.by_keys(query, pks, fields))[0]

    def where(self, where: str, limit: int = _CALL_ROWS, *, since: int) -> list[Row]:
        """In one read, and without bodies. If more than `limit` match, any of them."""
        return join(self._query(since, filter=where, output_fields=["head"], limit=limit))[0]

    def matching(self, where: str) -> list[Row]:
        """Without bodies."""
        return join(self._parts(partial(self._query, self._milvus.now()), where, bodies=False))[0]

    def scan(self, scope_key: str | None, *, bodies: bool) -> tuple[list[Row], list[str]]:
        """A scope's rows, or all rows, and the keys of any that are only partly written."""
        return self.scan_scopes([scope_key] if scope_key else None, bodies=bodies)

    def scan_scopes(
        self, scope_keys: Collection[str] | None, *, bodies: bool, since: int = 0
    ) -> tuple[list[Row], list[str]]:
        since, own = self._view(scope_keys, since)
        since = since or self._milvus.now()
        filters = [("", 'pk > ""')] * (scope_keys is None) + [
            (bucket, _of(some))
            for bucket, keys in map_reduce(scope_keys or (), self._bucket).items()
            for some in chunked(keys, _CALL_KEYS)
        ]
        found, torn = join(
            part
            for bucket, where in filters
            for part in self._parts(partial(self._query, since, bucket), where, bodies)
        )
        if not own:
            return found, torn
        found = [row for row in found if row.key not in own] + _kept(own, bodies)
        return found, [key for key in torn if key not in own]

    def keys(self, scope_key: str) -> set[str]:
        """Of a scope's rows, at a fraction of a scan's cost. Some may be only partly written."""
        since, own = self._view([scope_key], 0)
        query = partial(self._query, since or self._milvus.now(), self._bucket(scope_key))
        parts = paging.matching(query, _of([scope_key]), ["pk"], lite=self._lite)
        found = {pk for part in parts if "#" not in (pk := part["pk"])}
        return found.difference(own).union(key for key, row in own.items() if row)

    def keys_named(self, scope_key: str, names: Iterable[str]) -> list[str]:
        """Of a scope's rows that have these types and names, at any position."""
        query = partial(self._query, self._milvus.now(), self._bucket(scope_key))
        filters = (
            f"{_of([scope_key])} and ({named(scope_key + name for name in some)})"
            for some in chunked(names, _CALL_NAMES)
        )
        return [part["pk"] for each in filters for part in query(filter=each, output_fields=["pk"])]

    def _parts(self, query: paging.Query, where: str, bodies: bool) -> Iterator[Part]:
        return paging.matching(query, where, _fields(bodies), lite=self._lite)

    def flush(self) -> None:
        """Make every write so far survive a power cut. A Milvus server's already do."""
        if self._lite:
            with self._call("flush"):
                self._client.flush(self.name, timeout=SLOW_TIMEOUT_S)

    def shed(self) -> None:
        """Take deleted rows out of Lite's files. A Milvus server does so on its own schedule."""
        if self._lite:
            with self._call("compact"):
                self._client.compact(self.name, timeout=SLOW_TIMEOUT_S)

    def ask_to_compact(self) -> None:
        """Have a Milvus server drop deleted rows from its files. It does so in the background."""
        if not self._lite:
            with self._call("compact"):
                # Compaction leaves out the segments and the deletes that are not yet flushed.
                self._client.flush(self.name, timeout=SLOW_TIMEOUT_S)
                self._client.compact(self.name, timeout=SLOW_TIMEOUT_S)


def _of(scope_keys: Iterable[str]) -> str:
    return f"scope in {literals(scope_keys)}"


def _chars(row: Row) -> int:
    return len(row.meta) + len(row.body)


def _kept(writes: Writes, bodies: bool) -> list[Row]:
    return [row if bodies else Row(row.key, row.meta) for row in writes.values() if row]


def _fields(bodies: bool) -> list[str]:
    return ["head", "body"] if bodies else ["head"]


def _reading(since: int, bucket: str) -> dict[str, Any]:
    return {
        "consistency_level": "Eventually" if since == _NO_WAIT else "Customized",
        "guarantee_timestamp": since,
        "partition_names": [bucket] if bucket else None,
        "timeout": TIMEOUT_S,
    }
