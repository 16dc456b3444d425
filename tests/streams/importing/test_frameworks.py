"""One run, as Langfuse records it for each agent framework."""

import json

import pytest

from streams.importing.reading import read, spoiled, write
from streams.importing.test_chats import ARGUMENTS, CALL, QUESTION, STORY, TRACE, observation
from streams.importing.test_formats import say

KILN, ASKED, YES = {"kiln": 3}, say("user", QUESTION), say("assistant", "Yes.")


def tool(given, answered, name="probe", **attributes):
    about = {"name": name, "metadata": json.dumps({"attributes": attributes})}
    return observation(2, "TOOL", given, answered) | about


def parts(role, **part):
    return {"role": role, "parts": [part]}


def serialised(kind, **kwargs):
    return {"lc": 1, "id": ["langchain_core", "messages", f"{kind}Message"], "kwargs": kwargs}


CALLING = parts("assistant", type="tool_call", id="c1", name="probe", arguments=ARGUMENTS)
WRAPPED = json.dumps({"type": "function_result", "call_id": "c1", "result": "900 C"})
ANSWERED = parts("tool", type="tool_call_response", id="c1", response=WRAPPED)
RETURNED = parts("user", type="tool_call_response", id="c1", name="probe", result="900 C")
TOOL_USE = say("assistant", [{"type": "tool_use", "id": "c1", "name": "probe", "input": KILN}])
AI_SDK = {"toolCallId": "c1", "toolName": "probe"}
AI_SDK_HISTORY = [
    ASKED,
    say("assistant", [AI_SDK | {"type": "tool-call", "input": KILN}]),
    say("tool", [AI_SDK | {"type": "tool-result", "output": {"type": "text", "value": "900 C"}}]),
]
GRAPH_CALL = say("assistant", "", additional_kwargs={"tool_calls": [CALL]})
GRAPH_STATE = [
    serialised("Human", content=QUESTION),
    serialised("AI", content="", tool_calls=[{"id": "c1", "name": "probe", "args": KILN}]),
    serialised("Tool", content="900 C", tool_call_id="c1", name="probe"),
    serialised("AI", content="Yes."),
]

# The trace's output, the first model call's, the tool's run, and what the second call is given.
RUNS = {
    "Claude Agent SDK": (
        YES,
        TOOL_USE,
        tool({"input": KILN}, {"content": [{"type": "text", "text": "900 C"}]}),
        {"content": "role"},
    ),
    "Pydantic AI": (
        "Yes.",
        [CALLING],
        tool(KILN, "900 C", "running tool", **{"gen_ai.tool.name": "probe"}),
        [ASKED, CALLING, RETURNED],
    ),
    "Agent Framework": (
        [CALLING, ANSWERED, YES],
        [CALLING],
        tool(KILN, "900 C", **{"gen_ai.tool.call.id": "c1"}),
        [ANSWERED],
    ),
    "AI SDK": (
        "Yes.",
        [AI_SDK | {"input": ARGUMENTS}],
        tool(KILN, "900 C", "ai.toolCall", **{"ai.toolCall.name": "probe"}),
        AI_SDK_HISTORY,
    ),
    "AI SDK 4": (
        "Yes.",
        {"toolCalls": json.dumps([AI_SDK | {"args": ARGUMENTS}])},
        tool(KILN, "900 C", "ai.toolCall", **{"ai.toolCall.id": "c1"}),
        AI_SDK_HISTORY,
    ),
    "LangGraph JS": (
        {"messages": GRAPH_STATE},
        GRAPH_CALL,
        tool(ARGUMENTS, GRAPH_STATE[2]),
        [ASKED, GRAPH_CALL, say("probe", "900 C")],
    ),
}


def trace(name, with_tool=True):
    output, first, ran, history = RUNS[name]
    steps = [observation(3, "GENERATION", history, YES), observation(1, "GENERATION", ASKED, first)]
    return {"trace": TRACE | {"output": output}, "observations": steps + [ran] * with_tool}


@pytest.mark.parametrize(
    ("name", "with_tool"),
    [(name, True) for name in RUNS] + [(name, False) for name in RUNS if "Claude" not in name],
)
def test_each_call_and_result_once(tmp_path, name, with_tool):
    result = read(write(tmp_path / "a.json", trace(name, with_tool)))
    assert (sorted(result.story), result.damage) == (sorted(STORY), [])
    by_kind = {event.kind: event for event in result.events}
    answer = by_kind["tool_result"]
    assert (answer.tool, answer.metadata["call_event"]) == ("probe", by_kind["tool_call"].id)


def test_a_tools_name_as_the_role_in_a_plain_list(tmp_path):
    messages = [ASKED, say("assistant", None, tool_calls=[CALL]), say("probe", "900 C"), YES]
    result = read(write(tmp_path / "a.json", [*messages, say("chair", "Order!")]))
    assert (result.story, result.events[2].tool) == (STORY, "probe")
    assert "role: 'chair'" in result.damage[0]


def test_a_trace_without_any_content_says_so(tmp_path):
    bare = {"trace": TRACE | {"input": None, "output": None}}
    bare["observations"] = [observation(1, "GENERATION", None, None)]
    assert "hold no messages" in read(write(tmp_path / "a.json", bare)).damage[0]


@pytest.mark.parametrize("name", RUNS)
def test_a_record_of_the_wrong_shape_costs_no_other(tmp_path, name):
    for records in spoiled([trace(name)], 20):
        path = write(tmp_path / "a.jsonl", (*records, {"text": "last"}))
        assert "last" in read(path).column("text")
