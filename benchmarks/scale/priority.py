"""Refining beside ingest: its rate with an endpoint that answers at once, and how long a live
event waits for its deep vector behind an import."""

import argparse
import itertools
import statistics
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from benchmarks.scale.common import PARTITIONS, PATIENCE_S, own_stack, settled_shares, spread_scopes
from benchmarks.speed.tools import generate, timed
from memstream_workers.evaluation.recall import LabelledSet, find_sets
from support.deployment import Deployment, eventually
from support.embeddings import InstantEndpoint
from support.stack import isolate

RATE_TARGET, WAIT_TARGET = 1 / 3, 5
_DIM = 384
_PROBE_EVERY_S = 0.25


@contextmanager
def _deployment(
    options: argparse.Namespace, *, endpoint: bool
) -> Iterator[tuple[Deployment, InstantEndpoint | None]]:
    """Nothing is dreamt meanwhile."""
    settings = {"dream_quiet": "1d", "dream_every": "1d", "wait_timeout": "10m"}
    with ExitStack() as held:
        if endpoint:
            server = held.enter_context(InstantEndpoint(_DIM))
            settings |= {"embeddings_url": server.url, "model": "instant"}
        if options.kafka:
            stack, folder = held.enter_context(own_stack(server=True))
            live = Deployment(folder, stack, ["ingest"], kafka_partitions=PARTITIONS, **settings)
        else:
            live = Deployment(held.enter_context(tempfile.TemporaryDirectory()), **settings)
        held.enter_context(live)
        if options.kafka:
            live.add_worker("refine").wait_ready()
            settled_shares(live.env, "refine", 1)
        live.client.send({"scope": "warm-up", "text": "Loads the model."}, wait="refined")
        yield live, server if endpoint else None


def _events(labelled: LabelledSet, scopes: list[str], count: int) -> list[dict]:
    """No two have the same text."""
    return list(itertools.islice(generate(labelled, scopes, count), count))


def rate(labelled: LabelledSet, options: argparse.Namespace) -> None:
    """The endpoint is down while ingest is timed, so that each has the machine to itself."""
    shares = []
    with _deployment(options, endpoint=True) as (live, server):
        client, answer = live.client, server.fault
        for _ in range(options.rounds):
            scopes = spread_scopes(uuid.uuid4().hex[:8], options.scopes // PARTITIONS)
            events = _events(labelled, scopes, options.events)
            server.fault = lambda _: (503, "", {"retry-after": "0"})
            client.send({"scope": "warm-up", "text": uuid.uuid4().hex}, wait="searchable")
            eventually(lambda: live.metric("memstream_embedding_outage_seconds"))
            ingest_s = timed(lambda: client.send(events, wait="searchable", revive=False))  # noqa: B023

            server.requests.clear()
            server.fault = answer
            eventually(lambda: any(len(request["input"]) > 1 for request in server.requests[-9:]))
            refine_s = timed(
                lambda: eventually(lambda: not client.stats().unrefined, PATIENCE_S, 0.2)
            )
            shares.append(ingest_s / refine_s)
            ingested, refined = len(events) / ingest_s, len(events) / refine_s
            print(f"A second, ingest takes {ingested:,.0f} and refine {refined:,.0f}.")
    print(f"Share of ingest's rate: {statistics.median(shares):.2f} (target {RATE_TARGET:.2f})")


def _waits_ms(
    live: Deployment, labelled: LabelledSet, scopes: list[str], count: int
) -> list[float]:
    """From sending each event until its deep vector is stored."""
    waits = []
    for scope, event in zip(itertools.cycle(scopes), labelled.events[:count], strict=False):
        probe = {"scope": scope, "text": f"{event.text} {uuid.uuid4().hex[:4]}"}
        waits.append(1000 * timed(lambda: live.client.send(probe, wait="refined")))  # noqa: B023
        time.sleep(_PROBE_EVERY_S)
    return waits


def wait(labelled: LabelledSet, options: argparse.Namespace) -> None:
    with _deployment(options, endpoint=options.endpoint) as (live, _):
        client = live.client
        idle = _waits_ms(live, labelled, ["chat"], options.probes)
        scopes = [f"import-{number}" for number in range(options.scopes)]
        client.send(_events(labelled, scopes, options.backlog), wait="searchable", revive=False)
        # The first wait in a scope has the API read that scope.
        _waits_ms(live, labelled, scopes[:1], 1)
        before = client.stats().unrefined
        busy = _waits_ms(live, labelled, ["chat", scopes[0]], 2 * options.probes)
        if not (after := client.stats().unrefined):
            raise SystemExit("the backlog did not last: raise --backlog, or lower --probes")
    print(f"The backlog went from {before:,} to {after:,}.")
    print("| A live event | Median, ms | Longest, ms | Median over idle |\n|---|---|---|---|")
    for name, waits in (
        ("Idle", idle),
        ("Beside", busy[::2]),
        ("In an imported scope", busy[1::2]),
    ):
        ratio = statistics.median(waits) / statistics.median(idle)
        print(f"| {name} | {statistics.median(waits):.0f} | {max(waits):.0f} | {ratio:.1f} |")
    print(f"The target is {WAIT_TARGET}.")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.scale.priority", description=__doc__)
    parser.add_argument("measure", choices=["rate", "wait"])
    parser.add_argument("set", type=Path, help="a labelled set, which supplies the texts")
    parser.add_argument("--kafka", action="store_true", help="on Kafka and a Milvus server")
    parser.add_argument("--scopes", type=int, default=64, help="for `rate`, a multiple of 16")
    parser.add_argument("--events", type=int, default=32_000, help="in each round of `rate`")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--backlog", type=int, default=100_000)
    parser.add_argument("--probes", type=int, default=20, help="of each kind")
    parser.add_argument("--endpoint", action="store_true", help="`wait` with the instant endpoint")
    options = parser.parse_args()
    if options.kafka:
        isolate()
    {"rate": rate, "wait": wait}[options.measure](find_sets(options.set)[0], options)


if __name__ == "__main__":
    main()
