"""A company's topic on a real broker: noise, its own roles, keys and tombstones."""

import json
import subprocess

import pytest
from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient
from prometheus_client import REGISTRY

from memstream_workers.app.connections import open_log
from memstream_workers.domain.identity import memory_key
from memstream_workers.domain.records import Events
from memstream_workers.stores.log.kafka.mapping import letter_fields, read_letter
from support.deployment import COMMAND, clean_env
from support.logs import RecordingSink, drained, kafka_settings, newest_letters, running
from support.sources import create_topic, documented_source

SECRET = "ghp_" + "a1B2c3D4e5F6" * 3
ADA = "7f3c9a1e5b2d4c68a0e1f2b3c4d5e6f7"
RECORDS = [
    (f"{ADA}/1", {"type": "message", "from": "customer", "subject": "Pump", "body": "It leaks."}),
    (f"{ADA}/1", {"type": "typing"}),
    (f"{ADA}/2", {"type": "message", "from": "agent", "body": f"Try {SECRET}\x1b[2J"}),
    (f"{ADA}/1", None),
    (f"{ADA}/1", {"type": "message", "from": "robot", "body": "Hi.", "password": "hunter2-kiln"}),
    (None, None),
    (f"{ADA}/1", {"type": "message", "from": "customer", "body": "It is mended."}),
]


@pytest.fixture
def chat(stack, scope):
    """Each record is a transaction, so that offsets go unused, and the last is aborted."""
    topic = create_topic(stack.kafka, scope)
    producer = Producer({"bootstrap.servers": stack.kafka, "transactional.id": topic})
    producer.init_transactions(60)
    for n, (key, value) in enumerate([*RECORDS, (f"{ADA}/2", None)]):
        producer.begin_transaction()
        producer.produce(topic, value and json.dumps(value), key, headers={"trace": SECRET})
        assert not producer.flush(60)
        (producer.commit_transaction if n < len(RECORDS) else producer.abort_transaction)(60)
    return documented_source(1) | {"topic": topic}


async def test_the_manuals_example_skips_translates_joins_and_forgets(stack, chat, opened):
    settings = kafka_settings(stack, kafka_sources=[chat])
    log = await opened(open_log(settings))
    async with running(log.consume(sink := RecordingSink())):
        await drained(log)

    def told(record):
        if isinstance(record, Events):
            return [(e.content.id, e.content.role, e.content.text[:15]) for e in record.events]
        return [record.keys]

    assert [each for record in sink.records for each in told(record)] == [
        ("1", "user", "Pump\nIt leaks."),
        ("2", "assistant", "Try [masked:git"),
        [memory_key("1")],
        ("1", "user", "It is mended."),
    ]
    assert {record.scope for record in sink.records} == {ADA}

    keyless, robot = await newest_letters(log, 10)
    assert keyless.reason == "scope: split() takes string, and met null"
    assert robot.reason.startswith("role:")
    (forget,) = (record for record in sink.records if not isinstance(record, Events))
    assert robot.time > forget.at and robot.offset >= max(forget.source_ends.values())
    assert letter_fields(settings.sources, robot)["scope"] == ADA
    mended = read_letter(settings.sources, robot, robot.value.replace(b"robot", b"agent"))
    assert (mended.scope, mended.id, mended.role) == (ADA, "1", "assistant")

    for outcome, count in {"event": 3, "skipped": 1, "forget": 1, "dead_letter": 2}.items():
        labels = {"source": chat["topic"], "outcome": outcome}
        assert REGISTRY.get_sample_value("memstream_source_records_total", labels) == count


def test_the_preview_masks_secrets_and_leaves_nothing_behind(stack, chat, tmp_path):
    settings = {"kafka_sources": json.dumps([chat]), "redact": False, "data": tmp_path / "data"}
    env = stack.env("kafka") | clean_env(**settings)

    def preview(*words):
        command = [*COMMAND, "preview", *words]
        return subprocess.run(command, env=env, capture_output=True, text=True)

    as_json, as_text = preview(chat["topic"], "--json", "--limit", "6"), preview(chat["topic"])
    records = json.loads(as_json.stdout)["records"]
    outcomes = ["skipped", "event", "forget", "dead_letter", "dead_letter", "event"]
    assert [record["outcome"] for record in records] == outcomes
    assert (records[2]["value"], records[2]["fields"]) == (None, {"scope": ADA, "id": "1"})
    assert records[-1]["key"] == f"{ADA}/1"
    assert records[-1]["fields"]["text"] == "It is mended."
    assert as_text.stdout.endswith("event: 3, dead letter: 2, skipped: 1, forget: 1\n")
    for done in (as_json, as_text):
        assert (done.returncode, done.stderr) == (0, "")
        assert not [each for each in (SECRET[4:], "hunter2", "\x1b") if each in done.stdout]

    prefix = env["MEMSTREAM_KAFKA_PREFIX"]
    missing = preview(f"{prefix}.events")
    assert missing.returncode == 1 and "is missing" in missing.stderr
    admin = AdminClient({"bootstrap.servers": stack.kafka})
    groups = [group.group_id for group in admin.list_consumer_groups().result().valid]
    assert not [name for name in (*admin.list_topics().topics, *groups) if prefix in name]
    assert not list(tmp_path.iterdir())
