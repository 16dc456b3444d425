"""python -m benchmarks.speed.server SET: a Milvus server beside Milvus Lite, in one run.

Each has an embedded log in front of it, or with --kafka a broker and an ingest worker.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

from benchmarks.speed.tools import generate, searchable_rate, timed
from memstream_workers.evaluation.recall import LabelledSet, find_sets
from support.deployment import Deployment
from support.stack import Stack, isolate

_SCOPES = [f"small-{n}" for n in range(300)]


def measure(running: Deployment, labelled: LabelledSet) -> dict[str, float]:
    client, scope = running.client, labelled.events[0].scope

    def write_then_search() -> None:
        sent = client.send({"scope": scope, "text": "The kiln was relined."})
        assert client.search(scope, "kiln", after=sent.cursor).hits

    client.send({"scope": "warm-up", "text": "Opens every table."}, wait="searchable")
    took = {"loading": len(labelled.events) / searchable_rate(client, labelled.events)}
    took["a write, then a search"] = statistics.median(timed(write_then_search) for _ in range(40))
    searchable_rate(client, generate(labelled, _SCOPES, 2))
    took["ready after kill -9"] = timed(lambda: running.restart(kill=True))
    running.restart()
    client.send({"scope": "warm-up", "text": "Awaits the partitions."}, wait="searchable")
    batch = [{"scope": name, "text": "One more."} for name in _SCOPES]
    took["a batch over 300 scopes"] = len(batch) / searchable_rate(client, batch)
    return took


def one_side(labelled: LabelledSet, *, server: bool, kafka: bool) -> dict[str, float]:
    settings = {"model": "none", "dream_quiet": "1d", "dream_every": "1d"}
    with tempfile.TemporaryDirectory() as folder, Stack(Path(folder, "s"), server=server) as stack:
        if server and not kafka:
            settings["milvus"] = stack.milvus
        with Deployment(folder, stack if kafka else None, ["ingest"], **settings) as running:
            return measure(running, labelled)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", type=Path, help="a labelled set, which supplies the load")
    parser.add_argument("--kafka", action="store_true")
    options = parser.parse_args()
    isolate()
    labelled = find_sets(options.set)[0]
    lite, server = (one_side(labelled, server=s, kafka=options.kafka) for s in (False, True))
    for name, took_s in lite.items():
        print(f"{name:<26}{took_s:8.3f} s {server[name]:8.3f} s {server[name] / took_s:6.1f}×")


main()
