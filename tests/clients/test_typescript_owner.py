"""The packed client, against a server that admits only its owner."""

from support.deployment import Deployment, clean_env
from support.programs import run

PROGRAM = """
import { Client } from "memstream";
console.log(await new Client().stats({}).then((stats) => stats.hot, (error) => error.name));
"""


def test_it_finds_the_owners_key(node_project, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    node = ("node", "--input-type=module", "--eval", PROGRAM)
    with Deployment(tmp_path, model="none", owner_only=True) as server:
        owners = clean_env(port=server.api.port)
        others = owners | {"XDG_DATA_HOME": str(tmp_path / "another user")}
        assert run(*node, cwd=node_project, env=owners).strip() == "0"
        assert run(*node, cwd=node_project, env=others).strip() == "Denied"
