"""Lite syncs neither its files nor its log, so a power cut takes rows that it acknowledged."""

import os
from pathlib import Path
from typing import Any

from milvus_lite.storage.manifest import Manifest
from milvus_lite.storage.wal import WAL

from memstream_workers.support.files import sync


def named_files(manifest: Any) -> set[Path]:
    return {
        Path(manifest._data_dir, "partitions", partition, file)
        for partition in manifest.list_partitions()
        for file in (*manifest.get_data_files(partition), *manifest.get_delta_files(partition))
    }


def sync_files_before_manifests() -> None:
    save = Manifest.save

    def save_synced(manifest: Any) -> None:
        named = named_files(manifest)
        new = named - getattr(manifest, "synced_files", set())
        for path in (*new, *{path.parent for path in new}):
            sync(path)
        manifest.synced_files = named
        save(manifest)

    Manifest.save = save_synced


def sync_every_write() -> None:
    init = WAL.__init__

    def init_synced(wal: Any, *args: Any, **kwargs: Any) -> None:
        init(wal, *args, **{**kwargs, "sync_mode": "batch"})

    WAL.__init__ = init_synced


def sync_writes_before_deletes() -> None:
    """Deletes have a file of their own. Losing a moved row but keeping its delete leaves a hole."""
    write_delete = WAL.write_delete

    def write_delete_after_sync(wal: Any, batch: Any) -> None:
        if wal._data_sink is not None:
            os.fsync(wal._data_sink.fileno())
        write_delete(wal, batch)

    WAL.write_delete = write_delete_after_sync
