"""Someone else's server on the local port learns nothing."""

import subprocess
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from mcp import Client as McpClient

from memstream import Client, MemstreamError, owner
from memstream.plugin import Session
from support.deployment import COMMAND, Deployment, clean_env, eventually

from .looking import on_disk, turns
from .test_hook import hook, payload
from .test_mcp import call, stdio

PROMPT = "Plan the merger with Zebulon Freight."


class Recorder(BaseHTTPRequestHandler):
    """Keeps each request, and answers as a server that admits only its owner would."""

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.heard += f"{self.requestline}\n{self.headers}{body.decode()}\n"
        self.send_response(200 if self.path == "/healthz" else 401)
        self.send_header(owner.RUN_HEADER, "1234")
        if challenge := self.headers[owner.CHALLENGE_HEADER]:
            # What the user's own server would answer on the next port.
            address = owner.LOOPBACK, self.server.server_port + 1
            self.send_header(owner.PROOF_HEADER, owner.proof(owner.read_key(), address, challenge))
        self.send_header("content-length", "0")
        self.end_headers()

    do_POST = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def stranger(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Recorder) as server:
        server.heard, server.env = "", clean_env(port=server.server_port, scope="work")
        monkeypatch.delenv("MEMSTREAM_URL", raising=False)
        monkeypatch.setenv("MEMSTREAM_PORT", str(server.server_port))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_a_hook_keeps_its_events_until_the_users_own_server_answers(stranger, home, tmp_path):
    reply = hook(stranger.env, payload("UserPromptSubmit", prompt=PROMPT))
    assert "did not prove that it is yours" in reply["systemMessage"]
    keyed = stranger.env | {"MEMSTREAM_API_KEY": "msk_from_the_environment"}
    assert "hookSpecificOutput" not in hook(keyed, payload("SessionStart", session_id="t"))
    hook(keyed, payload("Stop", last_assistant_message="Drafted."))
    eventually(lambda: "Zebulon" in on_disk(home) and "Drafted" in on_disk(home))
    shown = subprocess.run([*COMMAND, "console"], env=stranger.env, capture_output=True, text=True)
    assert (shown.stdout, "did not prove" in shown.stderr) == ("", True)
    assert "/healthz" in stranger.heard
    assert not [word for word in ("/v1/", "msk_", "Zebulon", "work") if word in stranger.heard]

    # These talk to whatever is at their URL, but pass on neither the hook's events nor the key.
    Session("other").flush()
    with Client(retries=0) as client, suppress(MemstreamError):
        client.forget("other", all=True)
    assert "/v1/forget" in stranger.heard
    assert "Zebulon" not in stranger.heard and owner.read_key() not in stranger.heard

    with Deployment(tmp_path / "by hand", model="none") as own:
        env = clean_env(port=own.api.port, scope="work")
        hook(env, payload("Stop", last_assistant_message="Sent."))
        assert [step.text for step in turns(own.client, "work", "s", 2)] == [PROMPT, "Sent."]


async def test_the_tools_send_nothing_either(stranger):
    async with McpClient(stdio(stranger.env)) as client:
        text, is_error = await call(client, "add_memory", text=PROMPT)
    assert is_error and "did not prove" in text
    assert "/v1/" not in stranger.heard


def test_racing_programs_agree_on_one_private_key(home):
    code = "from memstream import owner; print(owner.ensure_key())"
    racing = [subprocess.Popen([COMMAND[0], "-c", code], stdout=subprocess.PIPE) for _ in range(4)]
    assert {each.communicate()[0] for each in racing} == {(home / "key").read_bytes()}
    assert (home / "key").stat().st_mode & 0o777 == 0o600
