"""Listing and forgetting by content, in a scope that fits the cache and in one that does not."""

import pytest

from memstream.curating import ListRequest
from memstream_workers.domain import policy
from memstream_workers.services.caller import Caller
from memstream_workers.services.read.listing import list_memories


async def walk(bench, **options):
    await bench.settle()
    ids, page = [], None
    while page or not ids:
        request = ListRequest(scope=bench.scope.name, page=page, **options)
        found = await list_memories(bench.parts.services.recall, Caller(), request)
        ids, page = ids + [memory.id for memory in found.memories], found.next
    return ids


@pytest.mark.parametrize("cache_bytes", [1 << 28, 1 << 20])
async def test_past_a_thousand_in_both_tiers(bench, monkeypatch, cache_bytes):
    monkeypatch.setattr(policy, "SEGMENT_ROWS", 400)
    await bench.restart(cache_bytes=cache_bytes)
    events = [{"id": f"m{n}", "text": f"Crate {n}.", "time": 1e9 + n // 7} for n in range(1050)]
    ids = [event["id"] for event in events]
    await bench.send(*events[:500])
    await bench.tier(after_days=31)
    await bench.send(*events[500:])

    assert await walk(bench, limit=1000) == ids
    await bench.forget(containing="7.")
    assert await walk(bench, limit=600, order="newest") == [i for i in ids[::-1] if i[-1] != "7"]
