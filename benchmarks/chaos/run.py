"""One run: start a cluster, load it, break it, and check what is left."""

import logging
import math
import os
import random
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from unittest.mock import patch

from benchmarks.chaos import reading, stores
from benchmarks.chaos.checker import Violation
from benchmarks.chaos.cluster import Cluster
from benchmarks.chaos.faults import FAULTS, SESSION_S, schedule
from benchmarks.chaos.load import Pace, ScopeLoad, Writer
from memstream import Client
from memstream_workers.models.deep import ENGLISH_MODEL
from memstream_workers.stores.cold.buckets import open_bucket
from memstream_workers.stores.hot.milvus import Milvus, Table
from support.deployment import clean_env, eventually
from support.stack import Stack

logger = logging.getLogger(__name__)

_WRITERS = 4
_EVENTS_PER_SCOPE = 2000
_LOAD_S = 6
"""Each fault's share of the events is sent over this long, starting just before the fault."""
_SETTINGS = {
    "model": ENGLISH_MODEL,  # The quicker of the two.
    "dream_quiet": "2s",
    "dream_every": "20s",
    "kafka_session_timeout": f"{SESSION_S}s",
    "wait_timeout": "2s",
    "checkpoint_every": "10s",
    "cold_after": "3s",
}
_COPIES = {"api": 2, "ingest": 2, "refine": 1, "tiering": 1, "dreaming": 1}


@dataclass(frozen=True)
class Plan:
    seed: int
    events: int
    faults: int
    kinds: Sequence[str] = tuple(FAULTS)
    copies: Mapping[str, int] = field(default_factory=_COPIES.copy)
    tier_every_s: float = 2
    minutes: float = math.inf
    """No fault starts after this long."""
    erasure_s: float = 180
    """How long the passes may go without erasing anything that is left."""
    env: Mapping[str, str] = field(default_factory=dict)


@dataclass
class Report:
    faults: list[str]
    counts: Counter[str]
    violations: list[Violation]
    crashes: list[str]


def run(plan: Plan, stack: Stack, folder: Path) -> Report:
    rng = random.Random(plan.seed)
    faults = schedule(list(plan.kinds), plan.faults, rng)
    env = clean_env(**_SETTINGS, tier_every=f"{plan.tier_every_s}s") | stack.env()
    env |= plan.env
    each = max(2, plan.events // _EVENTS_PER_SCOPE // _WRITERS)
    # A Milvus server that has outslept its own session exits, some time after it wakes.
    with Cluster(folder, env, plan.copies) as cluster, stack.reviving("milvus"):
        writers = [
            Writer(cluster, env, [f"scope-{n}-{k}" for k in range(each)], f"{plan.seed}/{n}")
            for n in range(_WRITERS)
        ]
        faults = _load_and_break(plan, faults, cluster, stack, writers)
        counts = sum((writer.counts for writer in writers), Counter())
        violations = [violation for writer in writers for violation in writer.violations]
        violations += _check(plan, cluster, writers, counts)
        counts["late writes"] = cluster.late_writes
        cluster.replace_crashed()
        return Report(faults, counts, list(dict.fromkeys(violations)), cluster.crashes)


def _load_and_break(
    plan: Plan, faults: list[str], cluster: Cluster, stack: Stack, writers: list[Writer]
) -> list[str]:
    """Returns the faults that there was time for."""
    deadline = time.monotonic() + 60 * plan.minutes
    # A short run has small batches, so that each fault still meets many requests.
    pace, largest_batch = Pace(), max(10, min(100, plan.events // 150))
    with ThreadPoolExecutor(len(writers)) as threads:
        jobs = [threads.submit(writer.run, pace, largest_batch) for writer in writers]
        try:
            # The first share is sent in peace, so that the first fault has something to harm.
            for number, kind in enumerate([None, *faults]):
                if kind and time.monotonic() > deadline:
                    faults = faults[: number - 1]
                    break
                for role in ("api", "ingest"):
                    cluster.running(role)
                total = plan.events * (number + 1) // (len(faults) + 1)
                pace.allow(total, _LOAD_S if kind else 1)
                if kind is not None:
                    rng = random.Random(f"{plan.seed}/fault/{number}")
                    time.sleep(rng.uniform(0.5, 2))
                    logger.info("fault %d after %d events: %s", number, pace.taken, kind)
                    FAULTS[kind](cluster, stack, rng)
                while pace.taken < total:
                    _raise_failures(jobs)
                    cluster.replace_crashed()
                    time.sleep(0.1)
                if kind is None:
                    eventually(lambda: _ingest_has_begun(cluster), timeout_s=600, every_s=0.5)
        finally:
            pace.stopped.set()
    _raise_failures(jobs)
    return faults


def _ingest_has_begun(cluster: Cluster) -> bool:
    """A worker answers its probe a moment before it has joined its group."""
    return any(worker.metric("memstream_batch_size_count") for worker in cluster.copies["ingest"])


def _raise_failures(jobs: list[Future[None]]) -> None:
    for job in jobs:
        if job.done():
            job.result()


def _check(
    plan: Plan, cluster: Cluster, writers: list[Writer], counts: Counter[str]
) -> list[Violation]:
    """Through each API copy that lived through the faults, then through one with empty caches."""
    scopes = [scope for writer in writers for scope in writer.scopes]
    cluster.wait_all()
    for process in chain(*cluster.copies.values()):
        cluster.order(process, skew_s=0)
    cluster.add("api")
    violations = []
    for api in list(cluster.copies["api"]):
        logger.info("reading %d scopes from %s", len(scopes), api.url)
        with Client(api.wait_ready().url) as client:
            reading.drain(client, [scope.expected for scope in scopes])
            for scope in scopes:
                violations += reading.check(client, scope.expected, scope.notes)
    with Client(api.url) as client:
        logger.info("reading Milvus and the bucket")
        violations += _check_stores(client, cluster.env, scopes, plan.erasure_s)
        stats = client.stats()
        notes = (note for scope in scopes for note in client.notes(scope.notes.scope).notes)
        counts["notes dreamt"] = sum(note.origin == "dreamt" for note in notes)
    counts.update(
        {
            "scopes": len(scopes),
            "memories expected": sum(len(scope.expected.texts) for scope in scopes),
            "hot at the end": stats.hot,
            "cold at the end": stats.cold,
        }
    )
    return violations


def _check_stores(
    client: Client, env: Mapping[str, str], scopes: list[ScopeLoad], patience_s: float
) -> list[Violation]:
    """No pass is asked for: the tiering workers must erase everything by themselves."""
    with patch.dict(os.environ, env):
        bucket = open_bucket(env["MEMSTREAM_COLD"], env["MEMSTREAM_S3_ENDPOINT"])
    with closing(Milvus(env["MEMSTREAM_MILVUS"])) as milvus:
        rows = Table(milvus, f"{env['MEMSTREAM_MILVUS_PREFIX']}_rows")

        def look() -> Iterator[tuple[ScopeLoad, list[Violation]]]:
            archive = stores.archived(bucket)
            for scope in scopes:
                notes = client.stats(scope.notes.scope).notes
                if found := stores.check(rows, bucket, archive, notes, scope.expected, scope.notes):
                    yield scope, found

        deadline = time.monotonic() + patience_s
        while left := list(look()):
            if len(left) < len(scopes):
                scopes, deadline = [scope for scope, _ in left], time.monotonic() + patience_s
            if time.monotonic() >= deadline:
                break
            time.sleep(2)
    return [violation for _, found in left for violation in found]
