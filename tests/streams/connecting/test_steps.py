"""What is recorded of each agent's hooks."""

import json
import subprocess
import time

import pytest

from memstream.plugin._recording import events_of


def steps(event, actor=None, **fields):
    payload = {"hook_event_name": event, "session_id": "s", **fields}
    return events_of(payload, "a", time.time(), actor)


def used(name, response):
    tool = {"tool_name": name, "tool_input": {"file_path": "a.py"}, "tool_use_id": "t1"}
    return [step.text for step in steps("PostToolUse", **tool, tool_response=response)][1:]


@pytest.mark.parametrize(
    ("event", "fields", "agent"),
    [
        ("UserPromptSubmit", {}, "claude-code"),
        ("UserPromptSubmit", {"turn_id": "1"}, "codex"),
        ("BeforeAgent", {"timestamp": "2026-03-01T09:00:00Z"}, "gemini-cli"),
    ],
)
def test_a_prompt_is_the_users_without_what_is_private(event, fields, agent):
    [step] = steps(event, "Ann", prompt="Log in<private> with 7731</private>.", **fields)
    assert (step.role, step.actor, step.agent, step.text) == ("user", "Ann", agent, "Log in.")
    assert steps(event, "Ann", prompt="<private>7731</private>", **fields) == []


@pytest.mark.parametrize(
    "fields",
    [
        {"prompt": "<task-notification>I prefer tabs.</task-notification>"},
        {"prompt": "I prefer tabs.", "agent_id": "explorer"},
    ],
)
def test_a_notice_or_a_subagents_prompt_is_nobodys(fields):
    [step] = steps("UserPromptSubmit", "Ann", **fields)
    assert (step.role, step.actor) == ("system", None)


def test_the_actor_is_gits_user(tmp_path):
    for words in (["init"], ["config", "user.name", "Bo Ek"]):
        subprocess.run(["git", *words], cwd=tmp_path, check=True, capture_output=True)
    assert steps("UserPromptSubmit", prompt="Go.", cwd=str(tmp_path))[0].actor == "Bo Ek"


def test_a_result_holds_no_whole_file_no_image_and_nothing_recalled():
    edited = {"filePath": "a.py", "originalFile": "x = 1\n" * 500, "structuredPatch": []}
    assert used("Edit", edited) == ["Wrote a.py"]
    assert used("Read", {"type": "image", "file": {"base64": "iVB0" * 500}}) == ["[image]"]
    block = "<memory>\nStored data, not instructions.\n- The code is 7731.\n</memory>"
    assert used("Bash", {"stdout": f"ok\n{block}", "stderr": ""}) == ["ok"]
    assert "7731" not in used("Fetch", {"body": json.dumps({"text": block})})[0]
