import json
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from typer.testing import CliRunner

from memstream import Denied
from memstream.errors import NotFound, SetupError
from memstream_workers.api.auth.keyfile import read_keys
from memstream_workers.cli.keys import keys
from support.deployment import COMMAND, clean_env
from support.keyed import add_key


def run(*words):
    return CliRunner().invoke(keys, list(map(str, words)), catch_exceptions=False)


def test_create_use_and_revoke_without_a_restart(keyed):
    made = keyed.cli(
        "keys", "create", "--tenant", "shop", "--level", "read", "-s", "a,b", "-s", "c"
    )
    key = made.stdout.strip()
    assert key[-20:] not in keyed.keys_file.read_text() + made.stderr
    assert keyed.cli("stats", "-s", "a,b", env={"MEMSTREAM_API_KEY": key}).returncode == 0

    listed = json.loads(run("list", "--file", keyed.keys_file, "--json").stdout)["keys"][-1]
    assert (listed["tenant"], listed["level"], set(listed["scopes"])) == (
        "shop",
        "read",
        {"a,b", "c"},
    )
    assert "sha256" not in listed
    assert listed["id"] in run("list", "--file", keyed.keys_file).stdout
    run("revoke", listed["id"], "--file", keyed.keys_file)
    with pytest.raises(Denied, match="key has been revoked"):
        keyed.client_of(key).stats("c")


def test_a_leaked_key_revokes_itself_and_an_unknown_id_changes_nothing(tmp_path):
    kept, leaked = (run("create", "--data", tmp_path).stdout.strip() for _ in range(2))
    run("revoke", leaked, "--data", tmp_path)
    with pytest.raises(NotFound):
        run("revoke", leaked, "--data", tmp_path)
    assert [key.id for key in read_keys(tmp_path / "keys.json")] == [kept.split("_")[1]]


def test_the_file_is_private_keeps_its_mode_and_loses_no_concurrent_key(tmp_path):
    path = tmp_path / "keys.json"
    add_key(path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    path.chmod(0o640)
    with ThreadPoolExecutor(6) as threads:
        list(threads.map(add_key, [path] * 6))
    assert (len(read_keys(path)), stat.S_IMODE(path.stat().st_mode)) == (7, 0o640)


def test_a_newer_file_is_refused_and_not_overwritten(tmp_path):
    (path := tmp_path / "keys.json").write_text('{"format": 2}')
    with pytest.raises(SetupError, match="newer memstream"):
        run("create", "--file", path)
    assert path.read_text() == '{"format": 2}'


def test_serve_refuses_an_outside_address_without_keys(tmp_path):
    # No interface has this address, so even a broken check could not open a port.
    command = [*COMMAND, "serve", "--host", "192.0.2.1", "--data", tmp_path]
    done = subprocess.run(command, env=clean_env(), capture_output=True, text=True, timeout=200)
    assert (done.returncode, "without API keys" in done.stderr) == (1, True)
