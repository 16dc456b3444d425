"""python -m benchmarks.speed.models SET: refining and dreaming, beside their bare models.

Each round takes one of the set's conversations through the embedded server, and through each
model alone, on as many threads as the server gives it and at their priority.
"""

import argparse
import os
import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import psutil
from more_itertools import chunked, map_reduce

from benchmarks.speed.tools import timed
from memstream import Client, Event
from memstream_workers.cli.scratch import scratch_server
from memstream_workers.domain.memory import Content
from memstream_workers.domain.speech import is_users
from memstream_workers.evaluation.recall import find_sets, wait_until_refined
from memstream_workers.extraction import clauses
from memstream_workers.models.deep import DEFAULT_MODEL, DeepModel, load_deep_model
from memstream_workers.models.note_model import NoteModel
from memstream_workers.support.threads import yield_cpu

TARGET = 0.8
_CORES = len(os.sched_getaffinity(0))


class Took(NamedTuple):
    wall_s: float
    cpu_s: float


class Round(NamedTuple):
    role: str
    items: int
    served: Took
    bare: Took


def _took(work: Callable[[], object], cpu_clock: Callable[[], float]) -> Took:
    before_s = cpu_clock()
    return Took(timed(work), cpu_clock() - before_s)


def _bare(model: Callable, inputs: Iterable, threads: int) -> Took:
    with ThreadPoolExecutor(threads, initializer=yield_cpu) as pool:
        return _took(lambda: list(pool.map(model, inputs)), time.process_time)


@dataclass
class Served:
    client: Client
    process: psutil.Process

    def _cpu_s(self) -> float:
        """With Milvus Lite's."""
        return sum(sum(each.cpu_times()[:2]) for each in (self.process, *self.process.children()))

    def refining(self, model: DeepModel, events: list[Event]) -> Round:
        """The server's time starts with the request, so it includes ingest."""

        def refine() -> None:
            self.client.send(events, wait="searchable")
            wait_until_refined(self.client, [events[0].scope])

        batches = chunked((Content.of(event, event.id) for event in events), 8)
        bare = _bare(model.embed_memories, batches, _CORES)
        return Round("Refining, events", len(events), _took(refine, self._cpu_s), bare)

    def dreaming(self, model: NoteModel, events: list[Event]) -> Round:
        """The bare model reads each sentence once. A pass also reads clauses and pairs."""
        turns = [event.text for event in events if is_users(Content.of(event, event.id))]
        said = [sentence for text in turns for sentence in clauses.own_sentences(text)]
        bare = _bare(model.read, said, 1)
        served = _took(lambda: self.client.dream(events[0].scope), self._cpu_s)
        wait_until_refined(self.client, [events[0].scope])
        return Round("Dreaming, sentences", len(said), served, bare)


def measure(conversations: list[list[Event]]) -> Iterator[Round]:
    deep, notes = load_deep_model(DEFAULT_MODEL), NoteModel()
    with (
        scratch_server(model=DEFAULT_MODEL, dream_quiet="1d", dream_every="1d") as server,
        Client(server.url) as client,
    ):
        client.send({"scope": "warm-up", "role": "user", "text": "I like tea."}, wait="refined")
        client.dream("warm-up")
        served = Served(client, psutil.Process(server.pid))
        for events in conversations:
            yield served.refining(deep, events)
            yield served.dreaming(notes, events)


def _spread(values: list[float], form: str) -> str:
    return f"{statistics.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", type=Path, help="a labelled set, which supplies the load")
    parser.add_argument("--rounds", type=int, default=3, help="at most one for each conversation")
    parser.add_argument("--events", type=int, help="at most, in a round")
    options = parser.parse_args()
    by_scope = map_reduce(find_sets(options.set)[0].events, lambda event: event.scope)
    load = [events[: options.events] for events in by_scope.values()][: options.rounds]
    print(f"| A second | Server | Bare model | Share (target {TARGET}) | Share by CPU time |")
    print("|---|---|---|---|---|")
    for role, rounds in map_reduce(measure(load), lambda each: each.role).items():
        cells = (
            _spread([each.items / each.served.wall_s for each in rounds], ".0f"),
            _spread([each.items / each.bare.wall_s for each in rounds], ".0f"),
            _spread([each.bare.wall_s / each.served.wall_s for each in rounds], ".2f"),
            _spread([each.bare.cpu_s / each.served.cpu_s for each in rounds], ".2f"),
        )
        print(f"| {role} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
