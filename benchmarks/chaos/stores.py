"""Look into Milvus and the bucket themselves, past whatever the API hides."""

import io
from collections.abc import Iterator, Mapping

import pyarrow.parquet as pq

from benchmarks.chaos.checker import Expected, Violation
from memstream.errors import NotFound
from memstream_workers.domain.identity import DEFAULT_TENANT, Scope
from memstream_workers.domain.rows import MEMORY, read_header
from memstream_workers.stores.cold.buckets import Bucket
from memstream_workers.stores.hot.milvus import Table


def check(
    rows: Table,
    bucket: Bucket,
    archive: Mapping[str, list[str]],
    counted_notes: int,
    *wanted: Expected,
) -> list[Violation]:
    """`wanted` are the episodes and the notes of one scope."""
    scope = wanted[0].scope
    key = Scope(DEFAULT_TENANT, scope).key
    hot = rows.scan(key, bodies=True)[0]
    places = {"Milvus": [row.meta + row.body for row in hot], "the bucket": _cold(bucket, key)}
    places["the archive"] = archive.get(key, [])
    violations = []
    for place, texts in places.items():
        whole = "\n".join(texts)
        violations += [found for expected in wanted for found in expected.traces(whole, place)]
    headers = (read_header(row.meta) for row in hot if row.key[32] == MEMORY)
    notes = len({header.key for header in headers if header.layer == "note"})
    if notes != counted_notes:
        detail = f"stats say {counted_notes} notes, and Milvus holds {notes}"
        violations.append(Violation("miscounted", scope, detail))
    return violations


def archived(bucket: Bucket) -> dict[str, list[str]]:
    """All that the archive's objects and receipts hold, by scope key."""
    texts: dict[str, list[str]] = {}
    for folder in ("archive", "archive-receipts"):
        for name in bucket.names(folder):
            try:
                table = pq.read_table(io.BytesIO(bucket.get(f"{folder}/{name}")))
            except NotFound:
                return archived(bucket)
            for row in table.to_pylist():
                texts.setdefault(row["key"][:32], []).append(row["meta"] + row["body"])
    return texts


def _cold(bucket: Bucket, folder: str) -> Iterator[str]:
    """Of every segment, whether or not the catalogue lists it."""
    for name in bucket.names(folder):
        if name.endswith(".parquet"):
            try:
                data = bucket.get(f"{folder}/{name}")
            except NotFound:  # A pass has just replaced it, perhaps with one that we did not list.
                yield from _cold(bucket, folder)
                return
            yield from pq.read_table(io.BytesIO(data), columns=["text"])["text"].to_pylist()
