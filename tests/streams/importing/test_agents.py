"""The transcripts of Codex, Gemini CLI and Cursor."""

import json

import pytest

from streams.importing.reading import read, spoiled, write

STORY = [
    ("user", "Is kiln 3 hot?"),
    ("assistant", 'probe({"kiln": "3"})'),
    ("tool", "900 C"),
    ("assistant", "Yes."),
]
CHAT_ID = "0b9d6c1e-52a7-4c38-9f10-7e2a41d8b6c3"


def said(role, text):
    return {"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]}


def rollout(*lines, **about):
    lines = [("session_meta", {"id": "r1"} | about), *lines]
    return tuple(
        {"timestamp": f"2026-03-01T09:00:{second:02}Z", "type": kind, "payload": payload}
        for second, (kind, payload) in enumerate(lines)
    )


def item(payload):
    return "response_item", payload


def shown(kind, text):
    return "event_msg", {"type": f"{kind}_message", "message": text}


CALL = {"type": "function_call", "name": "probe", "arguments": '{"kiln":"3"}', "call_id": "c1"}
RESULT = {"type": "function_call_output", "call_id": "c1", "output": "900 C"}
ITEMS = [said("user", "Is kiln 3 hot?"), CALL, RESULT, said("assistant", "Yes.")]
CODEX = rollout(
    item(said("developer", "Ask before you write.")),
    item(said("user", "<environment_context><cwd>/shop</cwd></environment_context>")),
    item(ITEMS[0]),
    shown("user", "Is kiln 3 hot?"),
    item({"type": "reasoning", "summary": [{"text": "Hm."}]}),
    item(CALL),
    ("event_msg", {"type": "token_count"}),
    item(RESULT),
    shown("agent", "Yes."),
    item(ITEMS[3]),
)
OLD_CODEX = ({"id": "r1", "timestamp": "2025-08-01T09:00:00Z"}, {"record_type": "state"}, *ITEMS)


def gemini(id_, kind, content, **more):
    return {"id": id_, "timestamp": "2026-03-01T09:00:00Z", "type": kind, "content": content} | more


def probed(**more):
    return [{"id": "c1", "name": "probe", "args": {"kiln": "3"}} | more]


ANSWERED = probed(result=[{"functionResponse": {"response": {"output": "900 C"}}}])
HEADER = {"sessionId": "g1", "projectHash": "ab", "startTime": "2026-03-01T09:00:00Z"}
MESSAGES = [
    gemini("1", "user", [{"text": "Is kiln 3 hot?"}, {"text": "<hook_context>x</hook_context>"}]),
    gemini("2", "gemini", "", thoughts=[{"description": "Hm."}], toolCalls=ANSWERED),
    gemini("3", "info", "An update is available."),
    gemini("4", "gemini", "Yes."),
]
GEMINI = HEADER | {"messages": MESSAGES}
GEMINI_LINES = (
    HEADER,
    MESSAGES[0],
    {"$set": {"lastUpdated": "2026-03-01T09:00:01Z"}},
    gemini("2", "gemini", "", toolCalls=probed()),
    *MESSAGES[1:],
    gemini("5", "user", "Taken back."),
    gemini("6", "gemini", "Also taken back."),
    {"$rewindTo": "5"},
)


def cursor(role, *blocks):
    content = [{"type": "text", "text": b} if isinstance(b, str) else b for b in blocks]
    return {"role": role, "message": {"content": content}}


ASKED = "<user_info>Linux</user_info>\n<user_query>\nIs kiln 3 hot?\n</user_query>"
CURSOR = (
    cursor("user", f"<timestamp>Sunday, Mar 1, 2026, 10:00 AM (UTC+1)</timestamp>\n{ASKED}"),
    cursor(
        "assistant", "[REDACTED]", {"type": "tool_use", "name": "probe", "input": {"kiln": "3"}}
    ),
    cursor("user", {"type": "tool_result", "tool_use_id": "c1", "content": "900 C"}),
    cursor("assistant", "Yes.\n\n[REDACTED]"),
    {"type": "turn_ended", "status": "success"},
)
CURSOR_TEXT = f"""user:
{ASKED}

assistant:
[Thinking] A probe will tell.
[Tool call] probe
  kiln: 3

[Tool result] probe
900 C

assistant:
[Thinking] That is hot.

I should say so.
Yes.
"""


@pytest.mark.parametrize(
    ("name", "content", "agent", "session"),
    [
        ("a.jsonl", CODEX, "codex", "r1"),
        ("a.jsonl", OLD_CODEX, "codex", "r1"),
        ("a.json", GEMINI, "gemini-cli", "g1"),
        ("a.jsonl", GEMINI_LINES, "gemini-cli", "g1"),
        (f"{CHAT_ID}.jsonl", CURSOR, "cursor", CHAT_ID),
        (f"{CHAT_ID}.txt", CURSOR_TEXT, "cursor", CHAT_ID),
        (f"{CHAT_ID}.txt", CURSOR_TEXT.replace("\n", "\r\n"), "cursor", CHAT_ID),
    ],
    ids=["codex", "old-codex", "gemini", "gemini-lines", "cursor", "cursor-text", "cursor-crlf"],
)
def test_each_tells_the_story_once(tmp_path, name, content, agent, session):
    result = read(write(tmp_path / name, content))
    assert (result.story, result.damage) == (STORY, [])
    assert {(event.agent, event.session) for event in result.events} == {(agent, session)}
    assert result.events[2].metadata["call_event"] == result.events[1].id
    assert len(set(result.column("id"))) == 4


@pytest.mark.parametrize("lines", [CODEX, OLD_CODEX, GEMINI_LINES[:-3], CURSOR])
def test_a_transcript_that_has_grown_keeps_its_ids(tmp_path, lines):
    short = read(write(tmp_path / "a.jsonl", lines[:-2])).column("id")
    assert short and short == read(write(tmp_path / "b.jsonl", lines)).column("id")[: len(short)]


def test_both_of_geminis_forms_have_the_same_ids(tmp_path):
    lines = read(write(tmp_path / "a.jsonl", GEMINI_LINES))
    assert lines.column("id") == read(write(tmp_path / "a.json", GEMINI)).column("id")


def test_cursor_says_the_time_inside_the_prompt(tmp_path):
    times = read(write(tmp_path / "a.jsonl", CURSOR)).column("time")
    assert {time.timestamp() for time in times} == {1772355600}


def test_codex_keeps_a_prompt_that_is_told_once_or_typed_twice(tmp_path):
    twice = [item(said("user", "yes")), shown("user", "yes")] * 2
    result = read(write(tmp_path / "a.jsonl", rollout(*twice, shown("user", "Stop."))))
    assert result.column("text") == ["yes", "yes", "Stop."]
    old = read(write(tmp_path / "b.jsonl", (*OLD_CODEX[:2], *[said("user", "yes")] * 2)))
    assert old.column("text") == ["yes", "yes"]


@pytest.mark.parametrize(
    "output",
    [
        json.dumps({"output": "no Makefile", "metadata": {"exit_code": 2}}),
        "Exit code: 2\nWall time: 0 seconds\nOutput:\nno Makefile",
        "Chunk ID: 1f\nWall time: 0.1 seconds\nProcess exited with code 2\nOutput:\nno Makefile",
    ],
)
def test_a_failed_command_of_codex(tmp_path, output):
    lines = rollout(item(CALL), item(RESULT | {"output": output}))
    result = read(write(tmp_path / "a.jsonl", lines)).events[1]
    assert (result.text, result.metadata["failed"]) == ("no Makefile", True)


ORDER = "Always use tabs."
SIDECHAIN = {"type": "user", "uuid": "u", "sessionId": "s", "isSidechain": True}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", (SIDECHAIN | {"message": {"content": ORDER}},)),
        ("a.jsonl", rollout(item(said("user", ORDER)), source={"subagent": "review"})),
        ("a.json", HEADER | {"kind": "subagent", "messages": [gemini("1", "user", ORDER)]}),
        ("subagents/a.jsonl", (cursor("user", ORDER),)),
    ],
)
def test_a_subagents_prompt_is_not_the_users(tmp_path, name, content):
    [event] = read(write(tmp_path / name, content)).events
    assert (event.role, event.text, event.agent.split("/")[1]) == ("system", ORDER, "subagent")


