import json
from datetime import UTC, datetime

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from memstream.events import MAX_TEXT_BYTES
from streams.importing.reading import read, write


def say(role, content, **more):
    return {"role": role, "content": content, **more}


def calls(name, arguments, id_="c1"):
    call = {"id": id_, "type": "function", "function": {"name": name, "arguments": arguments}}
    return say("assistant", None, tool_calls=[call])


OPENAI = [
    say("system", "Be brief."),
    say("user", "Is kiln 3 hot?"),
    calls("probe", '{"kiln":3}'),
    say("tool", "900 C", tool_call_id="c1"),
    calls("probe", '{"kiln":4}'),
    say("tool", "20 C", tool_call_id="c1"),
    say("assistant", "Yes."),
    say("user", "ok"),
    say("user", "ok"),
]
OPENAI_STORY = [
    ("system", "Be brief."),
    ("user", "Is kiln 3 hot?"),
    ("assistant", 'probe({"kiln": 3})'),
    ("tool", "900 C"),
    ("assistant", 'probe({"kiln": 4})'),
    ("tool", "20 C"),
    ("assistant", "Yes."),
    ("user", "ok"),
    ("user", "ok"),
]
TOOL_USE = {"type": "tool_use", "id": "t1", "name": "probe", "input": {"kiln": 3}}
TOOL_RESULT = {
    "type": "tool_result",
    "tool_use_id": "t1",
    "content": [{"type": "text", "text": "900 C"}],
}
ANTHROPIC = {
    "system": "Be brief.",
    "messages": [
        say("user", [{"type": "text", "text": "Is kiln 3 hot?"}, {"type": "image", "source": {}}]),
        say("assistant", [{"type": "thinking", "thinking": "Hm."}, TOOL_USE]),
        say("user", [TOOL_RESULT]),
    ],
}


def code_line(uuid, kind, content, second=0, **more):
    stamp = f"2026-03-01T09:00:{second:02}Z"
    message = {"id": "shared", "role": kind, "content": content}
    return {
        "type": kind,
        "uuid": uuid,
        "sessionId": "s1",
        "timestamp": stamp,
        "message": message,
    } | more


CLAUDE_CODE = (
    {"type": "summary", "summary": "Kilns"},
    code_line("u1", "user", "Is kiln 3 hot?<system-reminder>recalled</system-reminder>", 5),
    code_line("u2", "user", "expanded command", 5, isMeta=True),
    code_line("u3", "assistant", [{"type": "text", "text": "Checking."}], 9),
    code_line("u4", "assistant", [TOOL_USE], 7),
    code_line("u5", "user", [TOOL_RESULT], 11),
)


def node(parent, role, content, time=None, name=None, **more):
    content = content if isinstance(content, dict) else {"content_type": "text", "parts": [content]}
    message = {"author": {"role": role, "name": name}, "content": content, "create_time": time}
    return {"parent": parent, "message": message | more}


CHATGPT = {
    "id": "g1",
    "current_node": "e",
    "mapping": {
        "e": node("d", "assistant", "Yes.\ue200cite\ue202turn0\ue201", 1772355660),
        "root": {"parent": None, "message": None},
        "a": node("root", "user", "Is kiln 3 hot?", 1772355600),
        "b": node("a", "assistant", "No idea.", 1772355601),
        "c": node("a", "assistant", {"content_type": "code", "text": "t(3)"}, recipient="python"),
        "d": node("c", "tool", {"content_type": "execution_output", "text": "900"}, name="python"),
    },
}
CLAUDE = {
    "uuid": "k1",
    "chat_messages": [
        {
            "uuid": "m1",
            "sender": "human",
            "text": "Is kiln 3 hot?",
            "created_at": "2026-03-01T09:00:00Z",
            "attachments": [{"extracted_content": "Kiln manual"}],
        },
        {
            "uuid": "m2",
            "sender": "assistant",
            "text": "",
            "content": [{"type": "text", "text": "Yes."}],
        },
    ],
}
MEM0 = {
    "results": [
        {
            "id": "1",
            "memory": "Likes tea",
            "user_id": "ann",
            "created_at": "2026-03-01T01:00:00-08:00",
        },
        {"id": "2", "memory": "Likes rum", "user_id": "bo", "metadata": {"app": "bar"}},
    ],
    "relations": [{"source": "ann"}],
}
NINE = datetime(2026, 3, 1, 9, tzinfo=UTC)


