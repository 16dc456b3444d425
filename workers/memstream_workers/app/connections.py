"""Opening the stores that the settings name."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import (
    AsyncExitStack,
    ExitStack,
    asynccontextmanager,
    closing,
    contextmanager,
    suppress,
)
from functools import partial
from pathlib import Path

from filelock import FileLock, Timeout

from memstream.errors import SetupError, Unavailable
from memstream_workers.app.settings import Settings
from memstream_workers.scopes.store import Store
from memstream_workers.scopes.store_identity import compare_marks
from memstream_workers.stores.cold.buckets import Bucket, open_bucket
from memstream_workers.stores.cold.segments import ColdStore
from memstream_workers.stores.hot.lite.process import LiteProcess
from memstream_workers.stores.hot.milvus import Milvus
from memstream_workers.stores.hot.store import HotStore
from memstream_workers.stores.log.base import Batching, Log
from memstream_workers.stores.log.sqlite import SqliteLog
from memstream_workers.support.retry import until_available


def open_log(settings: Settings) -> Log:
    batching = Batching(settings.batch_size, settings.batch_wait.total_seconds())
    if settings.kafka is None:
        changes_s = settings.changes_retention.total_seconds()
        return SqliteLog(settings.data, batching, settings.log_max_bytes, changes_s)
    from memstream_workers.stores.log.kafka.log import KafkaLog

    return KafkaLog(settings, batching, redact=settings.redact, debug=settings.log_level == "debug")


def connect_milvus(settings: Settings, uri: str, *, alone: bool = False) -> Milvus:
    token = settings.milvus_token.get_secret_value() if settings.milvus_token else ""
    ca_file = str(settings.milvus_ca) if settings.milvus_ca else None
    return Milvus(uri, token=token, ca_file=ca_file, alone=alone)


def open_cold(settings: Settings) -> Bucket:
    return open_bucket(settings.cold or str(settings.data / "cold"), settings.s3_endpoint)


def open_store(settings: Settings, milvus_uri: str, *, recovering: bool = False) -> Store:
    """Blocks, and raises Unavailable."""
    model = settings.deep_model_id()
    bucket = open_cold(settings)
    bucket.keep_private()
    milvus = connect_milvus(settings, milvus_uri, alone=embedded_folder(settings) is not None)
    hot = HotStore(milvus, settings.milvus_prefix, model)
    cold = ColdStore(bucket, model)
    try:
        if not (recovering or _has_store(settings, milvus)):
            # A worker that is still running would take new, empty collections for its own.
            with suppress(Unavailable):
                if (mark := cold.mark()) and not _has_store(settings, milvus):
                    compare_marks(None, mark)
        hot.open()
    except BaseException:
        milvus.close()
        raise
    return Store(hot, cold)


def _has_store(settings: Settings, milvus: Milvus) -> bool:
    return f"{settings.milvus_prefix}_scopes" in milvus.table_names()


@contextmanager
def existing_hot_store(settings: Settings) -> Iterator[HotStore | None]:
    """It creates nothing. Raises SetupError if a server has Lite."""
    with ExitStack() as stack:
        if (uri := settings.milvus) is None:
            if not (settings.data / "milvus").exists():
                yield None
                return
            stack.callback(lock_folder(settings).release)
            lite = LiteProcess(settings.data / "milvus")
            stack.callback(lite.stop)
            uri = lite.wait_for_uri()
        milvus = stack.enter_context(closing(connect_milvus(settings, uri)))
        exists = _has_store(settings, milvus)
        yield HotStore(milvus, settings.milvus_prefix, None) if exists else None


def lock_folder(settings: Settings) -> FileLock:
    try:
        settings.data.mkdir(parents=True, exist_ok=True, mode=0o700)
        lock = FileLock(settings.data / "lock", thread_local=False)
        lock.acquire(timeout=1)
    except Timeout:
        raise SetupError(f"another memstream is already serving {settings.data}") from None
    except OSError as error:
        raise SetupError(f"cannot use {settings.data} for data: {error.strerror}") from None
    return lock


def embedded_folder(settings: Settings) -> Path | None:
    """None if nothing is embedded. Otherwise one process alone has it, and is the only writer."""
    return settings.data if settings.kafka is None or settings.milvus is None else None


@asynccontextmanager
async def open_stores(
    settings: Settings, *, recovering: bool = False
) -> AsyncIterator[tuple[Log, Store, LiteProcess | None]]:
    """Connect, waiting for services that are not up yet. They may not be of one store."""
    async with AsyncExitStack() as stack:
        if embedded_folder(settings) is not None:
            stack.callback(lock_folder(settings).release)
        lite, uri = None, settings.milvus
        if uri is None:
            lite = LiteProcess(settings.data / "milvus")
            stack.callback(lite.stop)
            uri = await asyncio.to_thread(lite.wait_for_uri)
        connect = partial(open_store, settings, uri, recovering=recovering)
        store = await until_available("start", lambda: asyncio.to_thread(connect))
        stack.callback(store.hot.milvus.close)
        log = open_log(settings)
        await until_available("start", log.start)
        stack.push_async_callback(log.close)
        yield log, store, lite
