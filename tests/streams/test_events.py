import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import memstream
from memstream import InvalidInput
from memstream.events import MAX_METADATA_DEPTH, MAX_TEXT_BYTES, Event, parse_event
from memstream_workers.domain import records
from memstream_workers.domain.identity import Scope
from memstream_workers.domain.memory import Content

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters()),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)


def nested(depth):
    return {"k": nested(depth - 1) if depth > 1 else 1}


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"scope": ""}, "scope"),
        ({"text": None}, "text: Field required"),
        ({"text": "倉" * (MAX_TEXT_BYTES // 3 + 1)}, "512 KiB"),
        ({"id": "x" * 1025}, "1,024"),
        ({"role": "human"}, "role"),
        ({"time": "03/04/2026"}, "ambiguous"),
        ({"ttl": "soon"}, "not a duration"),
        ({"importance": 2}, "importance"),
        ({"importance": float("nan")}, "importance"),
        ({"metadata": nested(MAX_METADATA_DEPTH + 1)}, "32 levels"),
        ({"metadata": {"k": "x" * 70_000}}, "64 KiB"),
        ({"tenant": "other"}, "tenant: is not a known field"),
    ],
)
def test_a_refusal_names_its_cause(fields, cause):
    with pytest.raises(InvalidInput, match=cause):
        parse_event({"scope": "s", "text": "x"} | fields)


def test_what_is_left_out_or_blank_takes_its_default():
    blank = {"scope": "s", "kind": "session_end", "role": "", "metadata": None, "id": 7}
    assert parse_event(blank) == Event(scope="s", kind="session_end", text="", id="7")


def test_the_largest_event_fits_a_log_record():
    names = dict.fromkeys(("scope", "id", "session", "kind", "actor", "agent", "tool"), "n" * 1024)
    # Short in JSON, and nine bytes each in the log.
    metadata = {"k": [0.5] * 16_000} | {"deep": nested(MAX_METADATA_DEPTH - 1)}
    event = parse_event(names | {"text": "\x00" * MAX_TEXT_BYTES, "metadata": metadata})
    accepted = records.Accepted(Content.of(event, event.id), 0)
    (record,) = records.pack_events([(Scope("default", event.scope), accepted)], 0)
    assert records.decode(records.encode(record)) == record


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.dictionaries(st.sampled_from(sorted(Event.model_fields)), JSON, max_size=2))
def test_any_json_is_refused_or_survives_a_round_trip(fields):
    try:
        event = parse_event({"scope": "s", "text": "x"} | fields)
    except InvalidInput as error:
        assert str(error).encode()
    else:
        assert parse_event(event.to_json()) == event


def test_the_public_names():
    assert sorted(memstream.__all__) == [
        *("AsyncClient", "Client", "Conflict", "CursorExpired", "Denied", "Event"),
        *("InvalidInput", "MemstreamError", "NotFound", "SetupError", "Unavailable"),
    ]


def test_importing_the_client_loads_nothing_heavy():
    code = "import sys; from memstream import Client, Event; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "httpx" in loaded
    assert not loaded & {"memstream_workers", "faust", "pymilvus", "numpy", "onnxruntime", "torch"}
