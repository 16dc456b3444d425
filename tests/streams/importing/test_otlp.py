import base64
import json

import pytest

from memstream.otlp.conversation import to_events
from memstream.otlp.spans import read_resource_spans
from streams.importing.reading import TRACES, if_real, read, write

TRACE = "0af7651916cd43dd8448eb211c80319c"
STORY = [
    ("user", "Is kiln 3 hot?"),
    ("assistant", 'probe({"kiln": 3})'),
    ("tool", "900 C"),
    ("assistant", "Yes."),
]


def pairs(attributes):
    return [
        {"key": key, "value": {"stringValue": v if isinstance(v, str) else json.dumps(v)}}
        for key, v in attributes.items()
    ]


def span(second, attributes, events=(), **more):
    return {
        "traceId": TRACE,
        "spanId": f"{second:016x}",
        "startTimeUnixNano": str((1772355600 + 2 * second) * 10**9),
        "endTimeUnixNano": str((1772355601 + 2 * second) * 10**9),
        "attributes": pairs(attributes),
        "events": [{"name": name, "attributes": pairs(values)} for name, values in events],
    } | more


def export(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": list(spans)}]}]}


def conventions(second, given, answer):
    return span(second, {"gen_ai.input.messages": given, "gen_ai.output.messages": [answer]})


def openllmetry(second, given, answer):
    attributes = {f"gen_ai.prompt.{n}.{k}": v for n, m in enumerate(given) for k, v in m.items()}
    return span(second, attributes | {f"gen_ai.completion.0.{k}": v for k, v in answer.items()})


def openinference(second, given, answer):
    sides = {"input": given, "output": [answer]}
    return span(
        second,
        {
            f"llm.{side}_messages.{n}.message.{key}": value
            for side, messages in sides.items()
            for n, message in enumerate(messages)
            for key, value in message.items()
        },
    )


def adk(second, given, answer):
    request, response = {"contents": given}, {"content": answer}
    return span(
        second, {"gcp.vertex.agent.llm_request": request, "gcp.vertex.agent.llm_response": response}
    )


def span_events(second, given, answer):
    events = [(f"gen_ai.{m['role']}.message", {"content": m["parts"]}) for m in given]
    return span(second, {}, [*events, ("gen_ai.choice", {"message": answer["parts"]})])


def with_parts(*parts):
    return [{"role": role, "parts": [part]} for (role, _), part in zip(STORY, parts, strict=True)]


def flat(call):
    return [
        {"role": "user", "content": "Is kiln 3 hot?"},
        {"role": "assistant", **call},
        {"role": "tool", "content": "900 C", "tool_call_id": "c1"},
        {"role": "assistant", "content": "Yes."},
    ]


DIALECTS = {
    conventions: with_parts(
        {"type": "text", "content": "Is kiln 3 hot?"},
        {"type": "tool_call", "id": "other", "name": "probe", "arguments": {"kiln": 3}},
        {"type": "tool_call_response", "id": "c1", "response": "900 C"},
        {"type": "text", "content": "Yes."},
    ),
    openllmetry: flat({"tool_calls.0.name": "probe", "tool_calls.0.arguments": '{"kiln":3}'}),
    openinference: flat(
        {
            "tool_calls.0.tool_call.function.name": "probe",
            "tool_calls.0.tool_call.function.arguments": '{"kiln":3}',
        }
    ),
    adk: with_parts(
        {"text": "Is kiln 3 hot?"},
        {"function_call": {"name": "probe", "args": {"kiln": 3}}},
        {"function_response": {"name": "probe", "response": {"result": "900 C"}}},
        {"text": "Yes."},
    ),
    span_events: with_parts(
        {"text": "Is kiln 3 hot?"},
        {"toolUse": {"toolUseId": "c1", "name": "probe", "input": {"kiln": 3}}},
        {"toolResult": {"toolUseId": "c1", "content": [{"text": "900 C"}]}},
        {"text": "Yes."},
    ),
}
TOOL = {
    "gen_ai.operation.name": "execute_tool",
    "gen_ai.tool.name": "probe",
    "gen_ai.tool.call.arguments": '{"kiln":3}',
    "gen_ai.tool.call.result": "900 C",
}


def run_in(dialect):
    messages = DIALECTS[dialect]
    return [
        dialect(1, messages[:1], messages[1]),
        span(2, TOOL),
        dialect(3, messages[:3], messages[3]),
    ]


def ids_one_by_one(groups):
    spans = [span for group in groups for span in read_resource_spans(group)]
    return {o["id"] for span in spans for _, o in to_events([span], "s") if isinstance(o, dict)}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_each_dialect_tells_each_thing_once(tmp_path, dialect):
    result = read(write(tmp_path / "t.json", export(*run_in(dialect)[::-1])))
    assert (result.story, result.damage) == (STORY, [])
    assert result.events[2].metadata["call_event"] == result.events[1].id
    assert set(result.column("session")) == {TRACE}


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("every dialect", 4),
        *if_real(
            ("adk_live.otlp.json", 4),
            ("openai_agents_genai_live.otlp.json", 16),
            ("pydantic_ai_live.otlp.json", 4),
            ("tempo_export_with_batches.json", 4),
        ),
    ],
)
def test_spans_that_come_apart_share_their_ids(name, count):
    if name == "every dialect":
        given = export(*(span for dialect in DIALECTS for span in run_in(dialect)))
    else:
        given = json.loads((TRACES / "otlp" / name).read_text())
    [groups] = given.values()
    assert len(ids_one_by_one(groups)) == count


