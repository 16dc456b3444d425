"""First and warm searches of huge scopes over HTTP, and their recall beside ranking everything."""

import argparse
import asyncio
import json
import multiprocessing
import random
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import psutil
from more_itertools import chunked

from benchmarks.speed.haystack import Haystack, fill, id_of
from benchmarks.speed.tools import PeakMemory, timed, until_idle
from memstream import Client
from memstream_workers.cli.scratch import scratch_server
from memstream_workers.domain.memory import Memory
from memstream_workers.domain.packing import unpack
from memstream_workers.evaluation.recall import LabelledSet, Question, find_sets, percent
from memstream_workers.index.index import Index
from memstream_workers.models.deep import DEFAULT_MODEL, load_deep_model
from memstream_workers.ranking.query import Query
from memstream_workers.ranking.ranking import rank

_SENTENCES = 8000
_WARM_SEARCHES = 40


def _questions(labelled: LabelledSet, count: int) -> list[Question]:
    return random.Random(1).sample([q for q in labelled.questions if q.evidence], count)


def _recall(questions: list[Question], hits: list[list[str]]) -> float:
    wanted = ({id_of(q.scope, name) for name in q.evidence} for q in questions)
    return percent([len(own & set(ids)) / len(own) for own, ids in zip(wanted, hits, strict=True)])


def _prepare(options: argparse.Namespace) -> None:
    """Fills the data folder, and ranks the whole of the largest scope for each question."""
    (labelled,), size = find_sets(options.set), options.size
    texts = sorted({json.loads(line)["text"] for line in options.filler.read_text().splitlines()})
    model = load_deep_model(DEFAULT_MODEL)
    haystack = Haystack(
        labelled, random.Random(1).sample(texts, min(_SENTENCES, len(texts))), model
    )
    shapes = {"hot": (size // 10, 0), "cold": (size // 10, size * 95 // 1000)}
    asyncio.run(
        fill(options.folder / "data", haystack, shapes | {"huge": (size, size * 95 // 100)})
    )
    index, everything = Index(), []
    for some in chunked(haystack.memories(size), 50_000):
        index.put([Memory(header, content, unpack(deep)) for header, content, deep in some])
    for question in _questions(labelled, options.questions):
        now = question.now.timestamp() if question.now else time.time()
        query = Query(question.query, now, deep=model.embed_query(question.query))
        everything.append([hit.memory.content.id for hit in rank([index], query)])
    (options.folder / "everything.json").write_text(json.dumps(everything))


def _measure(folder: Path, scope: str, questions: list[Question]) -> tuple[dict, list[list[str]]]:
    """On a server that has just started."""
    with scratch_server(folder, tier_every="365d") as server, Client(server.url) as client:
        client.send({"scope": "warm-up", "text": "Loads every model."}, wait="refined")
        client.search("warm-up", "model")
        until_idle(server.pid)
        memory, hits = PeakMemory(server.pid), []

        def search(question: Question) -> float:
            def ask() -> None:
                result = client.search(scope, question.query, now=question.now)
                assert not result.partial
                hits.append([hit.id for hit in result.hits])

            return 1000 * timed(ask)

        def cpu_ms() -> float:
            return 1000 * sum(sum(process.cpu_times()[:2]) for process in family)

        family = [psutil.Process(server.pid), *psutil.Process(server.pid).children(recursive=True)]
        began = cpu_ms()
        result = {"first_ms": search(questions[0]), "first_cpu_ms": cpu_ms() - began}
        result["busy_after_s"], began = until_idle(server.pid), cpu_ms()
        result["p50_ms"] = statistics.median(map(search, questions[1:]))
        result["mean_cpu_ms"] = (cpu_ms() - began) / len(questions[1:])
        result["peak_mb"] = memory.megabytes
        print(f"{scope}: {result}", file=sys.stderr, flush=True)
        return {name: round(value) for name, value in result.items()}, hits


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", type=Path, help="a labelled set whose evidence is by id")
    parser.add_argument("filler", type=Path, help="JSON lines, each with a sentence in `text`")
    parser.add_argument("folder", type=Path, help="for the scopes, which a later run uses again")
    parser.add_argument("--size", type=int, default=1_000_000)
    parser.add_argument("--questions", type=int, default=200)
    options = parser.parse_args()
    if not (answers := options.folder / "everything.json").exists():
        # In a process of its own, which gives its gigabytes back.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            process.submit(_prepare, options).result()
    everything, data = json.loads(answers.read_text()), options.folder / "data"
    questions, results = _questions(find_sets(options.set)[0], len(everything)), {}
    for scope in ("hot", "cold"):
        results[scope] = own = _measure(data, scope, questions[: 1 + _WARM_SEARCHES])[0]
        own["first_over_warm"] = round(own["first_ms"] / own["p50_ms"], 1)
    huge, hits = _measure(data, "huge", questions)
    shared = [len(set(ours) & set(best)) / 10 for ours, best in zip(hits, everything, strict=True)]
    results["huge"] = huge | {
        "p50_over_cached": round(huge["p50_ms"] / results["hot"]["p50_ms"], 1),
        "recall": _recall(questions, hits),
        "recall_of_everything": _recall(questions, everything),
        "same_hits": percent(shared),
    }
    print(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
