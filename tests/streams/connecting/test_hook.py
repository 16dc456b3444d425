import json
import shlex
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import httpx
import pytest

from memstream import Client
from memstream.importers.claude_code import TranscriptReader
from memstream.plugin._local import Server
from memstream.plugin._places import default_scope
from memstream.plugin._recording import events_of
from support.deployment import COMMAND, SHARED, clean_env, eventually

from .looking import SECRET, on_disk, turns

BASH = {"tool_name": "Bash", "tool_input": {"command": "make"}, "tool_use_id": "toolu_1"}


def payload(event, **fields):
    return {"hook_event_name": event, "session_id": "s", **fields}


def hook(env, given, *flags, command=(*COMMAND, "hook")):
    data = given if isinstance(given, bytes) else json.dumps(given).encode()
    done = subprocess.run([*command, *flags], input=data, env=env, capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, b"")
    return json.loads(done.stdout or "{}")


def injected(reply):
    return reply["hookSpecificOutput"]["additionalContext"]


def test_the_printed_settings_record_a_session_and_start_the_next_with_it(embedded, scope):
    embedded.client.add_note(f"{scope} team", "Never push to main.")
    printed = embedded.cli("connect", "--scope", scope, "--read", f"{scope} team", check=True)
    settings = json.loads(printed.stdout)
    assert f"mcp --scope={scope} '--read={scope} team'" in printed.stderr

    def fire(event, **fields):
        command = shlex.split(settings["hooks"][event][0]["hooks"][0]["command"])
        return hook(clean_env() | settings["env"], payload(event, **fields), command=command)

    assert fire("UserPromptSubmit", prompt="Remember that I am allergic to sesame.") == {}
    assert fire("PostToolUseFailure", **BASH, error="no Makefile") == {}
    assert fire("Stop", last_assistant_message="Noted.") == {}
    assert fire("SessionEnd") == {}
    assert [(step.role, step.text) for step in turns(embedded.client, scope, "s", 4)] == [
        ("user", "Remember that I am allergic to sesame."),
        ("assistant", 'Bash({"command": "make"})'),
        ("tool", "no Makefile"),
        ("assistant", "Noted."),
    ]
    eventually(lambda: embedded.client.notes(scope).notes)
    reply = fire("SessionStart", session_id="next")
    assert reply["hookSpecificOutput"]["hookEventName"] == "SessionStart"
    assert "sesame" in injected(reply) and "Never push to main." in injected(reply)


def test_a_prompt_brings_what_bears_on_it_and_otherwise_nothing(embedded, scope):
    said = [
        "The staging database is rebuilt with make reset-db, which takes ten minutes.",
        "Our invoices are rounded half to even.",
        "The logo must stay teal.",
    ]
    earlier = [{"scope": scope, "session": "old", "role": "user", "text": text} for text in said]
    embedded.client.send(earlier, wait="refined")
    env = clean_env(url=embedded.url, scope=scope)
    asked = payload("UserPromptSubmit", prompt="How do I rebuild the staging database?")
    block = injected(hook(env, asked))
    assert "make reset-db" in block and "teal" not in block
    assert hook(env, asked | {"prompt": "Write a haiku about autumn rain."}) == {}

    assert hook(env, asked) == {}, "the session has it already"
    hook(env, payload("SessionStart", source="resume"))
    assert hook(env, asked) == {}
    hook(env, payload("SessionStart", source="compact"))
    assert "make reset-db" in injected(hook(env, asked))


def test_teammates_keep_their_own_notes(embedded, scope):
    env, client = clean_env(url=embedded.url, scope=scope), embedded.client
    for actor, text in (
        ("Ann", "Never use emojis with me."),
        ("Bo", "Always answer me in French."),
    ):
        hook(env, payload("UserPromptSubmit", prompt=text, session_id=actor), "--actor", actor)
        turns(client, scope, actor, 1)
        client.dream(scope)
    block = injected(hook(env, payload("SessionStart"), "--actor", "Ann"))
    wishes, data = block.split("</wishes>")
    assert "Never use emojis" in wishes and "Bo: Always answer me in French." in data


