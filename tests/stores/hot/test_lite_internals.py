"""The Lite server starts only on the Milvus Lite that its patches were written for."""

import ast
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from memstream.errors import SetupError
from memstream_workers.stores.hot.lite import internals


def test_the_pinned_version_is_installed_and_has_every_name():
    project = tomllib.loads((Path(__file__).parents[3] / "pyproject.toml").read_text())["project"]
    assert f"milvus-lite=={internals.VERSION}" in project["dependencies"]
    internals.check_internals()


def test_every_private_name_that_the_patches_use_is_checked():
    used = {
        node.attr
        for path in Path(internals.__file__).parent.glob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Attribute) and node.attr[0] == "_" and node.attr[1] != "_"
    }
    not_lites = {"_exit", "_held", "_process", "_synced", "_uri"}
    assert used - set(" ".join(internals.NAMES.values()).split()) == not_lites


@pytest.mark.parametrize(
    ("target", "value", "named"),
    [
        ("engine.collection.validate_record", None, "collection.validate_record"),
        ("engine.collection.Collection._read_snapshot", None, "Collection._read_snapshot"),
        ("storage.wal.WAL", None, "WAL.write_delete"),
        ("storage.wal.WAL.__init__", lambda wal: None, "WAL._data_sink"),
    ],
)
def test_a_missing_name_is_named(monkeypatch, target, value, named):
    if value:
        monkeypatch.setattr(f"milvus_lite.{target}", value)
    else:
        monkeypatch.delattr(f"milvus_lite.{target}")
    with pytest.raises(SetupError, match=named):
        internals.check_internals()


def test_another_version_is_refused_before_the_folder_is_touched(tmp_path):
    # `python -m` looks in the working folder first.
    (info := tmp_path / "milvus_lite-3.2.9.dist-info").mkdir()
    (info / "METADATA").write_text("Name: milvus-lite\nVersion: 3.2.9\n")
    command = [sys.executable, "-m", "memstream_workers", "milvus-lite"]
    flags = ["--data", "data", "--port", "0"]
    ran = subprocess.run(command + flags, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert ran.returncode == 1
    (line,) = ran.stderr.splitlines()
    assert "found 3.2.9" in line and f"milvus-lite=={internals.VERSION}" in line
    assert not (tmp_path / "data").exists()
