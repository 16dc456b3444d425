"""Writing Lite's files: taking deleted rows out, and merging small files."""

import logging
from pathlib import Path
from typing import Any

from milvus_lite.storage.segment import Segment

from memstream_workers.stores.hot.lite.durability import named_files
from memstream_workers.support.files import sync

logger = logging.getLogger(__name__)

_REPLACES_ROWS = "_default"
"""The scope metadata's partition. A replaced row goes only when its file meets its successor's."""


class _Rewrite:
    """Stands in for the manifest while Lite rewrites files, and locks out readers only to save."""

    def __init__(self, collection: Any, partition: str) -> None:
        self.collection = collection
        self.folder = Path(collection.data_dir, "partitions", partition)
        self.partition = partition
        self.old: list[str] = []
        self.new: dict[str, Any] = {}

    def run(self, files: list[str]) -> None:
        collection = self.collection
        _, deletes = collection._read_snapshot()
        compact = collection._compaction_mgr._compact_files
        compact(self.partition, str(self.folder), files, self, deletes)

    def remove_data_files(self, partition: str, files: list[str]) -> None:
        self.old = files

    def add_data_file(self, partition: str, file: str) -> None:
        collection, path = self.collection, self.folder / file
        sync(path)
        fields = collection._pk_name, collection._vector_name
        self.new[file] = Segment.load(str(path), partition, *fields)

    def save(self) -> None:
        collection, manifest = self.collection, self.collection._manifest
        with collection._maintenance_lock:
            manifest.remove_data_files(self.partition, self.old)
            for file, segment in self.new.items():
                manifest.add_data_file(self.partition, file)
                collection._segment_cache[self.partition, file] = segment
            manifest.save()
            collection._refresh_segment_cache()
            # The next file written may take a name that was just freed.
            collection._cleanup_orphan_index_files()


def shed_deleted_rows(collection: Any) -> None:
    """Of what was flushed. Lite's own `compact()` does nothing, and would leave forgotten text."""
    collection._bg_executor.submit(_shed, collection).result()


def _shed(collection: Any) -> None:
    if len(replacing := collection._manifest.get_data_files(_REPLACES_ROWS)) > 1:
        _Rewrite(collection, _REPLACES_ROWS).run(replacing)
    with collection._maintenance_lock:
        segments, deleted = dict(collection._segment_cache), collection._delta_index.snapshot
    for (partition, file), segment in segments.items():
        rows = segment.pk_to_row
        if any(deleted[pk] > segment.seqs[rows[pk]] for pk in deleted.keys() & rows.keys()):
            _Rewrite(collection, partition).run([file])
    with collection._maintenance_lock:
        _drop_spent_deletes(collection)
        # A crash in mid-flush or mid-merge leaves files that nothing names.
        named = named_files(collection._manifest)
        for path in Path(collection.data_dir).glob("partitions/*/data/*.parquet"):
            if path not in named:
                path.unlink()


def merge_files(collection: Any) -> None:
    """Lite's own holds the readers' lock until it has done every partition."""
    manager = collection._compaction_mgr
    try:
        for partition in collection._manifest.list_partitions():
            rewrite = _Rewrite(collection, partition)
            files, folder = collection._manifest.get_data_files(partition), str(rewrite.folder)
            sizes = manager._bucket_files(folder, files)
            if chosen := manager._select_target(sizes, len(files), folder):
                rewrite.run(chosen)
                _drop_spent_deletes(collection)
        collection._ensure_loaded_segments_indexed()
    except Exception:
        logger.exception("merging files failed; the next flush tries again")


def _drop_spent_deletes(collection: Any) -> None:
    with collection._maintenance_lock:
        collection._compaction_mgr._gc_tombstones(collection._manifest, collection._delta_index)
