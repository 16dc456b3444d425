"""Checks of everything that these settings depend on. Each says what to fix."""

import asyncio
import os
import shutil
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import httpx

from memstream import Client
from memstream.errors import Denied, MemstreamError, NotFound, SetupError, Unavailable
from memstream.operating import read_status
from memstream_workers.api.auth.sites import check_exposure, configured_keys, listens_on_loopback
from memstream_workers.app.connections import (
    connect_milvus,
    embedded_folder,
    existing_hot_store,
    open_cold,
)
from memstream_workers.app.settings import Settings
from memstream_workers.app.wiring import endpoint_model_of, note_encoder_of
from memstream_workers.models.deep import load_deep_model
from memstream_workers.models.embeddings import EndpointModel
from memstream_workers.models.note_model import NoteModel
from memstream_workers.scopes.store import Store
from memstream_workers.scopes.store_identity import compare_marks, is_older_copy, older_copy
from memstream_workers.stores.cold.buckets import open_bucket
from memstream_workers.stores.cold.segments import ColdStore
from memstream_workers.stores.log.kafka.layout import Severity, check_kafka
from memstream_workers.stores.log.kafka.share import count_copies

Results = Iterator[tuple[Severity, str]]

_TIMEOUT_S = 10
_LOW_DISK_BYTES = 1 << 30


@dataclass(frozen=True, slots=True)
class Diagnosis:
    part: str
    level: Severity
    message: str


def examine(settings: Settings) -> Iterator[Diagnosis]:
    """One part's failure never hides the next part."""
    for part, check in _CHECKS.items():
        try:
            for level, message in check(settings):
                yield Diagnosis(part, level, message)
        except (MemstreamError, OSError, ValueError) as error:
            yield Diagnosis(part, "error", str(error))


def _access(settings: Settings) -> Results:
    check_exposure(settings.access)
    keys, path = configured_keys(settings.access), settings.access.keys_path
    if keys:
        yield "ok", f"{path} holds {len(keys)} API key{'s' * (len(keys) > 1)}"
    elif settings.owner_only:
        yield "ok", "the API admits only the user who runs it"
    elif keys is not None:
        yield "error", f"{path} holds no key, so nobody is admitted: run `memstream keys create`"
    elif listens_on_loopback(settings.host):
        yield "ok", "no API keys, and the API listens on loopback only"
    else:
        yield "warning", f"the API is open to all on {settings.host}: run `memstream keys create`"


def _data(settings: Settings) -> Results:
    if settings.kafka is None or settings.milvus is None:
        yield _folder(settings.data, "MEMSTREAM_DATA")


def _folder(path: Path, variable: str) -> tuple[Severity, str]:
    path = path.expanduser().absolute()
    existing = next(each for each in (path, *path.parents) if each.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK | os.X_OK):
        return "error", f"{existing} is no folder that this user can write: change it or {variable}"
    free = shutil.disk_usage(existing).free
    if free < _LOW_DISK_BYTES:
        return "warning", f"{path} has only {free >> 20:,} MiB free: make room, or move {variable}"
    return "ok", f"{path} can be written, and has {free >> 30:,} GiB free"


def _log(settings: Settings) -> Results:
    if settings.kafka is None:
        yield "ok", "SQLite, in the data folder"
        return
    for finding in asyncio.run(check_kafka(settings)):
        fix = "; check MEMSTREAM_KAFKA and the brokers" * finding.message.startswith("Kafka at")
        yield finding.level, finding.message + fix


def _milvus(settings: Settings) -> Results:
    if settings.milvus is None:
        yield "ok", f"Milvus Lite {version('milvus-lite')}, in the data folder"
        return
    try:
        with closing(connect_milvus(settings, settings.milvus)) as milvus:
            names = milvus.table_names()
    except Unavailable as error:
        raise SetupError(f"{error}; check that it runs at MEMSTREAM_MILVUS") from None
    ours = sum(name.startswith(f"{settings.milvus_prefix}_") for name in names)
    yield "ok", f"{milvus.version} answers, and has {ours} of our collections"
    if milvus.lite:
        yield "warning", "this is Milvus Lite, with one process and one disk: use a Milvus server"


def _cold(settings: Settings) -> Results:
    location = settings.cold or str(settings.data / "cold")
    if "://" not in location:
        yield _folder(Path(location), "MEMSTREAM_COLD")
        if settings.kafka and settings.milvus:
            yield "warning", "every process must share this folder: prefer s3://bucket/prefix"
        return
    probe = f"doctor/{uuid.uuid4().hex}"
    try:
        bucket = open_bucket(location, settings.s3_endpoint)
        try:
            # A write would create the bucket, even one whose name is mistyped.
            bucket.get(probe)
        except NotFound:
            bucket.put(probe, b"probe")
        try:
            bucket.get(probe)
            bucket.names("doctor")
        finally:
            bucket.delete(probe)
    except Unavailable as error:
        if "NoSuchBucket" not in str(error):
            raise SetupError(
                f"{error}; check MEMSTREAM_S3_ENDPOINT, and that the AWS credentials may get, "
                f"put, list and delete under {location}"
            ) from None
        yield "warning", f"the bucket of {location} is missing: create it, or tiering will try to"
    else:
        yield "ok", f"wrote, read, listed and deleted an object under {location}"
        if bucket.keeps_versions():
            fix = "turn versioning off, or add a lifecycle rule that expires old versions"
            yield "warning", f"the bucket is versioned, so it keeps erased memories: {fix}"


