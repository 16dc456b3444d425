"""Lite's gRPC service, with the patches in place."""

import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import grpc
from milvus_lite.adapter.grpc.servicer import MilvusServicer
from milvus_lite.adapter.grpc.translators import records
from milvus_lite.db import MilvusLite
from milvus_lite.engine import collection as engine
from milvus_lite.exceptions import MilvusLiteError
from milvus_lite.storage import data_file
from milvus_lite.storage.memtable import MemTable
from pymilvus.grpc_gen import milvus_pb2, milvus_pb2_grpc

from memstream.errors import SetupError
from memstream_workers.stores.hot.lite import (
    compaction,
    durability,
    insert,
    memtable,
    parquet,
    query,
)
from memstream_workers.stores.hot.lite.address import SOCKET, socket_uri
from memstream_workers.stores.hot.lite.process import SPREADS, SYNCED
from memstream_workers.stores.hot.lite.turn import InTurns, end_turn
from memstream_workers.support.logging import take_over_logging

_MAX_MESSAGE_BYTES = 256 << 20
_MEMTABLE_BYTES = 4 << 20
_THREADS = 16


class _Servicer(MilvusServicer):  # type: ignore[misc]
    def __init__(self, db: Any, *, synced: bool) -> None:
        super().__init__(db)
        self._synced = synced

    def GetVersion(self, request: Any, context: Any) -> Any:
        reply = super().GetVersion(request, context)
        reply.version += SPREADS + SYNCED * self._synced
        return reply

    def AllocTimestamp(self, request: Any, context: Any) -> Any:
        """pymilvus asks for one while an index is built. Lite has none, and would log an error."""
        return milvus_pb2.AllocTimestampResponse()

    def Insert(self, request: Any, context: Any) -> Any:
        with suppress(MilvusLiteError):
            collection = self._get_collection(request, context)
            if insert.is_ours(collection, request):
                insert.insert(collection, request)
                return milvus_pb2.MutationResult(insert_cnt=request.num_rows)
        return super().Insert(request, context)

    def ManualCompaction(self, request: Any, context: Any) -> Any:
        collection = self._get_collection(request, context)
        collection.flush()
        end_turn()
        compaction.shed_deleted_rows(collection)
        return super().ManualCompaction(request, context)

    _extract_pks_from_expr = staticmethod(query.listed_keys)


def _patch(*, child: bool) -> None:
    MemTable.apply_insert, MemTable.flush = memtable.apply_insert, memtable.flush
    data_file.pq = parquet
    engine.Collection.query, engine.Collection.get = query.query, query.get
    records._build_field_data = query.field_data
    engine.Collection._bg_compact_and_index = compaction.merge_files
    # Every read walks the unflushed rows, and flushing the default 128 MB blocks for seconds.
    if "MILVUS_LITE_MEMTABLE_MEMORY_LIMIT_BYTES" not in os.environ:
        engine.MEMTABLE_MEMORY_LIMIT = _MEMTABLE_BYTES
    durability.sync_files_before_manifests()
    if child:
        # The only client is `Table`, and Arrow still checks its types and dimensions.
        engine.validate_record = lambda *_, **__: None
        durability.sync_writes_before_deletes()
    else:
        durability.sync_every_write()


def _exit_with_parent(leftovers: ExitStack) -> None:
    os.read(sys.stdin.fileno(), 1)
    with suppress(OSError):
        leftovers.close()
    # No flush: the parent's log replays whatever is lost, and a restart must not wait for us.
    os._exit(0)


def _listen(server: Any, folder: Path, port: int | None, leftovers: ExitStack) -> str:
    """Call it while holding Lite's lock on the folder, which makes the socket's name ours."""
    try:
        if port is not None:
            return f"http://127.0.0.1:{server.add_insecure_port(f'127.0.0.1:{port}')}"
        uri = leftovers.enter_context(socket_uri(folder))
        # A socket that is left behind would trouble programs that copy the folder.
        leftovers.callback((folder / SOCKET).unlink, missing_ok=True)
        (folder / SOCKET).unlink(missing_ok=True)
        server.add_insecure_port(uri)
    except RuntimeError:
        raise SetupError(
            f"Milvus Lite cannot make a socket in {folder}; use a folder on a local disk"
            if port is None
            else f"Milvus Lite cannot listen on port {port}; is it already running?"
        ) from None
    return uri


def serve(folder: str, port: int | None) -> None:
    """Blocks until a signal comes.

    Without a port it is the child of a `LiteProcess`. It then listens on a socket in the folder,
    and also stops when its parent does, however that ends.
    """
    child, leftovers = port is None, ExitStack()
    take_over_logging()
    _patch(child=child)
    # A call would otherwise wait 5 ms for the GIL each time that a merge has it.
    sys.setswitchinterval(0.001)
    if child:
        threading.Thread(target=_exit_with_parent, args=[leftovers], daemon=True).start()
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())

    with MilvusLite(folder) as db, leftovers, ThreadPoolExecutor(_THREADS) as threads:
        server = grpc.server(
            threads,
            interceptors=[InTurns()],
            options=[
                ("grpc.max_receive_message_length", _MAX_MESSAGE_BYTES),
                ("grpc.max_send_message_length", _MAX_MESSAGE_BYTES),
                ("grpc.so_reuseport", 0),
                # pymilvus pings while idle, and by default gRPC hangs up on that.
                ("grpc.keepalive_permit_without_calls", 1),
                ("grpc.http2.max_ping_strikes", 0),
            ],
        )
        servicer = _Servicer(db, synced=not child)
        milvus_pb2_grpc.add_MilvusServiceServicer_to_server(servicer, server)
        uri = _listen(server, Path(folder), port, leftovers)
        server.start()
        print(uri, flush=True)
        stop.wait()
        server.stop(grace=5).wait()
