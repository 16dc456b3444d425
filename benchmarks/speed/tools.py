"""What the speed benchmarks share: servers, generated load, and timers."""

import itertools
import statistics
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

import psutil

from memstream import Client
from memstream_workers.cli.scratch import scratch_server
from memstream_workers.domain.packing import unit_rows
from memstream_workers.evaluation.recall import LabelledSet
from memstream_workers.text.quick import quick_embedder

BARE_DIM = 64


def bare_vectors(texts: Sequence[str]) -> list[list[float]]:
    """For bare upserts. Real embeddings are wider, and would make the baseline slower."""
    return unit_rows(quick_embedder().embed(texts)[:, :BARE_DIM]).tolist()


class PeakMemory:
    """The greatest sum of resident memory over a process and its children, sampled at 5 Hz."""

    def __init__(self, pid: int) -> None:
        self.megabytes = 0
        self._process = psutil.Process(pid)
        threading.Thread(target=self._watch, daemon=True).start()

    def _watch(self) -> None:
        with suppress(psutil.Error):
            family = [self._process, *self._process.children(recursive=True)]
            while True:
                resident = sum(process.memory_info().rss for process in family)
                self.megabytes = max(self.megabytes, resident // 1_000_000)
                time.sleep(0.2)


@contextmanager
def server(**settings: str) -> Iterator[tuple[Client, PeakMemory]]:
    with scratch_server(**settings) as running, Client(running.url) as client:
        client.send({"scope": "warm-up", "text": "Loads every model."}, wait="refined")
        client.search("warm-up", "model")
        yield client, PeakMemory(running.pid)


def generate(
    labelled: LabelledSet, scopes: Sequence[str], per_scope: int, *, run: int = 20
) -> Iterator[dict[str, Any]]:
    """The set's texts over again, each made unique. Scopes take turns, `run` events at a time."""
    texts = itertools.cycle(labelled.events)
    for start in range(0, per_scope, run):
        for scope in scopes:
            for n in range(start, min(start + run, per_scope)):
                event = next(texts)
                yield {
                    "scope": scope,
                    "id": str(n),
                    "session": str(n // 20),
                    "role": event.role,
                    "actor": event.actor,
                    "text": f"{event.text} ({scope} {n})",
                }


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def until_idle(pid: int) -> int:
    """Returns how many seconds it took for a server to finish its background work."""
    server = psutil.Process(pid)
    family = [server, *server.children(recursive=True)]
    began = busy_at = time.monotonic()
    # Longer than any role waits for a scope to go quiet, but for dreaming.
    while time.monotonic() < busy_at + 5:
        if sum(process.cpu_percent(0.5) for process in family) > 15:
            busy_at = time.monotonic()
    return round(busy_at - began)


def searchable_rate(client: Client, events: Iterable[dict[str, Any]]) -> int:
    """Events per second, from the first request until the last event is searchable."""
    events = list(events)

    def send() -> None:
        result = client.send(events, wait="searchable")
        assert result.accepted == len(events)
        while result.pending:
            result = client.send(events[-1], wait="searchable")

    return round(len(events) / timed(send))


def search_p50_ms(client: Client, asked: Iterable[tuple[str, str]]) -> float:
    took_s = [timed(lambda pair=pair: client.search(*pair)) for pair in asked]
    return round(1000 * statistics.median(took_s), 2)


def freshness_ms(
    client: Client, events: Iterator[dict[str, Any]], rate: float, seconds: int
) -> dict:
    """An open loop: ten requests a second, each timed from when it was due until searchable."""
    batches = [list(itertools.islice(events, round(rate / 10))) for _ in range(10 * seconds)]
    start = time.perf_counter() + 0.1

    def send(n: int) -> float:
        due = start + n / 10
        time.sleep(max(0, due - time.perf_counter()))
        assert not client.send(batches[n], wait="searchable").pending
        return time.perf_counter() - due

    with ThreadPoolExecutor(32) as threads:
        took_s = list(threads.map(send, range(len(batches))))
    cuts = statistics.quantiles(took_s, n=100, method="inclusive")
    return {"p50": round(1000 * cuts[49]), "p99": round(1000 * cuts[98])}
