"""What the patches need of Milvus Lite. Replacing a name that is gone would fail silently."""

import pkgutil
from importlib import metadata

from memstream.errors import SetupError

VERSION = "3.2.2"

NAMES = {
    "adapter.grpc.servicer:MilvusServicer": """
        _extract_pks_from_expr _get_collection GetVersion Insert ManualCompaction""",
    "adapter.grpc.translators.records": "_build_field_data",
    "engine.collection": "MEMTABLE_MEMORY_LIMIT validate_record",
    "engine.collection:Collection": """
        get query _apply _bg_compact_and_index _bg_executor _cleanup_orphan_index_files
        _compaction_mgr _compile_filter _delta_index _ensure_loaded_segments_indexed
        _maintenance_lock _manifest _memtable _next_seq _pk_name _read_snapshot
        _refresh_segment_cache _require_loaded _schema _segment_cache _should_flush _trigger_flush
        _vector_name _wal_data_schema""",
    "engine.compaction:CompactionManager": """
        _bucket_files _compact_files _gc_tombstones _select_target""",
    "engine.operation": "InsertOp",
    "search.filter": "evaluate_mask",
    "storage.data_file": "pq",
    "storage.delta_index:DeltaIndex": "is_deleted snapshot",
    "storage.manifest:Manifest": "save list_partitions get_data_files get_delta_files _data_dir",
    "storage.memtable:MemTable": """
        apply_insert flush _data_schema _delete_index _insert_batches _insert_bytes _lock _pk_index
        _pk_name""",
    "storage.segment:Segment": "load partition pk_to_row seqs table",
    "storage.wal:WAL": "write_delete _data_sink _sync_mode",
}


def check_internals() -> None:
    """Raises SetupError unless the installed Lite is the one that the patches were written for."""
    remedy = f"Run: pip install --force-reinstall --no-deps milvus-lite=={VERSION}"
    if (found := metadata.version("milvus-lite")) != VERSION:
        raise SetupError(f"memstream patches Milvus Lite {VERSION}, but found {found}. {remedy}")
    missing = [
        f"{owner}.{name}"
        for owner, names in NAMES.items()
        for name in names.split()
        if not _has(owner, name)
    ]
    if missing:
        raise SetupError(f"Milvus Lite lacks {', '.join(missing)}, which memstream needs. {remedy}")


def _has(path: str, name: str) -> bool:
    try:
        owner = pkgutil.resolve_name(f"milvus_lite.{path}")
    except (ImportError, AttributeError):
        return False
    # An instance's attributes are not on its class, but its constructor names them.
    constructor = getattr(owner.__init__, "__code__", None)
    return hasattr(owner, name) or (constructor is not None and name in constructor.co_names)