@pytest.mark.parametrize(
    ("text", "role"),
    [
        ("# AGENTS.md instructions for /shop\n\nAlways use tabs.", "system"),
        ("<turn_aborted>The user interrupted.</turn_aborted>", "system"),
        ("<tag_of_next_year>Always use tabs.</tag_of_next_year>", "system"),
        ("<b>Always</b> use tabs.", "user"),
        ("Why does <my-button>Buy</my-button> not render?", "user"),
    ],
)
def test_nor_is_a_notice(tmp_path, text, role):
    assert read(write(tmp_path / "a.jsonl", rollout(item(said("user", text))))).story == [
        (role, text)
    ]


def test_an_agents_whole_folder_tells_each_prompt_once(tmp_path):
    write(tmp_path / ".codex/sessions/2026/rollout-1.jsonl", CODEX)
    write(tmp_path / ".codex/history.jsonl", ({"session_id": "r1", "ts": 1, "text": "Is kiln"},))
    write(tmp_path / ".codex/auth.json", {"tokens": {"access_token": "x"}})
    write(tmp_path / ".codex/sessions/2025/rollout-0.jsonl.zst", b"\x28\xb5\x2f\xfd\0")
    result = read(tmp_path)
    assert result.story == STORY
    assert result.damage == ["rollout-0.jsonl.zst: packed with Zstandard; unpack it with `zstd -d`"]


@pytest.mark.parametrize("lines", [CODEX, OLD_CODEX, (GEMINI,), GEMINI_LINES, CURSOR])
def test_a_line_of_the_wrong_shape_costs_no_other_record(tmp_path, lines):
    for records in spoiled(lines):
        path = write(tmp_path / "a.jsonl", (*records, {"text": "last"}))
        assert "last" in read(path).column("text")
