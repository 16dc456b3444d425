"""From another vendor's Kafka producer, through Faust, into a Milvus server, beside bare writes."""

import argparse
import itertools
import statistics
import time
import uuid
from bisect import bisect
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import orjson
from confluent_kafka import Producer
from more_itertools import chunked
from pymilvus import MilvusClient

from benchmarks.scale.common import (
    PARTITIONS,
    PATIENCE_S,
    cpu_s,
    own_stack,
    settled_shares,
    spread_scopes,
)
from benchmarks.speed.tools import BARE_DIM, bare_vectors, generate, timed
from memstream_workers.evaluation.recall import LabelledSet, find_sets
from support.deployment import Deployment, eventually
from support.stack import isolate

TARGET, FRESHNESS_TARGET = 0.5, 5
_SCOPES_A_PARTITION = 4
_BARE_BATCH = 1000
_TICKS_A_SECOND = 10
_POLL_S = 0.03
_PROBES_A_SEARCH = 20

Records = list[tuple[str, bytes]]


def _load(labelled: LabelledSet, count: int) -> Iterator[dict]:
    scopes = spread_scopes(uuid.uuid4().hex[:8], _SCOPES_A_PARTITION)
    return itertools.islice(generate(labelled, scopes, count, run=1), count)


def _records(events: Iterable[dict]) -> Records:
    return [(event["scope"], orjson.dumps(event)) for event in events]


class Bare:
    """One client, with its vectors computed beforehand."""

    def __init__(self, uri: str, events: list[dict]) -> None:
        self._milvus = MilvusClient(uri)
        vectors = bare_vectors([event["text"] for event in events])
        self._rows = [
            {"id": f"{event['scope']}/{event['id']}", "vector": vector, "text": event["text"]}
            for event, vector in zip(events, vectors, strict=True)
        ]

    def rate(self, method: str) -> float:
        milvus = self._milvus
        milvus.create_collection("bare", BARE_DIM, id_type="string", max_length=160)
        write = partial(getattr(milvus, method), "bare")
        took_s = timed(lambda: [write(batch) for batch in chunked(self._rows, _BARE_BATCH)])
        milvus.drop_collection("bare")
        return len(self._rows) / took_s


