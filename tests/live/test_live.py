"""The real agents, connected by `memstream connect --install`, with a scratch home."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from live.model import ScriptedModel
from support.deployment import eventually

PROMPT = "Why does the staging deploy keep timing out? <private>my pin is 4471</private>"
CAUSE, LEFT = "The deploy fails because the VPN is off.", "TODO: add a check for the tunnel."
REPLY = f"{CAUSE} {LEFT}"
CODEX = """
model = "scripted"
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
model_providers.scripted = {{ name = "scripted", base_url = "{url}/v1", wire_api = "responses" }}
"""
GEMINI = {
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "privacy": {"usageStatisticsEnabled": False},
    "security": {"auth": {"selectedType": "gemini-api-key"}},
    "tools": {"allowed": ["run_shell_command(echo)"]},
}


def codex(home, url):
    (home / ".codex").mkdir()
    (home / ".codex/config.toml").write_text(CODEX.format(url=url))
    # Nobody is there to trust our own hook under /hooks, and this flag is Codex's way for that.
    words = ["codex", "exec", "--skip-git-repo-check", "--dangerously-bypass-hook-trust", PROMPT]
    return words, {}, {"name": "exec_command", "args": {"cmd": "echo probe-$((6*7))"}}, "sessions"


def gemini_cli(home, url):
    (home / ".gemini").mkdir()
    (home / ".gemini/settings.json").write_text(json.dumps(GEMINI))
    words = ["gemini", "--skip-trust", "--model", "gemini-2.5-flash", "--prompt", PROMPT]
    env = {"GEMINI_API_KEY": "scripted", "GOOGLE_GEMINI_BASE_URL": url}
    return words, env, {"name": "run_shell_command", "args": {"command": "echo probe-42"}}, "tmp"


@pytest.mark.parametrize("prepare", [codex, gemini_cli])
def test_it_is_reminded_and_recorded_and_picks_up_the_thread(prepare, embedded, scope, tmp_path):
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    client, model, project = embedded.client, ScriptedModel(), tmp_path / "project"
    project.mkdir()
    client.add_note(scope, "Never push to main.", kind="constraint")
    earlier = "The staging deploy times out when the VPN is off."
    client.send({"scope": scope, "session": "earlier", "text": earlier}, wait="refined")

    words, env, call, transcripts = prepare(tmp_path, model.url)
    path = [os.environ["MEMSTREAM_TEST_AGENTS"], str(Path(shutil.which("node")).parent), os.defpath]
    env |= {"HOME": str(tmp_path), "PATH": os.pathsep.join(path), "MEMSTREAM_URL": embedded.url}

    def run(*command):
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True}
        done = subprocess.run(command, env=env, cwd=project, timeout=180, **options)
        assert done.returncode == 0, done.stdout + done.stderr

    memstream, agent = Path(sys.executable).with_name("memstream"), prepare.__name__
    run(memstream, "connect", agent.replace("_", "-"), "--install", "-s", scope, "--actor", "Ada")
    model.script += [call, REPLY]
    run(*words)

    told = json.dumps(model.requests[0])
    assert [p for p in ("Never push to main.", earlier, "search_memory") if p not in told] == []

    def steps():
        found = client.memories(scope, layers=["episode"]).memories
        return [step for step in found if step.text and step.role not in (None, "system")]

    eventually(lambda: len(steps()) >= 4)
    asked, called, result, reply = steps()
    assert (asked.role, asked.actor) == ("user", "Ada")
    assert asked.text.strip() == PROMPT.partition(" <")[0]
    assert (called.kind, result.kind) == ("tool_call", "tool_result")
    assert "probe-42" in result.text
    assert reply.text == REPLY

    run(memstream, "import", tmp_path / f".{words[0]}" / transcripts, "-s", scope, "--actor", "Ada")
    assert [step.id for step in steps()] == [asked.id, called.id, result.id, reply.id]

    client.dream(scope)
    model.requests.clear()
    model.script.append("I will start with the tunnel.")
    run(*words[:-1], "Good morning")
    told = json.dumps(model.requests[0])
    start = re.search(r"last_session(?:>|&gt;)(.*?)/open_items", told)
    assert start and all(part in start[1] for part in (asked.text.strip(), CAUSE, LEFT))