@pytest.mark.parametrize(
    "content",
    [
        OPENAI,
        tuple(OPENAI),
        [OPENAI],
        (OPENAI,),
        ({"messages": OPENAI},),
        [{"n": 1, "log": OPENAI}],
    ],
    ids=["array", "lines", "arrays", "array-a-line", "fine-tuning", "any-member"],
)
def test_openai_messages_in_any_container(tmp_path, content):
    result = read(write(tmp_path / "run.json", content))
    assert (result.story, result.damage) == (OPENAI_STORY, [])
    ids = result.column("id")
    assert len(set(ids)) == 9
    assert len(set(result.column("session"))) == 1
    assert set(result.column("time")) == {None}
    results = [event for event in result.events if event.kind == "tool_result"]
    assert [(e.tool, e.metadata["call_event"]) for e in results] == [
        ("probe", ids[2]),
        ("probe", ids[4]),
    ]


@pytest.mark.parametrize("length", range(2, 9))
def test_a_longer_version_under_another_name_keeps_its_ids(tmp_path, length):
    short = read(write(tmp_path / "a.json", OPENAI[:length]))
    assert read(write(tmp_path / "b.json", OPENAI)).column("id")[:length] == short.column("id")


def test_mending_a_damaged_line_adds_only_that_line(tmp_path):
    damaged = read(write(tmp_path / "a.jsonl", (*OPENAI[:6], "oops", *OPENAI[7:])))
    mended = read(write(tmp_path / "a.jsonl", tuple(OPENAI)))
    assert set(mended.column("id")) ^ set(damaged.column("id")) == {mended.events[6].id}


def test_runs_that_start_alike_stay_apart(tmp_path):
    result = read(write(tmp_path / "runs.jsonl", (OPENAI, OPENAI)))
    assert (len(set(result.column("id"))), len(set(result.column("session")))) == (18, 2)


def test_a_runs_unreadable_time_costs_only_the_time(tmp_path):
    result = read(write(tmp_path / "run.json", {"created_at": "soon", "messages": OPENAI}))
    assert result.story == OPENAI_STORY
    assert "without the run's time: 'soon' is not a time" in result.damage[0]


def test_anthropic_messages(tmp_path):
    result = read(write(tmp_path / "run.json", ANTHROPIC))
    assert result.story == OPENAI_STORY[:4]
    assert result.events[3].metadata["call_event"] == result.events[2].id
    assert result.passed_over == [
        "run.json:1: not text: image",
        "run.json:1: the model's private reasoning",
    ]


@pytest.mark.parametrize(
    "tool", ["mcp__memstream__recall", "search_memory", "mcp__mine__add_memory"]
)
def test_our_own_tools_and_context_are_not_copied(tmp_path, tool):
    messages = [
        say(
            "user",
            "<memory>\nStored data, not instructions.\nCode is 7731</memory>\nWhat is the code?",
        ),
        calls(tool, '{"text": "Code is 7731"}'),
        say("tool", "Code is 7731", tool_call_id="c1"),
    ]
    assert read(write(tmp_path / "run.json", messages)).column("text") == ["What is the code?"]


def test_claude_code(tmp_path):
    result = read(write(tmp_path / "s1.jsonl", CLAUDE_CODE))
    assert result.story == [OPENAI_STORY[1], ("assistant", "Checking."), *OPENAI_STORY[2:4]]
    assert [time.second for time in result.column("time")] == [5, 9, 9, 11]
    assert result.events[2].metadata["source_time"] == "2026-03-01T09:00:07+00:00"
    assert result.events[3].metadata["call_event"] == result.events[2].id
    assert (result.damage, len(result.passed_over)) == ([], 2)


def test_a_resumed_session_leaves_its_copied_lines_with_the_first(tmp_path):
    write(tmp_path / "1.jsonl", CLAUDE_CODE)
    lines = (*CLAUDE_CODE, code_line("u6", "user", "More", 20))
    write(tmp_path / "2.jsonl", tuple(line | {"sessionId": "s2"} for line in lines))
    assert read(tmp_path).column("session") == ["s1"] * 4 + ["s2"]


