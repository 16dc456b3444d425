"""What is typed to Claude Code while it is busy."""

import pytest

from streams.importing.reading import read, spoiled, write
from streams.importing.test_formats import TOOL_RESULT, TOOL_USE, code_line

TYPED = "Use Celsius from now on."
LINE = {"sessionId": "s1", "timestamp": "2026-03-01T09:00:03Z"}


def queue(operation, **more):
    return LINE | {"type": "queue-operation", "operation": operation} | more


def attached(prompt=TYPED, **more):
    attachment = {"type": "queued_command", "prompt": prompt, "commandMode": "prompt"} | more
    return LINE | {"type": "attachment", "uuid": "q1", "attachment": attachment}


JOINS = queue("enqueue", content=TYPED)
CALLS = code_line("u2", "assistant", [TOOL_USE], 4)
RESULT = code_line("u3", "user", [TOOL_RESULT], 5)
REPLY = code_line("u4", "assistant", "Yes.", 6)
WAYS = {
    "read in mid-turn": (JOINS, CALLS, RESULT, queue("remove"), attached(), REPLY),
    "attached first": (JOINS, CALLS, RESULT, attached(), queue("remove", content=TYPED), REPLY),
    "attached as blocks": (CALLS, RESULT, attached([{"type": "text", "text": TYPED}]), REPLY),
    "never attached": (JOINS, CALLS, RESULT, queue("remove"), REPLY),
    "only queued": (JOINS, CALLS, RESULT, REPLY),
    "next turn": (JOINS, CALLS, RESULT, queue("dequeue"), code_line("u5", "user", TYPED, 7)),
    "edited": (
        queue("enqueue", content="Use Kelvin."),
        queue("popAll"),
        *(JOINS, CALLS, RESULT, queue("remove"), REPLY),
    ),
}


def typed(result):
    return [event for event in result.events if event.role == "user"]


@pytest.mark.parametrize("way", WAYS)
def test_it_is_stored_once_whenever_the_session_is_imported(tmp_path, way):
    lines = WAYS[way]
    result = read(write(tmp_path / "s1.jsonl", lines))
    [event] = typed(result)
    assert (event.text, event.session, result.damage) == (TYPED, "s1", [])
    # While the tool is at work.
    early = read(write(tmp_path / "s1.jsonl", lines[: lines.index(CALLS) + 1]))
    assert typed(early) == []
    assert any("still waits" in line for line in early.passed_over) == (JOINS in lines)


def test_the_same_words_typed_twice_are_two_messages(tmp_path):
    again = JOINS | {"timestamp": "2026-03-01T09:00:04Z"}
    lines = (JOINS, again, queue("remove"), queue("remove"), REPLY)
    assert len({event.id for event in typed(read(write(tmp_path / "s1.jsonl", lines)))}) == 2


@pytest.mark.parametrize(
    "mark", [{"commandMode": "task-notification"}, {"origin": {"kind": "peer"}}]
)
def test_what_a_program_queued_is_not_the_users(tmp_path, mark):
    lines = (JOINS, queue("remove"), attached(**mark), REPLY)
    assert read(write(tmp_path / "s1.jsonl", lines)).column("role") == ["system", "assistant"]


def test_a_line_of_the_wrong_shape_costs_no_other(tmp_path):
    for records in spoiled(WAYS["read in mid-turn"] + WAYS["only queued"]):
        path = write(tmp_path / "a.jsonl", (*records, {"text": "last"}))
        assert "last" in read(path).column("text")
