"""The log's topic is recreated, gains partitions, or is ahead of an embedded Milvus."""

import contextlib
import time

import psutil
import pytest
from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient, NewPartitions, NewTopic

from memstream import Client, Unavailable
from support.deployment import Deployment, eventually

SCOPES = [f"bay-{n}" for n in range(12)]
SETTINGS = {"model": "none", "kafka_session_timeout": "6s"}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, stack):
    folder = tmp_path_factory.mktemp("changed")
    with Deployment(folder, stack, ["ingest"], checkpoint_every="10s", **SETTINGS) as running:
        running.admin = AdminClient({"bootstrap.servers": stack.kafka})
        running.topic = f"{running.env['MEMSTREAM_KAFKA_PREFIX']}.log"
        yield running


def write(client, id_, **options):
    return client.send([{"scope": s, "id": id_, "text": id_} for s in SCOPES], **options)


def holders(client, id_, after=None):
    return [scope for scope in SCOPES if client.fetch(scope, [id_], after=after).memories]


def test_partitions_added_under_a_backlog_lose_no_forget(cluster):
    write(cluster.client, "doomed", wait="searchable")
    cluster.workers[0].stop()
    write(cluster.client, "doomed again")
    done = cluster.admin.create_partitions([NewPartitions(cluster.topic, 7)])
    done[cluster.topic].result()
    cluster.api.stop()
    for process in cluster.processes:
        process.start()
    cluster.api.wait_ready()
    for scope in SCOPES:
        assert not cluster.client.forget(scope, all=True).pending
    after = write(cluster.client, "kept").cursor
    assert holders(cluster.client, "kept", after) == SCOPES
    assert holders(cluster.client, "doomed") == holders(cluster.client, "doomed again") == []
    assert {part.partition("-")[0] for part in after.split(".")[1:]} <= set("0123")


def test_after_the_topic_is_recreated_a_forget_that_succeeds_has_been_applied(cluster):
    old_cursor = write(cluster.client, "secret", wait="searchable").cursor
    assert holders(cluster.client, "secret") == SCOPES
    cluster.admin.delete_topics([cluster.topic])[cluster.topic].result()
    config = {"retention.ms": "-1", "message.timestamp.type": "LogAppendTime"}

    def create():
        with contextlib.suppress(KafkaException):
            made = cluster.admin.create_topics([NewTopic(cluster.topic, 6, config=config)])
            return made[cluster.topic].result() is None

    eventually(create)
    with Client(cluster.url, retries=0) as client:

        def forgotten(scope):
            with contextlib.suppress(Unavailable):
                if not client.forget(scope, ids=["secret"]).pending:
                    assert client.fetch(scope, ["secret"]).memories == []
                    return True
            return False

        for scope in SCOPES:
            eventually(lambda scope=scope: forgotten(scope), 120, 0.2)
        after = write(client, "later").cursor
        assert holders(client, "later", after) == holders(client, "later", old_cursor) == SCOPES
    assert {part.partition("-")[0] for part in after.split(".")[1:]} > set("0123")
    assert all("starting again" in process.log() for process in cluster.processes)


def test_doctor_names_the_roles_that_nobody_runs_and_recover_waits_for_a_stop(cluster):
    done = cluster.cli("doctor", "--model", "no-such-folder/")
    lines = [line.split(maxsplit=2) for line in done.stdout.splitlines()]
    absent = [
        text.split()[1] for level, part, text in lines if (level, part) == ("error", "workers")
    ]
    assert (done.returncode, absent) == (1, ["refine", "tiering", "dreaming"])
    assert "stop every memstream process" in cluster.cli("recover").stderr


def test_a_cluster_recovers_into_new_collections(cluster):
    # A recreated log needs a new full copy.
    eventually(lambda: cluster.http.get("/v1/status").json().get("archive_complete"), 120, 0.5)
    write(cluster.client, "in the log", wait="searchable")
    for process in cluster.processes:
        process.stop()
    cluster.env["MEMSTREAM_MILVUS_PREFIX"] += "_new"
    refused = cluster.cli("worker", "ingest", timeout=120)
    assert (refused.returncode, "memstream recover" in refused.stderr) == (1, True)
    assert cluster.cli("recover").returncode == 0
    cluster.restart()
    assert holders(cluster.client, "in the log") == SCOPES
    assert not write(cluster.client, "since", wait="searchable").pending


def test_an_embedded_milvus_serves_nothing_until_it_has_replayed_kafka(tmp_path, stack):
    server = Deployment(tmp_path, checkpoint_every="1d", **SETTINGS)
    server.env |= stack.env("kafka")
    server.api.env = server.env
    with server:
        write(server.client, "secret", wait="searchable")
        server.restart()  # A clean stop flushes Lite.
        for scope in SCOPES:
            server.client.forget(scope, ids=["secret"])
        time.sleep(0.5)  # For the commit, which claims more than the crash leaves.
        (lite,) = psutil.Process(server.api.popen.pid).children()
        lite.suspend()
        server.api.kill()
        lite.kill()
        unsynced = list(server.data.glob("milvus/**/memstream_rows/wal/*"))
        assert unsynced
        for file in unsynced:
            file.unlink()
        server.restart()
        assert holders(server.client, "secret") == []
