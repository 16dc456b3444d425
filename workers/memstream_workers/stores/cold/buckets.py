"""Where cold objects live: a folder, or a bucket of S3 or MinIO."""

import uuid
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from memstream.errors import NotFound, SetupError, Unavailable
from memstream.files import private, restrict, write_private
from memstream_workers.stores.cold.breaker import Breaker
from memstream_workers.support import metrics
from memstream_workers.support.files import sync

T = TypeVar("T")
R = TypeVar("R")

_READS_AT_ONCE = 16
_READ_SILENCE_S = 3


class Bucket(ABC):
    """Objects named `folder/name`. Every method blocks, and may raise Unavailable."""

    @abstractmethod
    def put(self, path: str, data: bytes) -> None:
        """Returns once the whole object is durable."""

    @abstractmethod
    def get(self, path: str, span: slice | None = None) -> bytes:
        """All of it, or as much of this span of bytes as it has. Raises NotFound."""

    def each(self, read: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """`map`, for reads. Several go at once if they spend their time waiting."""
        return map(read, items)

    @abstractmethod
    def delete(self, path: str) -> None:
        """Does nothing if the object is gone already."""

    @abstractmethod
    def names(self, folder: str) -> list[str]: ...

    @abstractmethod
    def folders(self, parent: str = "") -> list[str]:
        """Those directly under `parent` that hold anything."""

    def keeps_versions(self) -> bool:
        """Whether it is known to keep what is deleted."""
        return False

    def keep_private(self) -> None:  # noqa: B027
        """Shut out the machine's other users. A remote bucket has its own access rules."""


def open_bucket(location: str, s3_endpoint: str | None = None) -> Bucket:
    if location.startswith("s3://"):
        bucket, _, prefix = location.removeprefix("s3://").partition("/")
        return S3Bucket(bucket, prefix, s3_endpoint)
    if "://" in location:
        raise SetupError(f"MEMSTREAM_COLD must be a folder or s3://bucket/prefix, not {location}")
    return Folder(Path(location).expanduser())


@contextmanager
def _translated(*errors: type[Exception]) -> Iterator[None]:
    try:
        yield
    except errors as error:
        metrics.ERRORS.labels("cold").inc()
        raise Unavailable(f"the cold store failed: {error}") from error


class Folder(Bucket):
    def __init__(self, root: Path) -> None:
        self._root = root

    def keep_private(self) -> None:
        # This also covers what an earlier release left readable inside it.
        with _translated(OSError):
            restrict(self._root)

    def put(self, path: str, data: bytes) -> None:
        target = self._root / path
        draft = target.with_name(f"{uuid.uuid4().hex}.draft")
        with _translated(OSError):
            private(target.parent)
            write_private(draft, data)
            sync(draft)
            draft.replace(target)
            for folder in (target.parent, self._root, self._root.parent):
                sync(folder)

    def get(self, path: str, span: slice | None = None) -> bytes:
        with _translated(OSError):
            try:
                with (self._root / path).open("rb") as file:
                    if span is None:
                        return file.read()
                    file.seek(span.start)
                    return file.read(span.stop - span.start)
            except FileNotFoundError:
                raise NotFound(path) from None

    def delete(self, path: str) -> None:
        with _translated(OSError):
            (self._root / path).unlink(missing_ok=True)

    def names(self, folder: str) -> list[str]:
        with _translated(OSError):
            return [path.name for path in (self._root / folder).glob("*")]

    def folders(self, parent: str = "") -> list[str]:
        with _translated(OSError):
            return sorted({path.parent.name for path in (self._root / parent).glob("*/*")})


class S3Bucket(Bucket):
    """Credentials come from the standard AWS chain."""

    def __init__(self, bucket: str, prefix: str, endpoint: str | None) -> None:
        import boto3
        from botocore.config import Config
        from botocore.exceptions import BotoCoreError, ClientError

        # Some look-alikes refuse the checksums that AWS' own S3 takes. A segment has its own.
        checksums = None if endpoint is None else "when_required"
        config = Config(
            request_checksum_calculation=checksums,
            response_checksum_validation=checksums,
            connect_timeout=3,
            read_timeout=20,
            max_pool_connections=2 * _READS_AT_ONCE,
            retries={"total_max_attempts": 2, "mode": "standard"},
        )
        # Ingest and searches wait for reads. The time-out is for silence, not for a whole object.
        brisk = config.merge(
            Config(read_timeout=_READ_SILENCE_S, retries={"total_max_attempts": 1})
        )
        self._errors = (BotoCoreError, ClientError)
        with _translated(*self._errors):
            session = boto3.session.Session()
            self._s3 = session.client("s3", endpoint_url=endpoint, config=config)
            self._reader = session.client("s3", endpoint_url=endpoint, config=brisk)
        self._breaker = Breaker(self._get)
        self._threads = ThreadPoolExecutor(_READS_AT_ONCE, "bucket")
        self._bucket = bucket
        self._prefix = prefix.strip("/") + "/" if prefix.strip("/") else ""

    def put(self, path: str, data: bytes) -> None:
        with _translated(*self._errors):
            try:
                self._s3.put_object(Bucket=self._bucket, Key=self._prefix + path, Body=data)
            except self._s3.exceptions.NoSuchBucket:
                self._create()
                self._s3.put_object(Bucket=self._bucket, Key=self._prefix + path, Body=data)

    def _create(self) -> None:
        region = self._s3.meta.region_name
        where = {"CreateBucketConfiguration": {"LocationConstraint": region}}
        default = region in (None, "us-east-1", "aws-global")
        self._s3.create_bucket(Bucket=self._bucket, **({} if default else where))

    def get(self, path: str, span: slice | None = None) -> bytes:
        return self._breaker.get(path, span)

    def each(self, read: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        ahead: deque[Future[R]] = deque()
        for item in items:
            ahead.append(self._threads.submit(read, item))
            if len(ahead) > _READS_AT_ONCE:
                yield ahead.popleft().result()
        yield from (each.result() for each in ahead)

    def _get(self, path: str, span: slice | None) -> bytes:
        part = {} if span is None else {"Range": f"bytes={span.start}-{span.stop - 1}"}
        with _translated(*self._errors):
            try:
                reply = self._reader.get_object(
                    Bucket=self._bucket, Key=self._prefix + path, **part
                )
            except self._reader.exceptions.NoSuchKey:
                raise NotFound(path) from None
            except self._reader.exceptions.ClientError as error:
                if error.response["Error"].get("Code") != "InvalidRange":
                    raise
                return b""
            return bytes(reply["Body"].read())

    def delete(self, path: str) -> None:
        with _translated(*self._errors):
            self._s3.delete_object(Bucket=self._bucket, Key=self._prefix + path)

    def names(self, folder: str) -> list[str]:
        return self._list(f"{self._prefix}{folder}/", "Contents", "Key")

    def folders(self, parent: str = "") -> list[str]:
        prefix = self._prefix + (f"{parent}/" if parent else "")
        return [name.rstrip("/") for name in self._list(prefix, "CommonPrefixes", "Prefix")]

    def _list(self, prefix: str, section: str, field: str) -> list[str]:
        self._breaker.check()
        pages = self._s3.get_paginator("list_objects_v2").paginate(
            Bucket=self._bucket, Prefix=prefix, Delimiter="/"
        )
        with _translated(*self._errors):
            try:
                found = [item[field] for page in pages for item in page.get(section, [])]
            except self._s3.exceptions.NoSuchBucket:
                return []
        return [name.removeprefix(prefix) for name in found]

    def keeps_versions(self) -> bool:
        try:
            # Suspending it keeps the versions that exist.
            return "Status" in self._s3.get_bucket_versioning(Bucket=self._bucket)
        except self._errors:
            return False  # Asking takes a permission that nothing else needs.
