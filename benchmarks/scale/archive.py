"""What the archive costs ingest, and how long rebuilding a Milvus server from it takes."""

import argparse
import os
import statistics
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from unittest.mock import patch

import orjson
from confluent_kafka import Consumer, TopicPartition

from benchmarks.scale.common import PATIENCE_S, cpu_s, own_stack, settled_shares, texts
from benchmarks.scale.pipeline import Pipeline, Records
from benchmarks.speed.tools import timed
from memstream_workers.app.recovering import recover
from memstream_workers.app.settings import load_settings
from memstream_workers.stores.cold.archive import Archive
from memstream_workers.stores.cold.buckets import open_bucket
from support.deployment import Deployment, eventually
from support.stack import Stack, isolate

_UNARCHIVED = Path(__file__).resolve().parents[1] / "unarchived"
_SCOPES, _PARTITIONS = 64, 4
# Often enough that each round pays for its own checkpoints.
_SETTINGS = {"model": "none", "checkpoint_every": "2s"}
_TEXTS = texts(30)


def _records(count: int, scopes: int) -> Records:
    run = uuid.uuid4().hex[:8]
    events = ({"scope": f"{run}-{n % scopes}", "text": next(_TEXTS)} for n in range(count))
    return [(event["scope"], orjson.dumps(event)) for event in events]


@contextmanager
def _running(stack: Stack, folder: Path, **env: str) -> Iterator[tuple[Deployment, Pipeline]]:
    with (
        patch.dict(os.environ, env),
        Deployment(folder, stack, ["ingest"], **_SETTINGS) as live,
        closing(Pipeline(live)) as pipeline,
    ):
        for role in ("intake", "ingest"):
            settled_shares(live.env, role, 1)
        pipeline.rate(_records(1000, _SCOPES))
        yield live, pipeline


def _await_trimming(live: Deployment) -> None:
    consumer = Consumer({"bootstrap.servers": live.env["MEMSTREAM_KAFKA"], "group.id": "none"})
    topic = f"{live.env['MEMSTREAM_KAFKA_PREFIX']}.log"

    def is_trimmed() -> bool:
        partitions = (TopicPartition(topic, number) for number in range(_PARTITIONS))
        return all(
            end - start <= 1 for start, end in map(consumer.get_watermark_offsets, partitions)
        )

    with closing(consumer):
        eventually(is_trimmed, PATIENCE_S, every_s=0.5)


def ingest_ratios(stack: Stack, folder: Path, events: int, rounds: int) -> None:
    """Two deployments take turns."""

    def one_round(live: Deployment, pipeline: Pipeline) -> tuple[float, float]:
        records, pid = _records(events, _SCOPES), live.workers[0].popen.pid
        before, rate = cpu_s(pid), pipeline.rate(records)
        _await_trimming(live)
        return rate, cpu_s(pid) - before

    with (
        _running(stack, folder) as ours,
        _running(stack, folder, PYTHONPATH=str(_UNARCHIVED)) as without,
    ):
        pairs = [(one_round(*ours), one_round(*without)) for _ in range(rounds)]
    for name, ratios in (
        ("Events a second, over the same without the archive", [a[0] / b[0] for a, b in pairs]),
        ("Events for each CPU second of ingest, likewise", [b[1] / a[1] for a, b in pairs]),
    ):
        spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
        print(f"{name}: {statistics.median(ratios):.2f} ({spread})", flush=True)


def rebuild(stack: Stack, folder: Path, events: int, scopes: int) -> tuple[float, float]:
    """The seconds that ingesting takes, and rebuilding from an archive that was never merged."""
    with _running(stack, folder) as (live, pipeline):
        ingest_s = events / pipeline.rate(_records(events, scopes))
        _await_trimming(live)
        for process in live.processes:
            process.stop()
    with patch.dict(os.environ, live.env | {"MEMSTREAM_MILVUS_PREFIX": f"r{uuid.uuid4().hex}"}):
        bucket = open_bucket(live.env["MEMSTREAM_COLD"], live.env["MEMSTREAM_S3_ENDPOINT"])
        objects, done = Archive(bucket).objects(), []
        options = {"accept_loss": False, "new_log": False}
        took_s = timed(lambda: done.append(recover(load_settings(), lambda _: None, **options)))
    assert done[0].hot == events + 1000, done
    print(
        f"{events:,} memories in {scopes:,} scopes: ingested in {ingest_s:.1f} s, rebuilt in "
        f"{took_s:.1f} s from {len(objects)} objects of "
        f"{sum(each.size for each in objects) / events:.0f} bytes a memory",
        flush=True,
    )
    return ingest_s, took_s


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.scale.archive", description=__doc__)
    parser.add_argument("--events", type=int, default=40_000, help="in each round of ingest")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--memories", type=int, default=200_000, help="to rebuild")
    parser.add_argument("--scopes", type=int, default=5000, help="and ten times as many")
    options = parser.parse_args()
    isolate()
    with own_stack(server=True) as (stack, folder):
        if options.rounds:
            ingest_ratios(stack, folder, options.events, options.rounds)
        if options.memories:
            ingest_s, rebuild_s = rebuild(stack, folder, options.memories, _SCOPES)
            print(f"Rebuilding, over ingesting: {rebuild_s / ingest_s:.2f}", flush=True)
        if options.scopes:
            few, many = (
                rebuild(stack, folder, n, n)[1] for n in (options.scopes, 10 * options.scopes)
            )
            print(f"Rebuilding ten times as many scopes: {many / few:.1f} times as long")


if __name__ == "__main__":
    main()
