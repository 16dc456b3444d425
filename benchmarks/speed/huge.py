"""First and warm searches of huge scopes over HTTP, and their recall beside ranking everything."""

import argparse
import asyncio
import json
import multiprocessing
import os
import random
import signal
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import psutil
from more_itertools import chunked

from benchmarks.speed.haystack import Haystack, fill, id_of
from benchmarks.speed.tools import PeakMemory, generate, searchable_rate, timed, until_idle
from memstream import Client
from memstream_workers.app.settings import Settings
from memstream_workers.cli.scratch import scratch_server
from memstream_workers.evaluation.recall import LabelledSet, Question, find_sets, percent
from memstream_workers.index.index import Index
from memstream_workers.models.deep import DEFAULT_MODEL, load_deep_model
from memstream_workers.ranking import pool
from memstream_workers.ranking.query import Query
from memstream_workers.ranking.ranking import rank

_SENTENCES = 2500
_SMALL, _BULK = 600, 100_000
_SHAPES = {"hot": (100_000, 0), "cold": (100_000, 95_000), "huge": (1_000_000, 950_000)}
"""For each scope, how many memories it has, and how many of them are cold."""
_WARM_SEARCHES = 40


def _questions(labelled: LabelledSet, count: int) -> list[Question]:
    return random.Random(1).sample([q for q in labelled.questions if q.evidence], count)


def _recall(questions: list[Question], hits: list[list[str]]) -> float:
    wanted = ({id_of(q.scope, name) for name in q.evidence} for q in questions)
    return percent([len(own & set(ids)) / len(own) for own, ids in zip(wanted, hits, strict=True)])


def _prepare(options: argparse.Namespace) -> None:
    """Fills the data folder, and ranks the whole of the last scope for each question."""
    (labelled,), size = find_sets(options.set), _SHAPES[options.scopes[-1]][0]
    texts = sorted({json.loads(line)["text"] for line in options.filler.read_text().splitlines()})
    model = load_deep_model(DEFAULT_MODEL)
    haystack = Haystack(
        labelled, random.Random(1).sample(texts, min(_SENTENCES, len(texts))), model
    )
    shapes = {"small": (_SMALL, 0)} | {name: _SHAPES[name] for name in options.scopes}
    asyncio.run(fill(Settings(data=options.folder / "data", wait_timeout="10m"), haystack, shapes))
    index, everything, pool.EXACT_CHUNKS = Index(), [], sys.maxsize
    for some in chunked(haystack.memories(size), 50_000):
        index.put(some)
    index.settle()
    for question in _questions(labelled, options.questions):
        now = question.now.timestamp() if question.now else time.time()
        query = Query(question.query, now, deep=model.embed_query(question.query))
        everything.append([hit.memory.content.id for hit in rank([index], query)])
    (options.folder / "everything.json").write_text(json.dumps(everything))


class _Searcher:
    """Times searches by the clock, and by the CPU that the server and its Milvus spend."""

    def __init__(self, pid: int, client: Client) -> None:
        self._client, server = client, psutil.Process(pid)
        self._family = [server, *server.children(recursive=True)]
        self.hits: dict[str, list[list[str]]] = {}

    def search(self, scope: str, question: Question) -> tuple[float, float]:
        def ask() -> None:
            result = self._client.search(scope, question.query, now=question.now)
            assert not result.partial
            self.hits.setdefault(scope, []).append([hit.id for hit in result.hits])

        began = self._cpu_ms()
        return 1000 * timed(ask), self._cpu_ms() - began

    def _cpu_ms(self) -> float:
        return 1000 * sum(sum(process.cpu_times()[:2]) for process in self._family)


def _summary(first: tuple[float, float], warm: list[tuple[float, float]]) -> dict[str, float]:
    p50, cpu = statistics.median(ms for ms, _ in warm), statistics.mean(ms for _, ms in warm)
    figures = {"first_ms": first[0], "first_cpu_ms": first[1], "p50_ms": p50, "mean_cpu_ms": cpu}
    figures |= {"first_over_warm": first[0] / p50, "first_over_warm_cpu": first[1] / cpu}
    return {name: round(value, 1) for name, value in figures.items()}


def _measure(folder: Path, scope: str, questions: list[Question]) -> tuple[dict, list[list[str]]]:
    """On a server that has just started. Searches of the scope and of the small one alternate."""
    with scratch_server(folder, tier_every="365d") as server, Client(server.url) as client:
        client.send({"scope": "warm-up", "text": "Loads every model."}, wait="refined")
        client.search("small", "model")
        until_idle(server.pid)
        memory, searcher = PeakMemory(server.pid), _Searcher(server.pid, client)
        first = searcher.search(scope, questions[0])
        busy_s = until_idle(server.pid)
        pairs = [[searcher.search(name, q) for name in ("small", scope)] for q in questions[1:]]
        small, own = (_summary(first, list(side)) for side in zip(*pairs, strict=True))
        own |= {
            "small_p50_ms": small["p50_ms"],
            "over_small": round(own["p50_ms"] / small["p50_ms"], 1),
            "over_small_cpu": round(own["mean_cpu_ms"] / small["mean_cpu_ms"], 1),
            "busy_after_s": busy_s,
            "peak_mb": memory.megabytes,
        }
    print(f"{scope}: {own}", file=sys.stderr, flush=True)
    return own, searcher.hits[scope]


def _after_a_crash(labelled: LabelledSet, questions: list[Question]) -> dict[str, float]:
    """The server is killed as soon as a bulk load is searchable. No deep vectors are made."""
    settings = {"model": "none", "dream_quiet": "1d", "dream_every": "1d"}
    with tempfile.TemporaryDirectory() as folder:
        with scratch_server(Path(folder), **settings) as server, Client(server.url) as client:
            rate = searchable_rate(client, generate(labelled, ["bulk"], _BULK))
            os.kill(server.pid, signal.SIGKILL)
        with scratch_server(Path(folder), **settings) as server, Client(server.url) as client:
            searcher = _Searcher(server.pid, client)
            first = searcher.search("bulk", questions[0])
            until_idle(server.pid)
            warm = [searcher.search("bulk", question) for question in questions[1:]]
    return _summary(first, warm) | {"loaded_per_s": rate}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", type=Path, help="a labelled set whose evidence is by id")
    parser.add_argument("filler", type=Path, help="JSON lines, each with a sentence in `text`")
    parser.add_argument("folder", type=Path, help="for the scopes, which a later run uses again")
    parser.add_argument("--scopes", nargs="+", choices=_SHAPES, default=list(_SHAPES))
    parser.add_argument("--questions", type=int, default=200)
    options = parser.parse_args()
    if not (answers := options.folder / "everything.json").exists():
        # In a process of its own, which gives its gigabytes back.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            process.submit(_prepare, options).result()
    everything, (labelled,) = json.loads(answers.read_text()), find_sets(options.set)
    questions, results = _questions(labelled, len(everything)), {}
    few, data = questions[: 1 + _WARM_SEARCHES], options.folder / "data"
    *others, last = options.scopes
    for scope in others:
        results[scope] = _measure(data, scope, few)[0]
    results[last], hits = _measure(data, last, questions)
    shared = [len(set(ours) & set(best)) / 10 for ours, best in zip(hits, everything, strict=True)]
    results[last] |= {
        "recall": _recall(questions, hits),
        "recall_of_everything": _recall(questions, everything),
        "same_hits": percent(shared),
    }
    print(json.dumps(results, indent=1), flush=True)
    print(json.dumps({"after a crash": _after_a_crash(labelled, few)}, indent=1))


if __name__ == "__main__":
    main()
