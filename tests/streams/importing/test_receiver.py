import gzip
import json

import pytest
from cloudevents.core.bindings import http
from cloudevents.core.v1.event import CloudEvent
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SimpleSpanProcessor

from memstream.wire import MAX_BODY_BYTES
from streams.importing.test_otlp import STORY, TRACE, conventions, export, run_in, span
from support.deployment import eventually


def settled(client, scope, session):
    client.send({"scope": scope, "text": "barrier"}, wait="searchable")
    return client.session(scope, session).memories


@pytest.mark.parametrize(
    ("processor", "compression"),
    [(SimpleSpanProcessor, Compression.NoCompression), (BatchSpanProcessor, Compression.Gzip)],
)
def test_the_real_exporter(embedded, scope, processor, compression):
    provider = TracerProvider(resource=Resource({"memstream.scope": scope}))
    provider.add_span_processor(
        processor(OTLPSpanExporter(f"{embedded.url}/v1/traces", compression=compression))
    )
    tracer = provider.get_tracer("test")
    with tracer.start_as_current_span("run"):
        for step in run_in(conventions):
            attributes = {pair["key"]: pair["value"]["stringValue"] for pair in step["attributes"]}
            tracer.start_span("step", attributes=attributes | {"session.id": "s1"}).end()
    provider.shutdown()
    assert [(m.role, m.text) for m in settled(embedded.client, scope, "s1")] == STORY


def test_json_sent_again_does_not_bring_back_what_was_forgotten(embedded, scope):
    def post():
        reply = embedded.http.post(
            "/v1/traces", params={"scope": scope}, json=export(*run_in(conventions))
        )
        assert (reply.status_code, reply.json()) == (200, {})
        return settled(embedded.client, scope, TRACE)

    embedded.client.forget(scope, ids=[post()[0].id])
    assert [(memory.role, memory.text) for memory in post()] == STORY[1:]


def test_refusals_name_their_cause(embedded, scope):
    spans = run_in(conventions)
    unscoped = embedded.http.post("/v1/traces", json=export(*spans))
    assert (unscoped.status_code, "no scope" in unscoped.json()["message"]) == (400, True)
    partly = embedded.http.post("/v1/traces", params={"scope": scope}, json=export(*spans, {}))
    assert partly.json()["partialSuccess"] == {
        "rejectedSpans": "1",
        "errorMessage": "not a valid OTLP span",
    }
    bare = export(span(1, {"gen_ai.operation.name": "chat"}))
    uncaptured = embedded.http.post("/v1/traces", params={"scope": scope}, json=bare)
    assert (uncaptured.status_code, "span_only" in uncaptured.json()["message"]) == (400, True)
    for body, headers, status in [
        (b"\xff\xff", {"content-type": "application/x-protobuf"}, 400),
        (b"[1]", {}, 400),
        (gzip.compress(json.dumps(export()).encode())[:-9], {"content-encoding": "gzip"}, 400),
        (gzip.compress(bytes(MAX_BODY_BYTES + 1), 1), {"content-encoding": "gzip"}, 413),
    ]:
        assert embedded.http.post("/v1/traces", content=body, headers=headers).status_code == status


@pytest.mark.parametrize("encode", [http.to_binary_event, http.to_structured_event])
def test_cloudevents_over_http_are_stored_with_their_secrets_masked(embedded, scope, encode):
    attributes = {"id": "7", "source": "/ci", "type": "log", "datacontenttype": "text/plain"}
    message = encode(CloudEvent(attributes, "redis://:" + "hunter2@cache"))
    reply = embedded.http.post(
        "/v1/events", params={"scope": scope}, content=message.body, headers=message.headers
    )
    assert reply.json()["ids"] == ["/ci#7"]
    [memory] = eventually(lambda: embedded.client.fetch(scope, ["/ci#7"]).memories)
    assert memory.text == "redis://:[masked:password]@cache"
