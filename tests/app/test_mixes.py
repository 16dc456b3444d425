"""Each store is chosen by its own setting, and the service runs without what it can do without."""

import socket
import time

import pytest

from memstream import Unavailable
from memstream.producer import Producer
from memstream_workers.stores.hot.milvus import Milvus
from support.deployment import Deployment, eventually, free_port


@pytest.mark.parametrize("services", [("kafka",), ("milvus", "minio")])
def test_one_process_runs_any_mix(tmp_path, stack, services):
    server = Deployment(tmp_path, model="none", cold_after="1s", tier_every="200ms")
    server.api.env |= stack.env(*services)
    with server:
        server.client.send({"scope": "s", "text": "A brass hinge."}, wait="searchable")
        eventually(lambda: server.client.stats("s").cold)
        assert [hit.tier for hit in server.client.search("s", "hinge").hits] == ["cold"]


async def test_events_written_straight_to_kafka(cluster, scope):
    topic = f"{cluster.env['MEMSTREAM_KAFKA_PREFIX']}.events"
    async with Producer(cluster.env["MEMSTREAM_KAFKA"], topic=topic) as producer:
        await producer.send({"scope": scope, "id": "gone", "text": "Sent before the forget."})
        cluster.client.forget(scope, all=True)
        await producer.send({"scope": scope, "id": "kept", "text": "Sent after it."})
    eventually(lambda: cluster.client.fetch(scope, ["kept"]).memories)
    time.sleep(0.5)
    assert [hit.id for hit in cluster.client.search(scope, "sent").hits] == ["kept"]


def test_a_milvus_that_is_not_up_yet_is_worth_waiting_for():
    with pytest.raises(Unavailable, match="Milvus"):
        Milvus(f"http://127.0.0.1:{free_port()}")


def test_without_the_model_it_says_so_and_runs_on_quick_vectors(tmp_path):
    server = Deployment(tmp_path)
    server.api.env |= {
        "HF_HOME": str(tmp_path / "hub"),
        "HF_ENDPOINT": f"http://127.0.0.1:{free_port()}",
    }
    with server:
        texts = ["My dog is ill.", "The invoice is overdue."]
        assert server.client.send(
            [{"scope": "s", "text": t} for t in texts], wait="refined"
        ).pending
        assert server.client.search("s", "puppy").hits[0].text == texts[0]
        stats = server.client.stats("s")
        assert stats.unrefined == 2
        assert "download" in stats.model_error
        assert "quick vectors" in server.api.log()


def test_it_answers_while_the_model_downloads(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent_hub:
        server = Deployment(tmp_path)
        server.api.env |= {
            "HF_HOME": str(tmp_path / "hub"),
            "HF_ENDPOINT": f"http://127.0.0.1:{silent_hub.getsockname()[1]}",
            "HF_HUB_ETAG_TIMEOUT": "600",
        }
        with server:
            server.client.send({"scope": "s", "text": "My dog is ill."}, wait="searchable")
            assert server.client.search("s", "puppy").hits
            stats = server.client.stats("s")
            assert (stats.unrefined, stats.model_error) == (1, None)
            assert "downloading" in server.api.log()


def test_a_scope_too_big_for_the_cache_answers_from_both_tiers(tmp_path):
    settings = {"cache_bytes": 100_000, "cold_after": "1s", "tier_every": "1d"}
    with Deployment(tmp_path, model="all-MiniLM-L6-v2", **settings) as server:
        client = server.client

        def fill(session, *texts):
            filler = [f"Routine check {n} of the {session} conveyor." for n in range(300)]
            events = [
                {"scope": "s", "id": f"{session}{n}", "session": session, "text": text}
                for n, text in enumerate([*filler[:100], *texts, *filler[100:]])
            ]
            client.send(events, wait="refined")

        fill("old", "My dog swallowed a sock.", "Routine check failed with ERR_4012.", "A secret.")
        time.sleep(1.1)
        assert client.tier().demoted == 303
        fill("new", "The violin needs new strings.", "Routine check failed with ERR_7755.")
        client.forget("s", ids=["old102"])

        def top(query, **options):
            hit = client.search("s", query, limit=1, layers=["episode"], **options).hits[0]
            return hit.id, hit.tier

        assert top("sick puppy") == ("old100", "cold")
        assert top("ERR_4012") == ("old101", "cold")
        assert top("musical instrument") == ("new100", "hot")
        assert top("ERR_7755") == ("new101", "hot")
        assert top("check failed", session="new", kinds=["message"]) == ("new101", "hot")
        assert top("a secret")[0] != "old102"
        nearest = client.context("s", "musical instrument", max_tokens=300, min_relevance=0)
        assert "violin" in nearest.text
        assert "violin" in client.context("s", "Does the violin need anything?").text
        assert [(s.session, s.count) for s in client.sessions("s").sessions] == [
            ("new", 302),
            ("old", 302),
        ]
        assert client.session("s", "old", limit=1).memories[0].text.startswith("Routine check 0 ")
        assert [m.id for m in client.fetch("s", ["old5", "old102", "new5"]).memories] == [
            "old5",
            "new5",
        ]
