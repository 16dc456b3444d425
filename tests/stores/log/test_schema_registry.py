"""Records of Confluent's own serializers, with a scripted registry that speaks its REST API."""

import json
import threading
from datetime import UTC, datetime
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

import pytest
from aiokafka import TopicPartition
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import SerializationContext
from google.api.distribution_pb2 import Distribution
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from memstream_workers.app.connections import open_log
from memstream_workers.domain.identity import memory_key
from memstream_workers.stores.log.kafka.intake import Reading
from memstream_workers.stores.log.kafka.mapping import letter_fields, read_letter, registry_of
from memstream_workers.stores.log.kafka.reader import Message
from memstream_workers.stores.log.kafka.sources import SourceTopic
from support.logs import RecordingSink, drained, eventually, kafka_settings, newest_letters, running
from support.sources import create_topic, produce

NOON = datetime(2026, 3, 14, 12, tzinfo=UTC)
MAPPING = {"scope": {"const": "shop"}, "text": "name", "time": "at", "metadata.total": "total"}
DECIMAL = {"type": "bytes", "logicalType": "decimal", "precision": 6, "scale": 2}
ORDER = {
    "type": "record",
    "name": "Order",
    "fields": [
        {"name": "name", "type": ["null", "string"]},
        {"name": "at", "type": {"type": "long", "logicalType": "timestamp-millis"}},
        {"name": "total", "type": DECIMAL},
    ],
}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        schema = json.loads(self.rfile.read(int(self.headers["content-length"])))
        subject, held = unquote(urlsplit(self.path).path.split("/")[2]), self.server.schemas
        if schema not in held:
            held.append(schema)
        self.server.subjects[subject] = held.index(schema) + 1
        self._schema(held.index(schema) + 1, subject=subject, version=1)

    def do_GET(self):
        _, kind, *names = urlsplit(self.path).path.split("/")
        if self.server.status != 200:
            self._answer(self.server.status, {"error_code": self.server.status})
        elif kind == "subjects":
            self._read(self.server.subjects[unquote(names[0])], subject=names[0], version=1)
        elif kind == "schemas" and 0 < int(names[1]) <= len(self.server.schemas):
            self._read(int(names[1]))
        else:
            self._answer(404, {"error_code": 40403})

    def _read(self, number, **more):
        """Confluent's gives Protobuf as source unless asked otherwise, and has no other format."""
        serialized = parse_qs(urlsplit(self.path).query).get("format") == ["serialized"]
        if self.server.schemas[number - 1].get("schemaType") == "PROTOBUF":
            self._schema(number, **more, **({} if serialized else {"schema": 'syntax = "proto3";'}))
        elif serialized:
            self._answer(500, {"error_code": 500, "message": "Format not supported: serialized"})
        else:
            self._schema(number, **more)

    def _schema(self, number, **more):
        self._answer(200, self.server.schemas[number - 1] | {"id": number} | more)

    def _answer(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def registry():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.schemas, server.subjects, server.status = [], {}, 200
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def serialized(registry, kind, schema, value):
    client = SchemaRegistryClient({"url": registry.url})
    conf = {"subject.name.strategy.type": "TOPIC"}
    arguments = (client, schema) if kind is AvroSerializer else (schema, client)
    return kind(*arguments, conf=conf)(value, SerializationContext("orders", "value"))


def order(registry, name):
    value = {"name": name, "at": NOON, "total": Decimal("12.50")}
    return serialized(registry, AvroSerializer, json.dumps(ORDER), value)


@pytest.fixture
def orders(stack, scope):
    return create_topic(stack.kafka, scope)


def settings_for(stack, topic, **more):
    return kafka_settings(stack, kafka_sources=[{"topic": topic, "mapping": MAPPING}], **more)


async def test_each_format_is_read_and_a_bad_record_says_why(stack, registry, orders, opened):
    avro = order(registry, "Łódź, in Avro")
    produce(
        stack.kafka,
        orders,
        avro,
        serialized(registry, JSONSerializer, '{"title": "Order"}', {"name": "in JSON Schema"}),
        serialized(registry, ProtobufSerializer, Span, Span(name="in Protobuf, with imports")),
        serialized(registry, ProtobufSerializer, Span.Event, Span.Event(name="a nested type")),
        {"name": "plain"},
        avro[:9],
        b"\0\0\0\1\0unknown",
        order(registry, None),
    )
    log = await opened(open_log(settings_for(stack, orders, schema_registry=registry.url)))
    async with running(log.consume(sink := RecordingSink())):
        await drained(log)
    assert sink.texts == [
        *("Łódź, in Avro", "in JSON Schema", "in Protobuf, with imports", "a nested type", "plain")
    ]
    first = sink.events[0].content
    assert (first.time, first.metadata) == (NOON.timestamp(), {"total": "12.50"})
    unmapped, unknown, cut = await newest_letters(log, 10)
    assert "does not fit its AVRO schema 1" in cut.reason
    assert "lacks schema 256" in unknown.reason
    assert "nothing at 'name'" in unmapped.reason
    assert json.loads(unmapped.value)["total"] == "12.50"


def test_a_tombstone_and_a_dead_letter_read_a_key_that_has_a_schema(stack, registry):
    rules = MAPPING | {"id": {"expr": "key().name"}}
    source = SourceTopic(topic="orders", mapping=rules, tombstones="forget_id")
    reading = Reading(registry_of(kafka_settings(stack, schema_registry=registry.url)), True)
    tombstone = Message(TopicPartition("orders", 0), 0, None, None, (), order(registry, "A-17"))
    scope, forget = reading.of(source, tombstone, "orders:0", 0)
    assert (scope, forget.keys) == ("shop", [memory_key("A-17")])
    _, letter = reading.of(source, tombstone._replace(value=b"no JSON"), "orders:0", 0)
    assert letter_fields([source], letter) == {"scope": "shop", "id": "A-17"}


def test_protobufs_own_types_need_no_reference(stack, registry):
    exemplar = Distribution.Exemplar(value=2, timestamp=NOON)
    value = serialized(registry, ProtobufSerializer, Distribution.Exemplar, exemplar)
    found = json.loads(registry_of(kafka_settings(stack, schema_registry=registry.url))(value))
    assert found == {"value": 2, "timestamp": "2026-03-14T12:00:00Z", "attachments": []}


@pytest.mark.parametrize("status", [503, 404])
async def test_a_registry_that_is_down_delays_its_topic_alone(
    stack, registry, orders, opened, status
):
    produce(stack.kafka, orders, b"no JSON", order(registry, "first"), {"name": "second"})
    registry.status = status
    settings = settings_for(stack, orders, schema_registry=registry.url)
    log = await opened(open_log(settings))
    async with running(log.consume(sink := RecordingSink())):
        await eventually(lambda: newest_letters(log, 10))
        produce(stack.kafka, settings.events_topic, {"scope": "shop", "text": "meanwhile"})
        await eventually(lambda: sink.texts == ["meanwhile"])
        assert {each.topic: each.records for each in await log.backlog()}[orders] == 2
        registry.status = 200
        await drained(log)
    assert sink.texts == ["meanwhile", "first", "second"]
    assert len(await newest_letters(log, 10)) == 1


async def test_without_a_registry_the_letter_names_the_setting(stack, registry, orders, opened):
    produce(stack.kafka, orders, order(registry, "late"))
    settings = settings_for(stack, orders)
    log = await opened(open_log(settings))
    async with running(log.consume(RecordingSink())):
        await drained(log)
    (letter,) = await newest_letters(log, 10)
    assert "set MEMSTREAM_SCHEMA_REGISTRY" in letter.reason
    reader = registry_of(settings.model_copy(update={"schema_registry": registry.url}))
    assert read_letter(settings.sources, letter, letter.value, reader).text == "late"