def _identity(settings: Settings) -> Results:
    try:
        cold = ColdStore(open_cold(settings), None)
        if (bucket := cold.mark()) is None:
            return
        with existing_hot_store(settings) as hot:
            milvus = None if hot is None else hot.mark()
            is_older = hot is not None and is_older_copy(Store(hot, cold))
    except MemstreamError:
        return  # Another check has named the fault, or a running server has done this one.
    compare_marks(milvus, bucket)
    if is_older:
        raise older_copy()
    yield "ok", f"Milvus and the cold store are both of the store {bucket.store}"
    with suppress(MemstreamError):
        if settings.kafka and asyncio.run(count_copies(settings, ()))[1] > bucket.partitions:
            used = f"only {bucket.partitions} of the log's partitions are in use"
            yield "warning", f"{used}: drain the log and recreate its topic to use them all"


def _workers(settings: Settings) -> Results:
    if embedded_folder(settings) is not None:
        return
    roles = ["ingest", *["refine"] * (settings.model.lower() != "none"), "tiering", "dreaming"]
    try:
        copies, _ = asyncio.run(count_copies(settings, roles))
    except MemstreamError:
        return  # The check of the log has said why.
    with Client() as client:
        # Before anything has been started, no worker is expected.
        started = any(copies.values()) or _readiness(client.url) is not None
    for role, count in copies.items():
        if count:
            yield "ok", f"{count} {role} worker{'s' * (count > 1)}"
        else:
            fix = f"run `memstream worker {role}`" + ", and let it load its model" * (
                role == "refine"
            )
            yield "error" if started else "warning", f"no {role} worker is running: {fix}"


def _model(settings: Settings) -> Results:
    if settings.model.lower() == "none":
        yield "ok", "the deep lane is off"
        return
    if endpoint := endpoint_model_of(settings, open_cold(settings)):
        yield asyncio.run(_embedding_endpoint(endpoint, settings))
        return
    try:
        dimensions = len(load_deep_model(settings.model).embed_query("doctor"))
    except Unavailable as error:
        fix = "MEMSTREAM_MODEL may also name a folder, or the small English all-MiniLM-L6-v2"
        yield "warning", f"{error}. Until it loads, search runs on quick vectors. {fix}"
    else:
        yield "ok", f"{settings.model} gives vectors of {dimensions} dimensions"


async def _embedding_endpoint(model: EndpointModel, settings: Settings) -> tuple[Severity, str]:
    try:
        async with asyncio.timeout(2 * _TIMEOUT_S):
            await model.check()  # The endpoint may have to load its model first.
            began = time.monotonic()
            dimensions = len(await model.check())
    except TimeoutError:
        return "error", "the embedding endpoint does not answer: check MEMSTREAM_EMBEDDINGS_URL"
    finally:
        await model.close()
    took_s = time.monotonic() - began
    gives = f"the endpoint gives vectors of {dimensions} dimensions, in {1000 * took_s:,.0f} ms"
    if took_s > settings.embeddings_query_timeout.total_seconds():
        return (
            "warning",
            f"{gives}, too late for searches: raise MEMSTREAM_EMBEDDINGS_QUERY_TIMEOUT",
        )
    return "ok", gives


def _notes(settings: Settings) -> Results:
    if (encoder := note_encoder_of(settings)) is None:
        yield "warning", "the note model is off, so a few English rules choose the notes"
        return
    try:
        NoteModel(encoder)
    except Unavailable as error:
        yield "warning", f"{error}. Until it loads, a few English rules choose the notes"
    else:
        yield "ok", f"the note model runs on {encoder}"


def _llm(settings: Settings) -> Results:
    if settings.llm_url is None:
        yield "ok", "none is set, so dreaming uses the note model"
        return
    key = settings.llm_api_key
    headers = {"authorization": f"Bearer {key.get_secret_value()}"} if key else {}
    try:
        reply = httpx.get(
            f"{settings.llm_url.rstrip('/')}/models", headers=headers, timeout=_TIMEOUT_S
        )
    except httpx.HTTPError as error:
        raise SetupError(f"no answer ({type(error).__name__}): check MEMSTREAM_LLM_URL") from None
    if reply.status_code in (401, 403):
        yield "error", f"it answers {reply.status_code}: check MEMSTREAM_LLM_API_KEY"
    elif not reply.is_success:
        yield "warning", f"its list of models answers {reply.status_code}: check MEMSTREAM_LLM_URL"
    elif str(settings.llm_model) not in reply.text:
        yield "warning", f"it does not list {settings.llm_model}: check MEMSTREAM_LLM_MODEL"
    else:
        yield "ok", f"it lists {settings.llm_model}"


def _readiness(url: str) -> httpx.Response | None:
    try:
        return httpx.get(f"{url}/readyz", timeout=_TIMEOUT_S)
    except httpx.HTTPError:
        return None


def _server(_: Settings) -> Results:
    with Client(timeout_s=_TIMEOUT_S, retries=0) as client:
        if (ready := _readiness(client.url)) is None:
            # Only a server that was named is expected to be running.
            level: Severity = "error" if os.environ.get("MEMSTREAM_URL") else "warning"
            yield level, f"none at {client.url}: run `memstream serve`, or set MEMSTREAM_URL"
            return
        if ready.status_code == 503:
            yield "error", f"{client.url} is not ready, and its log says why: {ready.text[:200]}"
            return
        try:
            status = read_status(client)
        except Denied as error:
            yield "error", f"{client.url} is ready, but refuses us: {error}"
            return
    yield "ok", f"memstream {status.version} is ready at {client.url}"
    for problem in status.problems:
        degraded = status.stats.model_error is not None and status.stats.model_error in problem
        yield "warning" if degraded else "error", problem


_CHECKS: dict[str, Callable[[Settings], Results]] = {
    "access": _access,
    "data": _data,
    "log": _log,
    "milvus": _milvus,
    "cold": _cold,
    "identity": _identity,
    "workers": _workers,
    "model": _model,
    "notes": _notes,
    "llm": _llm,
    "server": _server,
}