def test_while_the_server_is_down_events_wait_and_the_user_is_told(embedded, relay, scope, home):
    env = clean_env(url=relay.url, scope=scope)
    embedded.client.add_note(scope, "Never push to main.")
    assert "is down" in hook(env, payload("SessionStart"))["systemMessage"]
    assert "spooled" in hook(env, payload("Stop", last_assistant_message=SECRET))["systemMessage"]
    assert hook(env, payload("PreToolUse", **BASH)) == {}, "told a moment ago"
    eventually(lambda: "masked" in on_disk(home) and "make" in on_disk(home))
    assert SECRET not in on_disk(home)
    assert not (home / "server.pid").exists(), "a named server is not ours to start"

    embedded.client.forget(scope, ids=["claude-code:toolu_1"])
    relay.up()
    reply = hook(env, payload("UserPromptSubmit", prompt="Go on."))
    assert "Never push" in injected(reply)
    eventually(lambda: not on_disk(home))
    assert "hookSpecificOutput" not in hook(env, payload("UserPromptSubmit", prompt="Thanks."))
    texts = [step.text for step in turns(embedded.client, scope, "s", 3)]
    assert texts == ["[masked:github_token]", "Go on.", "Thanks."]


def test_a_hung_server_does_not_hold_the_agent(relay, scope, home):
    relay.hang()
    env = clean_env(url=relay.url, scope=scope)
    assert hook(env, payload("Stop", last_assistant_message="Done.")) == {}
    assert "cannot read the notes" in hook(env, payload("SessionStart"))["systemMessage"]
    asked = payload("UserPromptSubmit", prompt="How do we deploy?", session_id="other")
    assert "hookSpecificOutput" not in hook(env, asked)
    relay.down()
    eventually(lambda: "Done." in on_disk(home))


def test_hooks_that_race_start_one_server_which_gets_their_events(laptop, home, tmp_path):
    (tmp_path / "shop" / ".git").mkdir(parents=True)
    given = [
        payload("Stop", last_assistant_message=f"Reply {n}", cwd=str(tmp_path / "shop" / "src"))
        for n in range(4)
    ]
    laptop["MEMSTREAM_HOST"] = "127.0.0.2"
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda each: hook(laptop, each), given))
    assert any("being started" in reply.get("systemMessage", "") for reply in replies)
    log = home / "server.log"
    eventually(lambda: "running" in log.read_text(), timeout_s=120)
    with Client(f"http://127.0.0.1:{laptop['MEMSTREAM_PORT']}") as client:
        assert len(turns(client, str(tmp_path / "shop"), "s", 4)) == 4
        assert httpx.get(f"{client.url}/v1/stats").status_code == 401
        client.add_note(str(tmp_path / "shop"), "Never push to main.")
    assert "Never push" in injected(hook(laptop, given[0] | {"hook_event_name": "SessionStart"}))
    assert "memstream:" not in log.read_text(), "a second server would have been turned away"
    assert (home / "data" / "lock").exists()


@pytest.mark.parametrize(
    ("given", "flags", "settings", "cause"),
    [
        (b"", [], {}, "JSON object"),
        (b"\xff\x00[", [], {}, "JSON object"),
        pytest.param(b"[" * 100_000, [], {}, "JSON object", id="nested"),
        ({"session_id": "s"}, [], {}, "hook_event_name"),
        (payload("Stop"), ["--bogus"], {}, "bad flag '--bogus'"),
        (payload("Stop"), [], {"url": "nowhere"}, "not a URL"),
    ],
)
def test_whatever_is_wrong_the_hook_says_so_and_exits_0(relay, given, flags, settings, cause):
    env = clean_env(**{"url": relay.url} | settings)
    assert cause in hook(env, given, *flags)["systemMessage"]


def test_what_goes_wrong_in_the_background_is_told_by_the_next_hook(embedded, scope, home):
    env = clean_env(url=embedded.url, scope=scope)
    hook(env, payload("PostToolUse"))
    eventually((home / "hook" / "problem").exists)
    assert "'tool_name' is missing" in hook(env, payload("Notification"))["systemMessage"]