class Pipeline:
    """librdkafka writes one JSON event a record, as the Kafka page tells producers to."""

    def __init__(self, live: Deployment) -> None:
        self._live = live
        self._topic = f"{live.env['MEMSTREAM_KAFKA_PREFIX']}.events"
        options = {"acks": "all", "enable.idempotence": True, "queue.buffering.max.messages": 0}
        self._producer = Producer({"bootstrap.servers": live.env["MEMSTREAM_KAFKA"], **options})
        self._sent = 0

    def close(self) -> None:
        self._producer.close()

    def send(self, records: Records) -> None:
        for key, value in records:
            self._producer.produce(self._topic, value, key)
        self._producer.poll(0)
        self._sent += len(records)

    def drain(self) -> None:
        """Returns once the API counts every event that was sent."""
        self._producer.flush()
        eventually(lambda: self._live.client.stats().hot == self._sent, PATIENCE_S, every_s=0.1)

    def rate(self, records: Records) -> float:
        return len(records) / timed(lambda: (self.send(records), self.drain()))

    def freshness_ms(self, records: Records, seconds: int) -> list[float]:
        """An open loop. Each tick ends with a probe, timed from then until a search returns it."""
        ticks, scope = seconds * _TICKS_A_SECOND, f"probes-{uuid.uuid4().hex[:8]}"
        lots = chunked(records, len(records) // ticks) if records else itertools.repeat([])
        probes = [{"scope": scope, "id": str(n), "text": uuid.uuid4().hex} for n in range(ticks)]
        due = [time.perf_counter() + 0.1 + n / _TICKS_A_SECOND for n in range(ticks)]

        def produce() -> None:
            for at, lot, probe in zip(due, lots, probes, strict=False):
                time.sleep(max(0, at - time.perf_counter()))
                self.send(lot + _records([probe]))

        took_ms: list[float] = []

        def all_found() -> bool:
            """One search asks for every probe under way, or they would queue behind each other."""
            first, sent = len(took_ms), bisect(due, time.perf_counter())
            if asked := probes[first:sent][:_PROBES_A_SEARCH]:
                query = " ".join(probe["text"] for probe in asked)
                hits = self._live.client.search(scope, query, limit=_PROBES_A_SEARCH).hits
                now, found = time.perf_counter(), {hit.id for hit in hits}
                for probe in itertools.takewhile(lambda probe: probe["id"] in found, asked):
                    took_ms.append(1000 * (now - due[int(probe["id"])]))
            return len(took_ms) == ticks

        with ThreadPoolExecutor(1) as thread:
            producing = thread.submit(produce)
            eventually(all_found, PATIENCE_S, _POLL_S)
            producing.result()
        self.drain()
        return took_ms


@dataclass
class Measured:
    """Each round's figures, with one number of workers."""

    ours: list[float] = field(default_factory=list)
    upserts: list[float] = field(default_factory=list)
    inserts: list[float] = field(default_factory=list)
    cpu_s: Counter[str] = field(default_factory=Counter)
    idle_ms: list[float] = field(default_factory=list)
    busy_ms: list[float] = field(default_factory=list)


def measure(
    live: Deployment, pipeline: Pipeline, labelled: LabelledSet, options: argparse.Namespace
) -> Measured:
    for role in ("intake", "ingest"):
        settled_shares(live.env, role, len(live.workers))
    pipeline.rate(_records(_load(labelled, options.events // 4)))
    bare, got = Bare(live.stack.milvus, list(_load(labelled, options.events))), Measured()
    pids = {"API": [live.api.popen.pid], "Ingest": [each.popen.pid for each in live.workers]}
    for service in ("Kafka", "Milvus"):
        pids[service] = [int((live.stack.state / f"{service.lower()}.pid").read_text())]

    got.idle_ms = pipeline.freshness_ms([], max(1, options.seconds // 4))
    for _ in range(options.rounds):
        got.upserts.append(bare.rate("upsert"))
        got.inserts.append(bare.rate("insert"))
        records = _records(_load(labelled, options.events))
        got.cpu_s.subtract({name: cpu_s(*some) for name, some in pids.items()})
        got.ours.append(pipeline.rate(records))
        got.cpu_s.update({name: cpu_s(*some) for name, some in pids.items()})
    steady = _load(labelled, round(statistics.median(got.ours) / 2 * options.seconds))
    got.busy_ms = pipeline.freshness_ms(_records(steady), options.seconds)
    return got


def _column(got: Measured, events: int) -> dict[str, str]:
    def spread(values: list[float], form: str) -> str:
        return f"{statistics.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"

    def share(bare: list[float]) -> str:
        return spread([ours / theirs for ours, theirs in zip(got.ours, bare, strict=True)], ".2f")

    cuts = statistics.quantiles(got.busy_ms, n=100, method="inclusive")
    idle_ms = statistics.median(got.idle_ms)
    return {
        "Events a second": spread(got.ours, ",.0f"),
        "Bare upserts a second": spread(got.upserts, ",.0f"),
        "Bare inserts a second": spread(got.inserts, ",.0f"),
        f"Share of bare upserts (target {TARGET})": share(got.upserts),
        "Share of bare inserts": share(got.inserts),
        "Freshness when idle, p50, ms": f"{idle_ms:,.0f}",
        "At half the rate, p50 and p99, ms": f"{cuts[49]:,.0f} and {cuts[98]:,.0f}",
        f"That p99, over idle (target {FRESHNESS_TARGET})": f"{cuts[98] / idle_ms:.1f}",
    } | {
        f"{name}, CPU µs an event": f"{1e6 * used_s / events / len(got.ours):.0f}"
        for name, used_s in got.cpu_s.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.scale.pipeline", description=__doc__)
    parser.add_argument("set", type=Path, help="a labelled set, which supplies the texts")
    parser.add_argument("--events", type=int, default=32_000, help="in each round")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=int, default=20, help="of the steady load")
    parser.add_argument("--workers", type=int, default=2, help="one is measured first, and so on")
    options = parser.parse_args()
    isolate()
    labelled = find_sets(options.set)[0]
    settings = {"model": "none", "kafka_partitions": PARTITIONS}
    with (
        own_stack(server=True) as (stack, folder),
        Deployment(folder, stack, ["ingest"], **settings) as live,
        closing(Pipeline(live)) as pipeline,
    ):
        columns = [_column(measure(live, pipeline, labelled, options), options.events)]
        while len(live.workers) < options.workers:
            live.add_worker("ingest").wait_ready()
            columns.append(_column(measure(live, pipeline, labelled, options), options.events))
    print("| Ingest workers |", *(f"{n} |" for n in range(1, len(columns) + 1)))
    print("|---" * (len(columns) + 1) + "|")
    for name in columns[0]:
        print(f"| {name} |", *(f"{column[name]} |" for column in columns))


if __name__ == "__main__":
    main()
