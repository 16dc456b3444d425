"""Open WebUI, ShareGPT and Langfuse."""

import csv
import html
import io
import json

import pytest

from streams.importing.reading import read, spoiled, write

QUESTION, ARGUMENTS = "Is kiln 3 hot?", '{"kiln": 3}'
STORY = [
    ("user", QUESTION),
    ("assistant", 'probe({"kiln": 3})'),
    ("tool", "900 C"),
    ("assistant", "Yes."),
]


def open_webui(**reply):
    nodes = {
        "q": {"parentId": None, "role": "user", "content": QUESTION, "timestamp": 1772355600},
        "old": {"parentId": "q", "role": "assistant", "content": "No idea."},
        "new": {"parentId": "q", "role": "assistant", "timestamp": 1772355601} | reply,
    }
    return {
        "id": "k1",
        "user_id": "u",
        "chat": {"history": {"messages": nodes, "currentId": "new"}},
    }


def quoted(text):
    return html.escape(json.dumps(text))


THOUGHT = '<details type="reasoning" done="true">\n<summary>Thought</summary>\n> Hm.\n</details>\n'
USED = (
    f'<details type="tool_calls" done="true" id="c1" name="probe" arguments="{quoted(ARGUMENTS)}"'
)
SUMMARY = "\n<summary>Tool Executed</summary>\n"
ITEMS = [
    {"type": "reasoning", "content": [{"type": "output_text", "text": "Hm."}]},
    {"type": "function_call", "call_id": "c1", "name": "probe", "arguments": ARGUMENTS},
    {"type": "function_call_output", "call_id": "c1", "output": "900 C"},
    {"type": "message", "content": [{"type": "output_text", "text": "Yes."}]},
]
TURNS = [
    {"from": "human", "value": QUESTION},
    {"from": "function_call", "value": json.dumps({"name": "probe", "arguments": {"kiln": 3}})},
    {"from": "observation", "value": "900 C"},
    {"from": "gpt", "value": "<think>Hm.</think>\nYes."},
]


def observation(second, kind, given, answered):
    times = dict.fromkeys(("startTime", "endTime"), f"2026-03-01T09:00:0{second}Z")
    about = {"id": f"o{second}", "traceId": "t1", "type": kind, "name": "probe"}
    return about | times | {"input": json.dumps(given), "output": json.dumps(answered)}


ASKED = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": QUESTION}]
CALL = {"id": "c1", "function": {"name": "probe", "arguments": ARGUMENTS}}
CALLS = {"role": "assistant", "content": None, "tool_calls": [CALL]}
PROBED = {"role": "tool", "tool_call_id": "c1", "content": "900 C"}
OBSERVATIONS = [
    observation(3, "GENERATION", [*ASKED, CALLS, PROBED], {"role": "assistant", "content": "Yes."}),
    observation(2, "TOOL", {"kiln": 3}, "900 C"),
    observation(1, "GENERATION", {"messages": ASKED}, CALLS),
]
TRACE = {"id": "t1", "timestamp": "2026-03-01T09:00:00Z", "userId": "ann", "sessionId": "k1"}
TRACE |= {"input": json.dumps({"question": QUESTION}), "output": "Yes."}
SAMPLES = {
    "open-webui": open_webui(
        content=f'{THOUGHT}{USED} result="{quoted("900 C")}">{SUMMARY}</details>\n{THOUGHT}Yes.'
    ),
    "open-webui-body": open_webui(content=f"{USED}>{SUMMARY}{quoted('900 C')}\n</details>\nYes."),
    "open-webui-items": open_webui(content="", output=ITEMS),
    "sharegpt": {"id": "k1", "conversations": TURNS},
    "sharegpt-items": {"id": "k1", "items": TURNS},
    "langfuse-download": {"trace": TRACE, "observations": OBSERVATIONS},
    "langfuse-api": TRACE | {"observations": OBSERVATIONS},
}


@pytest.mark.parametrize("container", [list, tuple, lambda records: records[0]])
@pytest.mark.parametrize("name", SAMPLES)
def test_each_tells_the_story_once(tmp_path, name, container):
    result = read(write(tmp_path / "a.json", container([SAMPLES[name]])))
    by_id = {event.id: event for event in result.events}
    assert ([(event.role, event.text) for event in by_id.values()], result.damage) == (STORY, [])
    assert set(result.column("session")) == {"k1"}


def test_open_webui_has_times_and_leaves_the_other_branch(tmp_path):
    result = read(write(tmp_path / "a.json", [open_webui(content="Yes.")]))
    assert [time.timestamp() for time in result.column("time")] == [1772355600, 1772355601]
    assert "regenerated" in result.passed_over[0]


def test_langfuses_table_is_its_json(tmp_path):
    table = io.StringIO()
    csv.writer(table).writerows([TRACE, TRACE.values()])
    as_csv = read(write(tmp_path / "a.csv", table.getvalue()), scope=None)
    as_json = read(write(tmp_path / "a.json", {"data": [TRACE], "meta": {}}), scope=None)
    assert as_csv.events == as_json.events
    assert (as_csv.story, as_csv.column("scope")) == ([STORY[0], STORY[3]], ["ann", "ann"])


@pytest.mark.parametrize("name", SAMPLES)
def test_a_record_of_the_wrong_shape_costs_no_other(tmp_path, name):
    for records in spoiled([SAMPLES[name]]):
        path = write(tmp_path / "a.jsonl", (*records, {"text": "last"}))
        assert "last" in read(path).column("text")
