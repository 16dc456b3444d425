"""Writing scope metadata together with its running totals, and counting those again.

A partition's accounts have one writer, as its scopes do. A late writer can still set either back,
so they are checked against the scope metadata, a page at a time.
"""

import logging
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from cachetools import LRUCache
from more_itertools import chunked
from msgspec.structs import replace

from memstream_workers.domain.identity import slot
from memstream_workers.domain.rows import ScopeMetadata
from memstream_workers.domain.tally import Account, Tally
from memstream_workers.stores.hot.metadata_table import AccountKey, MetadataTable, Walk, row_key
from memstream_workers.stores.hot.milvus import OWN, Milvus
from memstream_workers.stores.hot.selections import spot_of

logger = logging.getLogger(__name__)

_SCOPES_A_CALL = 1000
# About as many as the writer's own cache can hold.
_REMEMBERED = 100_000


class _Entry(NamedTuple):
    """What one scope adds to its accounts."""

    tenant: str = ""
    tally: Tally = Tally()
    position: int = 0

    @classmethod
    def of(cls, scope_meta: ScopeMetadata | None) -> "_Entry":
        if scope_meta is None:
            return cls()
        return cls(scope_meta.tenant, Tally.of(scope_meta), scope_meta.position)


def _keys(key: str, entry: _Entry, partitions: int) -> list[AccountKey]:
    """A recovered scope's tenant may be unknown."""
    partition = slot(key, partitions)
    return [(None, partition)] + [(entry.tenant, partition)] * bool(entry.tenant)


def _post(
    accounts: dict[AccountKey, Account], key: str, entry: _Entry, partitions: int, times: int = 1
) -> None:
    for each in _keys(key, entry, partitions):
        old = accounts.get(each) or Account(each[1])
        latest = (key, entry.position) if entry.position > old.position else None
        tally = old.tally.plus(entry.tally, times)
        accounts[each] = Account(each[1], tally, *(latest or (old.latest, old.position)))


@dataclass
class _Audit:
    positions: dict[int, int]
    """Each partition's, as stored before the first page was read."""
    walk: Walk = field(default_factory=Walk)
    passed: int = 0
    counted: dict[AccountKey, Account] = field(default_factory=dict)
    """Of the scopes whose spots are below `passed`, as they are now."""
    fresh: dict[str, _Entry] = field(default_factory=dict)
    """What was written to the others since the present page was asked for."""


