import json
from datetime import UTC, datetime

import pytest
from cloudevents.core.bindings import http, kafka
from cloudevents.core.v1.event import CloudEvent
from hypothesis import given, settings
from hypothesis import strategies as st

from memstream.cloudevents import from_http, from_kafka, to_fields
from memstream.errors import InvalidInput
from memstream.events import parse_event

TIME = datetime(2026, 3, 1, 9, 30, tzinfo=UTC)
ENVELOPE = {"specversion": "1.0", "id": "7", "source": "/till", "type": "sale", "subject": "ann"}


def over_http(encode):
    def carry(event):
        message = encode(event)
        [fields] = from_http(message.body, message.headers)
        return fields

    return carry


def over_kafka(encode):
    def carry(event):
        message = encode(event)
        return from_kafka(message.value, list(message.headers.items()))

    return carry


@pytest.mark.parametrize(
    "carry",
    [
        over_http(http.to_binary_event),
        over_http(http.to_structured_event),
        over_kafka(kafka.to_binary_event),
        over_kafka(kafka.to_structured_event),
    ],
    ids=["http-binary", "http-structured", "kafka-binary", "kafka-structured"],
)
@pytest.mark.parametrize(
    ("content_type", "data", "text", "kind"),
    [
        ("application/json", {"text": "Olá", "role": "user"}, "Olá", "message"),
        ("application/json", {"item": "chá"}, '{"item": "chá"}', "observation"),
        ("text/plain", "Olá", "Olá", "observation"),
        ("application/octet-stream", "Olá".encode(), "Olá", "observation"),
    ],
)
def test_the_official_sdk_in_every_mode(carry, content_type, data, text, kind):
    attributes = ENVELOPE | {"subject": "Zoë 100%", "time": TIME, "session": "s1"}
    sent = CloudEvent(attributes | {"datacontenttype": content_type}, data)
    event = parse_event(carry(sent))
    assert (event.scope, event.id, event.session) == ("Zoë 100%", "/till#7", "s1")
    assert (event.text, event.kind, event.time) == (text, kind, TIME)
    assert event.metadata == {"ce_source": "/till", "ce_type": "sale"}


def test_plain_events_are_left_alone():
    for body in (b'{"scope": "a", "text": "b"}', b'{"metadata": {"specversion": "1.0"}}', b"\xff"):
        assert from_kafka(body, []) is None
        assert from_http(body, {"content-type": "application/json"}) is None
    assert from_kafka(None, []) is None


def test_a_bad_member_of_a_batch_costs_only_itself():
    batch = [ENVELOPE | {"data": "a"}, ENVELOPE, 3, ENVELOPE | {"data_base64": "/w=="}]
    headers = {"Content-Type": "application/cloudevents-batch+json"}
    good, *bad = from_http(json.dumps(batch).encode(), headers)
    assert good["text"] == "a"
    for error, cause in zip(bad, ["no data", "JSON object", "neither text nor JSON"], strict=True):
        assert cause in str(error)


def test_the_scope_comes_from_data_then_extension_then_subject_then_fallback():
    envelope = ENVELOPE | {"scope": "extension", "data": {"text": "t", "scope": "data"}}
    assert to_fields(envelope, "query")["scope"] == "data"
    envelope["data"] = "t"
    assert to_fields(envelope, "query")["scope"] == "extension"
    envelope["scope"] = None
    assert to_fields(envelope, "query")["scope"] == "ann"
    envelope["subject"] = None
    assert to_fields(envelope, "query")["scope"] == "query"
    with pytest.raises(InvalidInput, match="scope"):
        to_fields(envelope)


def test_identity_is_source_with_id():
    pairs = [("a", "1"), ("b", "1"), ("a#b", "c"), ("a", "b#c"), ("a" * 2000, "1")]
    events = [to_fields(ENVELOPE | {"source": s, "id": i, "data": "t"}) for s, i in pairs]
    assert len({parse_event(event).id for event in events}) == len(pairs)


VALUES = st.recursive(
    st.none() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["text", "metadata"]), inner),
    max_leaves=4,
)
NAMES = st.sampled_from([*ENVELOPE, "data", "data_base64", "datacontenttype", "time"])


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.dictionaries(NAMES, VALUES, max_size=3))
def test_any_envelope_gives_fields_or_a_reason(changes):
    body = json.dumps(ENVELOPE | {"data": "t"} | changes).encode()
    [result] = from_http(body, {"content-type": "application/cloudevents+json"})
    assert isinstance(result, InvalidInput) or result["text"] is not None
