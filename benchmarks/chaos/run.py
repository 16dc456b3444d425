"""One run: start a cluster, load it, break it, and check what is left."""

import logging
import random
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.chaos import reading
from benchmarks.chaos.checker import Violation
from benchmarks.chaos.cluster import Cluster
from benchmarks.chaos.faults import FAULTS, SESSION_S, schedule
from benchmarks.chaos.load import Pace, Writer
from memstream import Client
from support.deployment import clean_env, eventually
from support.stack import Stack

logger = logging.getLogger(__name__)

_WRITERS = 4
_EVENTS_PER_SCOPE = 2000
_LOAD_S = 6
"""Each fault's share of the events is sent over this long, starting just before the fault."""
_SETTINGS = {
    "model": "none",
    "kafka_session_timeout": f"{SESSION_S}s",
    "wait_timeout": "2s",
    "checkpoint_every": "10s",
    "cold_after": "3s",
}


@dataclass(frozen=True)
class Plan:
    seed: int
    events: int
    faults: int
    kinds: Sequence[str] = tuple(FAULTS)
    copies: Mapping[str, int] = field(default_factory=lambda: {"api": 2, "ingest": 2, "tiering": 1})
    tier_every_s: float = 2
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
    env = clean_env(**_SETTINGS, tier_every=f"{plan.tier_every_s}s") | stack.env() | dict(plan.env)
    each = max(2, plan.events // _EVENTS_PER_SCOPE // _WRITERS)
    with Cluster(folder, env, plan.copies) as cluster:
        writers = [
            Writer(cluster, env, [f"scope-{n}-{k}" for k in range(each)], f"{plan.seed}/{n}")
            for n in range(_WRITERS)
        ]
        _load_and_break(plan, faults, cluster, stack, writers)
        counts = sum((writer.counts for writer in writers), Counter())
        violations = [violation for writer in writers for violation in writer.violations]
        violations += _check(cluster, writers, counts)
        cluster.replace_crashed()
        return Report(faults, counts, list(dict.fromkeys(violations)), cluster.crashes)


def _load_and_break(
    plan: Plan, faults: list[str], cluster: Cluster, stack: Stack, writers: list[Writer]
) -> None:
    # A short run has small batches, so that each fault still meets many requests.
    pace, largest_batch = Pace(), max(10, min(100, plan.events // 150))
    with ThreadPoolExecutor(len(writers)) as threads:
        jobs = [threads.submit(writer.run, pace, largest_batch) for writer in writers]
        try:
            # The first share is sent in peace, so that the first fault has something to harm.
            for number, kind in enumerate([None, *faults]):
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


def _ingest_has_begun(cluster: Cluster) -> bool:
    """A worker answers its probe a moment before it has joined its group."""
    return any(worker.metric("memstream_batch_size_count") for worker in cluster.copies["ingest"])


def _raise_failures(jobs: list[Future[None]]) -> None:
    for job in jobs:
        if job.done():
            job.result()


def _check(cluster: Cluster, writers: list[Writer], counts: Counter[str]) -> list[Violation]:
    """Through each API copy that lived through the faults, then through one with empty caches."""
    scopes = [scope.expected for writer in writers for scope in writer.scopes]
    cluster.wait_all()
    cluster.add("api")
    violations = []
    for api in list(cluster.copies["api"]):
        logger.info("reading %d scopes from %s", len(scopes), api.url)
        with Client(api.wait_ready().url) as client:
            reading.drain(client, scopes)
            violations += [found for scope in scopes for found in reading.check(client, scope)]
            stats = client.stats()
    counts.update(
        {
            "scopes": len(scopes),
            "memories expected": sum(len(scope.texts) for scope in scopes),
            "hot at the end": stats.hot,
            "cold at the end": stats.cold,
        }
    )
    return violations
