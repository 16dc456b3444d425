"""memstream's side of the comparison, and bare upserts into the same Milvus."""

import statistics
import tempfile
import time
from pathlib import Path

import psutil
from pymilvus import MilvusClient

from benchmarks import ranking
from benchmarks.speed.tools import (
    BARE_DIM,
    bare_vectors,
    search_p50_ms,
    searchable_rate,
    server,
    timed,
)
from memstream_workers.evaluation.recall import LabelledSet, wait_until_refined
from memstream_workers.models.deep import load_deep_model
from memstream_workers.stores.hot.lite.process import LiteProcess

_ROUNDS = 3


def one_round(labelled: LabelledSet) -> dict:
    with server() as (client, _):
        events = [event.to_json() for event in labelled.events]
        started = time.perf_counter()
        searchable = searchable_rate(client, events)
        wait_until_refined(client, [None])
        refined = round(len(events) / (time.perf_counter() - started))
        began_ms = _servers_cpu_ms()
        p50 = search_p50_ms(client, ((q.scope, q.query) for q in labelled.questions))
        cpu_ms = (_servers_cpu_ms() - began_ms) / len(labelled.questions)
    rates = {"searchable_per_s": searchable, "refined_per_s": refined}
    return rates | {"search_p50_ms": p50, "search_mean_cpu_ms": round(cpu_ms, 2)}


def _servers_cpu_ms() -> float:
    """On a busy machine, this says more than the clock does."""
    family = psutil.Process().children(recursive=True)
    return 1000 * sum(sum(process.cpu_times()[:2]) for process in family)


def memstream(labelled: LabelledSet) -> dict:
    """The median of a few rounds, each on a new server."""
    rounds = [one_round(labelled) for _ in range(_ROUNDS)]
    return {name: statistics.median(each[name] for each in rounds) for name in rounds[0]}


def recall(sets: list[LabelledSet], model: str, cache: Path) -> dict[str, list[float]]:
    """Each question's score, by weights that were fitted without its conversation."""
    cache.mkdir(parents=True, exist_ok=True)
    deep = load_deep_model(model)
    cases = [case for each in sets for case in ranking.read_cases(each, deep, cache)]
    return {
        each.name: [case.recall(weights) for case, weights in ranking.left_out(cases, each.name)]
        for each in sets
    }


def bare_upserts(labelled: LabelledSet) -> dict:
    """Rows a second, in batches of 1,000, with their vectors computed beforehand."""
    vectors = bare_vectors([event.text for event in labelled.events])
    rows = [
        {"id": f"{event.scope}/{event.id}", "vector": vector, "text": event.text}
        for event, vector in zip(labelled.events, vectors, strict=True)
    ]
    with tempfile.TemporaryDirectory() as folder:
        lite = LiteProcess(Path(folder))
        try:
            milvus = MilvusClient(lite.wait_for_uri())
            rates = [_upsert_rate(milvus, f"bare{n}", rows) for n in range(_ROUNDS)]
        finally:
            lite.stop()
    return {"rows_per_s": round(statistics.median(rates))}


def _upsert_rate(milvus: MilvusClient, name: str, rows: list[dict]) -> float:
    milvus.create_collection(name, BARE_DIM, id_type="string", max_length=160)
    batches = [rows[start : start + 1000] for start in range(0, len(rows), 1000)]
    return len(rows) / timed(lambda: [milvus.upsert(name, batch) for batch in batches])
