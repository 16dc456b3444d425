"""A program that follows a release's user docs keeps working.

An example that is broken on purpose leaves the fixture once CHANGELOG.md gives the step to take.
The TypeScript examples run in tests/clients.
"""

import ast
import os
import sys
from pathlib import Path

import pytest

from support.deployment import Deployment, clean_env
from support.programs import run

from .examples import examples

PYTHON, SHELL = examples("python"), examples("sh")
ALICE = {
    "e-17": "I live at 2 Mill Lane.",
    "e-4": "My dentist is Dr Okafor.",
    "e-9": "Order 5120 was sent on Monday.",
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("examples")) as running:
        yield running


@pytest.fixture
def user_env(server, tmp_path):
    """The docs speak of Alice's memories as if they were there, and start Ada's from nothing."""
    events = [{"scope": "alice", "id": id_, "text": text} for id_, text in ALICE.items()]
    server.client.send([event | {"role": "user"} for event in events], wait="refined")
    server.client.forget("ada", all=True)
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    env = {name: value for name, value in clean_env(url=server.url).items() if "XDG_" not in name}
    return env | {"HOME": str(tmp_path), "CODEX_HOME": str(tmp_path / ".codex"), "PATH": path}


def unprinted(example, output):
    return [line for line in example["prints"].splitlines() if line not in output]


@pytest.mark.parametrize("name", PYTHON)
async def test_python(name, user_env, request, monkeypatch, capsys):
    example = PYTHON[name]
    names = {"fixture": request.getfixturevalue, "monkeypatch": monkeypatch}
    for variable in os.environ.keys() - user_env.keys():
        monkeypatch.delenv(variable)
    for variable in ("MEMSTREAM_URL", "HOME"):
        monkeypatch.setenv(variable, user_env[variable])
    for part in ("given", "code", "then"):
        source = example[part].replace('"localhost:9092"', "brokers")
        code = compile(source, f"{name} ({part})", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        if awaitable := eval(code, names):
            await awaitable
    assert example["then"] or example["prints"]
    assert unprinted(example, capsys.readouterr().out) == []


@pytest.mark.parametrize("name", SHELL)
def test_shell(name, user_env, tmp_path):
    example = SHELL[name]
    script = example["given"] + example["code"] + example["then"]
    output = run("bash", "-euo", "pipefail", "-c", script, cwd=tmp_path, env=user_env, input="")
    assert example["prints"] and unprinted(example, output) == [], output


def test_each_language_has_examples():
    assert len(PYTHON) >= 10 and len(SHELL) >= 10
