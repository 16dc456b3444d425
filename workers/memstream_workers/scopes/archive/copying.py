"""Reading scopes' rows from Milvus for the archive, while ingest goes on writing them."""

from collections.abc import Iterator, Mapping

from more_itertools import chunked, constrained_batches

from memstream.errors import Unavailable
from memstream_workers.domain.rows import Row, ScopeMetadata, parse_key
from memstream_workers.stores.cold.archive import metadata_row
from memstream_workers.stores.hot.store import HotStore

_SCOPES_AT_ONCE = 1000
_ROWS_AT_ONCE = 5000
_MOST_ROUNDS = 8


def in_groups(hot: HotStore, since: Mapping[str, int]) -> Iterator[Iterator[Row]]:
    """These scopes' metadata, and their rows from these positions on. No scope is in two groups."""

    def size(pair: tuple[str, ScopeMetadata]) -> int:
        return 1 + pair[1].hot + pair[1].notes

    for keys in chunked(sorted(since), _SCOPES_AT_ONCE):
        # The metadata is read first, so it never claims more than the rows hold.
        found = hot.scope_metas(keys).items()
        for group in constrained_batches(found, _ROWS_AT_ONCE, get_len=size, strict=False):
            yield _rows(hot, dict(group), since)


def _rows(
    hot: HotStore, scope_metas: dict[str, ScopeMetadata], since: Mapping[str, int]
) -> Iterator[Row]:
    """A listing in pages can miss both a row and the one that replaces it. So it is repeated."""
    yield from (metadata_row(key, each) for key, each in scope_metas.items())
    seen: set[str] = set()
    for attempt in range(_MOST_ROUNDS):
        listed = _keys(hot, list(scope_metas)) - seen
        seen |= listed
        wanted = sorted(key for key in listed if parse_key(key).position >= since[key[:32]])
        missing = len(wanted)
        for some in chunked(wanted, _SCOPES_AT_ONCE):
            found = hot.rows.get(some)
            missing -= len(found)
            yield from found
        if attempt and missing <= 0:
            return
    raise Unavailable("a scope's rows were replaced faster than the archive could read them")


def _keys(hot: HotStore, scope_keys: list[str]) -> set[str]:
    if len(scope_keys) == 1:
        return hot.rows.keys(scope_keys[0])
    return {row.key for row in hot.rows.scan_scopes(scope_keys, bodies=False)[0]}