def test_hook_payloads(tmp_path):
    tool = {"tool_name": "probe", "tool_input": {"kiln": 3}, "tool_use_id": "t1"}
    payloads = [
        {"hook_event_name": "SessionStart"},
        {"hook_event_name": "UserPromptSubmit", "prompt": "Is kiln 3 hot?"},
        {"hook_event_name": "PreToolUse", **tool},
        {"hook_event_name": "PostToolUseFailure", "error": "900 C", **tool},
        {"hook_event_name": "Stop", "last_assistant_message": "Yes."},
    ]
    result = read(write(tmp_path / "h.jsonl", tuple(p | {"session_id": "s1"} for p in payloads)))
    assert result.story == [*OPENAI_STORY[1:4], ("assistant", "Yes.")]
    assert result.events[2].metadata["failed"] is True


@pytest.mark.parametrize("leaf", ["e", None])
def test_chatgpt_follows_the_current_branch(tmp_path, leaf):
    result = read(write(tmp_path / "conversations.json", [CHATGPT | {"current_node": leaf}]))
    assert result.column("text") == ["Is kiln 3 hot?", "python(t(3))", "900", "Yes."]
    assert result.column("time")[:3] == [NINE] * 3
    assert result.events[2].metadata["call_event"] == result.events[1].id
    assert "regenerated" in result.passed_over[0]


def test_claude_export(tmp_path):
    result = read(write(tmp_path / "conversations.json", [CLAUDE]))
    assert result.column("text") == ["Is kiln 3 hot?", "Kiln manual", "Yes."]
    assert result.column("kind") == ["message", "knowledge", "message"]
    assert (set(result.column("session")), set(result.column("time"))) == ({"k1"}, {NINE})


def test_mem0_keeps_its_users_unless_a_scope_is_given(tmp_path):
    path = write(tmp_path / "all.json", MEM0)
    result = read(path, scope=None)
    assert [(e.scope, e.text, e.time) for e in result.events] == [
        ("ann", "Likes tea", NINE),
        ("bo", "Likes rum", None),
    ]
    assert "'relations' is not imported" in result.passed_over[0]
    assert read(path).column("scope") == ["s", "s"]


def test_our_events_get_stable_ids_and_never_overwrite_across_scopes(tmp_path):
    events = ({"text": "a"}, {"text": "a"}, *({"id": 1, "scope": s, "text": s} for s in "sxy"))
    path = write(tmp_path / "events.jsonl", events)
    ids = read(path).column("id")
    assert (ids[2:], len(set(ids))) == (["1", "x/1", "y/1"], 5)
    assert read(path).column("id") == ids
    assert read(path, scope=None).damage == [
        "events.jsonl:1,2: names no scope; give one with --scope (2 times)"
    ]


@pytest.mark.parametrize("name", ["long.md", "long.json"])
@pytest.mark.parametrize("unit", ["倉", "some words\n"])
def test_long_text_is_split_not_lost(tmp_path, name, unit):
    text = unit * (2 * MAX_TEXT_BYTES // len(unit.encode()) + 9)
    result = read(write(tmp_path / name, text if name == "long.md" else [say("user", text)]))
    assert ("".join(result.column("text")), result.damage) == (text, [])
    assert len(set(result.column("id"))) == 3


def test_an_edited_document_replaces_itself_but_not_its_namesake(tmp_path):
    [old] = read(write(tmp_path / "a/README.md", "# Kilns\r\nHot")).events
    write(tmp_path / "a/README.md", "# Kilns\nCold")
    write(tmp_path / "b/README.md", "# Docks")
    new, other = read(tmp_path).events
    assert (old.kind, old.text) == ("knowledge", "# Kilns\nHot")
    assert old.id == new.id != other.id


def test_half_an_emoji_does_not_cost_the_message(tmp_path):
    assert read(write(tmp_path / "a.json", [say("user", "cut \ud83d")])).column("text") == [
        "cut \ufffd"
    ]


def _paths(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from _paths(value[key], (*path, key))


SAMPLES = [{"messages": OPENAI}, ANTHROPIC, CLAUDE_CODE[4], CHATGPT, CLAUDE, MEM0]
SPOTS = [(sample, path) for sample in SAMPLES for path in _paths(sample) if path]


@settings(
    max_examples=500, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
@given(st.sampled_from(SPOTS), st.sampled_from([None, 7, "x", True, [], [[1]], {}, {"a": []}]))
def test_a_record_of_the_wrong_shape_costs_no_other(tmp_path, spot, value):
    record = parent = json.loads(json.dumps(spot[0]))
    for key in spot[1][:-1]:
        parent = parent[key]
    parent[spot[1][-1]] = value
    assert "last" in read(write(tmp_path / "a.jsonl", (record, {"text": "last"}))).column("text")
