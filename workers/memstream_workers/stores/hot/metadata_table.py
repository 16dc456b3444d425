"""The table of scope metadata, which Milvus can filter.

It also holds the *accounts*, the running totals of each partition's scopes. A scope's *spot* is a
number below `SPOTS` that is taken from its key. Keys are hashes, so spots are evenly spread.
"""

import heapq
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import msgspec

from memstream_workers.domain import rows
from memstream_workers.domain.identity import digest
from memstream_workers.domain.rows import Row, ScopeMetadata
from memstream_workers.domain.tally import Account, Tally
from memstream_workers.stores.hot import selections
from memstream_workers.stores.hot.milvus import Milvus, Table
from memstream_workers.stores.hot.selections import EVERY, SPOTS, Columns, Where

AccountKey = tuple[str | None, int]
"""A tenant, or None for all of them, and a partition."""

_PAGE_ROWS = 2000
_SAMPLE_ROWS = 200
_STRIDE = 16
_read_account = msgspec.json.Decoder(Account).decode


@dataclass
class Walk:
    """How far a reading of the table has come, from spot `at` to spot `stop`.

    A page is a range of `width` spots. That width adapts until a page has about `rows` scopes.
    """

    at: int = 0
    stop: int = SPOTS
    rows: int = _PAGE_ROWS
    width: int = SPOTS
    since: int = 0
    """Milvus' time when the walk began. Every page shows all that was written before then."""

    @property
    def done(self) -> bool:
        return self.at >= self.stop


class MetadataTable:
    """Every method blocks, and raises Unavailable if Milvus does not answer."""

    def __init__(self, milvus: Milvus, name: str) -> None:
        self._milvus = milvus
        self.table = Table(milvus, name, scoped=False, numbers=Columns._fields)

    def get(self, scope_keys: Iterable[str], *, since: int = 0) -> dict[str, ScopeMetadata]:
        keys = (f"{key}-1" for key in scope_keys)
        return read_scope_metas(self.table.get(keys, bodies=False, since=since))

    def page(self, walk: Walk, where: Where = EVERY) -> dict[str, ScopeMetadata]:
        """The walk's next scopes. A page may be empty although the walk is not done.

        A page is a range of spots, since a limit alone would have Milvus sort all later rows.
        """
        walk.since = walk.since or self._milvus.now()
        while True:
            width = min(walk.width, walk.stop - walk.at)
            ranged = f"spot >= {walk.at} and spot < {walk.at + width} and ({where})"
            found = self.table.where(ranged, 3 * walk.rows, since=walk.since)
            if len(found) <= 2 * walk.rows or width <= 1:
                break
            walk.width = max(1, width // _STRIDE)
        walk.at += width
        walk.width = max(1, min(SPOTS, width * walk.rows // (len(found) + 1)))
        return read_scope_metas(found)

    def select(self, where: Where = EVERY) -> dict[str, ScopeMetadata]:
        walk = Walk()
        found: dict[str, ScopeMetadata] = {}
        while not walk.done:
            found |= self.page(walk, where)
        return found

    def least(
        self,
        where: Where,
        column: Literal["recency", "due", "undreamt"],
        order: Callable[[ScopeMetadata], Any],
        count: int = 1,
        keep: Callable[[ScopeMetadata], bool] = bool,
    ) -> list[ScopeMetadata]:
        """The first `count` scopes by `order`, which must sort them as `column` does.

        Milvus cannot sort. But each page is a random sample, and the best scopes so far narrow
        the filter for the next page. So this reads only a few pages, however many scopes there are.
        """
        walk, narrowed = Walk(rows=max(_SAMPLE_ROWS, min(4 * count, _PAGE_ROWS))), where
        best: list[ScopeMetadata] = []
        while not walk.done:
            kept = filter(keep, self.page(walk, narrowed).values())
            best = heapq.nsmallest(count, [*best, *kept], key=order)
            if len(best) == count:
                bound = getattr(selections.columns_of("0", best[-1], 1), column)
                narrowed = selections.both(where, Where(f"{column} <= {bound}"))
                walk.width *= 2
        return best

    def accounts(self, tenant: str | None) -> list[Account]:
        """One for each partition that has had a scope of the tenant. None means all tenants."""
        found = self.table.where(selections.accounts_of(tenant), since=self._milvus.now())
        prefix = row_key((tenant, 0))[:32]
        return [_read_account(row.meta) for row in found if row.key.startswith(prefix)]

    def tally(self, tenant: str | None) -> Tally:
        return Tally.sum(account.tally for account in self.accounts(tenant))

    def accounts_by_row(self, keys: Iterable[str] | None, *, since: int = 0) -> dict[str, Account]:
        """The accounts with these row keys, or every account if `keys` is None."""
        if keys is None:
            found = self.table.matching(selections.ACCOUNTS)
        else:
            found = self.table.get(keys, bodies=False, since=since)
        return {row.key: _read_account(row.meta) for row in found}

    def write(
        self,
        scope_metas: Mapping[str, ScopeMetadata],
        accounts: Mapping[AccountKey, Account],
        partitions: int,
    ) -> None:
        """Both go in one call, so that the accounts always agree with the metadata."""
        written: dict[str, tuple[object, Columns]] = {
            f"{key}-1": (scope_meta, selections.columns_of(key, scope_meta, partitions))
            for key, scope_meta in scope_metas.items()
        }
        for key, account in accounts.items():
            written[row_key(key)] = account, selections.account_columns(key[0])
        self.table.upsert(
            [Row(key, msgspec.json.encode(value).decode()) for key, (value, _) in written.items()],
            {key: columns._asdict() for key, (_, columns) in written.items()},
        )


def row_key(key: AccountKey) -> str:
    tenant, partition = key
    return f"{'0' * 32 if tenant is None else digest(tenant.encode())}a{partition}-1"


def read_scope_metas(stored: Iterable[Row]) -> dict[str, ScopeMetadata]:
    return {row.key[:32]: rows.read_scope_meta(row.meta) for row in stored}
