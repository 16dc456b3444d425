"""Milvus Lite as a server that keeps what it acknowledged and sheds what was deleted.

Run it with `python -m memstream_workers.storage.lite_server --data-dir DIR --port N`. It differs
from `milvus-lite server` in five ways:

- One thread serves all calls. Concurrent writers corrupt Lite's write-ahead log.
- Data files are synced before a manifest names them, and so is each write, unless `--child`.
- `compact()` rewrites the files that hold deleted rows. Lite's own does nothing.
- It flushes and queries by column, and merges files in short steps: see `lite_speed`.
- With `--child` it stops when its parent does, however the parent ends.
"""

import argparse
import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

# Every search walks the unflushed rows, and flushing the default 128 MB blocks for seconds.
os.environ.setdefault("MILVUS_LITE_MEMTABLE_MEMORY_LIMIT_BYTES", str(4 << 20))

import grpc
from milvus_lite.adapter.grpc.servicer import MilvusServicer
from milvus_lite.db import MilvusLite
from milvus_lite.storage.manifest import Manifest
from milvus_lite.storage.wal import WAL
from pymilvus.grpc_gen import milvus_pb2, milvus_pb2_grpc

from memstream_workers.logs import take_over_logging
from memstream_workers.storage import lite_speed
from memstream_workers.storage.files import sync
from memstream_workers.storage.lite_process import SYNCED

_MAX_MESSAGE_BYTES = 256 << 20


class _Servicer(MilvusServicer):  # type: ignore[misc]
    def __init__(self, db: Any, *, synced: bool) -> None:
        super().__init__(db)
        self._synced = synced

    def GetVersion(self, request: Any, context: Any) -> Any:
        reply = super().GetVersion(request, context)
        reply.version += SYNCED if self._synced else ""
        return reply

    def AllocTimestamp(self, request: Any, context: Any) -> Any:
        """pymilvus asks for one while an index is built. Lite has none, and would log an error."""
        return milvus_pb2.AllocTimestampResponse()

    def ManualCompaction(self, request: Any, context: Any) -> Any:
        _shed_deleted_rows(self._get_collection(request, context))
        return super().ManualCompaction(request, context)


def _shed_deleted_rows(collection: Any) -> None:
    collection.flush()
    with collection._maintenance_lock:
        manifest, deletes = collection._manifest, collection._delta_index
        for (partition, file), segment in list(collection._segment_cache.items()):
            if any(map(deletes.is_deleted, segment.pks, segment.seqs.tolist())):
                folder = str(Path(collection.data_dir, "partitions", partition))
                collection._compaction_mgr._compact_files(
                    partition, folder, [file], manifest, deletes
                )
                # The next file written may take the name that was just freed.
                collection._refresh_segment_cache()
        collection._compaction_mgr._gc_tombstones(manifest, deletes)
        collection._cleanup_orphan_index_files()
        # A crash in mid-flush or mid-merge leaves files that nothing names.
        named = _named_files(manifest)
        for path in Path(collection.data_dir).glob("partitions/*/data/*.parquet"):
            if path not in named:
                path.unlink()


def _named_files(manifest: Any) -> set[Path]:
    return {
        Path(manifest._data_dir, "partitions", partition, file)
        for partition in manifest.list_partitions()
        for file in (*manifest.get_data_files(partition), *manifest.get_delta_files(partition))
    }


def _sync_files_before_manifests() -> None:
    save = Manifest.save

    def save_synced(manifest: Any) -> None:
        named = _named_files(manifest)
        new = named - getattr(manifest, "synced_files", set())
        for path in (*new, *{path.parent for path in new}):
            sync(path)
        manifest.synced_files = named
        save(manifest)

    Manifest.save = save_synced


def _sync_every_write() -> None:
    init = WAL.__init__

    def init_synced(wal: Any, *args: Any, **kwargs: Any) -> None:
        init(wal, *args, **{**kwargs, "sync_mode": "batch"})

    WAL.__init__ = init_synced


def _sync_writes_before_deletes() -> None:
    """Deletes have a file of their own. Losing a moved row but keeping its delete leaves a hole."""
    write_delete = WAL.write_delete

    def write_delete_after_sync(wal: Any, batch: Any) -> None:
        if wal._data_sink is not None:
            os.fsync(wal._data_sink.fileno())
        write_delete(wal, batch)

    WAL.write_delete = write_delete_after_sync


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    # No flush: the parent's log replays whatever is lost, and a restart must not wait for us.
    os._exit(0)


def main() -> None:
    parser = argparse.ArgumentParser(description="Milvus Lite as a server, on loopback.")
    parser.add_argument("--data-dir", required=True)
    parser.add_argument("--port", type=int, default=19530)
    parser.add_argument("--child", action="store_true", help="run for `memstream serve`")
    options = parser.parse_args()

    take_over_logging()
    _sync_files_before_manifests()
    lite_speed.install(trust_the_client=options.child)
    if options.child:
        _sync_writes_before_deletes()
        threading.Thread(target=_exit_with_parent, daemon=True).start()
    else:
        _sync_every_write()
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())

    with MilvusLite(options.data_dir) as db, ThreadPoolExecutor(max_workers=1) as thread:
        server = grpc.server(
            thread,
            options=[
                ("grpc.max_receive_message_length", _MAX_MESSAGE_BYTES),
                ("grpc.max_send_message_length", _MAX_MESSAGE_BYTES),
                ("grpc.so_reuseport", 0),
                # pymilvus pings while idle, and by default gRPC hangs up on that.
                ("grpc.keepalive_permit_without_calls", 1),
                ("grpc.http2.max_ping_strikes", 0),
            ],
        )
        servicer = _Servicer(db, synced=not options.child)
        milvus_pb2_grpc.add_MilvusServiceServicer_to_server(servicer, server)
        port = server.add_insecure_port(f"127.0.0.1:{options.port}")
        server.start()
        print(f"http://127.0.0.1:{port}", flush=True)
        stop.wait()
        server.stop(grace=5).wait()


if __name__ == "__main__":
    main()
