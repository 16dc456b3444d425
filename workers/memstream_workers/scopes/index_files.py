"""Making, renewing and erasing the index files of a large scope. Every function blocks."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

from more_itertools import chunked, constrained_batches

from memstream_workers.domain import rows
from memstream_workers.domain.chunks import CHUNK_BYTES
from memstream_workers.domain.policy import SEGMENT_CHARS, SEGMENT_ROWS
from memstream_workers.domain.rows import MEMORY, SEGMENT, Row, ScopeMetadata
from memstream_workers.domain.state import ScopeState
from memstream_workers.index.segment import IndexSegment, keys_of
from memstream_workers.scopes.storage import Version, memories_of, vectors_of
from memstream_workers.scopes.store import Store
from memstream_workers.stores.cold.index_files import IndexFile, IndexFiles
from memstream_workers.stores.cold.segments import Damaged
from memstream_workers.stores.hot.store import HotStore

LARGE = 20_000
"""A scope with about this many chunks takes too long to load with all of its texts."""
LEAST_ROWS = 500
"""Fewer rows than this are read from Milvus quickly enough, and get no file."""
_ROWS_AT_ONCE = 1000
_LEAST_CURRENT_SHARE = 0.9


def is_large(scope_meta: ScopeMetadata) -> bool:
    return max(scope_meta.memories, scope_meta.chars // CHUNK_BYTES) >= LARGE


def row_keys(scope_key: str, file: IndexFile) -> list[str]:
    """The keys in Milvus of the rows that a file was made from."""
    table = file.segment.rows
    places = zip(keys_of(table), table["position"].tolist(), file.parts, strict=True)
    return [rows.row_key(scope_key, (MEMORY, key, position), n) for key, position, n in places]


def deep_rows(hot: HotStore, scope_key: str) -> dict[Version, str]:
    """The keys of a scope's rows of deep vectors, by what they are the vectors of."""
    keys = hot.deep.keys(scope_key) if hot.has_deep() else ()
    return {rows.parse_key(key)[1:]: key for key in keys}


def extend(store: Store, scope_key: str, keys: Iterable[str]) -> bool:
    """Write files for these new rows alone. False if a removal cut that short."""
    removed = _last_removal(store.hot, scope_key)
    return _write(store, scope_key, _of_hot_rows(store.hot, keys, {}), removed)


def renew(store: Store, scope_key: str) -> bool:
    """Replace what is out of date, and add what is absent. False if a removal cut that short."""
    hot, files = store.hot, store.cold.index_files
    removed, keys = _last_removal(hot, scope_key), hot.rows.keys(scope_key)
    absent, deep = {key for key in keys if key[32] == MEMORY}, deep_rows(hot, scope_key)
    listed = hot.rows.get([key for key in keys if key[32] == SEGMENT], bodies=False)
    listings = [rows.read_listing(row.meta) for row in listed]
    cold = {each.name for each in listings} - {each.name for each in listings if each.retired}
    spent = []
    for name, file in files.of(scope_key):
        if file is not None and file.cold_segment in cold:
            cold.discard(file.cold_segment)
        elif file is not None and _is_current(scope_key, file, absent, deep):
            absent.difference_update(row_keys(scope_key, file))
        else:
            spent.append(name)
    hot_files = _of_hot_rows(hot, absent if len(absent) >= LEAST_ROWS else (), deep)
    for new in (hot_files, _of_outdated_segments(store, scope_key, cold)):
        if not _write(store, scope_key, new, removed):
            return False
    for name in spent:
        files.delete(scope_key, name)
    return True


def _is_current(
    scope_key: str, file: IndexFile, absent: set[str], deep: Mapping[Version, str]
) -> bool:
    """Whether most of its rows are still hot, are in no other file, and have the same vectors."""
    if file.cold_segment is not None:
        return False
    each = zip(row_keys(scope_key, file), file.segment.versions(), file.deep_parts, strict=True)
    current = sum(key in absent and bool(parts or own not in deep) for key, own, parts in each)
    return current >= _LEAST_CURRENT_SHARE * len(file.parts)


def _write(store: Store, scope_key: str, files: Iterable[IndexFile], removed: int) -> bool:
    for file in files:
        name = store.cold.index_files.put(scope_key, file)
        # The pass that erases a removal may have run between reading the rows and storing them.
        if _last_removal(store.hot, scope_key) != removed:
            store.cold.index_files.delete(scope_key, name)
            return False
    return True


def _of_hot_rows(
    hot: HotStore, keys: Iterable[str], deep: Mapping[Version, str]
) -> Iterator[IndexFile]:
    # Neighbours in the log go cold together, and so their file becomes needless all at once.
    calls = chunked(sorted(keys, key=lambda key: rows.parse_key(key).position), _ROWS_AT_ONCE)
    found = (row for some in calls for row in hot.rows.get(some))
    for run in constrained_batches(found, SEGMENT_CHARS, SEGMENT_ROWS, _chars, strict=False):
        memories = memories_of(run)
        versions = [(each.header.key, each.header.version) for each in memories.values()]
        wanted = chunked(filter(None, map(deep.get, versions)), _ROWS_AT_ONCE)
        vectors = vectors_of(row for some in wanted for row in hot.deep.get(some))
        packed, parts = zip(*(vectors.get(version, (None, 0)) for version in versions), strict=True)
        whole = [m._replace(deep=own) for m, own in zip(memories.values(), packed, strict=True)]
        yield IndexFile(IndexSegment.of(whole), list(map(rows.parts_of, memories)), list(parts))


def _of_outdated_segments(store: Store, scope_key: str, names: set[str]) -> Iterator[IndexFile]:
    scope_meta = store.hot.scope_metas([scope_key]).get(scope_key)
    # Until a removal is erased, a segment may hold texts that no new file must be made from.
    if scope_meta is None or scope_meta.erased_through < scope_meta.last_removal:
        return
    for name in names:
        with suppress(Damaged):
            if store.cold.is_outdated(scope_key, name):
                memories = store.cold.read(scope_key, name).rows()
                yield IndexFile(IndexSegment.of(memories), [], [], name)


def _chars(row: Row) -> int:
    return len(row.body)


def _last_removal(hot: HotStore, scope_key: str) -> int:
    scope_meta = hot.scope_metas([scope_key]).get(scope_key)
    return 0 if scope_meta is None else scope_meta.last_removal


def erase(files: IndexFiles, state: ScopeState) -> None:
    """Delete each file that holds anything of a text that the scope no longer has."""

    def is_held(version: Version) -> bool:
        stored = state.memories.get(version[0])
        return stored is not None and stored.header.version == version[1]

    for name, file in files.of(state.scope.key):
        if file is None or not all(map(is_held, file.segment.versions())):
            files.delete(state.scope.key, name)