class Bookkeeper:
    """Every method blocks. `partitions` reads how many the accounts are kept for."""

    def __init__(
        self, milvus: Milvus, metadata_table: MetadataTable, partitions: Callable[[], int]
    ) -> None:
        self._milvus = milvus
        self._metadata_table = metadata_table
        self._read_partitions = partitions
        self._lock = threading.RLock()
        self._forget()

    def _forget(self) -> None:
        self._term = self._milvus.term
        self._partitions = 0
        self._entries: LRUCache[str, _Entry] = LRUCache(_REMEMBERED)
        self._accounts: LRUCache[AccountKey, Account] = LRUCache(_REMEMBERED)
        self._reached: dict[int, int] = {}
        self._audit: _Audit | None = None

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """What is remembered holds only until a write fails, or another writer may have been."""
        with self._lock:
            if self._term != self._milvus.term:
                self._forget()
            try:
                yield
            except BaseException:
                self._forget()
                raise

    def load(self, scope_keys: Iterable[str]) -> dict[str, ScopeMetadata]:
        """As the scopes' writer, whose next `put` then has no need to read them."""
        scope_keys = list(scope_keys)
        with self._turn():
            found = self._metadata_table.get(scope_keys, since=OWN)
            for key in scope_keys:
                if key not in self._entries:
                    self._entries[key] = _Entry.of(found.get(key))
        return found

    def put(self, scope_metas: Mapping[str, ScopeMetadata]) -> None:
        for some in chunked(scope_metas.items(), _SCOPES_A_CALL):
            with self._turn():
                self._put(dict(some))

    def _put(self, scope_metas: Mapping[str, ScopeMetadata]) -> None:
        partitions = self._partitions = self._partitions or self._read_partitions()
        old = {key: self._entries[key] for key in scope_metas if key in self._entries}
        if unknown := scope_metas.keys() - old.keys():
            found = self._metadata_table.get(unknown, since=OWN)
            old |= {key: _Entry.of(found.get(key)) for key in unknown}
        new = {key: _Entry.of(scope_meta) for key, scope_meta in scope_metas.items()}
        accounts = self._accounts_of(
            {
                each
                for key in new
                for e in (old[key], new[key])
                for each in _keys(key, e, partitions)
            }
        )
        for key, entry in new.items():
            books = [accounts]
            if self._audit is not None and spot_of(key) < self._audit.passed:
                books.append(self._audit.counted)
            elif self._audit is not None:
                self._audit.fresh[key] = entry
            for book in books:
                _post(book, key, old[key], partitions, -1)
                _post(book, key, entry, partitions)
        self._metadata_table.write(scope_metas, accounts, partitions)
        self._entries.update(new)
        self._accounts.update(accounts)
        self._reached |= {a.partition: a.position for key, a in accounts.items() if key[0] is None}

    def _accounts_of(self, keys: set[AccountKey]) -> dict[AccountKey, Account]:
        known = {key: self._accounts[key] for key in keys if key in self._accounts}
        if unknown := {row_key(key): key for key in keys - known.keys()}:
            found = self._metadata_table.accounts_by_row(unknown, since=OWN)
            known |= {key: found.get(row) or Account(key[1]) for row, key in unknown.items()}
        return known

    def recount(self, partitions: int, *, unless: Callable[[], bool] = bool) -> None:
        """All at once, while nothing is being written."""
        walk = Walk()
        counted: dict[AccountKey, Account] = {}
        while not walk.done:
            for key, scope_meta in self._metadata_table.page(walk).items():
                _post(counted, key, _Entry.of(scope_meta), partitions)
        stale = self._metadata_table.accounts_by_row(None).keys() - map(row_key, counted)
        if unless():
            return
        with self._turn():
            self._metadata_table.write({}, counted, partitions)
            self._metadata_table.table.delete(stale)
            self._forget()

    def audit(self) -> None:
        """Count one more page, and after the last mend the accounts. Ingest goes on meanwhile."""
        with self._turn():
            audit, partitions = self._audit, self._partitions
        partitions = partitions or self._read_partitions()
        if audit is None:
            audit = _Audit({a.partition: a.position for a in self._metadata_table.accounts(None)})
            with self._turn():
                self._audit = audit
        with self._turn():
            audit.fresh, audit.walk.since = {}, 0
        page = self._metadata_table.page(audit.walk)
        entries = {key: _Entry.of(scope_meta) for key, scope_meta in page.items()}
        with self._turn():
            if self._audit is not audit:
                return
            audit.passed = audit.walk.at
            entries |= {key: e for key, e in audit.fresh.items() if spot_of(key) < audit.passed}
            for key, entry in entries.items():
                _post(audit.counted, key, entry, partitions)
                if key in self._entries:
                    self._entries[key] = entry
        if audit.walk.done:
            self._mend(audit, partitions)

    def _mend(self, audit: _Audit, partitions: int) -> None:
        with self._turn():
            before = dict(audit.counted)
        stored = self._metadata_table.accounts_by_row(None)
        with self._turn():
            if self._audit is not audit:
                return
            self._audit = None
            # Where another worker has written meanwhile, the count is worthless; it has its own.
            expected = audit.positions | self._reached
            ours = {
                partition
                for partition in range(partitions)
                if stored.get(row_key((None, partition)), Account(partition)).position
                <= expected.get(partition, 0)
            }
            wrong = {}
            for key, account in audit.counted.items():
                held = stored.pop(row_key(key), Account(key[1]))
                copies = [self._accounts.get(key, account)]
                copies += [held] * (before.get(key) is account)
                if key[1] in ours and any(each.tally != account.tally for each in copies):
                    latest = max(account, held, *copies, key=lambda each: each.position)
                    wrong[key] = replace(latest, tally=account.tally)
            if wrong:
                logger.warning("mended %d running totals after a late write", len(wrong))
                self._metadata_table.write({}, wrong, partitions)
                self._accounts.update({k: a for k, a in wrong.items() if k[1] in self._reached})
