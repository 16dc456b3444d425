"""Killing real processes in mid-stream loses nothing that was acknowledged."""

import subprocess
import threading
import time
from contextlib import contextmanager

import httpx
import psutil

from memstream import Client, Unavailable
from support.deployment import COMMAND, Deployment, eventually, free_port

SCOPES = [f"bay-{n}" for n in range(8)]


@contextmanager
def streaming(url):
    """Yields the growing set of the (scope, id) pairs that were acknowledged."""
    acked, stop = set(), threading.Event()

    def stream():
        with Client(url, retries=0) as client:
            for n in range(5000):
                events = [
                    {"scope": s, "id": f"{n}-{k}", "text": f"crate {n}"}
                    for s in SCOPES
                    for k in "ab"
                ]
                try:
                    client.send(events)
                    acked.update((event["scope"], event["id"]) for event in events)
                except Unavailable:
                    time.sleep(0.1)
                if stop.wait(0.02):
                    return

    thread = threading.Thread(target=stream)
    thread.start()
    try:
        yield acked
    finally:
        stop.set()
        thread.join()


def lost(client, acked):
    asked = {scope: [id_ for owner, id_ in acked if owner == scope] for scope in SCOPES}
    return acked - {(s, m.id) for s, ids in asked.items() for m in client.fetch(s, ids).memories}


def more(acked, count=400):
    target = len(acked) + count
    eventually(lambda: len(acked) >= target)


def test_kill_of_the_embedded_server(tmp_path):
    with Deployment(tmp_path, model="none", checkpoint_every="300ms") as server:
        second = [*COMMAND, "serve", "--port", str(free_port())]
        refused = subprocess.run(second, env=server.env, capture_output=True, text=True)
        assert refused.returncode == 1
        assert "already serving" in refused.stderr

        with streaming(server.url) as acked:
            more(acked)
            children = psutil.Process(server.api.popen.pid).children(recursive=True)
            server.restart(kill=True)
            more(acked)
        assert children
        assert not [c for c in children if c.is_running() and c.status() != psutil.STATUS_ZOMBIE]
        eventually(lambda: not lost(server.client, acked))
        assert server.api.stop() == 0
        assert "Traceback" not in server.api.log()


def test_a_power_cut_that_takes_lites_unsynced_rows(tmp_path):
    with Deployment(tmp_path, model="none", checkpoint_every="1d") as server:
        events = [{"scope": "s", "id": id_, "text": id_} for id_ in ("synced", "gone", "unsynced")]
        server.client.send(events[:2])
        server.client.forget("s", ids=["never sent"])
        server.client.tier()  # A pass that erases also flushes Milvus and trims the log.
        server.client.send(events[2])
        server.client.forget("s", ids=["gone"])
        (lite,) = psutil.Process(server.api.popen.pid).children()
        lite.suspend()
        server.api.kill()
        lite.kill()
        # The heads survive, and claim more than the rows hold.
        unsynced = list(server.data.glob("milvus/**/memstream_rows/wal/*"))
        assert unsynced
        for file in unsynced:
            file.unlink()
        server.restart()
        assert {hit.id for hit in server.client.search("s", "").hits} == {"synced", "unsynced"}


def test_a_request_that_a_failure_cuts_short_is_told_to_try_again(tmp_path):
    with Deployment(tmp_path, model="none") as server:
        (lite,) = psutil.Process(server.api.popen.pid).children()
        threading.Timer(2, lite.kill).start()
        reply = server.http.get("/v1/changes", params={"after": "now", "wait": 20})
        assert (reply.status_code, reply.headers["retry-after"]) == (503, "1")
        assert server.api.popen.wait(60) != 0
        assert "Milvus Lite has stopped" in server.api.log()


def test_kill_of_one_ingest_worker_and_then_of_all(tmp_path, stack):
    settings = {"model": "none", "wait_timeout": "1s", "kafka_session_timeout": "6s"}
    with Deployment(tmp_path, stack, ("ingest", "ingest"), **settings) as cluster:
        eventually(
            lambda: (
                cluster.client.send({"scope": s, "text": "warm-up"} for s in SCOPES)
                and all(w.metric("memstream_batch_size_count") for w in cluster.workers)
            ),
            every_s=0.5,
        )
        with streaming(cluster.url) as acked:
            more(acked)
            cluster.workers[0].kill()
            more(acked)
        eventually(lambda: not lost(cluster.client, acked), 90, 0.5)

        cluster.workers[1].stop()
        reply = cluster.http.post(
            "/v1/events?wait=searchable", json={"scope": "s", "text": "queued"}
        )
        assert (reply.status_code, reply.json()["pending"]) == (202, True)
        eventually(lambda: cluster.metric("memstream_oldest_unapplied_age_seconds") > 3)
        assert cluster.metric("memstream_consumer_lag") >= 1

        cluster.add_worker("ingest")
        eventually(lambda: cluster.client.search("s", "queued", after=reply.json()["cursor"]).hits)
        eventually(lambda: cluster.metric("memstream_oldest_unapplied_age_seconds") == 0)


def test_a_stalled_milvus_fills_the_log_and_then_writes_are_refused(tmp_path):
    with Deployment(tmp_path, model="none", log_max_bytes=20_000) as server:
        (lite,) = psutil.Process(server.api.popen.pid).children()
        lite.suspend()
        try:
            replies = [
                server.http.post("/v1/events", json={"scope": "s", "text": f"{n} " * 2000})
                for n in range(10)
            ]
            assert httpx.get(f"{server.url}/readyz", timeout=30).status_code == 503
        finally:
            lite.resume()
        accepted = sum(reply.status_code == 200 for reply in replies)
        assert replies[-1].status_code == 503
        assert "the log is full" in replies[-1].json()["error"]
        assert eventually(lambda: server.client.stats("s").hot == accepted > 0)
        assert server.client.send({"scope": "s", "text": "room again"}).accepted == 1
