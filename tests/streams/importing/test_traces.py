"""The oddities of real programs' traces, in samples of our own, and whole folders of traces."""

import json

import pytest

from memstream.importers.pipeline import MAX_BATCH_EVENTS
from streams.importing.reading import TRACES, if_real, read, write
from streams.importing.test_agents import CALL, HEADER, RESULT, gemini, item, rollout
from streams.importing.test_chats import observation
from streams.importing.test_formats import calls, code_line, node, say

ASKED, PROBE, HEAT = ("user", "Is kiln 3 hot?"), ("assistant", 'probe({"kiln": "3"})'), "900 C"
PROBING = calls("probe", '{"kiln":"3"}')
SHELL_OUTPUT = f"Output: {HEAT}\nExit Code: 2\nSignal: 0\nProcess Group PGID: 41"
SHELL = {"id": "c1", "name": "run_shell_command", "args": {"command": "heat"}}
ENVELOPE = {"specversion": "1.0", "source": "/kilns", "type": "reading"}
BLOCK = {"toolCallId": "c1", "toolName": "probe"}
LONG_RUN = MAX_BATCH_EVENTS + 1

SAMPLES = {
    "claude-code-notices.jsonl": (
        (
            code_line("u1", "user", "<local-command-stdout>Cleared.</local-command-stdout>"),
            code_line("u2", "user", [{"type": "text", "text": t} for t in ("<ide_x>a", ASKED[1])]),
        ),
        [ASKED],
    ),
    "codex-streams.jsonl": (
        rollout(item(CALL), item(RESULT | {"output": {"stdout": HEAT, "stderr": "cracked"}})),
        [PROBE, ("tool", f"{HEAT}\ncracked")],
    ),
    "gemini-shell.json": (
        HEADER
        | {"messages": [gemini("1", "gemini", "", toolCalls=[SHELL | {"result": SHELL_OUTPUT}])]},
        [
            ("assistant", 'run_shell_command({"command": "heat"})'),
            ("tool", f"{HEAT}\nExit Code: 2"),
        ],
    ),
    "chatgpt-image-and-thoughts.json": (
        {
            "id": "g2",
            "mapping": {
                "a": node(None, "user", {"parts": [{"content_type": "image_asset_pointer"}]}),
                "b": node("a", "user", ASKED[1]),
                "c": node("b", "tool", "Hm.", metadata={"finished_text": "Thought for 2 s"}),
            },
        },
        [ASKED],
    ),
    "langfuse-ai-sdk.json": (
        observation(
            1,
            "GENERATION",
            [say("user", [{"type": "text", "text": ASKED[1]}])],
            say("assistant", [BLOCK | {"type": "tool-call", "input": {"kiln": "3"}}]),
        ),
        [ASKED, PROBE],
    ),
    "mcp-result-in-two-parts.json": (
        [
            PROBING,
            say("tool", {"content": [{"type": "text", "text": HEAT}]}, tool_call_id="c1"),
            say("tool", "and rising", tool_call_id="c1"),
            say("tool", "", tool_call_id="c1"),
        ],
        [PROBE, ("tool", HEAT), ("tool", "and rising")],
    ),
    "wrapped-messages.jsonl": (({"id": "w1", "events": [say(*ASKED)]},), [ASKED]),
    "cloudevents.jsonl": (
        (ENVELOPE | {"id": "1", "data": {"text": HEAT, "role": "tool"}}, ENVELOPE | {"id": "2"}),
        [("tool", HEAT)],
    ),
    "empty.jsonl": ("", []),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_each_oddity_is_read(tmp_path, name):
    content, story = SAMPLES[name]
    result = read(write(tmp_path / name, content))
    assert (result.story, result.damage) == (story, [])


def own_folder(folder):
    for name, (content, _) in SAMPLES.items():
        write(folder / name, content)
    # More than one batch of events, and more than one read of the file.
    long_run = [say("user", f"Kiln {n} is lit. {'Stoke it. ' * 110}") for n in range(LONG_RUN)]
    write(folder / "long.json", json.dumps([{"id": "long", "messages": long_run}]))
    write(folder / "edge_cases.jsonl", (code_line("u9", "user", "") | {"message": {}},))
    return folder


@pytest.mark.parametrize(
    ("name", "count", "damage"),
    [
        ("own", sum(len(story) for _, story in SAMPLES.values()) + LONG_RUN, 1),
        *if_real(
            # 5,308 messages; 90 hold both text and a call, and 92 are empty results.
            ("openai", 5306, 0),
            ("chatgpt", 43, 0),
            ("claude-ai", 18, 0),
            ("claude-code", 222, 2),
            ("claude-code-hooks", 1, 0),
            ("cloudevents", 1, 0),
            ("otlp", 30, 0),
            ("open-webui", 2, 0),
            ("sharegpt", 2000, 0),
            ("langfuse", 2, 0),
            ("codex/large.jsonl", 15, 0),
            ("gemini-cli", 14, 0),
            ("cursor", 16, 0),
        ),
    ],
)
def test_a_folder_gives_each_event_once_with_results_tied_to_calls(tmp_path, name, count, damage):
    result = read(own_folder(tmp_path) if name == "own" else TRACES / name)
    assert len(result.events) == len(set(result.column("id"))) == count
    assert [line.split(":")[0] for line in result.damage] == ["edge_cases.jsonl"] * damage
    called = {event.id for event in result.events if event.kind == "tool_call"}
    assert all(e.metadata["call_event"] in called for e in result.events if e.kind == "tool_result")