def test_history_from_an_earlier_trace_is_left_out_and_a_repeated_word_is_not(tmp_path):
    yes, good = {"role": "user", "content": "yes"}, {"role": "assistant", "content": "Good."}
    old = [{"role": "user", "content": "Old"}, {"role": "assistant", "content": "Older"}]
    spans = [conventions(1, [*old, yes], good), conventions(2, [*old, yes, good, yes], good)]
    result = read(write(tmp_path / "t.json", export(*spans)))
    assert result.column("text") == ["yes", "Good.", "yes", "Good."]


def test_tempo_base64_ids_and_what_a_parent_knows(tmp_path):
    as_base64 = {"traceId": base64.b64encode(bytes.fromhex(TRACE)).decode()}
    spans = [s | as_base64 | {"parentSpanId": f"{9:016x}"} for s in run_in(conventions)]
    parent = span(9, {"session.id": "s1", "user.id": "ann", "gen_ai.agent.name": "potter"})
    tempo = {"batches": [{"instrumentationLibrarySpans": [{"spans": [*spans, parent]}]}]}
    result = read(write(tmp_path / "t.json", tempo), scope=None)
    assert [(e.scope, e.session, e.agent) for e in result.events] == [("ann", "s1", "potter")] * 4


def test_a_bad_span_costs_only_itself(tmp_path):
    cut_off = span(5, {"gen_ai.input.messages": '[{"role": "us'})
    result = read(write(tmp_path / "t.json", export(cut_off, {"traceId": 1}, *run_in(adk))))
    assert result.story == STORY
    assert len(result.damage) == 2


def test_a_call_that_one_span_prints_as_python_does_is_one_call(tmp_path):
    call = {"type": "tool_call", "name": "probe", "arguments": {"query": "key"}}
    asked = conventions(0, [], {"role": "assistant", "parts": [call]})
    tool = {"openinference.span.kind": "TOOL", "tool.name": "probe", "output.value": "found"}
    ran = span(1, tool | {"input.value": "{'query': 'key'}"})
    result = read(write(tmp_path / "a.json", export(asked, ran)))
    assert result.column("kind") == ["tool_call", "tool_result"]


def test_a_tool_span_of_adk_beside_a_list_valued_attribute(tmp_path):
    tool = {name: value for name, value in TOOL.items() if "result" not in name}
    ran = span(1, tool | {"gcp.vertex.agent.tool_response": {"result": "900 C"}})
    reasons = {"arrayValue": {"values": [{"stringValue": "stop"}]}}
    ran["attributes"].append({"key": "gen_ai.response.finish_reasons", "value": reasons})
    assert read(write(tmp_path / "a.json", export(ran))).story == STORY[1:3]


@pytest.mark.parametrize(
    "model_call",
    [
        {"gen_ai.operation.name": "chat"},
        {"openinference.span.kind": "LLM"},
        {"gen_ai.request.model": "m"},
    ],
)
def test_model_calls_without_messages_say_why_nothing_was_stored(tmp_path, model_call):
    others = [span(8, {"gen_ai.operation.name": "embeddings"}), span(9, {"http.route": "/"})]
    [cause] = read(write(tmp_path / "a.json", export(span(7, model_call), *others))).damage
    assert cause.endswith("CAPTURE_MESSAGE_CONTENT=span_only")
    told_elsewhere = export(span(7, model_call), *run_in(conventions))
    assert read(write(tmp_path / "a.json", told_elsewhere)).damage == []


def test_a_speaker_is_named_and_an_unknown_role_costs_only_its_message(tmp_path):
    given = [{"role": "user", "name": "Ann", "content": "a"}, {"role": "chair", "content": "b"}]
    result = read(write(tmp_path / "a.json", export(conventions(1, given, {"content": "c"}))))
    assert [(event.actor, event.text) for event in result.events] == [("Ann", "a"), (None, "c")]
    assert "role: 'chair'" in result.damage[0]


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize(
    "spelling",
    [
        {"gen_ai.tool.name": "running tool: probe"},
        {"gen_ai.tool.call.arguments": {"args": [], "kwargs": {"kiln": 3}}},
        {"gen_ai.tool.call.arguments": {"kiln": 3, "unit": "C"}},
        {"gen_ai.tool.call.arguments": ""},
        {"gen_ai.tool.call.result": {"type": "tool", "data": flat({})[2]}},
    ],
)
def test_a_tools_span_may_spell_the_call_in_its_own_way(tmp_path, dialect, spelling):
    plain = read(write(tmp_path / "a.json", export(*run_in(dialect))))
    first, _, last = run_in(dialect)
    result = read(write(tmp_path / "a.json", export(first, span(2, TOOL | spelling), last)))
    assert (result.story, result.column("id")) == (STORY, plain.column("id"))


def test_another_call_of_the_same_tool_and_another_result_are_kept(tmp_path):
    again = span(4, TOOL | {"gen_ai.tool.call.result": "950 C"})
    other = span(5, TOOL | {"gen_ai.tool.call.arguments": {"kiln": 4}})
    result = read(write(tmp_path / "a.json", export(*run_in(conventions), again, other)))
    assert result.column("text")[4:] == ["950 C", 'probe({"kiln": 4})', "900 C"]


def test_the_ids_are_those_that_release_0_2_gave(tmp_path):
    assert read(write(tmp_path / "a.json", export(*run_in(conventions)))).column("id") == [
        "otlp:76b4920c02a0fd79762044d2",
        "otlp:95a07814ca534eb37fc1443f",
        "otlp:75b091c03bc5118f164aff25",
        "otlp:5a47b69e7be2edc416ba1193",
    ]