def test_the_agent_waits_for_no_heavy_import(embedded, scope):
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], "hook"]
    env, given = clean_env(url=embedded.url, scope=scope), json.dumps(payload("SessionStart"))
    done = subprocess.run(command, input=given, env=env, capture_output=True, text=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "memstream.plugin._reading" in loaded
    assert not loaded & {"pydantic", "httpx", "typer", "orjson", "asyncio"}


@pytest.mark.parametrize(
    "tool",
    [
        {"tool_name": "mcp__memstream__search_memory", "tool_input": {"query": "padlock"}},
        {"tool_name": "mcp__renamed__fetch_memory", "tool_input": {"id": "e-1"}},
        {"tool_name": "Bash", "tool_input": {"command": "cd x && .venv/bin/memstream search a"}},
    ],
)
def test_our_own_results_are_not_recorded(tool):
    assert events_of(payload("PostToolUse", **tool, tool_response="7731"), "a", time.time()) == []


def test_a_result_over_the_limit_is_kept_in_parts():
    output = "a line of a long build log\n" * 30_000
    events = events_of(payload("PostToolUse", **BASH, tool_response=output), "a", time.time())
    assert len(events) == 3 and "".join(event.text for event in events[1:]) == output


def test_ids_are_the_importers_when_the_transcript_has_the_step(tmp_path):
    def line(number, role, content, when=None):
        stamp = when or datetime.now(UTC).isoformat()
        about = {"type": role, "uuid": f"u-{number}", "sessionId": "s", "timestamp": stamp}
        return about | {"message": {"role": role, "content": content}}

    use = {"type": "tool_use", "id": "toolu_1", "name": "Bash", "input": BASH["tool_input"]}
    lines = [
        line(0, "user", "yes", when="2020-01-01T00:00:00Z"),
        line(1, "assistant", "Shall I build it?"),
        line(2, "user", "yes"),
        line(3, "assistant", [use]),
        line(4, "user", [{"type": "tool_result", "tool_use_id": "toolu_1", "content": "built"}]),
        line(5, "assistant", "Built."),
    ]
    transcript = tmp_path / "s.jsonl"

    def write(count):
        transcript.write_text("".join(json.dumps(each) + "\n" for each in lines[:count]))

    def recorded(event, **fields):
        given = payload(event, transcript_path=str(transcript), **fields)
        return [(event.id, event.text) for event in events_of(given, "a", time.time())]

    # As in Claude Code, the prompt's line comes after its hook.
    write(2)
    threading.Timer(0.2, write, [6]).start()
    steps = recorded("UserPromptSubmit", prompt="yes")
    steps += recorded("PostToolUse", **BASH, tool_response={"stdout": "built", "stderr": ""})
    steps += recorded("Stop", last_assistant_message="Built.")
    reader = TranscriptReader("s")
    assert steps == [(e["id"], e["text"]) for each in lines[2:] for _, e in reader.add(0, each)]


def own_payloads():
    """With every field that Claude Code sends, and a transcript that is not there."""
    about = {"session_id": "7d1c", "cwd": "/srv/kilns", "transcript_path": "/srv/none/7d1c.jsonl"}
    call = about | {"prompt_id": "p1", "permission_mode": "default", "effort": {"level": "high"}}
    start = payload("SessionStart", **about, source="startup")
    return start, payload("PreToolUse", **call, **BASH)


def captured_payloads():
    folder = SHARED / "traces" / "claude-code-hooks"
    files = (folder / f"{name}.payload.golden.json" for name in ("session-start", "pre-tool-use"))
    return [json.loads(file.read_bytes()) for file in files]


@pytest.mark.parametrize("payloads", [own_payloads, *[captured_payloads] * SHARED.exists()])
def test_whole_payloads_are_recorded_under_their_folder(embedded, payloads):
    (start, before_tool), env = payloads(), clean_env(url=embedded.url)
    assert "memory.md" in injected(hook(env, start))
    assert hook(env, before_tool) == {}
    [call] = turns(embedded.client, start["cwd"], start["session_id"], 1)
    assert before_tool["tool_input"]["command"] in call.text


def test_the_scope_is_the_repository(tmp_path, monkeypatch):
    repository, worktree = tmp_path / "shop", tmp_path / "fix"
    git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", "-C", str(repository)]
    (repository / "src").mkdir(parents=True)
    for words in ("init", "commit --allow-empty --no-gpg-sign -m x", "worktree add ../fix"):
        subprocess.run([*git, *words.split()], check=True, capture_output=True)
    assert default_scope(str(repository / "src")) == default_scope(str(worktree)) == str(repository)
    assert default_scope(str(tmp_path)) == str(tmp_path)
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(repository))
    assert default_scope(str(tmp_path)) == str(repository)


def test_the_local_server_is_where_the_other_commands_look(monkeypatch):
    for name in ("MEMSTREAM_URL", "MEMSTREAM_PORT"):
        monkeypatch.delenv(name, raising=False)
    assert Server([]).url == Client().url == "http://127.0.0.1:8700"
    monkeypatch.setenv("MEMSTREAM_PORT", "8701")
    assert Server([]).url == Client().url == "http://127.0.0.1:8701"
