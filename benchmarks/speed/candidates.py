"""What a Milvus server's nearest rows add to a large scope's hits, and what asking for them costs.

Each question is ranked in turn with them, without them, and exactly. No HTTP or model is timed.
"""

import argparse
import asyncio
import json
import random
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from unittest import mock

from benchmarks.speed.haystack import Haystack, fill
from memstream_workers.app.settings import Settings
from memstream_workers.app.wiring import open_parts
from memstream_workers.domain.identity import DEFAULT_TENANT, Scope
from memstream_workers.evaluation.recall import find_sets, percent
from memstream_workers.index.index import Index
from memstream_workers.models.deep import ENGLISH_MODEL, load_deep_model
from memstream_workers.ranking import pool
from memstream_workers.ranking.query import Query
from memstream_workers.ranking.ranking import rank
from memstream_workers.scopes.indexed import IndexedView
from memstream_workers.stores.hot import milvus
from support.stack import Stack, isolate

_SCOPE = Scope(DEFAULT_TENANT, "large")
_SENTENCES, _QUESTIONS = 1000, 100
_WAYS = {
    "exact": mock.patch.object(pool, "EXACT_CHUNKS", sys.maxsize),
    "with": mock.patch.object(milvus.Table, "is_indexed", True),
    "without": mock.patch.object(milvus.Table, "is_indexed", False),
}


def _compare(index: Index, queries: list[Query]) -> dict[str, dict[str, float]]:
    hits, took_ms = defaultdict(list), defaultdict(list)
    for query in queries:
        for way, patch in _WAYS.items():
            with patch:
                began = time.perf_counter()
                hits[way].append({hit.memory.content.id for hit in rank([index], query)})
                took_ms[way].append(1000 * (time.perf_counter() - began))
    return {
        way: {
            "same_hits": percent(
                [len(a & b) / len(b) for a, b in zip(own, hits["exact"], strict=True)]
            ),
            "p50_ms": round(statistics.median(took_ms[way]), 1),
            "slowest_ms": round(max(took_ms[way])),
        }
        for way, own in hits.items()
    }


async def _measure(stack: Stack, settings: Settings, queries: list[Query]) -> None:
    async with open_parts(settings) as parts:
        scope_meta = parts.store.hot.scope_metas([_SCOPE.key])[_SCOPE.key]
        view = IndexedView(parts.store, _SCOPE, scope_meta, room=sys.maxsize)
        while view.warm():
            pass
        # On a busy machine, a missed deadline would leave the two sides nothing to differ in.
        with mock.patch.object(milvus, "_NEAREST_S", 60):
            assert parts.store.hot.deep.nearest(_SCOPE.key, queries[0].deep.tolist(), 1)
            print(json.dumps(_compare(view.index, queries), indent=1), flush=True)
        stack.pause("milvus")
        print(json.dumps({"while Milvus hangs": _compare(view.index, queries[:5])["with"]}))
        stack.resume("milvus")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", type=Path, help="a labelled set")
    parser.add_argument("filler", type=Path, help="JSON lines, each with a sentence in `text`")
    parser.add_argument("--memories", type=int, default=25_000)
    options = parser.parse_args()
    isolate()
    (labelled,), model = find_sets(options.set), load_deep_model(ENGLISH_MODEL)
    texts = sorted({json.loads(line)["text"] for line in options.filler.read_text().splitlines()})
    haystack = Haystack(labelled, random.Random(1).sample(texts, _SENTENCES), model)
    queries = [
        Query(each.query, time.time(), deep=model.embed_query(each.query))
        for each in random.Random(1).sample(labelled.questions, _QUESTIONS)
    ]
    with tempfile.TemporaryDirectory() as folder, Stack(Path(folder, "s"), server=True) as stack:
        settings = Settings(
            data=Path(folder, "data"), milvus=stack.milvus, model=ENGLISH_MODEL, wait_timeout="10m"
        )
        asyncio.run(fill(settings, haystack, {_SCOPE.name: (options.memories, 0)}))
        asyncio.run(_measure(stack, settings, queries))


main()
