"""The metrics move as the pipeline works."""

import time

from support.deployment import eventually

MOVING = [
    ("memstream_write_latency_seconds_count", {"stage": "ack"}),
    ("memstream_write_latency_seconds_count", {"stage": "upsert"}),
    ("memstream_index_freshness_seconds_count", {}),
    ("memstream_refine_freshness_seconds_count", {}),
    ("memstream_batch_size_sum", {}),
    ("memstream_search_latency_seconds_count", {}),
    ("memstream_tier_moves_total", {"to": "cold"}),
    ("memstream_tier_moves_total", {"to": "hot"}),
]


def test_each_stage_is_measured_without_naming_the_scope(deployment, scope):
    client = deployment.client
    before = [deployment.metric(name, **labels) for name, labels in MOVING]
    deployment.send_refined({"scope": scope, "text": "A lantern."})
    time.sleep(1.1)
    client.tier(scope)
    eventually(lambda: deployment.metric("memstream_memories", tier="cold") >= 1)
    client.search(scope, "lantern")
    eventually(lambda: client.stats(scope).hot)
    for (name, labels), earlier in zip(MOVING, before, strict=True):
        assert deployment.metric(name, **labels) > earlier, (name, labels)
    assert scope not in deployment.http.get("/metrics").text
