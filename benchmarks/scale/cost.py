"""What one event costs each process and each store, in CPU time and bytes."""

import argparse
import signal
import time
from collections.abc import Callable
from pathlib import Path

import psutil

from benchmarks.scale.common import (
    PARTITIONS,
    PATIENCE_S,
    cpu_s,
    hot_store,
    own_stack,
    spread_scopes,
    texts,
)
from memstream_workers.domain.identity import DEFAULT_TENANT, Scope
from memstream_workers.scopes.store import Store
from memstream_workers.stores.cold import segment_index, segments
from support.deployment import Deployment, eventually

_WORDS = 30
_PER_REQUEST = 100
_IDLE_S = 8


def _cpu_s(pids: dict[str, int], work: Callable[[], object]) -> dict[str, float]:
    """Each process's CPU time during the work. Its idle polling is included."""

    def used() -> dict[str, float]:
        return {name: cpu_s(pid) for name, pid in pids.items()}

    before = used()
    work()
    return {name: seconds - before[name] for name, seconds in used().items()}


def _bytes(folder: Path, pattern: str) -> int:
    return sum(file.stat().st_size for file in folder.glob(pattern) if file.is_file())


def _flush(live: Deployment) -> None:
    hot = hot_store(live)
    for table in hot.tables():
        table.flush()
    hot.milvus.close()


def _indexed_bytes(live: Deployment, names: set[str]) -> int:
    """Of the cold segments that these hot scopes would make, if they counted as large."""
    store, size = Store(hot_store(live), cold=None), 0
    for scope in (Scope(DEFAULT_TENANT, name) for name in names):
        held = sorted(store.load(scope).memories.values(), key=lambda each: each.header.version)
        found = store.read(scope, held, deep=True)
        assert all(memory.deep for memory in found)
        size += len(segment_index.encode(found, segments.FORMAT, "", indexed=True))
    store.hot.milvus.close()
    return size


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scale.cost", description=__doc__)
    parser.add_argument("--per-scope", type=int, default=300, help=f"in {PARTITIONS} scopes")
    options = parser.parse_args()
    text = texts(_WORDS)
    events = [
        {"scope": scope, "session": f"s{n // 50}", "role": "user", "text": next(text)}
        for scope in spread_scopes("cost", 1)
        for n in range(options.per_scope)
    ]
    settings = {"kafka_partitions": PARTITIONS, "checkpoint_every": "1d", "cold_after": "1s"}
    with (
        own_stack() as (stack, folder),
        Deployment(folder, stack, ["ingest", "refine"], **settings) as live,
    ):
        client, (ingest, refine) = live.client, live.workers

        def refined(count: int) -> None:
            def done() -> bool:
                return (stats := client.stats()).hot >= count and not stats.unrefined

            eventually(done, PATIENCE_S, every_s=1)

        def store() -> None:
            for start in range(0, len(events), _PER_REQUEST):
                client.send(events[start : start + _PER_REQUEST])
            eventually(lambda: client.stats().hot > len(events), PATIENCE_S, every_s=0.2)

        # The first event pays for lazy imports and new collections.
        client.send({"scope": "warm-up", "text": next(text)})
        refined(1)
        pids = {"API": live.api.popen.pid, "ingest": ingest.popen.pid, "refine": refine.popen.pid}
        for service in ("kafka", "milvus", "minio"):
            pids[service] = int((stack.state / f"{service}.pid").read_text())
        refine.popen.send_signal(signal.SIGSTOP)
        storing = _cpu_s(pids, store)
        refine.popen.send_signal(signal.SIGCONT)
        refining = _cpu_s(pids, lambda: refined(len(events)))
        idle = _cpu_s(pids, lambda: time.sleep(_IDLE_S))
        _flush(live)
        sizes = {
            "text": sum(len(event["text"]) for event in events),
            "the log, until it is trimmed": _bytes(stack.state, "kafka/data/*.log-*/*.log"),
            "the applied topic": _bytes(stack.state, "kafka/data/*.applied-*/*.log"),
            "hot, in Milvus Lite's files": _bytes(stack.state, "milvus/**/*.parquet"),
        }
        indexed = _indexed_bytes(live, {event["scope"] for event in events})
        # The API runs a pass that is asked for, with the tiering role's code.
        tiering = _cpu_s(pids, client.tier)
        sizes["cold, in the bucket"] = client.stats().cold_bytes
        sizes["cold, with the index that a large scope's segments hold"] = indexed
        assert client.stats().cold >= len(events), "some memories stayed hot"
        resident = {name: psutil.Process(pid).memory_info().rss for name, pid in pids.items()}

    count = len(events)
    print(f"{count:,} events of {_WORDS} words, {_PER_REQUEST} to a request.\n")
    print("| Process | CPU ms to store | To refine | To go cold | Idle cores | Memory, MB |")
    print("|---|---|---|---|---|---|")
    for name in pids:
        each = " | ".join(f"{s[name] / count * 1000:.2f}" for s in (storing, refining, tiering))
        print(f"| {name} | {each} | {idle[name] / _IDLE_S:.2f} | {resident[name] / 1e6:.0f} |")
    print("\n| Bytes | Per event |\n|---|---|")
    for name, size in sizes.items():
        print(f"| {name} | {size / count:,.0f} |")


if __name__ == "__main__":
    main()
