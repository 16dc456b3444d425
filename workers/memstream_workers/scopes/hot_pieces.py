"""Making, renewing and erasing the stored pieces of a scope's hot rows. Every function blocks."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from more_itertools import chunked, constrained_batches

from memstream_workers.domain import rows
from memstream_workers.domain.memory import PackedMemory
from memstream_workers.domain.policy import SEGMENT_CHARS, SEGMENT_ROWS
from memstream_workers.domain.rows import MEMORY, Row
from memstream_workers.domain.state import ScopeState
from memstream_workers.index.segment import Piece
from memstream_workers.scopes.store import Store
from memstream_workers.stores.cold.hot_pieces import HotPiece, HotPieces
from memstream_workers.stores.hot.store import HotStore

Version = tuple[str, int]
"""With its memory's key before it."""

LEAST_ROWS = 500
"""Fewer are read from Milvus quickly enough."""
_ROWS_AT_ONCE = 500
_LEAST_CURRENT_SHARE = 0.9


def piece_of(found: Sequence[Row], deep_rows: Iterable[Row]) -> HotPiece:
    vectors, headers = vectors_of(deep_rows), [rows.read_header(row.meta) for row in found]
    deep = [vectors.get((header.key, header.version), (None, 0)) for header in headers]
    memories = [
        PackedMemory(header, rows.read_content(row.body), packed)
        for row, header, (packed, _) in zip(found, headers, deep, strict=True)
    ]
    parts = [rows.parts_of(row.key) for row in found]
    return HotPiece(Piece.of(memories), parts, [count for _, count in deep])


def vectors_of(deep_rows: Iterable[Row]) -> dict[Version, tuple[bytes, int]]:
    """Each with the number of its row's parts."""
    return {
        rows.parse_key(row.key)[1:]: (packed, rows.parts_of(row.key))
        for row in deep_rows
        if (packed := rows.deep_of(row))
    }


def row_keys(scope_key: str, hot: HotPiece) -> list[str]:
    places = zip(hot.piece.keys(), hot.piece.rows["position"].tolist(), hot.parts, strict=True)
    return [rows.row_key(scope_key, (MEMORY, key, position), n) for key, position, n in places]


def deep_keys(hot: HotStore, scope_key: str, versions: Collection[Version]) -> list[str]:
    """Of the rows of deep vectors that these have."""
    known = _deep_rows(hot, scope_key)
    return [known[version] for version in versions if version in known]


def _deep_rows(hot: HotStore, scope_key: str) -> dict[Version, str]:
    keys = hot.deep.keys(scope_key) if hot.model is not None and hot.deep.open() else ()
    return {rows.parse_key(key)[1:]: key for key in keys}


def renew(store: Store, scope_key: str) -> bool:
    """Replace what is out of date, and add what is absent. False if a removal cut that short."""
    hot, pieces = store.hot, store.cold.hot_pieces
    removed = _last_removal(hot, scope_key)
    absent = {key for key in hot.rows.keys(scope_key) if key[32] == MEMORY}
    deep_rows, spent = _deep_rows(hot, scope_key), []
    for name, found in pieces.of(scope_key):
        if found is not None:
            own = row_keys(scope_key, found)
            current = sum(
                key in absent and bool(deep_parts or version not in deep_rows)
                for key, version, deep_parts in zip(
                    own, found.piece.versions(), found.deep_parts, strict=True
                )
            )
            if current >= _LEAST_CURRENT_SHARE * len(own):
                absent.difference_update(own)
                continue
        spent.append(name)

    for run in _runs(hot, absent) if len(absent) >= LEAST_ROWS else ():
        headers = (rows.read_header(row.meta) for row in run)
        keys = filter(None, (deep_rows.get((header.key, header.version)) for header in headers))
        deep = [row for some in chunked(keys, _ROWS_AT_ONCE) for row in hot.deep.get(some)]
        name = pieces.put(scope_key, piece_of(run, deep))
        # The pass that erases a removal may have come between reading these rows and storing them.
        if _last_removal(hot, scope_key) != removed:
            pieces.delete(scope_key, name)
            return False
    for name in spent:
        pieces.delete(scope_key, name)
    return True


def _runs(hot: HotStore, keys: Iterable[str]) -> Iterator[list[Row]]:
    """Neighbours in the log go cold together, and their piece with them."""
    calls = chunked(sorted(keys, key=lambda key: rows.parse_key(key).position), _ROWS_AT_ONCE)
    found = (row for some in calls for row in hot.rows.get(some))
    runs = constrained_batches(found, SEGMENT_CHARS, SEGMENT_ROWS, lambda r: len(r.body), False)
    return map(list, runs)


def _last_removal(hot: HotStore, scope_key: str) -> int:
    scope_meta = hot.scope_metas([scope_key]).get(scope_key)
    return 0 if scope_meta is None else scope_meta.last_removal


def erase(pieces: HotPieces, state: ScopeState) -> None:
    """Delete each piece that holds anything of a text that the scope no longer has."""

    def is_held(version: Version) -> bool:
        stored = state.memories.get(version[0])
        return stored is not None and stored.header.version == version[1]

    for name, found in pieces.of(state.scope.key):
        if found is None or not all(map(is_held, found.piece.versions())):
            pieces.delete(state.scope.key, name)
