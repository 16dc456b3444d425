"""python -m benchmarks.speed.changes SETS: what the change feed costs the embedded server's ingest.

Two servers, with the feed and without, take the same loads in turns. It prints the median ratios.
"""

import statistics
import sys
from pathlib import Path

import psutil

from benchmarks.speed.tools import generate, searchable_rate
from memstream import Client
from memstream_workers.cli.scratch import scratch_server
from memstream_workers.evaluation.recall import find_sets

_ROUNDS = 15
_LOADS = {"10 scopes of 500 events": (10, 500), "1,000 scopes of 1 event": (1000, 1)}
_QUIET = {"model": "none", "dream_every": "1d", "dream_quiet": "1d"}


def _cpu_s(pid: int) -> float:
    server = psutil.Process(pid)
    return sum(sum(each.cpu_times()[:2]) for each in (server, *server.children(recursive=True)))


def _measure(url: str, pid: int, events: list[dict]) -> tuple[float, float]:
    with Client(url) as client:
        before = _cpu_s(pid)
        return searchable_rate(client, events), _cpu_s(pid) - before


def main() -> None:
    labelled = find_sets(Path(sys.argv[1]))[0]
    with (
        scratch_server(**_QUIET) as on,
        scratch_server(**_QUIET, changes_retention="0s") as off,
    ):
        for name, (scopes, each) in _LOADS.items():
            rates, costs = [], []
            for turn in range(_ROUNDS + 1):
                events = list(
                    generate(labelled, [f"{each}-{turn}-{n}" for n in range(scopes)], each)
                )
                order = (on, off) if turn % 2 else (off, on)
                found = {server.pid: _measure(server.url, server.pid, events) for server in order}
                if turn:  # The first warms up.
                    rates.append(found[on.pid][0] / found[off.pid][0])
                    costs.append(found[on.pid][1] / found[off.pid][1])
            rate, cost = statistics.median(rates), statistics.median(costs)
            print(f"{name}: {rate:.2f} times the rate, and {cost:.2f} times the CPU time")


if __name__ == "__main__":
    main()
