"""What scopes that lie idle cost each process: one cluster, measured as it gains more of them.

One scope on each partition is written, refined and dreamt. The rest are copies of their
scope metadata, last written a month ago and put straight into Milvus. They have no rows.
"""

import argparse
import asyncio
import statistics
import sys
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial

import psutil
from more_itertools import chunked
from msgspec.structs import replace

from benchmarks.scale.common import (
    PARTITIONS,
    PATIENCE_S,
    cpu_s,
    hot_store,
    own_stack,
    spread_scopes,
    texts,
)
from memstream_workers.domain.identity import DEFAULT_TENANT, Scope, slot
from memstream_workers.domain.rows import ScopeMetadata
from memstream_workers.support.retry import until_available
from support.deployment import Deployment, eventually
from support.stack import isolate

_WORKERS = ("ingest", "refine tiering dreaming")
_MONTH_S = 30 * 86_400
_SETTLE_S = 15


def _timed(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def _copy(live: Deployment, originals: list[str], numbers: range) -> None:
    """A copy is on its original's partition, where its positions hold."""
    hot = hot_store(live)
    stored = hot.scope_metas(Scope(DEFAULT_TENANT, name).key for name in originals)
    by_partition = {slot(key, PARTITIONS): scope_meta for key, scope_meta in stored.items()}

    def copy(number: int) -> tuple[str, ScopeMetadata]:
        scope = Scope(DEFAULT_TENANT, f"user-{number}")
        original = by_partition[slot(scope.key, PARTITIONS)]
        then = original.log_time - _MONTH_S - number
        return scope.key, replace(original, scope=scope.name, log_time=then, last_accepted=then)

    def patiently(work: Callable[[], object]) -> None:
        asyncio.run(until_available("copy", lambda: asyncio.to_thread(work)))

    with closing(hot.milvus):
        for some in chunked(numbers, 4000):
            patiently(partial(hot.metadata_table.write, dict(map(copy, some)), {}, PARTITIONS))
        patiently(partial(hot.arrange, PARTITIONS, afresh=True))


def _start(live: Deployment) -> None:
    """Until each process is ready, the API has counted, and a new event is stored and refined."""
    for process in live.processes:
        process.start()
    for process in live.processes:
        process.wait_ready()
    live.client.send({"scope": "probe", "text": "The kiln was relined."}, wait="searchable")
    eventually(lambda: not live.client.stats().unrefined, PATIENCE_S, every_s=0.2)


def _stop(live: Deployment) -> None:
    for process in live.processes:
        process.stop()


def _measure(live: Deployment, scopes: int, starts: int, idle_s: float) -> dict[str, float]:
    starts_s = []
    for _ in range(starts):
        _stop(live)
        starts_s.append(_timed(lambda: _start(live)))
    found = {"Start-up, s": statistics.median(starts_s)}
    found["Start-up, CPU s"] = cpu_s(*(each.popen.pid for each in live.processes))
    names = ("API", "ingest", "the other roles")
    pids = {name: each.popen.pid for name, each in zip(names, live.processes, strict=True)}
    pids["Milvus"] = int((live.stack.state / "milvus.pid").read_text())
    # So that the probe is dreamt, and its model is loaded, before the idle time.
    time.sleep(_SETTLE_S)
    before = {name: cpu_s(pid) for name, pid in pids.items()}
    time.sleep(idle_s)
    for name, pid in pids.items():
        found[f"Idle CPU of {name}, % of a core"] = 100 * (cpu_s(pid) - before[name]) / idle_s

    client = live.client
    assert client.scopes().total == scopes + 1, "some scopes are not counted"
    requests = {
        "Stats": client.stats,
        "A page of the latest scopes": client.scopes,
    }
    for name, request in requests.items():
        found[f"{name}, s"] = statistics.median(_timed(request) for _ in range(3))
    found["A tiering pass with nothing due, s"] = _timed(client.tier)
    found["Scopes by part of their name, s"] = _timed(
        lambda: live.http.get("/v1/scopes?contains=-19999", timeout=PATIENCE_S).raise_for_status()
    )
    for name, pid in pids.items():
        found[f"Memory of {name}, MB"] = psutil.Process(pid).memory_info().rss / 1e6
    return found


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scale.many", description=__doc__)
    parser.add_argument("--scopes", type=int, nargs=2, default=[20_000, 500_000])
    parser.add_argument("--starts", type=int, default=3)
    parser.add_argument("--idle", type=float, default=60, help="seconds")
    parser.add_argument("--lite", action="store_true", help="in place of the Milvus server")
    options = parser.parse_args()
    if not options.lite:
        isolate()
    settings = {"kafka_partitions": PARTITIONS, "dream_quiet": "1s"}
    originals, text, results = spread_scopes("original", 1), texts(12), []
    with (
        own_stack(server=not options.lite) as (stack, folder),
        Deployment(folder, stack, _WORKERS, **settings) as live,
    ):
        events = [{"scope": name, "role": "user", "text": next(text)} for name in originals]
        live.client.send(events, wait="searchable")
        live.client.dream()
        eventually(lambda: not live.client.stats().unrefined, PATIENCE_S, every_s=0.5)
        held = len(originals)
        for scopes in options.scopes:
            _stop(live)
            _copy(live, originals, range(held, held := scopes))
            results.append(_measure(live, scopes, options.starts, options.idle))
            print(f"{scopes:,} scopes: {results[-1]}", file=sys.stderr)

    few, many = results
    print("| Scopes | {:,} | {:,} | Ratio |\n|---|---|---|---|".format(*options.scopes))
    for name in few:
        ratio = f"{many[name] / few[name]:.2f}" if few[name] else ""
        print(f"| {name} | {few[name]:,.2f} | {many[name]:,.2f} | {ratio} |")


if __name__ == "__main__":
    main()
